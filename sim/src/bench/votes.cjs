// What people write instead of Sage: one Node server that sums votes. Arguments: a port, and the terms as JSON.

const { WebSocketServer } = require("ws");

const [port, terms] = [Number(process.argv[2]), JSON.parse(process.argv[3])];
const server = new WebSocketServer({ host: "127.0.0.1", port, backlog: 8192 });
const [votes, readers] = [new Map(), new Set()];

server.on("connection", (socket, request) => {
  socket.on("error", () => socket.terminate());
  socket.on("close", () => votes.delete(socket) || readers.delete(socket));
  if (request.url === "/frames") readers.add(socket);
  socket.on("message", (data) => {
    const message = JSON.parse(data);
    if (message.join) socket.send(JSON.stringify({ joined: terms }));
    votes.set(socket, message.value ?? null);
  });
});

const start = performance.now();
(function frame(tick) {
  const move = { value: null, weight: 0, tally: { left: 0, middle: 0, right: 0 } };
  for (const value of votes.values()) {
    if (value === null) continue;
    move.weight += 1;
    move.tally[value] += 1;
  }
  const text = JSON.stringify({ app: terms.app, tick, groups: { all: { population: votes.size, actions: { move } } } });
  readers.forEach((reader) => reader.send(text));
  setTimeout(frame, start + (tick + 1) * terms.period_ms - performance.now(), tick + 1);
})(0);
