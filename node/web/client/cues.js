// The cue that a source shows, and its colour from moment to moment.

/** @import { Cue } from "./protocol" */
/** @import { Options } from "./source.js" */

// However fast cues come, the colour follows at most three a second.
const CUE_GAP_MS = 334;
// A pattern that is joined between two beats may change sooner.
const BEAT_GAP_MS = 167;

export const prefersStillness = () => globalThis.matchMedia?.("(prefers-reduced-motion: reduce)").matches;

export class CuePlayer {
  /** @param {Pick<Options, "onCue" | "onColor">} listener */
  constructor(listener) {
    this.listener = listener;
    /** @type {Cue} */
    this.cue = {};
    /** When the cue began, by `performance.now()`. */
    this.startedAt = 0;
    /** @type {{ color?: string, at: number, id?: number }} The last change of colour, and the cue that made it. */
    this.change = { at: -Infinity };
    this.timer = 0;
  }

  /**
   * Takes the cue that stands. A new link or a better clock may bring the same one again.
   * @param {Cue} message
   */
  show({ started_ms, ...cue }) {
    const now = performance.now();
    // The node counts in 32 bits.
    const age = started_ms === undefined ? 0 : (Math.round(now) - started_ms) | 0;
    const isNew = JSON.stringify(cue) !== JSON.stringify(this.cue);
    [this.cue, this.startedAt] = [cue, now - age];
    this.play();
    if (isNew) this.listener.onCue?.(cue, Math.max(0, age));
  }

  /** @private */
  play() {
    clearTimeout(this.timer);
    const { id, color: plain, pattern = [], bpm = 120 } = this.cue;
    const [now, beat] = [performance.now(), 60_000 / bpm];
    const beats = pattern.length > 1 ? Math.max(0, Math.floor((now - this.startedAt) / beat)) : 0;
    const color = pattern[prefersStillness() ? 0 : beats % pattern.length] ?? plain;
    const allowedAt = this.change.at + (id === this.change.id ? BEAT_GAP_MS : CUE_GAP_MS);
    const isChange = color !== this.change.color;
    const nextBeat = pattern.length > 1 ? this.startedAt + (beats + 1) * beat : Infinity;
    const next = isChange && now < allowedAt ? allowedAt : nextBeat;
    if (next < Infinity) this.timer = setTimeout(() => this.play(), Math.ceil(next - now));
    if (!isChange || now < allowedAt) return;
    this.change = { color, at: now, id };
    this.listener.onColor?.(color);
  }
}
