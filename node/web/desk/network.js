// The devices, and the tree of each task.

import { view } from "../common/view.js";
import { crewButtons, standingOf } from "./crew.js";

/** @import { View } from "../common/view.js" */
/** @import { Crew, Device, Seat, Status, Task } from "./state" */

/** @type {(status: Status, id: string) => Device | undefined} */
const deviceOf = (status, id) => status.nodes.find((node) => node.id === id);

/** @type {(status: Status, id: string) => string} */
const nameOf = (status, id) => deviceOf(status, id)?.label ?? "a device that has gone";

/** @param {string} text */
const detail = (text) => view("small", { class: "detail" }, text);

/** @type {(status: Status, crew: Crew) => View[]} */
export function deviceItems(status, crew) {
  return [...status.nodes]
    .sort((a, b) => a.label.localeCompare(b.label))
    .map((node) => {
      const held = status.tasks.filter((task) => task.holders.includes(node.id));
      const member = crew.devices.find((device) => device.id === node.id);
      const facts = [
        member && standingOf(member, crew),
        `class ${node.class}`,
        `utility ${node.utility.toFixed(2)}`,
        node.relay && `reaches the host through ${nameOf(status, node.relay)}`,
        node.longest_period_ms && `overloaded: ${node.longest_period_ms} ms`,
      ];
      const tasks = held.map((task) => `${task.app}: ${task.group}`).join(", ") || "nothing";
      return view(
        "div",
        { key: node.id, class: "device" },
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
  /** @type {(id: string, seat: Seat | undefined, depth: number) => View} */
  const branch = (id, seat, depth) => {
    const people = seat && `counts ${seat.aggregating} ${seat.aggregating === 1 ? "person" : "people"}`;
    const box = view(
      "div",
      { class: id === host ? "host" : "" },
      view("b", {}, nameOf(status, id)),
      view("small", {}, [id === host && "host", people].filter(Boolean).join(", ")),
      detail(seat ? `copy ${seat.copy}, ${seat.cells} cells` : ""),
    );
    const isChild = (/** @type {Seat} */ other) => other.id !== host && (other.parent ?? host) === id;
    const children = depth < task.tree.length ? task.tree.filter(isChild) : [];
    const branches = children.map((own) => branch(own.id, own, depth + 1));
    const below = branches.length > 0 && view("ul", {}, branches);
    return view("li", { key: id }, box, below);
  };
  const weights = Object.entries(task.qos).map(([name, weight]) => `${name} ${weight}`);
  const copies = `held ${task.holders.length}, needed ${task.needed}`;
  return view(
    "div",
    { key: JSON.stringify([task.app, task.group]), class: "task" },
    view("h3", {}, `${task.app}: ${task.group} `, view("span", {}, task.survival)),
    view("small", { class: "dim" }, `${weights.join(", ")} · `),
    view("small", { class: task.holders.length < task.needed ? "short" : "dim" }, copies),
    view(
      "ul",
      { class: "tree" },
      branch(
        host,
        task.tree.find((seat) => seat.id === host),
        0,
      ),
    ),
  );
}
