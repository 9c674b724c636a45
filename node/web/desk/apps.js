// A card for each app: its results, and the operator's switches.

import { element, outcomeOf, formatOutcome, formatValue, setText, userText } from "../common/dom.js";
import { isolate } from "../common/language.js";
import { deskUrl, sendCommand, toggle } from "./commands.js";
import { cueForm } from "./cues.js";
import { scenePanel } from "./scenes.js";

/** @import { Action, GroupLook, Outcome, Outline } from "../client/protocol" */
/** @import { Hosted, State } from "./state" */
/** @typedef {{ part: HTMLElement, show(app: Hosted): void }} Row */

/** @type {(outline: Outline) => Row[]} */
function actionRows(outline) {
  const ballots = outline.groups.flatMap(({ actions }) => actions).filter(({ kind }) => kind === "ballot");
  const polls = ballots.filter(({ name }, index) => ballots.findIndex((first) => first.name === name) === index);
  const rows = outline.groups.flatMap((group) => group.actions.map((action) => resultRow(outline, group, action)));
  return [...rows, ...polls.map((poll) => pollRow(outline, poll))];
}

/**
 * An app's card. Its rows are built once for each scene and edit, so that what is being typed or pressed stays put.
 * @param {string} app
 */
export function appCard(app) {
  const [featured, facts, count] = [element("button"), element("p", { class: "dim" }), element("b")];
  featured.onclick = () => sendCommand("show", { app });
  const download = element("a", { href: deskUrl("results.csv", { app }), download: "" }, "Download CSV");
  const afresh = element("button", {}, "Start afresh");
  afresh.onclick = () =>
    confirm("Archive this session, and clear its votes, scores and switches?") && sendCommand("afresh", { app });
  const [title, scenes, list] = [userText("bdi", ""), scenePanel(app), element("div")];
  const [cue, keys] = [cueForm(app), toggle({ app }, ["arm", "Arm keys"], ["disarm", "Disarm keys"])];
  // The crowd's Space would press the button that has the focus.
  keys.button.addEventListener("click", () => keys.button.blur());
  const heading = element("header", {}, element("h2", {}, title), count, download, afresh, keys.button, featured);
  const card = element("section", { "aria-label": app }, heading, facts, scenes.part, list, cue.part);
  /** @type {Row[]} */
  let rows = [];
  let builtFor = "";
  return {
    card,
    /** @type {(hosted: Hosted, state: State) => void} */
    show(hosted, { status, apps }) {
      const [{ outline }, { controls, frame, coverage, late_ms }] = [hosted, hosted.host];
      if (builtFor !== (builtFor = JSON.stringify(outline))) {
        rows = actionRows(outline);
        list.replaceChildren(...rows.map(({ part }) => part));
      }
      setText(title, outline.title ?? app);
      scenes.show(hosted);
      cue.show(hosted);
      keys.button.hidden = hosted.armed === null;
      keys.set(Boolean(hosted.armed));
      const latest = Math.max(...apps.map(({ host }) => host.controls.featured));
      const isOn = apps.length === 1 || (latest > 0 && controls.featured === latest);
      setText(featured, isOn ? "On the phones" : "Show on phones");
      featured.disabled = isOn;
      card.classList.toggle("featured", isOn);
      setText(count, `${headCount(hosted)} playing`);
      /** @type {(key: "covered" | "fresh") => number} */
      const least = (key) => Math.round(100 * Math.min(...Object.values(coverage).map((group) => group[key])));
      const times = status.apps.find(({ name }) => name === app);
      const parts = [
        ...(Object.keys(coverage).length
          ? [
              `Frame ${frame.tick}, ${late_ms.toFixed(0)} ms late`,
              `coverage ${least("covered")} %, on time ${least("fresh")} %`,
            ]
          : [`Frame ${frame.tick}, from the active host`]),
        `period ${outline.period_ms} ms, in force ${times?.period_in_force_ms ?? "–"}`,
        ...(times?.script_budget_ms ? [`scripts get ${times.script_budget_ms} ms`] : []),
      ];
      setText(facts, [...parts, ...hosted.outputs].join(" · "));
      rows.forEach((row) => row.show(hosted));
    },
  };
}

/** @param {Hosted} app */
export const headCount = (app) =>
  Object.values(app.host.frame.groups).reduce((sum, { population }) => sum + population, 0);

