// A cue on a phone: a banner above the controls, or the colour of the whole page in a scene that has none.

import { prefersStillness } from "../client/cues.js";
import { byId, setExactColor, setText } from "../common/dom.js";

/** @import { Cue, Joined } from "../client/protocol" */

// Somebody who joins later has missed the moment.
const VIBRATION_AGE_MS = 5000;
// A finger that has lifted for less than this is still at work: it is between two taps.
const FINGER_REST_MS = 500;
// The styles that decide how much room the banner takes.
const BANNER_BOX = ["position", "height", "min-height", "padding-top", "padding-bottom"];

export class CueBanner {
  constructor() {
    this.text = "";
    /** @type {string | undefined} */
    this.color = undefined;
    /** @type {Joined | undefined} */
    this.terms = undefined;
    /** Whether the page shows the app, and not the lobby. */
    this.isPlaying = false;
    /** @type {Set<number>} The fingers on the controls. */
    this.fingers = new Set();
    this.restTimer = 0;
    byId("controls").addEventListener("pointerdown", (event) => this.onFingerDown(event));
    for (const type of /** @type {const} */ (["pointerup", "pointercancel"]))
      addEventListener(type, (event) => this.onFingerUp(event));
  }

  /** @type {(cue: Cue, ageMs: number) => void} */
  onCue({ text = "", vibrate_ms }, ageMs) {
    if (vibrate_ms && ageMs < VIBRATION_AGE_MS && !prefersStillness()) navigator.vibrate?.(vibrate_ms);
    this.show({ text });
  }

  /** @param {Partial<Pick<CueBanner, "text" | "color" | "terms" | "isPlaying">>} change */
  show(change) {
    const { text, color, terms, isPlaying } = Object.assign(this, change);
    const fills = Boolean(color && isPlaying && terms && !terms.actions.length && !terms.leaderboard);
    setText(byId("cue"), text || (fills && terms?.label) || "");
    setExactColor(byId("cue"), color).className = fills ? "colored whole" : color ? "colored" : "";
    document.documentElement.style.background = (fills && color) || "";
    document.body.classList.toggle("filled", fills);
    // While a finger keeps the banner from opening, its text stands in the title's place.
    const isKeptShut = byId("cue").style.position === "absolute";
    setText(byId("title"), (isKeptShut && text) || document.title);
  }

  /**
   * Holds the banner at its size, so that no cue moves a control under the finger.
   * @private
   * @param {PointerEvent} event
   */
  onFingerDown({ pointerId, isPrimary }) {
    if (isPrimary) this.fingers.clear();
    this.fingers.add(pointerId);
    clearTimeout(this.restTimer);
    const style = getComputedStyle(byId("cue"));
    for (const name of BANNER_BOX) byId("cue").style.setProperty(name, style.getPropertyValue(name));
  }

  /**
   * @private
   * @param {PointerEvent} event
   */
  onFingerUp({ pointerId }) {
    if (!this.fingers.delete(pointerId) || this.fingers.size) return;
    this.restTimer = setTimeout(() => {
      for (const name of BANNER_BOX) byId("cue").style.removeProperty(name);
      this.show({});
    }, FINGER_REST_MS);
  }
}
