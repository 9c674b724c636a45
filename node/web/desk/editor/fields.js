// The editor's labelled fields. Each starts with a value, and from then on has what its user types.

import { view } from "../../common/view.js";

/** @import { Child, Property, View } from "../../common/view.js" */
/** @import { FileValue } from "./draft.js" */
/** @typedef {FileValue | undefined} Initial */
/** @typedef {{ currentTarget: HTMLInputElement }} FieldEvent */

/** @type {(label: string, control: View) => View} */
const labelled = (label, control) =>
  view("label", { class: control.tag === "textarea" ? "field wide" : "field" }, view("span", {}, label), control);

/** @type {(label: string, value: Initial, onText: (text: string) => void, more?: Record<string, Property>) => View} */
export function inputField(label, value, onText, more = {}) {
  const oninput = (/** @type {FieldEvent} */ { currentTarget }) => onText(currentTarget.value);
  return labelled(label, view("input", { value: String(value ?? ""), dir: "auto", oninput, ...more }));
}

/** @type {(label: string, value: Initial, onText: (text: string) => void) => View} */
export function linesField(label, value, onText) {
  const oninput = (/** @type {FieldEvent} */ { currentTarget }) => onText(currentTarget.value);
  return labelled(label, view("textarea", { rows: "2", dir: "auto", oninput }, String(value ?? "")));
}

/** @type {(label: string, value: Initial, onNumber: (number: number | null) => void) => View} */
export const numberField = (label, value, onNumber) =>
  inputField(label, value, (text) => onNumber(text ? Number(text) : null), { type: "number", step: "any" });

/** @type {(label: string, value: Initial, words: string[], onWord: (word: string | null) => void) => View} */
export function keywordField(label, value, words, onWord) {
  const chosen = String(value ?? "").toLowerCase();
  const onchange = (/** @type {FieldEvent} */ { currentTarget }) => onWord(currentTarget.value || null);
  const option = (/** @type {string} */ word) =>
    view("option", { key: word, value: word, selected: word === chosen }, word || "as fits");
  // A select that nobody has used follows its first option.
  const afterUpdate = (/** @type {HTMLSelectElement} */ select) => (select.value = chosen);
  return labelled(label, view("select", { onchange, afterUpdate }, [...new Set(["", ...words, chosen])].map(option)));
}

/** @type {(label: Child, onclick: () => unknown, more?: Record<string, Property>) => View} */
export const editButton = (label, onclick, more = {}) => view("button", { type: "button", onclick, ...more }, label);
