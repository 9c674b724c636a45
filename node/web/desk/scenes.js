// An app's scenes on the desk: the current one, the next, and a list to jump in.

import { Countdown } from "../common/countdown.js";
import { formatAnswer } from "../common/dom.js";
import { view } from "../common/view.js";
import { latest } from "./connection.js";
import { commandButton, scrollListTo, userView } from "./controls.js";

/** @import { View } from "../common/view.js" */
/** @import { Hosted, SceneView } from "./state" */

const CLICKER_HELP =
  "→ or Page Down: next. ← or Page Up: back. B or R: reveal. They also work on a projector page in this browser.";

/** @type {(scene: SceneView) => string} */
const sceneTitle = (scene) => scene.question ?? scene.label ?? (scene.leaderboard ? "Leaderboard" : scene.name);

export class ScenePanel {
  /** @param {string} app */
  constructor(app) {
    this.app = app;
    /** @type {Countdown | undefined} */
    this.countdown = undefined;
    /** The scene that the list was last scrolled to. */
    this.scrolledTo = "";
  }

  /** @param {Hosted} hosted */
  view(hosted) {
    const { scenes, scene } = hosted.host;
    const index = scenes.findIndex(({ name }) => name === scene);
    if (index < 0) return undefined;
    const current = scenes[index];
    const unrevealed = scenes.filter((own) => own !== current && own.correct !== null && own.votes && !own.is_revealed);
    const stage = view(
      "div",
      {},
      this.buttons(scenes, index),
      view("p", { class: "place dim" }, `Scene ${index + 1} of ${scenes.length}`, this.timer(hosted)),
      view("h3", { dir: "auto" }, sceneTitle(current)),
      correctAnswer(hosted, current),
      unrevealed.map((own) => this.reminder(own)),
      upcomingScene(scenes[index + 1]),
    );
    const help = view("small", { class: "keys dim" }, CLICKER_HELP);
    return view("div", { class: "scenes" }, stage, this.list(scenes, current), help);
  }

  /** @type {(scenes: SceneView[], index: number) => View} */
  buttons(scenes, index) {
    const { app } = this;
    const current = scenes[index];
    const question = { app, action: current.name };
    const isLast = index === scenes.length - 1;
    return view(
      "div",
      { class: "buttons" },
      commandButton("Back", "back", { app }, { properties: { "aria-disabled": String(index === 0) } }),
      commandButton("Next", "next", { app }, { properties: { class: "primary", "aria-disabled": String(isLast) } }),
      current.correct !== null && !current.is_revealed && commandButton("Reveal answer", "reveal", question),
      current.is_waiting && commandButton("Start the timer", "open", question, { properties: { class: "due" } }),
    );
  }

  /** @param {Hosted} hosted */
  timer({ host: { frame, scene } }) {
    const remaining = frame.scene === scene ? frame.remaining_ms : undefined;
    const afterUpdate = (/** @type {HTMLElement} */ target) => {
      if (this.countdown?.target !== target) this.countdown = new Countdown(target);
      this.countdown.show(remaining === undefined ? undefined : latest.receivedAt + remaining);
    };
    return view("b", { role: "timer", afterUpdate });
  }

  /** @param {SceneView} scene */
  reminder(scene) {
    return view(
      "p",
      { key: scene.name, class: "item short" },
      view("span", {}, "“", userView(sceneTitle(scene)), "” gives no points until it is revealed."),
      commandButton("Reveal", "reveal", { app: this.app, action: scene.name }),
    );
  }

  /** @type {(scenes: SceneView[], current: SceneView) => View} */
  list(scenes, current) {
    const entries = scenes.map((scene) => {
      const label = [view("span", { dir: "auto" }, sceneTitle(scene)), view("small", {}, String(scene.votes || ""))];
      const properties = { "aria-current": String(scene === current) };
      const button = commandButton(label, "go", { app: this.app, scene: scene.name }, { properties });
      return view("li", { key: scene.name }, button);
    });
    const afterUpdate = (/** @type {HTMLElement} */ list) => {
      if (this.scrolledTo !== current.name) scrollListTo(list, list.children[scenes.indexOf(current)]);
      this.scrolledTo = current.name;
    };
    return view("ol", { class: "scene-list scrolls", "aria-label": "Scenes", afterUpdate }, entries);
  }
}

/** @type {(hosted: Hosted, scene: SceneView) => View | undefined} */
function correctAnswer({ outline }, scene) {
  const question = outline.groups.flatMap(({ actions }) => actions).find(({ name }) => name === scene.name);
  if (!question || scene.correct === null) return undefined;
  return view("p", {}, `Correct: ${formatAnswer(question, scene.correct)}`);
}

/** @param {SceneView | undefined} scene */
function upcomingScene(scene) {
  const title = scene ? sceneTitle(scene) : "nothing; this is the last scene";
  const preview = scene?.preview?.map((text) => view("li", { dir: "auto" }, text));
  return [
    view("p", { class: "dim" }, "Next: ", view("b", { dir: "auto" }, title)),
    preview && view("ul", { class: "preview" }, preview),
  ];
}
