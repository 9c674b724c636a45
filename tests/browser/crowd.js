// Many sources without a browser each, which use every action that they are offered.

import { once } from "node:events";
import WebSocket from "ws";
import { atEnd, eventually } from "./harness.js";

// Held values last for a second.
const REPEAT_MS = 400;

/** What source number `index` gives. Two sources tie, and their numbers have a sign and all their digits. */
function valueOf({ choices, pick, range, axes }, index) {
  if (choices) return pick ? [choices.at(-1 - (index % 2))] : choices.at(index % 2 ? -1 : 0);
  if (!range) return undefined;
  const number = range[0] + (range[1] - range[0]) * (range[0] < 0 ? 0.0617 : 0.9383 - 0.0713 * (index % 7));
  return axes > 1 ? Array(axes).fill(number) : number;
}

export class Crowd {
  /** `join` is the first message of each source, without its id. */
  constructor(t, host, join) {
    Object.assign(this, { host, join, sources: [] });
    const timer = setInterval(() => this.sources.forEach((source) => this.#act(source, false)), REPEAT_MS);
    atEnd(t, async () => {
      clearInterval(timer);
      this.leave();
    });
  }

  /** Adds sources until there are `size`. The new ones use the actions that `uses(action, index)` is true for. */
  async grow(size, uses = () => true) {
    const numbers = Array.from({ length: size - this.sources.length }, (_, index) => this.sources.length + index);
    const added = await Promise.all(numbers.map((index) => this.#connect(index, uses)));
    this.sources.push(...added);
    added.forEach((source) => this.#act(source, true));
  }

  leave() {
    for (const { socket } of this.sources.splice(0)) {
      socket.send(JSON.stringify({ leave: true }));
      socket.close();
    }
  }

  async #connect(index, uses) {
    const source = { index, socket: new WebSocket(`ws://${this.host.http}/play`) };
    source.socket.on("message", (text) => {
      const { joined } = JSON.parse(text);
      if (joined) source.actions = joined.actions.filter((action) => uses(action, index));
    });
    await once(source.socket, "open");
    // A test may end its host first.
    source.socket.on("error", () => {});
    source.socket.send(JSON.stringify({ ...this.join, id: `crowd ${index}` }));
    await eventually(() => source.actions, `source ${index} to join`);
    return source;
  }

  #act({ socket, actions, index }, castsBallots) {
    const used = actions.filter(({ kind }) => castsBallots || kind !== "ballot");
    const messages = used.map((action) => ({ action: action.name, value: valueOf(action, index) }));
    for (const message of messages.length ? messages : [{}]) socket.send(JSON.stringify(message));
  }
}
