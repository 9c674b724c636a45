// The nodes, and the tree of each task.

import { isolate } from "../common/language.js";
import { view } from "../common/view.js";
import { countOf } from "./controls.js";
import { crewButtons, standingOf } from "./crew.js";

/** @import { View } from "../common/view.js" */
/** @import { Hosted, NodeStatus, State, Status, Task } from "./state" */

/** @type {(status: Status, id: string) => NodeStatus | undefined} */
const nodeOf = (status, id) => status.nodes.find((node) => node.id === id);

/** @type {(status: Status, id: string) => string} */
const nameOf = (status, id) => nodeOf(status, id)?.label ?? "a node that has gone";

/** @param {string} text */
const detail = (text) => view("small", { class: "detail" }, text);

/**
 * A task's group as the results call it, after its app if there are several.
 * @type {(task: Task, status: Status, apps: Hosted[]) => string}
 */
function taskTitle(task, status, apps) {
  const groups = apps.find(({ outline }) => outline.name === task.app)?.outline.groups;
  const label = isolate(groups?.find(({ name }) => name === task.group)?.label ?? task.group);
  return status.apps.length > 1 ? `${isolate(task.app)}: ${label}` : label;
}

/** @type {(state: State) => View[]} */
export function nodeItems({ status, crew, apps }) {
  return [...status.nodes]
    .sort((a, b) => a.label.localeCompare(b.label))
    .map((node) => {
      const held = status.tasks.filter((task) => task.holders.includes(node.id));
      const member = crew.devices.find(({ id }) => id === node.id);
      const facts = [
        member && standingOf(member, crew),
        `class ${node.class}`,
        node.relay && `reaches the host through ${nameOf(status, node.relay)}`,
        node.longest_period_ms && `overloaded: its phones send every ${node.longest_period_ms} ms`,
      ];
      const details = [
        `${node.held} of ${countOf(node.capacity, "task")}`,
        `utility ${node.utility.toFixed(2)}`,
        node.fold_ms && `adds up a period's input in ${node.fold_ms.toFixed(2)} ms`,
        countOf(node.clients, "connection"),
        node.http.join(", "),
      ];
      const tasks = held.map((task) => taskTitle(task, status, apps)).join(", ") || "nothing";
      return view(
        "div",
        { key: node.id, class: "node" },
        view("b", {}, node.label + (node.id === status.id ? " (this)" : "")),
        view("small", { class: "dim" }, facts.filter(Boolean).join(" · ")),
        !member?.offer && view("small", {}, `Holds ${tasks}. It ${node.why}.`),
        detail(details.filter(Boolean).join(" · ")),
        member && crewButtons(member),
      );
    });
}

/** @type {(task: Task, state: State) => View} */
export function taskTree(task, { status, apps }) {
  const host = status.apps.find((app) => app.name === task.app)?.host ?? "";
  const weights = Object.entries(task.qos).map(([name, weight]) => `${name} ${weight}`);
  const copies = `${countOf(task.holders.length, "holder")}, for ${task.needed} ${task.needed === 1 ? "copy" : "copies"}`;
  return view(
    "div",
    { key: JSON.stringify([task.app, task.group]), class: "task" },
    view("h3", {}, `${taskTitle(task, status, apps)} `, view("span", {}, task.survival)),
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
      detail(countOf(cells, "slice")),
    );
    return view("li", { key: id }, box);
  });
  const count = `counts ${people} ${people === 1 ? "person" : "people"}`;
  const root = view("div", { class: "copy" }, view("b", {}, `Copy ${copy}`), view("small", {}, count));
  return view("ul", { key: String(copy), class: "tree" }, view("li", {}, root, view("ul", {}, branches)));
}
