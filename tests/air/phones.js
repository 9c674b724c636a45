// A room of phones in one process: `node phones.js sage|plain ORIGIN PEOPLE CHANGES_A_SECOND`.
//
// They arrive within five seconds. Each holds a choice of "move", and changes it at random. The first few also count up
// in an action of their own, and print each step with its time, so that a reader of frames can see how long it took.

import { createRequire } from "node:module";

export const TIMERS = 8;
export const PERIOD_MS = 200;
export const CHOICES = ["left", "middle", "right"];
export const ws = createRequire(import.meta.url)("/usr/share/nodejs/ws");

/** Milliseconds on a clock that all processes of this machine share. */
export const clock = () => Number(process.hrtime.bigint() / 1000n) / 1000;

/** Phones that run the node's own client. Each is made by a function that returns its `set`. */
async function sagePhones(origin) {
  const ignore = () => {};
  Object.assign(globalThis, {
    location: new URL(origin),
    history: { replaceState: ignore },
    document: { addEventListener: ignore },
    addEventListener: ignore,
    WebSocket: function (url) {
      return new ws(url).on("error", ignore);
    },
  });
  globalThis.WebSocket.OPEN = ws.OPEN;
  const client = await (await fetch(`${origin}/sage.js`)).text();
  const { Source } = await import(`data:text/javascript,${encodeURIComponent(client)}`);
  return (id) =>
    new Promise((resolve) => {
      const onJoined = () => resolve((action, value) => source.set(action, value));
      const source = new Source({ id, onJoined, onResult: ignore });
    });
}

/** Phones that send all that they hold once a period, and dial again a second after a failure. */
function plainPhones(origin) {
  return async (id) => {
    const held = {};
    let socket;
    const dial = () => {
      socket = new ws(origin.replace("http", "ws")).on("error", () => {}).on("close", () => setTimeout(dial, 1000));
    };
    dial();
    setInterval(() => socket.readyState === ws.OPEN && socket.send(JSON.stringify({ id, held })), PERIOD_MS);
    return (action, value) => (held[action] = value);
  };
}

async function play(kind, origin, people, changes) {
  const connect = kind === "sage" ? await sagePhones(origin) : plainPhones(origin);
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const person = async (number) => {
    await pause((5000 * number) / people);
    const set = await connect(`phone ${number}`);
    const move = async () => {
      for (let step = number; ; step++) {
        set("move", CHOICES[step % CHOICES.length]);
        await pause(Math.min(2 ** 30, (-1000 * Math.log(1 - Math.random())) / changes));
      }
    };
    move();
    for (let step = 1; number < TIMERS; step++) {
      set(`timer${number}`, step);
      console.log(JSON.stringify({ action: `timer${number}`, step, at: clock() }));
      await pause(700 + 600 * Math.random());
    }
  };
  for (let number = 0; number < people; number++) person(number);
}

if (process.argv[1] === import.meta.filename) {
  const [kind, origin, people, changes] = process.argv.slice(2);
  await play(kind, origin, Number(people), Number(changes));
}
