// Reads how a phone leans.

import { say } from "../common/language.js";

/** @import { Lean } from "./choices.js" */

const FULL_LEAN_DEGREES = 45;
const RADIANS = Math.PI / 180;
// A device with a sensor reports within a few milliseconds.
const SENSOR_TIMEOUT_MS = 1500;

/**
 * Degrees to the right and forwards, as the screen is turned now. They come from the direction of gravity,
 * because the browser's own angles jump when the phone is upright.
 * @param {number} beta
 * @param {number} gamma
 * @returns {Lean}
 */
function leanDegrees(beta, gamma) {
  const [x, y] = [Math.cos(beta * RADIANS) * Math.sin(gamma * RADIANS), -Math.sin(beta * RADIANS)];
  const down = Math.cos(beta * RADIANS) * Math.cos(gamma * RADIANS);
  // Where a browser has both, `screen.orientation` is the one that may be wrong: an upright iPad's is 90.
  const turn = (window.orientation ?? screen.orientation?.angle ?? 0) * RADIANS;
  const [right, forwards] = [x * Math.cos(turn) - y * Math.sin(turn), x * Math.sin(turn) + y * Math.cos(turn)];
  return { x: Math.asin(Math.max(-1, Math.min(1, right))) / RADIANS, y: Math.atan2(forwards, down) / RADIANS };
}

export class Tilt {
  /** @param {(lean: Lean | null) => void} onLean */
  constructor(onLean) {
    this.onLean = onLean;
    this.active = false;
    /** @type {Lean | undefined} */
    this.latest = undefined;
    /** @type {Lean} */
    this.zero = { x: 0, y: 0 };
    /** @param {DeviceOrientationEvent} event */
    this.listener = ({ beta, gamma }) => {
      if (beta === null || gamma === null) return;
      const first = !this.latest;
      this.latest = leanDegrees(beta, gamma);
      // People hold a phone towards their face, but straight.
      if (first) this.zero = { x: 0, y: this.latest.y };
      this.report();
    };
  }

  /**
   * Starts the sensor. Browsers allow that only from a tap.
   * @returns {Promise<string>} Why there is no tilt, or "" if there is.
   */
  async start() {
    const sensor = /** @type {{ requestPermission?: () => Promise<string> } | undefined} */ (
      window.DeviceOrientationEvent
    );
    const asked = sensor?.requestPermission?.().catch(() => "denied");
    if ((await asked) === "denied") return this.stop(say("tiltDenied"));
    this.active = true;
    addEventListener("deviceorientation", this.listener);
    for (let waited = 0; !this.latest && waited < SENSOR_TIMEOUT_MS; waited += 50)
      await new Promise((done) => setTimeout(done, 50));
    return this.latest ? "" : this.stop(say("tiltNoSensor"));
  }

  /** @param {string} [reason] */
  stop(reason = "") {
    removeEventListener("deviceorientation", this.listener);
    Object.assign(this, { active: false, latest: undefined });
    this.onLean(null);
    return reason;
  }

  /** Takes the way that the phone is held now as level. */
  level() {
    this.zero = this.latest ?? this.zero;
    this.report();
  }

  report() {
    if (!this.latest) return;
    /** @param {number} angle */
    const share = (angle) => Math.max(-1, Math.min(1, (((angle + 540) % 360) - 180) / FULL_LEAN_DEGREES));
    this.onLean({ x: share(this.latest.x - this.zero.x), y: share(this.latest.y - this.zero.y) });
  }
}
