// What a node serves as /sage.js.
export { frames } from "./frames.js";
export { Game } from "./game.js";
export { sendCue } from "./send-cue.js";
export { Source } from "./source.js";
