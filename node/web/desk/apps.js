// A card for each app: its results, and the operator's switches.

import { element, outcomeOf, spoken, write } from "../common/dom.js";
import { linkTo, order, toggle } from "./calls.js";

/** @import { Action, Look, Outcome, Outline } from "../client/protocol" */
/** @import { Hosted, State } from "./state" */
/** @typedef {{ part: HTMLElement, show(app: Hosted): void }} Row */

/**
 * It is built once for each version of the app, so that what is being typed or pressed stays put.
 * @param {Outline} outline
 */
export function appCard(outline) {
  const app = outline.name;
  const [featured, facts, count] = [element("button"), element("p", { class: "dim" }), element("b")];
  featured.onclick = () => order("show", { app });
  const ballots = outline.groups.flatMap(({ actions }) => actions).filter(({ kind }) => kind === "ballot");
  const polls = ballots.filter(({ name }, index) => ballots.findIndex((first) => first.name === name) === index);
  const rows = outline.groups.flatMap((group) => group.actions.map((action) => resultRow(outline, group, action)));
  rows.push(...polls.map((poll) => pollRow(app, poll)));
  const download = element("a", { href: linkTo("results.csv", { app }) }, "Download CSV");
  const heading = element("header", {}, element("h2", {}, outline.title ?? app), count, download, featured);
  const card = element("section", { "aria-label": app }, heading, facts, ...rows.map(({ part }) => part));
  return {
    card,
    /** @type {(hosted: Hosted, state: State) => void} */
    show(hosted, { status, apps }) {
      const { controls, frame, coverage, late_ms } = hosted.host;
      const latest = Math.max(...apps.map(({ host }) => host.controls.featured));
      const isOn = apps.length === 1 || (latest > 0 && controls.featured === latest);
      write(featured, isOn ? "On the phones" : "Show on phones");
      featured.disabled = isOn;
      card.classList.toggle("featured", isOn);
      write(count, `${headCount(hosted)} playing`);
      /** @type {(key: "covered" | "fresh") => number} */
      const least = (key) => Math.round(100 * Math.min(...Object.values(coverage).map((group) => group[key])));
      const times = status.apps.find(({ name }) => name === app);
      const parts = [
        `Frame ${frame.tick}, ${late_ms.toFixed(0)} ms late`,
        `coverage ${least("covered")} %, on time ${least("fresh")} %`,
        `period ${outline.period_ms} ms, in force ${times?.period_in_force_ms ?? "–"}`,
        ...(times?.script_budget_ms ? [`scripts get ${times.script_budget_ms} ms`] : []),
      ];
      write(facts, [...parts, ...hosted.outputs].join(" · "));
      rows.forEach((row) => row.show(hosted));
    },
  };
}

/** @param {Hosted} app */
export const headCount = (app) =>
  Object.values(app.host.frame.groups).reduce((sum, { population }) => sum + population, 0);

/** @type {(outline: Outline, group: Look, action: Action) => Row} */
function resultRow(outline, group, action) {
  const target = { app: outline.name, group: group.name, action: action.name };
  const [value, detail] = [element("b"), element("small", { class: "dim" })];
  const hold = toggle(target, ["freeze", "Freeze"], ["release", "Release"]);
  const name = [...(outline.groups.length > 1 ? [group.label ?? group.name] : []), action.label ?? action.name];
  const switches = element("div", {}, ...(action.kind === "discrete" ? [] : [overrider(target, action)]), hold.button);
  const attributes = { class: "row", role: "group", "aria-label": `${group.name} ${action.name}` };
  /** @type {Outcome | undefined} A press is in one frame only, so the last one seen stays. */
  let last;
  return {
    part: element(
      "div",
      attributes,
      element("span", {}, name.join(": ")),
      element("span", {}, value, detail),
      switches,
    ),
    show({ host }) {
      last = outcomeOf(host.frame.groups[group.name], action) ?? last;
      const forced = host.controls.forced.find((held) => held.group === group.name && held.action === action.name);
      const crowd = spoken(action, last?.value ?? null);
      const held = action.kind === "discrete" ? "Held back" : `Held at ${spoken(action, forced?.value ?? null)}`;
      write(value, forced ? held : crowd);
      const tally = Object.entries(last?.tally ?? {}).map(([choice, votes]) => `${spoken(action, choice)} ${votes}`);
      write(
        detail,
        [...(forced ? [`the crowd says ${crowd}`] : []), `from ${last?.weight ?? 0}`, ...tally].join(" · "),
      );
      hold.set(Boolean(forced));
    },
  };
}

/** @type {(target: Record<string, string>, action: Action) => HTMLElement} */
function overrider(target, action) {
  const options = action.choices?.map((choice) => element("option", { value: choice }, spoken(action, choice)));
  const hint = (action.axes ?? 1) > 1 ? "x, y" : (action.range?.join(" to ") ?? "");
  const field = options ? element("select", {}, ...options) : element("input", { placeholder: hint, required: "" });
  field.ariaLabel = "Value";
  const form = element("form", {}, field, element("button", {}, "Override"));
  form.onsubmit = (event) => {
    event.preventDefault();
    order("override", { ...target, value: field.value });
  };
  return form;
}

/** @type {(app: string, action: Action) => Row} */
function pollRow(app, action) {
  const target = { app, action: action.name };
  const door = toggle(target, ["close", "Close voting"], ["open", "Open voting"]);
  const veil = toggle(target, ["hide", "Hide results"], ["reveal", "Reveal results"]);
  const [reset, state] = [element("button", {}, "Reset"), element("b")];
  reset.onclick = () => confirm(`Delete every vote on “${action.label ?? action.name}”?`) && order("reset", target);
  const switches = element("div", {}, door.button, veil.button, reset);
  const attributes = { class: "row", role: "group", "aria-label": `poll ${action.name}` };
  return {
    part: element("div", attributes, element("span", {}, `Poll: ${action.name}`), state, switches),
    show({ host }) {
      const [closed, hidden] = [host.controls.closed, host.controls.hidden].map((names) => names.includes(action.name));
      write(state, `${closed ? "Closed" : "Open"}, and ${hidden ? "hidden from" : "shown to"} the room`);
      door.set(closed);
      veil.set(hidden);
    },
  };
}
