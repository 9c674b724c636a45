// Charts of the last few minutes: the time from input to frame, and each node's fold time, with a mark at each edit.

import { timeoutSignal } from "../client/link.js";
import { view } from "../common/view.js";
import { askDesk, redraw } from "./connection.js";
import { Disclosure } from "./controls.js";

/** @import { Child, View } from "../common/view.js" */
/** @import { Timing, TimingSample } from "./state" */
/** @typedef {{ name: string, of: (sample: TimingSample) => number | undefined }} Series */

const TIMING_REFRESH_MS = 2000;
const SERIES_COLORS = ["#4cc9f0", "#fbbf24", "#4ade80", "#f472b6", "#c4b5fd", "#fb923c", "#f4f6fb", "#94a3b8"];
const CHART_HEIGHT = 110;
/** The room for the labels of the axes, in CSS pixels. */
const CHART_MARGIN = { left: 52, top: 8, bottom: 18 };

const timingDisclosure = new Disclosure();
/** @type {Record<string, Timing>} */
let timings = {};
let timingAskedAt = -Infinity;

export function timingView() {
  return timingDisclosure.view("The last five minutes", () => {
    refreshTimings();
    return Object.entries(timings).map(([app, timing]) => view("div", { key: app }, appCharts(app, timing)));
  });
}

async function refreshTimings() {
  if (performance.now() - timingAskedAt < TIMING_REFRESH_MS) return;
  timingAskedAt = performance.now();
  const answer = await askDesk("timing", {}, { signal: timeoutSignal(TIMING_REFRESH_MS) }).catch(() => undefined);
  timings = (await answer?.json().catch(() => undefined)) ?? timings;
  redraw();
}

/** @type {(app: string, timing: Timing) => Child} */
function appCharts(app, timing) {
  const [last] = timing.samples.slice(-1);
  if (!last) return view("p", { class: "dim" }, `The times of ${app} are on the desk of its active host.`);
  /** @type {Series[]} */
  const folds = Object.keys(last.fold_ms)
    .sort()
    .map((name) => ({ name, of: (sample) => sample.fold_ms[name] }));
  return [
    chart(`${app}: input to frame`, timing, [{ name: "estimated mean", of: (sample) => sample.input_to_frame_ms }]),
    chart(`${app}: time to fold a tick`, timing, folds),
  ];
}

/** @type {(title: string, timing: Timing, all: Series[]) => View} */
function chart(title, timing, all) {
  const last = timing.samples[timing.samples.length - 1];
  const keys = all.map(({ name, of }, index) =>
    view(
      "small",
      { key: name },
      view("b", { style: `color: ${SERIES_COLORS[index]}` }, "━ "),
      `${name} ${Number(of(last)?.toPrecision(3))} ms`,
    ),
  );
  const afterUpdate = (/** @type {HTMLCanvasElement} */ canvas) => drawChart(canvas, timing, all);
  return view(
    "figure",
    { class: "chart" },
    view("figcaption", {}, title),
    view("canvas", { role: "img", "aria-label": title, afterUpdate }),
    view("p", {}, keys, timing.edits.length > 0 && view("small", { class: "dim" }, "┆ an edit")),
  );
}

/** @type {(canvas: HTMLCanvasElement, timing: Timing, all: Series[]) => void} */
function drawChart(canvas, { seconds, samples, edits }, all) {
  const width = canvas.clientWidth;
  canvas.width = width * devicePixelRatio;
  canvas.height = CHART_HEIGHT * devicePixelRatio;
  const pen = canvas.getContext("2d");
  if (!pen) return;
  pen.scale(devicePixelRatio, devicePixelRatio);
  const { left, top, bottom } = CHART_MARGIN;
  const highest = roundUp(Math.max(0.01, ...all.flatMap(({ of }) => samples.map((sample) => of(sample) ?? 0))));
  const x = (/** @type {number} */ age) => left + (width - left - 2) * (1 - age / seconds);
  const y = (/** @type {number} */ ms) => top + (CHART_HEIGHT - top - bottom) * (1 - ms / highest);
  /** @type {(color: string, dashes: number[], points: [number, number][]) => void} */
  const line = (color, dashes, points) => {
    pen.strokeStyle = color;
    pen.setLineDash(dashes);
    pen.beginPath();
    points.forEach(([age, ms]) => pen.lineTo(x(age), y(ms)));
    pen.stroke();
  };
  Object.assign(pen, { font: "12px system-ui, sans-serif", fillStyle: "#aab3c8", textAlign: "right" });
  for (const ms of [0, highest]) {
    line(
      "#39425c",
      [],
      [
        [seconds, ms],
        [0, ms],
      ],
    );
    pen.fillText(`${ms} ms`, left - 4, y(ms) + 4);
  }
  pen.fillText("now", width, CHART_HEIGHT - 3);
  pen.textAlign = "left";
  pen.fillText(`${seconds / 60} minutes ago`, left, CHART_HEIGHT - 3);
  edits.forEach((age) =>
    line(
      "#aab3c8",
      [3, 3],
      [
        [age, 0],
        [age, highest],
      ],
    ),
  );
  pen.lineWidth = 2;
  for (const [index, { of }] of all.entries()) {
    const known = samples.filter((sample) => of(sample) !== undefined);
    line(
      SERIES_COLORS[index],
      [],
      known.map((sample) => [sample.age, of(sample) ?? 0]),
    );
  }
}

/** @type {(number: number) => number} The next number with one significant digit. */
function roundUp(number) {
  const unit = 10 ** Math.floor(Math.log10(number));
  return Number((Math.ceil(number / unit) * unit).toPrecision(1));
}
