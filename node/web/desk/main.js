// The operator's desk.

import { byId, setText } from "../common/dom.js";
import { updateChildren, view } from "../common/view.js";
import { AppCard, headCount } from "./apps.js";
import "./clicker.js";
import { latest, refresh } from "./connection.js";
import { commandButton, countOf, toggleButton } from "./controls.js";
import { absentCrew } from "./crew.js";
import { handoffView } from "./handoff.js";
import { nodeItems, taskTree } from "./network.js";
import { drawNotices } from "./notices.js";
import { guardPresses } from "./presses.js";
import { timingView } from "./timing.js";

/** @import { State } from "./state" */

const REFRESH_MS = 500;

/** @type {Map<string, AppCard>} */
let cards = new Map();

function drawDesk() {
  document.body.classList.toggle("stale", Boolean(latest.fault));
  if (latest.state) {
    drawHeading(latest.state);
    drawApps(latest.state);
    drawNetwork(latest.state);
  }
  drawNotices();
  keepLiveHeights();
}

/** @param {State} state */
function drawHeading({ status, apps, url, screen }) {
  const people = apps.reduce((sum, app) => sum + headCount(app), 0);
  updateChildren(byId("summary"), `${people} playing · ${countOf(status.nodes.length, "node")} · join at `, url);
  const isLocked = apps.some(({ host }) => host.controls.locked);
  const canHandOver = apps.some(({ host }) => host.hosting.role === "active" && host.hosting.in_step);
  updateChildren(
    byId("switches"),
    canHandOver && commandButton("Hand over", "handover", {}),
    view("a", { href: screen, target: "_blank" }, "Projector page"),
    toggleButton(isLocked, {}, { label: "Lock joins", order: "lock" }, { label: "Unlock joins", order: "unlock" }),
  );
  const weakest = apps.find(({ host }) => !host.hosting.in_step) ?? apps[0];
  setText(byId("survival"), weakest?.host.survival ?? "");
  byId("survival").classList.toggle("safe", Boolean(weakest?.host.hosting.in_step));
}

/** @param {State} state */
function drawApps(state) {
  const previous = cards;
  cards = new Map();
  const views = state.apps.map((hosted) => {
    const { name } = hosted.outline;
    const card = previous.get(name) ?? new AppCard(name);
    cards.set(name, card);
    return card.view(hosted, state);
  });
  updateChildren(byId("apps"), views);
}

/** @param {State} state */
function drawNetwork(state) {
  const { status, crew, apps } = state;
  const trees = status.tasks.map((task) => taskTree(task, state));
  const effects = apps.flatMap(({ host }) => host.weights_effect).map((text) => view("p", { class: "effect" }, text));
  updateChildren(byId("tasks"), effects, trees, timingView());
  updateChildren(byId("nodes"), nodeItems(state), absentCrew(crew));
  updateChildren(byId("handoff"), handoffView());
}

/** Text that follows the crowd may grow but never shrinks, or the controls below would jump whenever it wraps. */
function keepLiveHeights() {
  for (const text of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".live"))) {
    if (text.dataset.width !== String(text.offsetWidth)) text.style.minHeight = "";
    text.dataset.width = String(text.offsetWidth);
    text.style.minHeight = getComputedStyle(text).height;
  }
}

const poll = () => refresh().finally(() => setTimeout(poll, REFRESH_MS));
addEventListener("redraw", () => guardPresses(drawDesk));
byId("details").onchange = () => byId("network").classList.toggle("detailed");
poll();
