// The server that one would write without Sage: `node plain.js ORIGIN TTL_MS`. It keeps each phone's last message for
// the TTL, or until its socket closes, and prints a frame in Sage's form every period. Its page is small, and it sends the
// phones nothing else.

import { createServer } from "node:http";
import { clock, PERIOD_MS, ws } from "./phones.js";

const PAGE = Buffer.alloc(2000, " ");
const { hostname, port } = new URL(process.argv[2]);
const ttl = Number(process.argv[3]);
const phones = new Map();

const server = createServer((_, response) => response.end(PAGE)).listen({ host: hostname, port, backlog: 4096 });
new ws.Server({ server }).on("connection", (socket) =>
  socket
    .on("error", () => {})
    .on("message", (text) => {
      const { id, held } = JSON.parse(text);
      phones.set(id, { held, at: clock(), socket });
    }),
);

setInterval(() => {
  const actions = {};
  const now = clock();
  for (const { held, at, socket } of phones.values()) {
    if (now - at >= ttl || socket.readyState !== ws.OPEN) continue;
    for (const [name, value] of Object.entries(held))
      actions[name] = { value, weight: (actions[name]?.weight ?? 0) + 1 };
  }
  console.log(JSON.stringify({ groups: { all: { actions } } }));
}, PERIOD_MS);
