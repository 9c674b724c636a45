// The time that is left for a question. It only informs: the host's clock closes the vote.

import { setText } from "./dom.js";
import { formatNumber, say } from "./language.js";

const URGENT_SECONDS = 5;

export class Countdown {
  /** @param {HTMLElement} target */
  constructor(target) {
    this.target = target;
    this.timer = 0;
  }

  /** @param {number | undefined} closesAt By `performance.now()`. Without one the countdown is hidden. */
  show(closesAt) {
    clearTimeout(this.timer);
    this.target.hidden = closesAt === undefined;
    if (closesAt === undefined) return;
    const left = Math.max(0, closesAt - performance.now());
    const seconds = Math.ceil(left / 1000);
    const clock = `${formatNumber(Math.floor(seconds / 60))}:${formatNumber(seconds % 60).padStart(2, formatNumber(0))}`;
    setText(this.target, seconds < 60 ? formatNumber(seconds) : clock);
    this.target.setAttribute("aria-label", say("secondsLeft", seconds));
    this.target.classList.toggle("urgent", seconds <= URGENT_SECONDS);
    if (left) this.timer = setTimeout(() => this.show(closesAt), (left % 1000) + 1);
  }
}
