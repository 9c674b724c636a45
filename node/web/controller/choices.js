// Controls made of buttons: pads, lists of choices, ballots and presses.

import { element, formatValue, quorumShare, setColor, voterShares } from "../common/dom.js";
import { say } from "../common/language.js";

/** @import { Action, Outcome, QuorumProgress, Value } from "../client/protocol" */
/** @import { Source } from "../client/source.js" */

/** @typedef {Pick<Source, "set" | "press">} Sender */

/**
 * How far a stick or a phone leans, to the right and forwards, each from -1 to 1.
 * @typedef {{ x: number, y: number }} Lean
 */

/**
 * @typedef {object} Control
 * @property {string} style
 * @property {HTMLElement[]} parts
 * @property {(value: Value) => void} showOwn Shows the player's own value.
 * @property {(outcome: Outcome | undefined, progress?: QuorumProgress) => void} show Shows the group's result.
 * @property {(lean: Lean | null) => void} [steer] Takes tilt or a stick; `null` lets go.
 * @property {(lean: Lean | null) => void} [nudge] Takes the arrow keys, if not as `steer` does.
 * @property {(index: number, down: boolean) => void} [choose] Takes a key or a gamepad's button.
 */

const DIRECTIONS = new Map([
  ["up", 0],
  ["right", 90],
  ["down", 180],
  ["left", 270],
]);
// Hysteresis: a lean chooses a direction above LEAN_ON, and keeps it down to LEAN_OFF.
const [LEAN_ON, LEAN_OFF] = [0.27, 0.18];
// A choice of more characters than this is set as a sentence: in smaller type, on a row of its own.
const SENTENCE_LENGTH = 40;

/** @param {Action} action */
export function hasDirections(action) {
  return (action.choices ?? []).some((choice) => DIRECTIONS.has(choice.toLowerCase()));
}

/**
 * A button for each choice, with a bar for its share of the group's voters.
 * @param {Action} action
 */
function choiceButtons(action) {
  const choices = action.choices ?? [];
  const isTerse = action.kind === "ballot" && choices.every((choice) => formatValue(action, choice).length <= 12);
  const bars = choices.map(() => element("i"));
  const keys = choices.map((choice, index) =>
    setColor(
      element("button", { class: "key", dir: "auto" }, formatValue(action, choice), bars[index]),
      action.colors?.[index],
    ),
  );
  const grid = element("div", { class: "keys" }, ...keys);
  if (choices.some((choice) => formatValue(action, choice).length > SENTENCE_LENGTH)) grid.classList.add("sentences");
  else if (choices.length > (isTerse ? 3 : 6)) grid.classList.add("many");
  return {
    choices,
    keys,
    grid,
    /** @param {Value} value */
    showOwn: (value) =>
      keys.forEach((key, index) => key.setAttribute("aria-pressed", String([value].flat().includes(choices[index])))),
    /** @param {Outcome | undefined} outcome */
    show(outcome) {
      voterShares(action, outcome).forEach((share, index) => (bars[index].style.width = `${100 * share}%`));
    },
  };
}

/**
 * A control whose choices count while they are held. A thumb may slide from one to the next.
 * @param {Action} action
 * @param {Sender} source
 * @returns {Control}
 */
export function pad(action, source) {
  const { choices, keys, grid, showOwn, show } = choiceButtons(action);
  const words = choices.map((choice) => choice.toLowerCase());
  const others = words.filter((word) => !DIRECTIONS.has(word));
  const vertical = words.includes("up") || words.includes("down");
  const cross = vertical && (words.includes("left") || words.includes("right")) && others.length < 2;
  if (cross || (!vertical && choices.length <= 4)) grid.classList.add(cross ? "cross" : "row");
  keys.forEach((key, index) => {
    const angle = DIRECTIONS.get(words[index]);
    if (cross) key.style.gridArea = angle === undefined ? "rest" : words[index];
    if (angle !== undefined) key.prepend(element("span", { class: "arrow", style: `transform: rotate(${angle}deg)` }));
  });

  /** @type {Map<number | string, string | undefined>} The choice that each finger or key holds. The latest wins. */
  const held = new Map();
  /** @type {Value} */
  let steered = null;
  /** @type {(input: number | string, choice: string | undefined) => void} */
  const hold = (input, choice) => {
    held.delete(input);
    if (input !== "click") held.delete("click");
    if (choice !== undefined) held.set(input, choice);
    const value = [...held.values()].pop() ?? steered;
    showOwn(value);
    source.set(action.name, value);
  };
  /** @type {(event: PointerEvent) => string | undefined} */
  const choiceAt = (event) =>
    choices[keys.findIndex((key) => key.contains(document.elementFromPoint(event.clientX, event.clientY)))];
  grid.onpointerdown = (event) => {
    grid.setPointerCapture(event.pointerId);
    hold(event.pointerId, choiceAt(event));
  };
  grid.onpointermove = (event) => {
    if (held.has(event.pointerId)) hold(event.pointerId, choiceAt(event) ?? held.get(event.pointerId));
  };
  grid.onpointerup = grid.onpointercancel = (event) => hold(event.pointerId, undefined);
  keys.forEach((key, index) => {
    // A screen reader or the Enter key can only click, so for them a choice stays until the next click.
    key.onclick = (event) => {
      if (event.detail === 0) hold("click", held.get("click") === choices[index] ? undefined : choices[index]);
    };
  });

  /** @type {(lean: Lean) => Value} */
  const choiceFor = ({ x, y }) => {
    const [first, last] = [choices[0], choices[choices.length - 1]];
    const named = (/** @type {string} */ word) => choices[words.indexOf(word)];
    const candidates = hasDirections(action)
      ? [named("left"), named("right"), named("down"), named("up")]
      : [first, last];
    const strengths = candidates.map((choice, index) =>
      choice === undefined ? 0 : [-x, x, -y, y][index] - (choice === steered ? LEAN_OFF : LEAN_ON),
    );
    const strongest = Math.max(...strengths);
    return strongest > 0 ? candidates[strengths.indexOf(strongest)] : (action.rest ?? null);
  };
  return {
    style: "pad",
    parts: [grid],
    showOwn(value) {
      if (value === null) held.clear();
      showOwn(value);
    },
    show,
    steer(lean) {
      steered = lean && choiceFor(lean);
      hold("", undefined);
    },
    choose: (index, down) => hold(`key ${index}`, down ? choices[index] : undefined),
  };
}

