// Live tallies and gauges for any app.

import { element, formatAnswer, formatValue, fractionOf, gradient, leadersOf, outcomeOf } from "../common/dom.js";
import { PALETTE, quorumOf, quorumShare, quorumText, rangeEnds, setColor, setText } from "../common/dom.js";
import { steadyText, userText, voterShares } from "../common/dom.js";
import { formatNumber, say } from "../common/language.js";
import { histogramChart } from "./histogram.js";

/** @import { Action, Frame, Outcome, Outline, QuorumProgress } from "../client/protocol" */

/**
 * @typedef {object} Gauge
 * @property {HTMLElement[]} parts
 * @property {(outcome: Outcome | undefined, total: Outcome | undefined, progress?: QuorumProgress) => void} show
 */

/**
 * What the projector shows of a scene.
 * @typedef {{ cards: HTMLElement[], show(frame: Frame): void }} Board
 */

/**
 * A card for each group.
 * @param {Outline} app
 * @returns {Board}
 */
export function gauges(app) {
  const question = app.scene?.question ? app.scene.name : undefined;
  const groups = app.groups.map((group, index) => {
    const count = element("small");
    const heading =
      app.groups.length > 1 ? [element("h2", {}, userText("span", group.label ?? group.name), count)] : [];
    const actions = group.actions.map((action) => actionGauge(action, action.name === question));
    const list = element("div", { class: "gauge-list" }, ...actions.map(({ part }) => part));
    const card = element("section", { class: "group" }, ...heading, list);
    return { group, count, actions, card: setColor(card, group.color ?? PALETTE[index % PALETTE.length]) };
  });
  const used = groups.filter(({ actions }) => actions.length);
  return {
    cards: used.map(({ card }) => card),
    show(frame) {
      for (const { group, count, actions } of used) {
        const totals = { population: 0, actions: frame.totals?.[group.name] ?? {} };
        setText(count, say("playing", frame.groups[group.name]?.population ?? 0));
        group.actions.forEach((action, index) => {
          const [outcome, total] = [frame.groups[group.name], totals].map((part) => outcomeOf(part, action));
          const isClosed = Boolean(frame.closed?.includes(action.name));
          actions[index].show(outcome, total, isClosed, quorumOf(frame.groups[group.name], action));
        });
      }
    },
  };
}

/**
 * @param {Action} action
 * @param {boolean} isQuestion A question's text heads the whole page.
 */
function actionGauge(action, isQuestion) {
  const [note, closed] = [element("span"), element("b", { class: "closed-mark" }, say("closed"))];
  const gauge = action.choices
    ? tallyGauge(action)
    : action.range
      ? rangeGauge(action, isQuestion)
      : pressGauge(action);
  const heading = isQuestion ? [] : [userText("h3", action.label ?? action.name)];
  const part = element("div", { class: "gauge" }, ...heading, ...gauge.parts, element("small", {}, closed, note));
  return {
    part,
    /** @type {(outcome: Outcome | undefined, total: Outcome | undefined, isClosed: boolean, progress?: QuorumProgress) => void} */
    show(outcome, total, isClosed, progress) {
      gauge.show(outcome, total, progress);
      part.classList.toggle("closed", isClosed);
      const tie = say("aTie").replace(/^./, (letter) => letter.toUpperCase());
      const facts = [
        action.pick && say("pick", action.pick),
        outcome?.tie && tie,
        action.kind !== "discrete" && say("from", outcome?.weight ?? 0),
        (total ?? outcome)?.hidden && say("hidden"),
      ];
      setText(note, facts.filter(Boolean).join(" · "));
    },
  };
}

