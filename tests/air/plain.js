// The server that one would write without Sage: `node plain.js PORT TTL_MS`. It keeps each phone's last message, and
// prints a frame in Sage's form every period. It sends the phones nothing.

import { clock, PERIOD_MS, ws } from "./phones.js";

const [port, ttl] = process.argv.slice(2).map(Number);
const phones = new Map();

new ws.Server({ host: "127.0.0.1", port, backlog: 4096 }).on("connection", (socket) =>
  socket
    .on("error", () => {})
    .on("message", (text) => {
      const { id, held } = JSON.parse(text);
      phones.set(id, { held, at: clock() });
    }),
);

setInterval(() => {
  const [actions, now] = [{}, clock()];
  for (const { held, at } of phones.values()) {
    if (now - at >= ttl) continue;
    for (const [name, value] of Object.entries(held))
      actions[name] = { value, weight: (actions[name]?.weight ?? 0) + 1 };
  }
  console.log(JSON.stringify({ groups: { all: { actions } } }));
}, PERIOD_MS);
