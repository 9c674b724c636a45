// Fits a board on the projector, where nobody scrolls: the largest type at which it fits in any columns, or else pages.
//
// Each trial makes the browser lay the whole board out, so there are few: one for each choice of columns, and one for each
// step by which the type grows.

import { byId, setText } from "../common/dom.js";
import { say } from "../common/language.js";
import { BOARD_ITEMS, breakIntoPages, SPLIT_COST, UNFIT_COST } from "./page-breaks.js";

/** @typedef {[groups: number, gauges: number, bars: number]} Columns */
/**
 * A way to set the board. `step` is the size of its type, or -1 if it has pages even at the smallest.
 * @typedef {{ step: number, columns: Columns, breaksWords: boolean, pages: Element[][], cost: number }} Setting
 */

// The boxes that a word or a number may outgrow. Text of the other direction spills where only its own box can tell.
const TEXT_BOXES = "h1, h2, h2 span, h3, small, .gauge, .bar, .bar span, .value > *, .ends span, .lamp";
const PAGE_MS = 7000;
const MOST_COLUMNS = 6;
// Each step makes the type a tenth larger.
const LARGEST_STEP = 10;

export class Layout {
  /** @param {() => void} onChange Called when parts of the board have a new size. */
  constructor(onChange) {
    this.onChange = onChange;
    this.frame = byId("frame");
    this.board = byId("board");
    /** @type {Element[][]} What is on each page. There are none while the board fits whole. */
    this.pages = [];
    this.pageIndex = 0;
    /** False if something is too large for a page of its own, which fitting again would not mend. */
    this.canFit = true;
    this.timer = 0;
    addEventListener("resize", () => this.fit());
  }

  /** Fits a new board, and begins at its first page. */
  start() {
    this.pageIndex = 0;
    this.fit();
    clearInterval(this.timer);
    this.timer = setInterval(() => this.turnPage(), PAGE_MS);
  }

  /** Fits the board again if its numbers have outgrown it. */
  check() {
    if (this.canFit && !this.fits()) this.fit();
  }

  /** @private */
  fit() {
    for (const hidden of this.board.querySelectorAll(".off-page")) hidden.classList.remove("off-page");
    const options = this.columnOptions();
    // Many groups fill the width by themselves, so columns inside a group help only if a group is taller than a page.
    const hasManyGroups = byId("gauges").childElementCount > MOST_COLUMNS;
    const likely = options.filter(([groups, gauges, bars]) => !hasManyGroups || (groups > 1 && gauges * bars === 1));
    const unlikely = options.filter((columns) => !likely.includes(columns));
    let best = this.improve({ step: -1, columns: options[0], breaksWords: false, pages: [], cost: Infinity }, likely);
    if (best.cost >= SPLIT_COST) best = this.improve(best, unlikely);
    // Words are broken only if nothing else helps.
    if (best.cost >= UNFIT_COST) best = this.improve(best, options, true);
    this.arrange(Math.max(0, best.step), best.columns, best.breaksWords);
    [this.pages, this.canFit] = [best.pages, best.cost < UNFIT_COST];
    this.showPage();
  }

  /**
   * The best of a setting and of those with these columns.
   * @private
   * @type {(best: Setting, options: Columns[], breaksWords?: boolean) => Setting}
   */
  improve(best, options, breaksWords = false) {
    for (const columns of options) {
      while (best.step < LARGEST_STEP) {
        this.arrange(best.step + 1, columns, breaksWords);
        if (!this.fits()) break;
        best = { step: best.step + 1, columns, breaksWords, pages: [], cost: 0 };
      }
      if (best.step >= 0) continue;
      const room = this.frame.clientHeight - (this.board.offsetHeight - byId("gauges").offsetHeight);
      const paging = breakIntoPages(byId("gauges"), room);
      const cost = paging.cost + (this.fitsWidth() ? 0 : UNFIT_COST);
      if (cost < best.cost) best = { step: -1, columns, breaksWords, pages: paging.pages, cost };
    }
    return best;
  }

  /**
   * The ways to set the board in columns, the fewest first.
   * @private
   */
  columnOptions() {
    /** @type {(parent: string) => number[]} */
    const counts = (parent) => {
      const most = Math.max(1, ...[...this.board.querySelectorAll(parent)].map((list) => list.childElementCount));
      const all = Array.from({ length: Math.min(most, MOST_COLUMNS) }, (_, index) => index + 1);
      // Another column is of use only if it saves a row.
      return all.filter((count) => Math.ceil(most / count) < Math.ceil(most / (count - 1)));
    };
    const all = counts("#gauges").flatMap((groups) =>
      counts(".gauge-list").flatMap((gauges) =>
        counts(".bars").map((bars) => /** @type {Columns} */ ([groups, gauges, bars])),
      ),
    );
    const width = (/** @type {Columns} */ [groups, gauges, bars]) => groups * gauges * bars;
    return all.filter((columns) => width(columns) <= MOST_COLUMNS).sort((a, b) => width(a) - width(b) || b[0] - a[0]);
  }

  /**
   * @private
   * @type {(step: number, columns: Columns, breaksWords: boolean) => void}
   */
  arrange(step, [groups, gauges, bars], breaksWords) {
    const size = Math.max(16, Math.min(innerHeight, (innerWidth * 9) / 16) / 45) * 1.1 ** step;
    const breaks = breaksWords ? "break-word" : "normal";
    this.board.style.cssText = `font-size: ${size}px; word-break: ${breaks}; --groups: ${groups}; --gauges: ${gauges}; --bars: ${bars}`;
  }

  /** @private */
  fits() {
    return this.board.offsetHeight <= this.frame.clientHeight && this.fitsWidth();
  }

  /** @private */
  fitsWidth() {
    const parts = this.board.querySelectorAll(TEXT_BOXES);
    return [...parts].every((part) => part.scrollWidth <= part.clientWidth + 1);
  }

  /** @private */
  turnPage() {
    if (!this.pages.length) return;
    this.pageIndex += 1;
    this.showPage();
    this.check();
  }

  /** @private */
  showPage() {
    const count = this.pages.length;
    if (this.pageIndex >= count) this.pageIndex = 0;
    const page = this.pages[this.pageIndex];
    for (const item of page ? this.board.querySelectorAll(BOARD_ITEMS) : [])
      item.classList.toggle("off-page", !page.some((shown) => shown.contains(item) || item.contains(shown)));
    setText(byId("page-number"), count > 1 ? say("page", this.pageIndex + 1, count) : "");
    this.onChange();
  }
}
