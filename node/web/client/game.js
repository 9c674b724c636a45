// Keeps a page's game in the show. One page at a time, the runner, moves the game on and saves it; the others load it.

import { appOfPage } from "./address.js";
import { cueToken } from "./cue-token.js";
import { frames, queryOf } from "./frames.js";
import { timeoutSignal } from "./link.js";

/** @import { Frame } from "./protocol" */

const GAME_BYTES = 16 * 1024;
const GAME_SAVE_MS = 100;
// The host ends the turn of a runner that has been silent for this long.
const GAME_TURN_MS = 1500;
// A state that has not changed is saved again, to keep the turn.
const GAME_RENEW_MS = 400;
const GAME_RETRY_MS = 1000;
const NO_GAME_TOKEN = "open the projector link that the host prints";

/**
 * @template State
 * @typedef {object} GameOptions
 * @property {() => State} save Gives the whole state, as anything that JSON can hold.
 * @property {(state: State | null) => void} load Replaces the whole state. `null` asks for a new game.
 * @property {(frame: Frame) => void} [step] Gets each frame while this page runs the game.
 * @property {(frame: Frame) => void} [onFrame] Gets each frame in every page, after `load` and `step`.
 * @property {(notice: string | undefined) => void} [onNotice] Is told why the score is not kept, in place of a banner.
 * @property {string} [app] By default the page's.
 * @property {string} [server] An origin other than the page's.
 * @property {string} [token] The desk's or the projector's, if the page was not opened by the projector link.
 */

/** @template State */
export class Game {
  /** @param {GameOptions<State>} options */
  constructor({ app = appOfPage(), server = location.origin, token = cueToken(), ...callbacks }) {
    if (!callbacks.save || !callbacks.load) throw new TypeError("a Game needs the functions `save` and `load`");
    if (!app) throw new TypeError("this page's address names no app; give the Game an `app`");
    /** @private */
    this.options = { onNotice: gameBanner(), ...callbacks, app, server, token };
    /** @private @type {string | undefined} The JSON that was last loaded or saved. */
    this.text = undefined;
    /** @private Whether the latest frame said that somebody runs the game. */
    this.isTaken = true;
    /** @private Whether this page is claiming the game, or has it. */
    this.isBusy = false;
    /** @private @type {number | undefined} While this page is the runner: when the host last said so. */
    this.confirmedAt = undefined;
    /** @private @type {string | undefined} Why this page cannot be the runner. */
    this.refusal = token ? undefined : NO_GAME_TOKEN;
    /** @private @type {string | undefined} Why the runner's state cannot be saved. */
    this.fault = undefined;
    /** @private @type {string | undefined} */
    this.notice = undefined;
    /** @private */
    this.isClosed = false;
    /** @private */
    this.feed = frames((frame) => this.onFrame(frame), { app, server });
  }

  /** Whether this page is to move the game on. It is false before the first `load`, and may change at any time. */
  get runsHere() {
    if (document.hidden || this.isClosed) return false;
    return this.confirmedAt === undefined ? this.playsAlone : performance.now() - this.confirmedAt < GAME_TURN_MS;
  }

  /**
   * Sends a message on the link that the frames come by, if this page runs the game. A demo steers its crowd so.
   * @param {object} message
   */
  send(message) {
    if (this.runsHere) this.feed.send(message);
  }

  /** Leaves the game to other pages, for good. */
  close() {
    this.isClosed = true;
    this.feed.close();
  }

  /** @private */
  get playsAlone() {
    return this.refusal !== undefined && !this.isTaken;
  }

  /**
   * @private
   * @param {Frame} frame
   */
  onFrame(frame) {
    this.isTaken = frame.game_running === true;
    const text = JSON.stringify(frame.game ?? null);
    // A page that plays alone keeps its own game until the show's changes.
    if (this.confirmedAt === undefined && (this.isTaken || text !== this.text)) this.load(text);
    if (!this.isTaken && !this.isBusy && !document.hidden && this.options.token) this.takeTurn();
    this.showNotice();
    if (this.runsHere) this.options.step?.(frame);
    this.options.onFrame?.(frame);
  }

