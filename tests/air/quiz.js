// How fairly a question reaches a room on one access point: `node tests/air/quiz.js --help`.
// It needs root, iproute2, curl and Debian's node-ws.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { CHOICES, clock } from "./phones.js";
import { ORIGIN, percentile, Room, runIsolated } from "./room.js";

const DEFAULTS = { people: "1000", servers: "1", steering: "no", think: "1", questions: "3", settle: "25" };
const HELP =
  "People answer within --think seconds of seeing a question. --steering is no, before (the first question) or always.";
const SECONDS_A_QUESTION = 8;

function appFile({ questions, steering }) {
  const question = (_, n) =>
    `{ name = "q${n}", question = "Which is ${n}?", choices = ["a", "b", "c"], correct = "a" }`;
  const scenes = [
    steering === "before" ? '{ name = "game", actions = ["move"] }' : '{ label = "Welcome" }',
    ...Array.from({ length: questions }, question),
  ];
  const move = `action = [{ name = "move", choices = ${JSON.stringify(CHOICES)}, ttl_ms = 350 }]`;
  return `name = "air"\nscene = [${scenes}]\n${steering === "no" ? "" : move}`;
}

async function ask(room) {
  const { people, think, settle, questions } = room.options;
  await room.startSage(appFile(room.options));
  const [, token] = /token=(\w+)/.exec(readFileSync(join(room.folder, "0.log"), "utf8"));
  const order = (name) =>
    room.run(0, [
      "curl",
      "-sfX",
      "POST",
      "--noproxy",
      "*",
      "-H",
      `Authorization: Bearer ${token}`,
      `${ORIGIN}/desk/${name}`,
    ]);
  const events = room.startPhones({ kind: "sage", people, think });
  await pause(1000 * settle);
  for (let number = 0; number < questions; number++) {
    const asked = clock();
    order("next");
    await pause(1000 * SECONDS_A_QUESTION);
    const own = events.filter(({ question }) => question === `q${number}`);
    // Somebody who has not got so far counts as never.
    const everybody = (times) => Array.from({ length: people }, (_, person) => times[person] ?? Infinity);
    const seen = everybody(own.filter((event) => event.shown).map(({ shown }) => shown - asked));
    const confirmed = everybody(own.filter((event) => event.took).map(({ took }) => took));
    const cells = [seen, confirmed].flatMap((times) =>
      [0.5, 0.98, 1].map((share) => percentile(times, share).toFixed(0)),
    );
    console.log(`| ${[number + 1, ...cells].join(" | ")} |`);
    order("reveal");
    await pause(2000);
  }
}

await runIsolated(DEFAULTS, HELP, async (options) => {
  console.log("| Question | Next to phone: median, ms | 98 % | Last | Tap to confirmed: median, ms | 98 % | Last |");
  console.log("|---|---|---|---|---|---|---|");
  await Room.with(options, Number(options.servers), ask);
});