/** @type {(outline: Outline, group: GroupLook, action: Action) => Row} */
function resultRow(outline, group, action) {
  const target = { app: outline.name, group: group.name, action: action.name };
  const [value, detail] = [userText("b", ""), element("small", { class: "dim" })];
  const fade = element("input", {
    type: "number",
    min: "0",
    max: "600",
    step: "any",
    placeholder: "fade s",
    "aria-label": "Fade, in seconds",
  });
  const freezeToggle = toggle(target, ["freeze", "Freeze"], ["release", "Release", () => fadeOf(fade)]);
  // A ballot has these in a row of its own.
  const [mark, reveal] = [
    element("small", { class: "short" }, "Hidden from the room"),
    element("button", {}, "Reveal"),
  ];
  reveal.onclick = () => sendCommand("reveal", { app: outline.name, action: action.name });
  const label =
    outline.scene?.question && outline.scene.name === action.name ? "Result" : (action.label ?? action.name);
  const name = [
    ...(outline.groups.length > 1 ? [userText("bdi", group.label ?? group.name), ": "] : []),
    userText("bdi", label),
  ];
  const switches = element(
    "div",
    {},
    reveal,
    action.kind === "discrete" ? pressForm(target, action) : overrideForm(target, action, fade),
    freezeToggle.button,
  );
  const attributes = { class: "row", role: "group", "aria-label": `${group.name} ${action.name}` };
  /** @type {Outcome | undefined} A press is in one frame only, so the last one seen stays. */
  let last;
  return {
    part: element("div", attributes, element("span", {}, ...name), element("span", {}, value, detail, mark), switches),
    show({ host }) {
      last = outcomeOf(host.frame.groups[group.name], action) ?? last;
      const forced = host.controls.forced.find((held) => held.group === group.name && held.action === action.name);
      const crowd = formatOutcome(action, last);
      const held = action.kind === "discrete" ? "Held back" : `Held at ${formatValue(action, forced?.value ?? null)}`;
      const isLeaving = forced?.fade?.from === null;
      setText(value, isLeaving ? "Fading back to the crowd" : forced ? held : crowd);
      const counted = (last?.tally && action.choices) ?? [];
      const tally = counted.map((choice) => `${isolate(formatValue(action, choice))} ${last?.tally?.[choice] ?? 0}`);
      const isHidden = action.kind !== "ballot" && host.controls.hidden.includes(action.name);
      mark.hidden = reveal.hidden = !isHidden;
      setText(
        detail,
        [...(forced ? [`the crowd says ${crowd}`] : []), `from ${last?.weight ?? 0}`, ...tally].join(" · "),
      );
      freezeToggle.set(Boolean(forced));
    },
  };
}

/** @type {(seconds: HTMLInputElement) => Record<string, string>} */
const fadeOf = ({ value }) => (value ? { fade_ms: String(1000 * Number(value)) } : {});

/** @param {Action} action */
function valueField(action) {
  const options = action.choices?.map((choice) => element("option", { value: choice }, formatValue(action, choice)));
  const hint = (action.axes ?? 1) > 1 ? "x, y" : (action.range?.join(" to ") ?? "");
  const field = options ? element("select", {}, ...options) : element("input", { placeholder: hint, required: "" });
  return Object.assign(field, { ariaLabel: "Value" });
}

/** @type {(label: string, fields: HTMLElement[], submit: () => void) => HTMLElement} */
function orderForm(label, fields, submit) {
  const form = element("form", {}, ...fields, element("button", {}, label));
  form.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return form;
}

/** @type {(target: Record<string, string>, action: Action, fade: HTMLInputElement) => HTMLElement} */
function overrideForm(target, action, fade) {
  const field = valueField(action);
  const submit = () => sendCommand("override", { ...target, value: field.value, ...fadeOf(fade) });
  return orderForm("Override", action.range ? [field, fade] : [field], submit);
}

/** @type {(target: Record<string, string>, action: Action) => HTMLElement} */
function pressForm(target, action) {
  const fields = action.choices ? [valueField(action)] : [];
  return orderForm("Press", fields, () =>
    sendCommand("press", { ...target, ...(fields[0] && { value: fields[0].value }) }),
  );
}

/** @type {(outline: Outline, action: Action) => Row} */
function pollRow({ name: app, scene }, action) {
  const target = { app, action: action.name };
  const heading = scene?.question && scene.name === action.name ? "Question" : `Poll: ${isolate(action.name)}`;
  const closeToggle = toggle(target, ["close", "Close voting"], ["open", "Open voting"]);
  const hideToggle = toggle(target, ["hide", "Hide results"], ["reveal", "Reveal results"]);
  const [reset, state] = [element("button", {}, "Reset"), element("b")];
  reset.onclick = () =>
    confirm(`Delete every vote on “${action.label ?? action.name}”?`) && sendCommand("reset", target);
  const switches = element("div", {}, closeToggle.button, hideToggle.button, reset);
  const attributes = { class: "row", role: "group", "aria-label": `poll ${action.name}` };
  return {
    part: element("div", attributes, element("span", {}, heading), state, switches),
    show({ host }) {
      const [closed, hidden] = [host.controls.closed, host.controls.hidden].map((names) => names.includes(action.name));
      setText(state, `${closed ? "Closed" : "Open"}, and ${hidden ? "hidden from" : "shown to"} the room`);
      closeToggle.set(closed);
      hideToggle.set(hidden);
    },
  };
}
