// The buttons, forms and folding lists that the desk is made of.

import { view } from "../common/view.js";
import { redraw, sendCommand } from "./connection.js";
import { confirmWithGuard } from "./presses.js";

/** @import { Child, Property, View } from "../common/view.js" */
/** @typedef {Record<string, string>} Keys */
/** @typedef {{ label: string, order: string, moreKeys?: (button: HTMLButtonElement) => Keys }} Side */

/**
 * A button that sends a command.
 * @param {Child} label
 * @param {string} order
 * @param {Keys} keys
 * @param {object} options
 * @param {string} [options.question] What the operator must confirm first.
 * @param {Side["moreKeys"]} [options.moreKeys] Reads keys from the page when the button is pressed.
 * @param {Record<string, Property>} [options.properties]
 */
export function commandButton(label, order, keys, { question, moreKeys, properties } = {}) {
  const onclick = (/** @type {{ currentTarget: HTMLButtonElement }} */ { currentTarget }) => {
    if (!question || confirmWithGuard(question)) sendCommand(order, { ...keys, ...moreKeys?.(currentTarget) });
  };
  // `guardPresses` reads this, to tell when a button has come to do something else.
  const command = `${order}?${new URLSearchParams(keys)}`;
  return view("button", { type: "button", "data-command": command, onclick, ...properties }, label);
}

/**
 * A button that sends one of two commands, by whether its switch is on. It is as wide as the longer label.
 * @type {(isOn: boolean, keys: Keys, whileOff: Side, whileOn: Side) => View}
 */
export function toggleButton(isOn, keys, whileOff, whileOn) {
  const { label, order, moreKeys } = isOn ? whileOn : whileOff;
  const properties = { class: isOn && "on", "data-other-label": (isOn ? whileOff : whileOn).label };
  return commandButton(label, order, keys, { moreKeys, properties });
}

/**
 * A form that gives its named fields to `submit`.
 * @type {(submit: (fields: Keys) => unknown, ...children: Child[]) => View}
 */
export function commandForm(submit, ...children) {
  const onsubmit = (/** @type {Event & { currentTarget: HTMLFormElement }} */ event) => {
    event.preventDefault();
    submit(fieldsOf(event.currentTarget));
  };
  return view("form", { class: "buttons", onsubmit }, ...children);
}

/** @type {(form: HTMLFormElement | null) => Keys} */
export const fieldsOf = (form) =>
  Object.fromEntries([...new FormData(form ?? undefined)].map(([name, value]) => [name, String(value)]));

/** @type {(value: string, label: string) => View} */
export const optionView = (value, label) => view("option", { key: value, value }, label);

/**
 * Users' text, which keeps its own direction.
 * @param {string} text
 */
export const userView = (text) => view("bdi", {}, text);

/** @type {(count: number, noun: string) => string} */
export const countOf = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** A part that folds away. Its contents are described only while it is open. */
export class Disclosure {
  /** @param {() => void} [onOpen] */
  constructor(onOpen) {
    this.isOpen = false;
    this.onOpen = onOpen;
  }

  /** @type {(summary: string, contents: () => Child) => View} */
  view(summary, contents) {
    const ontoggle = (/** @type {{ currentTarget: HTMLDetailsElement }} */ { currentTarget }) => {
      this.isOpen = currentTarget.open;
      if (this.isOpen) this.onOpen?.();
      redraw();
    };
    return view("details", { open: this.isOpen, ontoggle }, view("summary", {}, summary), this.isOpen && contents());
  }
}

/**
 * Brings an item into a list's view if it is outside. Unlike `scrollIntoView`, this never scrolls the page.
 * @type {(list: Element, item: Element) => void}
 */
export function scrollListTo(list, item) {
  const outer = list.getBoundingClientRect();
  const inner = item.getBoundingClientRect();
  if (inner.top >= outer.top && inner.bottom <= outer.bottom) return;
  list.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 3;
}