/** @type {(action: Action) => Gauge} */
function tallyGauge(action) {
  const bars = (action.choices ?? []).map((choice, index) => {
    const [fill, count] = [element("i"), element("b", {}, formatNumber(0))];
    const bar = element("div", { class: "bar" }, userText("span", formatValue(action, choice)), count, fill);
    return { choice, fill, count, bar: setColor(bar, action.colors?.[index]) };
  });
  return {
    parts: [element("div", { class: "bars" }, ...bars.map(({ bar }) => bar))],
    show(outcome, total) {
      const shown = action.kind === "discrete" ? total : outcome;
      const votes = bars.map(({ choice }) => Number(shown?.tally?.[choice]) || 0);
      const shares = voterShares(action, shown);
      const leaders = leadersOf(action, outcome);
      const correct = [outcome?.correct].flat();
      bars.forEach(({ choice, fill, count, bar }, index) => {
        fill.style.width = `${100 * shares[index]}%`;
        setText(count, shown?.hidden ? "" : formatNumber(votes[index]));
        bar.classList.toggle("leads", leaders.includes(choice));
        bar.classList.toggle("correct", correct.includes(choice));
        bar.classList.toggle("incorrect", outcome?.correct !== undefined && !correct.includes(choice));
      });
    },
  };
}

/** @type {(action: Action, isQuestion: boolean) => Gauge} */
function rangeGauge(action, isQuestion) {
  const [value, answer] = [element("b", { dir: "ltr" }), element("span", { class: "answer" })];
  const name =
    action.kind === "ballot" && (action.aggregate === "mean" || action.aggregate === "median")
      ? say(action.aggregate)
      : "";
  const caption = element("span", {}, name);
  const hasHistogram = action.axes === 1 && (isQuestion || action.control === "number");
  // A sum leaves one person's range, so it has no place on a track.
  const chart = hasHistogram ? histogramChart(action) : action.aggregate === "sum" ? undefined : tracks(action);
  const range = say("number", ...(action.range ?? []));
  return {
    parts: [element("p", { class: "value" }, caption, value, answer), ...(chart?.parts ?? [])],
    show(outcome, total) {
      const isSecret = hasHistogram && (outcome?.value ?? null) === null;
      setText(caption, isSecret ? range : name);
      setText(value, isSecret ? "" : formatValue(action, outcome?.value ?? null));
      setText(answer, outcome?.correct === undefined ? "" : say("answer", formatAnswer(action, outcome.correct)));
      chart?.show(outcome, total);
    },
  };
}

/** @type {(action: Action) => Gauge} */
function tracks(action) {
  const flat = action.axes === 2;
  const dots = Array.from({ length: flat ? 1 : (action.axes ?? 1) }, () => element("i"));
  const parts = dots.map((dot) => element("div", { class: flat ? "field" : "track" }, dot));
  for (const track of parts) track.style.backgroundImage = gradient(action);
  return {
    parts: flat ? parts : [...parts, element("div", { class: "ends" }, ...rangeEnds(action))],
    show(outcome) {
      const point = [outcome?.value ?? []].flat().map((number) => 100 * fractionOf(action, Number(number)));
      dots.forEach((dot, axis) => {
        dot.hidden = !point.length;
        Object.assign(dot.style, { left: `${point[axis]}%`, top: `${flat ? 100 - point[1] : 50}%` });
      });
    },
  };
}

/** @type {(action: Action) => Gauge} */
function pressGauge(action) {
  const [text, fill] = [element("span", {}, say("notYet")), element("i")];
  const lamp = setColor(element("div", { class: "lamp" }, text, fill), action.colors?.[0]);
  // The line changes several times a second, and the board must not jump with it.
  const samples = [quorumText(action), quorumText(action, { pressed: 888, needed: 888 })];
  const line = action.aggregate === "quorum" ? steadyText(samples) : undefined;
  return {
    parts: line ? [lamp, line.box] : [lamp],
    show(outcome, total, progress) {
      line?.setLine(quorumText(action, progress));
      fill.style.width = `${100 * quorumShare(progress)}%`;
      lamp.classList.toggle("lit", Boolean(outcome && !outcome.hidden));
      const count = say(action.aggregate === "count" ? "presses" : "times", Number(total?.value));
      setText(text, total?.hidden ? "?" : total?.value ? count : say("notYet"));
    },
  };
}