/**
 * A control whose choices stay chosen. A second tap takes back a continuous value, but never a ballot:
 * that would undo the vote of everyone who taps twice.
 * @param {Action} action
 * @param {Sender} source
 * @returns {Control}
 */
export function list(action, source) {
  const { choices, keys, grid, showOwn, show } = choiceButtons(action);
  /** @param {number} index */
  const pick = (index) => {
    const again = action.kind !== "ballot" && keys[index].getAttribute("aria-pressed") === "true";
    const value = again ? null : choices[index];
    showOwn(value);
    source.set(action.name, value);
  };
  keys.forEach((key, index) => (key.onclick = () => pick(index)));
  return {
    style: action.kind,
    parts: [grid],
    showOwn,
    show,
    choose: (index, down) => down && index < keys.length && pick(index),
  };
}

/**
 * A ballot of several choices. Each tap casts all that are chosen, and one too many replaces the oldest.
 * @param {Action} action
 * @param {Sender} source
 * @returns {Control}
 */
export function picks(action, source) {
  const { choices, keys, grid, showOwn, show } = choiceButtons(action);
  /** @type {string[]} In the order in which they were tapped. */
  let picked = [];
  /** @param {number} index */
  const toggle = (index) => {
    const others = picked.filter((choice) => choice !== choices[index]);
    picked = others.length < picked.length ? others : [...others, choices[index]].slice(-(action.pick ?? 1));
    showOwn(picked);
    source.set(action.name, picked.length ? choices.filter((choice) => picked.includes(choice)) : null);
  };
  keys.forEach((key, index) => (key.onclick = () => toggle(index)));
  return {
    style: "ballot",
    parts: [element("p", { class: "dim" }, say("pick", action.pick ?? 1)), grid],
    showOwn(value) {
      const held = choices.filter((choice) => [value].flat().includes(choice));
      picked = held.sort((a, b) => picked.indexOf(a) - picked.indexOf(b));
      showOwn(value);
    },
    show,
    choose: (index, down) => down && index < keys.length && toggle(index),
  };
}

/**
 * @param {Action} action
 * @param {Sender} source
 * @returns {Control}
 */
export function presses(action, source) {
  const bar = element("i");
  const only = () => [
    setColor(element("button", { class: "key", dir: "auto" }, action.label ?? action.name, bar), action.colors?.[0]),
  ];
  const keys = action.choices ? choiceButtons(action).keys : only();
  /** @type {(key: HTMLElement, style: string, duration: number) => void} */
  const flash = (key, style, duration) => {
    key.classList.add(style);
    setTimeout(() => key.classList.remove(style), duration);
  };
  /** @param {number} index */
  const press = (index) => {
    source.press(action.name, action.choices?.[index]);
    flash(keys[index], "hit", 120);
  };
  keys.forEach((key, index) => {
    key.onpointerdown = () => press(index);
    key.onclick = (event) => event.detail === 0 && press(index);
  });
  return {
    style: "press",
    parts: [element("div", { class: keys.length > 3 ? "keys many" : "keys row" }, ...keys)],
    showOwn() {},
    show(outcome, progress) {
      bar.style.width = `${100 * quorumShare(progress)}%`;
      if (outcome && action.aggregate === "quorum") flash(keys[0], "fired", 700);
    },
    choose: (index, down) => down && index < keys.length && press(index),
  };
}
