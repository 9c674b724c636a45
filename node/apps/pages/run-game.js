// The loop of a game that is kept in the show. One page plays it, and every other follows.

import { Game } from "/sage.js";
import { run } from "./canvas.js";

/** @import { Frame } from "../../web/client/protocol" */

const AIM_MS = 80;
// Nobody should lose a point while the host is away, or another scene is on.
const STEERING_SILENCE_MS = 1500;
// How far a page that follows guesses ahead of the last state that it was given.
const GLIDE_MS = 500;

/**
 * @template State
 * @typedef {object} Rules
 * @property {string} name Tells the game's own states from anything else that the show may have.
 * @property {() => State} save
 * @property {(state: State | null) => void} load
 * @property {(frame: Frame) => boolean} steer Takes the votes from a frame, and says whether its scene has any.
 * @property {(frame: Frame) => void} [press] Acts on a frame's presses, in the page that plays.
 * @property {(seconds: number) => void} play Moves the game on, in the page that plays.
 * @property {(seconds: number) => void} glide Moves things between two frames, and decides nothing, in a page that follows.
 * @property {(seconds: number) => void} animate Moves what is only for the eye, in every page.
 * @property {() => object} aim What each group of a demo's simulated people should do.
 * @property {() => void} draw
 */

/**
 * @template State
 * @param {Rules<State>} rules
 * @returns {Game<{ name: string, state: State }>}
 */
export function runGame({ name, save, load, steer, press, play, glide, animate, aim, draw }) {
  let [steeredAt, changedAt] = [-Infinity, -Infinity];
  let loaded = "";
  const game = new Game({
    save: () => ({ name, state: save() }),
    load(saved) {
      const text = JSON.stringify(saved);
      if (text !== loaded) [loaded, changedAt] = [text, performance.now()];
      load(saved?.name === name ? saved.state : null);
    },
    step: press,
    onFrame(frame) {
      if (steer(frame)) steeredAt = performance.now();
    },
  });
  setInterval(() => game.send({ aim: aim() }), AIM_MS);
  run((seconds) => {
    const now = performance.now();
    if (game.runsHere && now - steeredAt < STEERING_SILENCE_MS) play(seconds);
    if (!game.runsHere && now - changedAt < GLIDE_MS) glide(seconds);
    animate(seconds);
  }, draw);
  return game;
}
