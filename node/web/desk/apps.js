// A card for each app.

import { view } from "../common/view.js";
import { commandButton, toggleButton, userView } from "./controls.js";
import { CueForm } from "./cues.js";
import { EditPanel } from "./editor/panel.js";
import { PlayerList } from "./players.js";
import { ResultRows } from "./results.js";
import { ScenePanel } from "./scenes.js";
import { SessionPanel } from "./sessions.js";

/** @import { View } from "../common/view.js" */
/** @import { Hosted, State } from "./state" */

export class AppCard {
  /** @param {string} app */
  constructor(app) {
    this.app = app;
    this.scenes = new ScenePanel(app);
    this.results = new ResultRows();
    this.cue = new CueForm(app);
    this.session = new SessionPanel(app);
    this.players = new PlayerList(app);
    this.editor = new EditPanel(app);
  }

  /** @type {(hosted: Hosted, state: State) => View} */
  view(hosted, state) {
    const { app } = this;
    const lastShown = Math.max(...state.apps.map(({ host }) => host.controls.featured));
    const isShown = state.apps.length === 1 || (lastShown > 0 && hosted.host.controls.featured === lastShown);
    return view(
      "section",
      { key: app, class: isShown && "featured", "aria-label": app },
      cardHeading(hosted, isShown),
      this.scenes.view(hosted),
      this.results.view(hosted),
      this.cue.view(hosted),
      this.session.row(hosted),
      this.players.view(hosted),
      this.session.historyView(hosted),
      this.session.archivesView(hosted),
      this.editor.view(),
      view("p", { class: "facts dim live" }, frameFacts(hosted, state)),
    );
  }
}

/** @param {Hosted} app */
export const headCount = (app) =>
  Object.values(app.host.frame.groups).reduce((sum, { population }) => sum + population, 0);

/** @type {(hosted: Hosted, isShown: boolean) => View} */
function cardHeading(hosted, isShown) {
  const { name: app, title } = hosted.outline;
  const label = isShown ? "On the phones" : "Show on phones";
  const properties = { disabled: isShown, "data-other-label": "Show on phones" };
  return view(
    "header",
    {},
    view("div", {}, view("h2", {}, userView(title ?? app)), view("b", {}, `${headCount(hosted)} playing`)),
    view(
      "div",
      { class: "buttons" },
      hosted.armed !== null && keysButton(app, hosted.armed),
      commandButton(label, "show", { app }, { properties }),
    ),
  );
}

/** @type {(app: string, isArmed: boolean) => View} */
function keysButton(app, isArmed) {
  const sides = { arm: { label: "Arm keys", order: "arm" }, disarm: { label: "Disarm keys", order: "disarm" } };
  return toggleButton(isArmed, { app }, sides.arm, sides.disarm);
}

/** @type {(hosted: Hosted, state: State) => string[]} */
function frameFacts({ outline, outputs, host: { frame, coverage, late_ms, input_to_frame_ms } }, { status }) {
  const groups = Object.values(coverage);
  /** @type {(key: "covered" | "fresh") => number} */
  const least = (key) => Math.round(100 * Math.min(...groups.map((group) => group[key])));
  const times = status.apps.find(({ name }) => name === outline.name);
  const facts = [
    `Frame ${frame.tick}, ${groups.length ? `${late_ms.toFixed(0)} ms late` : "from the active host"}`,
    input_to_frame_ms && `input to frame about ${input_to_frame_ms} ms`,
    groups.length && `coverage ${least("covered")} %, on time ${least("fresh")} %`,
    `period ${outline.period_ms} ms`,
    times && times.period_in_force_ms !== outline.period_ms && `phones send every ${times.period_in_force_ms} ms`,
    times?.script_budget_ms && `scripts get ${times.script_budget_ms} ms`,
    ...outputs,
  ];
  // Each fact is a text of its own, so that one can stay selected while another changes.
  return facts.filter(Boolean).map((fact, index) => `${index ? " · " : ""}${fact}`);
}
