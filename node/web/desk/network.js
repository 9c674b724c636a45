// The nodes, and the tree of each task.

import { view } from "../common/view.js";
import { crewButtons, standingOf } from "./crew.js";

/** @import { View } from "../common/view.js" */
/** @import { Crew, NodeStatus, Status, Task } from "./state" */

/** @type {(status: Status, id: string) => NodeStatus | undefined} */
const nodeOf = (status, id) => status.nodes.find((node) => node.id === id);

/** @type {(status: Status, id: string) => string} */
const nameOf = (status, id) => nodeOf(status, id)?.label ?? "a node that has gone";

/** @param {string} text */
const detail = (text) => view("small", { class: "detail" }, text);

/** @type {(status: Status, crew: Crew) => View[]} */
export function nodeItems(status, crew) {
  return [...status.nodes]
    .sort((a, b) => a.label.localeCompare(b.label))
    .map((node) => {
      const held = status.tasks.filter((task) => task.holders.includes(node.id));
      const member = crew.devices.find(({ id }) => id === node.id);
      const facts = [
        member && standingOf(member, crew),
        `class ${node.class}`,
        `utility ${node.utility.toFixed(2)}`,
        node.fold_ms && `folds a tick in ${node.fold_ms.toFixed(2)} ms`,
        node.relay && `reaches the host through ${nameOf(status, node.relay)}`,
        node.longest_period_ms && `overloaded: ${node.longest_period_ms} ms`,
      ];
      const tasks = held.map((task) => `${task.app}: ${task.group}`).join(", ") || "nothing";
      return view(
        "div",
        { key: node.id, class: "node" },
        view("b", {}, node.label + (node.id === status.id ? " (this)" : "")),
        view("small", { class: "dim" }, facts.filter(Boolean).join(" · ")),
        !member?.offer && view("small", {}, `Holds ${tasks}. It ${node.why}.`),
        detail(`${node.held} of ${node.capacity} slots · ${node.clients} links · ${node.http.join(", ")}`),
        member && crewButtons(member),
      );
    });
}

/** @type {(task: Task, status: Status) => View} */
export function taskTree(task, status) {
  const host = status.apps.find((app) => app.name === task.app)?.host ?? "";
  const weights = Object.entries(task.qos).map(([name, weight]) => `${name} ${weight}`);
  const copies = `held ${task.holders.length}, needed ${task.needed}`;
  return view(
    "div",
    { key: JSON.stringify([task.app, task.group]), class: "task" },
    view("h3", {}, `${task.app}: ${task.group} `, view("span", {}, task.survival)),
    view("small", { class: "dim" }, `${weights.join(", ")} · `),
    view("small", { class: task.holders.length < task.needed ? "short" : "dim" }, copies),
    [...new Set(task.tree.map((seat) => seat.copy))].map((copy) => copyTree(task, copy, host, status)),
  );
}

/**
 * Each copy counts everybody once, so the numbers add up within a copy.
 * @type {(task: Task, copy: number, host: string, status: Status) => View}
 */
function copyTree(task, copy, host, status) {
  const seats = task.tree.filter((seat) => seat.copy === copy);
  const people = seats.reduce((sum, seat) => sum + seat.aggregating, 0);
  const branches = seats.map(({ id, parent, aggregating, cells }) => {
    const through = parent && parent !== host && `reports through ${nameOf(status, parent)}`;
    const box = view(
      "div",
      { class: id === host ? "host" : "" },
      view("b", {}, nameOf(status, id)),
      view("small", {}, [`${aggregating} of them`, id === host && "host", through].filter(Boolean).join(", ")),
      detail(`${cells} cells`),
    );
    return view("li", { key: id }, box);
  });
  const count = `counts ${people} ${people === 1 ? "person" : "people"}`;
  const root = view("div", { class: "copy" }, view("b", {}, `Copy ${copy}`), view("small", {}, count));
  return view("ul", { key: String(copy), class: "tree" }, view("li", {}, root, view("ul", {}, branches)));
}
