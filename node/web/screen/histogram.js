// How the answers to a number question are spread.

import { element } from "../common/dom.js";
import { formatNumber } from "../common/language.js";

/** @import { Action, Histogram, Value } from "../client/protocol" */
/** @import { Gauge } from "./gauges.js" */

/** @typedef {{ label: string, count: number, start: number, end: number }} Bin It has its start, and not its end. */

// The width of a bold digit in a wide font, in ems, with some air.
const DIGIT_WIDTH = 0.76;

/** @type {(histogram: Histogram) => Bin[]} */
function binsOf({ from, step, counts, below, above }) {
  // Rounding to the step's decimal places takes away the error of floating point.
  const places = Math.min(100, Math.max(0, Math.ceil(-Math.log10(step))));
  const edge = (/** @type {number} */ index) => Number((from + index * step).toFixed(places));
  const bins = counts.map((count, index) => ({
    label: formatNumber(edge(index)),
    count,
    start: edge(index),
    end: edge(index + 1),
  }));
  if (below) bins.unshift({ label: "<", count: below, start: -Infinity, end: from });
  if (above) bins.push({ label: "≥", count: above, start: edge(counts.length), end: Infinity });
  return bins;
}

/**
 * One bin's column. A bin may hold right and wrong answers, so its bar looks right only if it can hold no wrong one.
 * The right answers' place is marked on the axis.
 * @param {Bin} bin
 * @param {Value | undefined} correct
 */
function binColumn({ start, end }, correct) {
  const [low, high = low] = [correct ?? NaN].flat().map(Number);
  const column = element("div", { class: low <= start && end <= high ? "correct" : "" });
  if (low < end && start <= high) {
    // The outer bins have no width to place it by, so the mark covers them.
    const inset = (/** @type {number} */ gap) => `${Math.max(0, (100 * gap) / (end - start)) || 0}%`;
    column.append(element("u", { style: `left: ${inset(low - start)}; right: ${inset(end - high)}` }));
  }
  return column;
}

/** @type {(action: Action) => Gauge} */
export function histogramChart(action) {
  const chart = element("div", { class: "histogram", role: "img", "aria-label": action.label ?? action.name });
  let drawn = "";
  return {
    parts: [chart],
    show(outcome) {
      const bins = outcome?.histogram ? binsOf(outcome.histogram) : [];
      const room = chart.clientWidth / bins.length / (DIGIT_WIDTH * parseFloat(getComputedStyle(chart).fontSize));
      if (drawn === (drawn = JSON.stringify([bins, room, outcome?.correct]))) return;
      const most = Math.max(1, ...bins.map(({ count }) => count));
      // A label that is wider than its bin takes the room of the next ones.
      const span = Math.ceil(Math.max(...bins.map(({ label }) => label.length)) / room);
      const columns = bins.map((bin, index) => {
        const hasLabel = index % span === 0 && index + span <= bins.length;
        const column = binColumn(bin, outcome?.correct);
        column.append(
          element("b", {}, bin.count && formatNumber(most).length <= room ? formatNumber(bin.count) : ""),
          element("i", { style: `flex-basis: calc((100% - 2.8em) * ${bin.count / most})` }),
          element("span", {}, hasLabel ? bin.label : ""),
        );
        return column;
      });
      chart.classList.toggle("whole", outcome?.histogram?.step === 1 && span === 1);
      chart.classList.toggle("revealed", outcome?.correct !== undefined);
      chart.replaceChildren(...columns);
    },
  };
}