  /**
   * @private
   * @param {string} text
   */
  load(text) {
    this.options.load(JSON.parse(text));
    this.text = text;
  }

  /**
   * Claims the game, and saves it for as long as this page may. Each turn has its own id and starts from the host's
   * state, so the host refuses whatever is left of an earlier turn.
   * @private
   */
  async takeTurn() {
    const runner = crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.isBusy = true;
    try {
      const { status, body } = await this.post(runner, "");
      if (status === 200) {
        this.load(JSON.stringify(JSON.parse(body).game));
        [this.refusal, this.confirmedAt] = [undefined, performance.now()];
        await this.keepSaving(runner);
      } else if (isGameRefusal(status)) {
        this.refusal = status === 401 ? NO_GAME_TOKEN : body.trim();
        await gamePause(GAME_RETRY_MS);
      }
    } finally {
      [this.isBusy, this.confirmedAt, this.fault] = [false, undefined, undefined];
    }
  }

  /**
   * One request at a time keeps the states in order. A request that nobody answers does not end the turn.
   * @private
   * @param {string} runner
   */
  async keepSaving(runner) {
    while (!document.hidden && !this.isClosed) {
      const pause = gamePause(GAME_SAVE_MS);
      const text = this.serialize() ?? this.text ?? "null";
      if (text !== this.text || performance.now() - (this.confirmedAt ?? 0) >= GAME_RENEW_MS) {
        const { status } = await this.post(runner, text);
        if (status === 409 || isGameRefusal(status)) return;
        if (status === 200) [this.text, this.confirmedAt] = [text, performance.now()];
      }
      await pause;
    }
  }

  /**
   * The state as JSON, or nothing if the show cannot keep it.
   * @private
   */
  serialize() {
    try {
      const text = JSON.stringify(this.options.save());
      if (text === undefined) throw new TypeError("`save` returned nothing");
      const { size } = new Blob([text]);
      if (size > GAME_BYTES) throw new RangeError(`the game's state is ${size} bytes; the limit is ${GAME_BYTES}`);
      this.fault = undefined;
      return text;
    } catch (error) {
      if (this.fault === undefined) console.error(error);
      this.fault = error instanceof Error ? error.message : String(error);
      return undefined;
    }
  }

  /**
   * @private
   * @param {string} runner
   * @param {string} body A state, or nothing for a claim.
   * @returns {Promise<{ status: number, body: string }>} The status is 0 if no answer came within a turn.
   */
  async post(runner, body) {
    const { app, server, token } = this.options;
    const headers = { Authorization: `Bearer ${token}` };
    const request = { method: "POST", headers, body, signal: timeoutSignal(GAME_TURN_MS) };
    try {
      const answer = await fetch(`${server}/desk/game${queryOf({ app, runner })}`, request);
      return { status: answer.status, body: await answer.text() };
    } catch {
      return { status: 0, body: "" };
    }
  }

  /** @private */
  showNotice() {
    const cause = this.playsAlone ? this.refusal : this.fault;
    const notice = cause && `The score is not kept: ${cause}`;
    if (notice !== this.notice) this.options.onNotice(notice);
    this.notice = notice;
  }
}

/** @type {(status: number) => boolean} Whether the request itself is at fault, and not its moment. */
const isGameRefusal = (status) => status >= 400 && status < 500 && status !== 409;

/** @type {(ms: number) => Promise<void>} */
const gamePause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @returns {(notice: string | undefined) => void} Shows a notice along the top of the page. */
function gameBanner() {
  const banner = document.createElement("div");
  banner.setAttribute("role", "status");
  banner.style.cssText =
    "position:fixed;top:0;left:0;right:0;z-index:2147483647;padding:2px 8px;pointer-events:none;" +
    "background:#fde047;color:#000;font:16px system-ui,sans-serif;text-align:center";
  return (notice) => {
    banner.textContent = notice ?? "";
    // Outside the body, the banner outlasts a game that redraws all of that.
    if (notice) document.documentElement.append(banner);
    else banner.remove();
  };
}
