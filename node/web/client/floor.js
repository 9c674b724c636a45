// The delay that a link has however little is sent. It follows overlay/src/air/floor.rs, which explains the constants.

const FLOOR_WINDOW_MS = 30_000;
const FLOOR_WINDOW_ECHOES = 8;
const NO_DELAY_MS = 25;
const NO_DELAY_ECHOES = 3;
const HIGHEST_FLOOR_MS = 320;

export class DelayFloor {
  constructor() {
    this.ms = 0;
    /** Echoes in a row that had no delay. */
    this.undelayed = 0;
    /** @type {{ since: number, echoes: number, undelayed: number, longest: number } | undefined} */
    this.window = undefined;
  }

  /** Whether half of the echoes that would show a floor have come. */
  isSuspected() {
    return !this.ms && 2 * (this.window?.echoes ?? 0) >= FLOOR_WINDOW_ECHOES;
  }

  /**
   * @param {number} now
   * @param {number} delay
   */
  onDelay(now, delay) {
    this.undelayed = delay < NO_DELAY_MS ? this.undelayed + 1 : 0;
    if (this.undelayed >= NO_DELAY_ECHOES) this.ms = 0;
    if (delay > HIGHEST_FLOOR_MS) return;
    const window = (this.window ??= { since: now, echoes: 0, undelayed: 0, longest: 0 });
    window.echoes += 1;
    window.undelayed += Number(delay < NO_DELAY_MS);
    window.longest = Math.max(window.longest, delay);
    if (!this.ms && window.undelayed > 1) {
      this.window = undefined;
    } else if (window.echoes >= FLOOR_WINDOW_ECHOES && now - window.since >= FLOOR_WINDOW_MS) {
      this.ms = 5 * window.undelayed <= window.echoes ? window.longest * 1.25 : 0;
      this.window = undefined;
    }
  }
}
