// Builds pages. Text only ever becomes text nodes, never markup.

import { formatNumber, isolate, say } from "./language.js";

/** @import { Action, GroupFrame, Outcome, QuorumProgress, Value } from "../client/protocol" */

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

/**
 * A box for a line that follows the results. It is as large as the largest of `samples`, so what is around it stays put.
 * @param {string[]} samples
 */
export function steadyText(samples) {
  const line = element("span");
  const room = samples.map((sample) => element("span", { "data-sample": sample }));
  return {
    box: element("span", { class: "steady" }, ...room, line),
    setLine: (/** @type {string} */ text) => setText(line, text),
  };
}

export const PALETTE = ["#4cc9f0", "#ff9f43", "#9d8cff", "#4ade80", "#ff7ab6", "#fde047"];

// This luminance has a contrast of 3 to 1 with a panel, which WCAG asks of graphics.
const LEAST_LUMINANCE = 0.14;

/** @param {string} color As #rgb or #rrggbb. */
function channelsOf(color) {
  const digits = color.length === 4 ? color.replace(/\w/g, "$&$&") : color;
  return [1, 3, 5].map((at) => parseInt(digits.slice(at, at + 2), 16));
}

/** @param {number[]} channels */
function luminanceOf(channels) {
  const [red, green, blue] = channels.map((channel) => (channel / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

/**
 * Gives an element its `--color`, and the `--ink` that reads best on it.
 * @template {HTMLElement} Target
 * @param {Target} target
 * @param {string | undefined} color As #rgb or #rrggbb.
 */
export function setExactColor(target, color) {
  if (!color) return target;
  target.style.setProperty("--color", color);
  target.style.setProperty("--ink", luminanceOf(channelsOf(color)) > 0.18 ? "#000" : "#fff");
  return target;
}

/**
 * Like `setExactColor`, but a colour that would not show on the dark page is lightened until it does.
 * @template {HTMLElement} Target
 * @param {Target} target
 * @param {string | undefined} color
 */
export function setColor(target, color) {
  if (!color) return target;
  let channels = channelsOf(color);
  while (luminanceOf(channels) < LEAST_LUMINANCE) channels = channels.map((channel) => Math.min(255, channel + 4));
  return setExactColor(target, `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`);
}

/**
 * What a record has under an action's name, even if that is a name which every object has, such as "constructor".
 * @template Entry
 * @param {Record<string, Entry> | undefined} record
 * @param {Action} action
 */
function entryOf(record, action) {
  return Object.entries(record ?? {}).find(([name]) => name === action.name)?.[1];
}

/** @type {(group: GroupFrame | undefined, action: Action) => Outcome | undefined} */
export const outcomeOf = (group, action) => entryOf(group?.actions, action);

/** @type {(group: GroupFrame | undefined, action: Action) => QuorumProgress | undefined} */
export const quorumOf = (group, action) => entryOf(group?.quorums, action);

/**
 * How far a quorum has come, from 0 to 1.
 * @type {(progress: QuorumProgress | undefined) => number}
 */
export const quorumShare = (progress) => (progress?.pressed ? Math.min(1, progress.pressed / progress.needed) : 0);

/**
 * How far a quorum has come, or what it takes while nobody presses.
 * @type {(action: Action, progress?: QuorumProgress) => string}
 */
export const quorumText = ({ quorum = 0 }, progress) =>
  progress?.pressed ? say("keepPressing", progress.pressed, progress.needed) : say("quorum", Math.round(100 * quorum));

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
  const wholeDigits = Math.floor(Math.log10(Math.abs(number) || 1)) + 1;
  // The range is that of a script's input, and says nothing of its result.
  if (aggregate === "script" && control !== "number")
    return Number(number.toPrecision(Math.min(15, Math.max(6, wholeDigits + places))));
  if (control !== "number") return Number(number.toFixed(Math.min(8, places)));
  // Past 15 digits, a sum has only the error of floating point.
  if (aggregate !== "mean") return Number(number.toPrecision(15));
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
