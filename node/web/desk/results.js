// A row for each of an app's results and each of its polls, with the operator's switches.

import { formatOutcome, formatValue, outcomeOf } from "../common/dom.js";
import { isolate } from "../common/language.js";
import { view } from "../common/view.js";
import { sendCommand } from "./connection.js";
import { commandButton, commandForm, fieldsOf, optionView, toggleButton, userView } from "./controls.js";

/** @import { Action, GroupLook, Outcome, Outline } from "../client/protocol" */
/** @import { Child, View } from "../common/view.js" */
/** @import { Keys } from "./controls.js" */
/** @import { Forced, Hosted } from "./state" */

export class ResultRows {
  constructor() {
    /** @type {Map<string, Outcome | undefined>} A press is in one frame only, so the last one seen stays. */
    this.lastOutcomes = new Map();
    /** The outline that those outcomes belong to. */
    this.outline = "";
  }

  /** @param {Hosted} hosted */
  view(hosted) {
    const { groups } = hosted.outline;
    const outline = JSON.stringify(hosted.outline);
    if (outline !== this.outline) this.lastOutcomes.clear();
    this.outline = outline;
    const ballots = groups.flatMap(({ actions }) => actions).filter(({ kind }) => kind === "ballot");
    const polls = ballots.filter(({ name }, index) => ballots.findIndex((first) => first.name === name) === index);
    return [
      ...groups.flatMap((group) => group.actions.map((action) => this.row(hosted, group, action))),
      ...polls.map((poll) => pollRow(hosted, poll)),
    ];
  }

  /** @type {(hosted: Hosted, group: GroupLook, action: Action) => View} */
  row({ outline, host }, group, action) {
    const key = JSON.stringify([group.name, action.name]);
    const outcome = outcomeOf(host.frame.groups[group.name], action) ?? this.lastOutcomes.get(key);
    this.lastOutcomes.set(key, outcome);
    const forced = host.controls.forced.find((held) => held.group === group.name && held.action === action.name);
    // A ballot is hidden and revealed in a row of its own.
    const isHidden = action.kind !== "ballot" && host.controls.hidden.includes(action.name);
    const label = isQuestion(outline, action) ? "Result" : (action.label ?? action.name);
    const groupName = outline.groups.length > 1 && [userView(group.label ?? group.name), ": "];
    const hiddenMark = isHidden && view("small", { class: "short" }, "Hidden from the room");
    const reveal = isHidden && commandButton("Reveal", "reveal", { app: outline.name, action: action.name });
    const target = { app: outline.name, group: group.name, action: action.name };
    return view(
      "div",
      { key, class: "row", role: "group", "aria-label": `${group.name} ${action.name}` },
      view("span", {}, groupName, userView(label)),
      view("span", { class: "live" }, resultWords(action, outcome, forced), hiddenMark),
      resultForm(target, action, Boolean(forced), reveal),
    );
  }
}

/** @type {(outline: Outline, action: Action) => boolean} */
const isQuestion = ({ scene }, action) => Boolean(scene?.question) && scene?.name === action.name;

/** @type {(action: Action, outcome: Outcome | undefined, forced: Forced | undefined) => View[]} */
function resultWords(action, outcome, forced) {
  const crowd = formatOutcome(action, outcome);
  // The choices take their room before the scene's first frame, or it would move the rows below.
  const countOf = (/** @type {string} */ choice) => (outcome?.hidden ? "–" : outcome?.tally?.[choice]);
  const tally = (action.choices ?? []).map((choice) => counted(isolate(formatValue(action, choice)), countOf(choice)));
  const details = [...(forced ? [`the crowd says ${crowd}`] : []), counted("from", outcome?.weight), ...tally];
  // A line breaks between these, and not between a choice and its count.
  const parts = details.flatMap((detail, index) => [index > 0 && " · ", view("span", { class: "part" }, detail)]);
  return [
    view("b", { dir: "auto" }, forced ? heldWords(action, forced) : crowd),
    view("small", { class: "dim" }, parts),
  ];
}

/** @type {(label: string, count: number | string | undefined) => Child} */
const counted = (label, count) => [`${label} `, view("span", { class: "count" }, String(count ?? 0))];

/** @type {(action: Action, forced: Forced) => string} */
function heldWords(action, forced) {
  if (forced.fade?.from === null) return "Fading back to the crowd";
  return action.kind === "discrete" ? "Held back" : `Held at ${formatValue(action, forced.value)}`;
}

/** @type {(target: Keys, action: Action, isForced: boolean, reveal: Child) => View} */
function resultForm(target, action, isForced, reveal) {
  const freeze = toggleButton(
    isForced,
    target,
    { label: "Freeze", order: "freeze" },
    { label: "Release", order: "release", moreKeys: (button) => fadeOf(fieldsOf(button.form)) },
  );
  if (action.kind === "discrete") {
    // Presses add up, so a quick second one is meant.
    const press = view("button", { "data-repeats": true }, "Press");
    const send = (/** @type {Keys} */ fields) => sendCommand("press", { ...target, ...fields });
    return commandForm(send, reveal, action.choices && valueField(action), false, press, freeze);
  }
  const send = (/** @type {Keys} */ fields) =>
    sendCommand("override", { ...target, value: fields.value, ...fadeOf(fields) });
  const override = view("button", {}, "Override");
  return commandForm(send, reveal, valueField(action), action.range && FADE_FIELD, override, freeze);
}

const FADE_FIELD = view("input", {
  name: "fade",
  type: "number",
  min: "0",
  max: "600",
  step: "any",
  placeholder: "fade s",
  "aria-label": "Fade, in seconds",
});

/** @type {(fields: Keys) => Keys} */
const fadeOf = ({ fade }) => (fade ? { fade_ms: String(Math.round(1000 * Number(fade))) } : /** @type {Keys} */ ({}));

/** @param {Action} action */
function valueField(action) {
  const properties = { name: "value", "aria-label": "Value" };
  const options = action.choices?.map((choice) => optionView(choice, formatValue(action, choice)));
  if (options) return view("select", properties, options);
  const placeholder = (action.axes ?? 1) > 1 ? "x, y" : action.range?.join(" to ");
  return view("input", { ...properties, placeholder, required: true });
}

/** @type {(hosted: Hosted, action: Action) => View} */
function pollRow({ outline, host }, action) {
  const target = { app: outline.name, action: action.name };
  const isClosed = host.controls.closed.includes(action.name);
  const isHidden = host.controls.hidden.includes(action.name);
  const state = `${isClosed ? "Closed" : "Open"}, and ${isHidden ? "hidden from" : "shown to"} the room`;
  const switches = view(
    "div",
    { class: "buttons" },
    toggleButton(isClosed, target, { label: "Close voting", order: "close" }, { label: "Open voting", order: "open" }),
    toggleButton(
      isHidden,
      target,
      { label: "Hide results", order: "hide" },
      { label: "Reveal results", order: "reveal" },
    ),
    commandButton("Reset", "reset", target),
  );
  return view(
    "div",
    { key: `poll ${action.name}`, class: "row", role: "group", "aria-label": `poll ${action.name}` },
    view("span", {}, isQuestion(outline, action) ? "Question" : `Poll: ${isolate(action.name)}`),
    view("b", { class: "live" }, state),
    switches,
  );
}
