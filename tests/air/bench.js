// People on one access point, with Sage and with a plain WebSocket server: `node tests/air/bench.js --help`.
// It needs root, iproute2 and Debian's node-ws.

import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { CHOICES, clock, PERIOD_MS, TIMERS } from "./phones.js";
import { ORIGIN, percentile, Room, runIsolated } from "./room.js";

const DEFAULTS = {
  people: "400,1000",
  servers: "periodic,changes,1,3",
  changes: "0.5",
  ttl: "350",
  settle: "20",
  seconds: "15",
};
const HELP = "Lists take commas. A server is a number of Sage nodes, or a plain one: periodic or changes.";
const PLAIN = { periodic: "Plain, sends each period", changes: "Plain, sends only changes" };

function appFile(ttl) {
  const timer = (_, n) => `name = "timer${n}", range = [0, 9999], granularity = 0.5, aggregate = "max"`;
  const actions = [`name = "move", choices = ${JSON.stringify(CHOICES)}`, ...Array.from({ length: TIMERS }, timer)];
  return `name = "air"\nperiod_ms = ${PERIOD_MS}\naction = [${actions.map((keys) => `{ ${keys}, ttl_ms = ${ttl} }`)}]`;
}

/** Plays one crowd against one kind of server, and returns the cells of its row. */
async function measure(room, people, server) {
  const { ttl, changes, settle, seconds } = room.options;
  const plain = ["node", join(import.meta.dirname, "plain.js"), ORIGIN, server === "periodic" ? ttl : Infinity];
  const frames = server in PLAIN ? room.start(plain, 0) : await room.startSage(appFile(ttl));
  while (!frames.length) await pause(100);
  const arrived = clock();
  const steps = room.startPhones({ kind: server in PLAIN ? server : "sage", people, changes });
  await pause(1000 * settle);
  const from = clock();
  const before = room.radio.at(-1);
  await pause(1000 * seconds);
  const to = clock();
  const after = room.radio.at(-1);
  await pause(3000);

  const share = ({ groups }) => (groups.all.actions.move?.weight ?? 0) / people;
  const shares = frames.filter(({ seen }) => from <= seen && seen < to).map(share);
  const allIn = frames.find((frame) => share(frame) >= 0.98);
  // A step that no frame has shown counts as what it has taken so far.
  const delay = ({ action, step, at }) =>
    (frames.find(({ seen, groups }) => seen >= at && groups.all.actions[action]?.value > step - 0.5)?.seen ?? clock()) -
    at;
  const delays = steps.filter(({ at }) => from <= at && at < to).map(delay);
  return [
    ((100 * shares.reduce((sum, own) => sum + own, 0)) / shares.length).toFixed(1),
    percentile(delays, 0.5)?.toFixed(0),
    percentile(delays, 0.9)?.toFixed(0),
    allIn ? ((allIn.seen - arrived) / 1000).toFixed(0) : "never",
    ((1000 * (after.carried - before.carried)) / (after.seen - before.seen)).toFixed(0),
  ];
}

await runIsolated(DEFAULTS, HELP, async (options) => {
  console.log("| People | Server | Counted, % | Median, ms | p90, ms | All in after, s | Packets a second |");
  console.log("|---|---|---|---|---|---|---|");
  for (const people of options.people.split(",").map(Number)) {
    for (const server of options.servers.split(",")) {
      const cells = await Room.with(options, Number(server) || 1, (room) => measure(room, people, server));
      const name = PLAIN[server] ?? `Sage, ${server} ${server > 1 ? "nodes" : "node"}`;
      console.log(`| ${[people, name, ...cells].join(" | ")} |`);
    }
  }
});
