// Builds pages. Text only ever becomes text nodes, never markup.

import { formatNumber, isolate, say } from "./language.js";

/** @import { Action, GroupFrame, Outcome, Value } from "../client/protocol" */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * An element with users' text, which gets its own direction.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} text
 */
export function userText(tag, text) {
  return element(tag, { dir: "auto" }, text);
}

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * Sets text only if it differs, so that a screen reader does not repeat it.
 * @param {Element} target
 * @param {string} text
 */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const PALETTE = ["#4cc9f0", "#ff9f43", "#9d8cff", "#4ade80", "#ff7ab6", "#fde047"];

/**
 * Gives an element its `--color`, and the `--ink` that reads best on it.
 * @template {HTMLElement} Target
 * @param {Target} target
 * @param {string | undefined} color As #rgb or #rrggbb.
 */
export function setColor(target, color) {
  if (!color) return target;
  const digits = color.length === 4 ? color.replace(/\w/g, "$&$&") : color;
  const [red, green, blue] = [1, 3, 5].map((at) => (parseInt(digits.slice(at, at + 2), 16) / 255) ** 2.2);
  target.style.setProperty("--color", color);
  target.style.setProperty("--ink", 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.18 ? "#000" : "#fff");
  return target;
}

/**
 * An action's outcome, even if its name is one that every object has, such as "constructor".
 * @param {GroupFrame | undefined} group
 * @param {Action} action
 */
export function outcomeOf(group, action) {
  return Object.entries(group?.actions ?? {}).find(([name]) => name === action.name)?.[1];
}

/**
 * A value as a person would say it.
 * @param {Action} action
 * @param {Outcome["value"]} value
 * @returns {string}
 */
export function formatValue(action, value) {
  if (Array.isArray(value)) {
    const parts = value.map((part) => isolate(formatValue(action, part)));
    return parts.join(parts.some((part) => part.includes(",")) ? "; " : ", ");
  }
  if (typeof value === "string") return action.labels?.[action.choices?.indexOf(value) ?? -1] ?? value;
  if (typeof value !== "number") return value === null ? "–" : String(value);
  return formatNumber(roundResult(action, value));
}

/**
 * A result without the digits that nobody reads. Of the results of typed numbers, only a mean has such digits.
 * @param {Action} action
 * @param {number} number
 */
function roundResult({ range, control, aggregate }, number) {
  const width = range ? range[1] - range[0] : 100;
  const places = Math.max(0, Math.ceil(1.6 - Math.log10(width)));
  if (control !== "number") return Number(number.toFixed(Math.min(8, places)));
  // Past 15 digits, a sum has only the error of floating point.
  if (aggregate !== "mean") return Number(number.toPrecision(15));
  const wholeDigits = Math.floor(Math.log10(Math.abs(number) || 1)) + 1;
  return Number(number.toPrecision(Math.min(15, Math.max(5, wholeDigits + places + 1))));
}

/**
 * What stands at the two ends of a range.
 * @param {Action} action
 */
export function rangeEnds({ labels, range }) {
  return (labels ?? range?.map((end) => formatNumber(end)) ?? []).map((text) => userText("span", text));
}

/**
 * The share of the voters who gave each choice, from 0 to 1. With `pick` the shares may add up to more than 1.
 * @param {Action} action
 * @param {Outcome | undefined} outcome
 */
export function voterShares({ choices = [], pick }, outcome) {
  const votes = choices.map((choice) => Number(outcome?.tally?.[choice]) || 0);
  // A frozen result keeps its tally while its weight moves on, so the weight is used only where the tally cannot tell.
  const voters = pick ? Math.max(outcome?.weight ?? 0, ...votes) : votes.reduce((sum, count) => sum + count, 0);
  return votes.map((count) => count && count / voters);
}

/**
 * A question's `correct` as a person would say it.
 * @param {Action} action
 * @param {Value} correct
 */
export function formatAnswer(action, correct) {
  const parts = [correct].flat();
  if (action.choices) return parts.map((part) => isolate(formatValue(action, part))).join(action.pick ? " + " : " / ");
  const [low, high = low] = parts.map(Number);
  return low === high ? formatNumber(low) : say("between", low, high);
}

/**
 * The choices that lead a vote: one, or several that are tied.
 * @param {Action} action
 * @param {Outcome | undefined} outcome
 */
export function leadersOf({ choices = [] }, outcome) {
  const votes = choices.map((choice) => outcome?.tally?.[choice] ?? 0);
  return choices.filter((choice, index) =>
    outcome?.tie ? votes[index] === Math.max(...votes) : outcome?.value === choice,
  );
}

/**
 * A result as a person would say it.
 * @param {Action} action
 * @param {Outcome | undefined} outcome
 */
export function formatOutcome(action, outcome) {
  const names = leadersOf(action, outcome).map((choice) => isolate(formatValue(action, choice)));
  return outcome?.tie ? say("tie", names.join(" / ")) : formatValue(action, outcome?.value ?? null);
}

/**
 * How far along an action's range a number is, from 0 to 1.
 * @param {Action} action
 * @param {number} number
 */
export function fractionOf(action, number) {
  const [low, high] = action.range ?? [0, 1];
  return Math.min(1, Math.max(0, (number - low) / (high - low)));
}

/** @param {Action} action */
export function gradient(action) {
  const colors = action.colors ?? [];
  return colors.length > 1 ? `linear-gradient(to right, ${colors.join()})` : "";
}
