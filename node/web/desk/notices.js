// The lines that stay in view at the foot of the desk: what is wrong now, and what has happened.

import { byId, setText } from "../common/dom.js";
import { updateChildren, view } from "../common/view.js";
import { latest, redraw, sendCommand } from "./connection.js";
import { commandButton, commandForm, countOf, optionView, scrollListTo } from "./controls.js";
import { resumeButton, undoButton } from "./sessions.js";

/** @import { Notice, Remedy } from "./state" */

/** @type {Set<string | null>} What the lines were about when they were last drawn. */
let drawnSubjects = new Set();

export function drawNotices() {
  const list = byId("notices");
  const { warnings = [], notices = [] } = latest.state ?? {};
  // The warnings include the text of each notice that is one.
  const passing = new Set(warnings.filter((text) => notices.every((notice) => notice.text !== text)));
  updateChildren(
    list,
    latest.refusal && refusalItem(latest.refusal),
    latest.fault && warningItem(latest.fault),
    [...passing].map(warningItem),
    notices.map(noticeItem),
  );
  const items = [...list.children];
  setText(byId("notice-count"), items.length > 1 ? countOf(items.length, "notice") : "");
  const firstNew = items.find((item) => !drawnSubjects.has(item.getAttribute("data-subject")));
  if (firstNew) scrollListTo(list, firstNew);
  drawnSubjects = new Set(items.map((item) => item.getAttribute("data-subject")));
  // The browser then scrolls a control that gets the focus clear of the notices.
  document.documentElement.style.scrollPaddingBottom = `${byId("dock").offsetHeight}px`;
}

/** @param {string} text */
function refusalItem(text) {
  const onclick = () => {
    latest.refusal = "";
    redraw();
  };
  const words = view("span", { role: "alert" }, text);
  return view("li", { class: "refusal", "data-subject": text }, words, view("button", { onclick }, "Dismiss"));
}

/** @param {string} text */
function warningItem(text) {
  // A warning has no id, and is still the same when its figures change.
  const key = text.replace(/\d+/g, "");
  return view("li", { key, "data-subject": key }, view("span", {}, text));
}

/** @param {Notice} notice */
function noticeItem({ id, text, warning, remedy }) {
  const dismiss = commandButton(remedy?.order === "reset" ? "Keep them" : "Dismiss", "dismiss", { value: id });
  // A warning's text changes with the votes that it counts. Any other notice's changes when something has happened.
  const subject = warning ? id : `${id} ${text}`;
  return view(
    "li",
    { key: id, class: !warning && "info", "data-subject": subject },
    view("span", {}, text),
    view("div", { class: "buttons" }, remedy && remedyControl(remedy), dismiss),
  );
}

/** @param {Remedy} remedy */
function remedyControl({ order, label = "Reset them", choices = [], ...keys }) {
  const hosted = latest.state?.apps.find(({ outline }) => outline.name === keys.app);
  if (order === "undo" && hosted && keys.value) return undoButton(hosted, keys.value, label);
  if (order === "resume" && hosted) return resumeButton(hosted, label);
  if (order !== "move") return commandButton(label, order, keys);
  const options = choices.map((choice) => optionView(choice, choice));
  return commandForm(
    (fields) => sendCommand(order, { ...keys, ...fields }),
    view("button", {}, "Move them to"),
    view("select", { name: "value", "aria-label": "Choice" }, options),
  );
}
