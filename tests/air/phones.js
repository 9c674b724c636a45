// A room of phones in one process: `node phones.js --origin ORIGIN --people N`, and the flags below.
//
// Each loads the page, holds a choice of "move", and changes it at random. The first few also count up in an action of
// their own, and print each step with its time, so that a reader of frames can see how long it took. In a quiz each prints
// when it saw a question, and how long its answer took to be confirmed.

import { get } from "node:http";
import { createRequire } from "node:module";
import { setTimeout as pause } from "node:timers/promises";
import { parseArgs } from "node:util";

export const TIMERS = 8;
export const PERIOD_MS = 200;
export const CHOICES = ["left", "middle", "right"];
export const ws = createRequire(import.meta.url)("/usr/share/nodejs/ws");

const FLAGS = {
  origin: "",
  people: "100",
  /** `sage`; or for the plain server, `periodic` or `changes`. */
  kind: "sage",
  /** Changes a second, seconds over which the people come, and seconds within which they answer. */
  changes: "0.5",
  arrive: "5",
  think: "1",
  /** The first of 32,768 local addresses. Each connection then has the next, and so is a station of its own. */
  stations: "",
};

/** Milliseconds on a clock that all processes of this machine share. */
export const clock = () => Number(process.hrtime.bigint() / 1000n) / 1000;

const ignore = () => {};
const print = (event) => console.log(JSON.stringify(event));

let connections = 0;
function nextStation({ stations }) {
  if (!stations) return {};
  const [a, b, c] = stations.split(".").map(Number);
  const number = connections++ % 32_000;
  return { localAddress: [a, b, c + Math.floor(number / 250), 1 + (number % 250)].join(".") };
}

/** Loads the page, as often as it takes. */
async function loadPage(options) {
  const request = { agent: false, headers: { "Accept-Encoding": "gzip" }, ...nextStation(options) };
  const isWhole = await new Promise((resolve) => {
    const read = (page) =>
      page
        .on("error", ignore)
        .on("close", () => resolve(page.complete))
        .resume();
    get(options.origin, request, read).on("error", () => resolve(false));
  });
  if (!isWhole) await pause(3000).then(() => loadPage(options));
}

/** Phones that run the node's own client. Each is made by a function that resolves to its `set`. */
async function sagePhones(options) {
  Object.assign(globalThis, {
    location: new URL(options.origin),
    history: { replaceState: ignore },
    document: { addEventListener: ignore },
    addEventListener: ignore,
    WebSocket: function (url) {
      return new ws(url, nextStation(options)).on("error", ignore);
    },
  });
  globalThis.WebSocket.OPEN = ws.OPEN;
  const client = await (await fetch(`${options.origin}/sage.js`)).text();
  const { Source } = await import(`data:text/javascript,${encodeURIComponent(client)}`);
  return (id) =>
    new Promise((resolve) => {
      const tapped = new Map();
      const answer = async (question, [choice]) => {
        print({ question, shown: clock() });
        tapped.set(question, undefined);
        await pause(1000 * options.think * Math.random());
        tapped.set(question, clock());
        source.set(question, choice);
      };
      const onJoined = ({ scene, actions }) => {
        const question = actions.find(({ name, kind }) => name === scene && kind === "ballot");
        if (question && !tapped.has(scene)) answer(scene, question.choices);
        resolve((action, value) => source.set(action, value));
      };
      const onBallot = ({ action, confirmed }) => {
        if (!confirmed || !tapped.get(action)) return;
        print({ question: action, took: clock() - tapped.get(action) });
        tapped.set(action, undefined);
      };
      const source = new Source({ id, onJoined, onBallot, onResult: ignore });
    });
}

/** Phones that send all that they hold, once a period or when it changes, and dial again a second after a failure. */
function plainPhones(options) {
  return async (id) => {
    const held = {};
    let socket;
    const send = () => socket.readyState === ws.OPEN && socket.send(JSON.stringify({ id, held }));
    const dial = () => {
      socket = new ws(options.origin.replace("http", "ws"), nextStation(options)).on("error", ignore);
      socket.on("open", send).on("close", () => setTimeout(dial, 1000));
    };
    dial();
    if (options.kind === "periodic") setInterval(send, PERIOD_MS);
    return (action, value) => {
      held[action] = value;
      if (options.kind === "changes") send();
    };
  };
}

async function play(options) {
  const connect = options.kind === "sage" ? await sagePhones(options) : plainPhones(options);
  const person = async (number) => {
    await pause((1000 * options.arrive * number) / options.people);
    await loadPage(options);
    const set = await connect(`phone ${number}`);
    const move = async () => {
      for (let step = number; ; step++) {
        set("move", CHOICES[step % CHOICES.length]);
        await pause(Math.min(2 ** 30, (-1000 * Math.log(1 - Math.random())) / options.changes));
      }
    };
    move();
    for (let step = 1; number < TIMERS; step++) {
      set(`timer${number}`, step);
      print({ action: `timer${number}`, step, at: clock() });
      await pause(700 + 600 * Math.random());
    }
  };
  for (let number = 0; number < options.people; number++) person(number);
}

if (process.argv[1] === import.meta.filename) {
  const flags = Object.entries(FLAGS).map(([name, value]) => [name, { type: "string", default: value }]);
  await play(parseArgs({ options: Object.fromEntries(flags) }).values);
}
