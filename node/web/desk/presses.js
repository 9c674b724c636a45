// Keeps a press from landing on an action that the operator did not aim at.
//
// A place on the screen is *reserved* for a moment after it was pressed, and after the control that was there has
// moved, gone or changed its command. Any other control in a reserved place *rests*: it is dimmed, and takes no press.

import { byId } from "../common/dom.js";
import { areKeysArmed } from "./connection.js";

/** @typedef {{ left: number, top: number, right: number, bottom: number }} Box */
/** @typedef {{ control: Element, command: string | null, box: Box }} Place */
/** @typedef {{ box: Box, until: number, control?: Element, command?: string | null }} Reservation */

// Longer than the gap in a double tap, and than a finger needs to stop.
const RESERVED_MS = 500;
// How far the second tap of a double tap may stray from the first.
const STRAY_PX = 12;
const PRESSABLE = "button, a, summary";
const KEY_OPERATED = `${PRESSABLE}, select, [type="checkbox"], [type="range"]`;

/** @type {Reservation[]} */
let reservations = [];
/** @type {WeakMap<Element, number>} */
const restsUntil = new WeakMap();
/** @type {number | undefined} When the finger or mouse button that is about to click went down. */
let pointerDownAt;
/** @type {Element | undefined} */
let lastClicked;

/**
 * Changes the page, and rests each control that has taken another's place.
 * @param {() => void} change
 */
export function guardPresses(change) {
  const before = visiblePlaces();
  change();
  const after = visiblePlaces();
  const until = performance.now() + RESERVED_MS;
  for (const place of before.values()) {
    const now = after.get(place.control);
    const hasStayed = now?.command === place.command && JSON.stringify(now.box) === JSON.stringify(place.box);
    if (!hasStayed) reservations.push({ ...place, until });
  }
  restIntruders(after);
}

/**
 * Asks the operator. The dialog covers some controls, and a second tap on its button must reach none of them.
 * @param {string} question
 */
export function confirmWithGuard(question) {
  const isConfirmed = confirm(question);
  const box = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
  reservations.push({ box, until: performance.now() + RESERVED_MS });
  restIntruders(visiblePlaces());
  return isConfirmed;
}

/** @param {Map<Element, Place>} places */
function restIntruders(places) {
  reservations = reservations.filter(({ until }) => until > performance.now());
  for (const { control, command, box } of places.values()) {
    for (const reservation of reservations) {
      const isOwn = reservation.control === control && reservation.command === command;
      if (!isOwn && overlapOf(box, reservation.box)) restControl(control, reservation.until);
    }
  }
}

/** @type {(control: Element, until: number) => void} */
function restControl(control, until) {
  if (!control.matches(PRESSABLE) || until <= (restsUntil.get(control) ?? 0)) return;
  restsUntil.set(control, until);
  control.setAttribute("data-resting", "");
  const wake = () => restsUntil.get(control) === until && control.removeAttribute("data-resting");
  setTimeout(wake, until - performance.now());
}

/** The part of each control that a finger can reach. */
function visiblePlaces() {
  const dock = byId("dock");
  const aboveDock = { left: 0, top: 0, right: innerWidth, bottom: dock.getBoundingClientRect().top };
  /** @type {Map<Element, Place>} */
  const places = new Map();
  for (const control of document.querySelectorAll(`${PRESSABLE}, input, select`)) {
    /** @type {Box | undefined} */
    let box = control.getBoundingClientRect();
    if (!dock.contains(control)) box = overlapOf(box, aboveDock);
    const list = control.closest(".scrolls");
    if (box && list) box = overlapOf(box, list.getBoundingClientRect());
    if (box) places.set(control, { control, command: control.getAttribute("data-command"), box });
  }
  return places;
}

/** @type {(a: Box, b: Box) => Box | undefined} */
function overlapOf(a, b) {
  const box = {
    left: Math.max(a.left, b.left),
    top: Math.max(a.top, b.top),
    right: Math.min(a.right, b.right),
    bottom: Math.min(a.bottom, b.bottom),
  };
  return box.right - box.left >= 1 && box.bottom - box.top >= 1 ? box : undefined;
}

/** @param {MouseEvent} event */
function judgeClick(event) {
  const beganAt = pointerDownAt ?? event.timeStamp;
  pointerDownAt = undefined;
  const control = event.target instanceof Element && event.target.closest(PRESSABLE);
  if (!control) return;
  const mayRepeat = control.hasAttribute("data-repeats");
  // The system counts clicks too, and its user may have set it to allow a slower double click.
  const isSecondClick = event.detail === 2 && control === lastClicked && !mayRepeat;
  lastClicked = control;
  if (isSecondClick || beganAt < (restsUntil.get(control) ?? 0)) {
    event.preventDefault();
    event.stopImmediatePropagation();
    return;
  }
  const until = performance.now() + RESERVED_MS;
  if (!mayRepeat) restControl(control, until);
  const isByKey = event.detail === 0;
  if (isByKey) return;
  const { clientX: x, clientY: y } = event;
  const box = { left: x - STRAY_PX, top: y - STRAY_PX, right: x + STRAY_PX, bottom: y + STRAY_PX };
  reservations.push({ box, until, control, command: control.getAttribute("data-command") });
  restIntruders(visiblePlaces());
}

/** @param {KeyboardEvent} event */
function judgeKey(event) {
  pointerDownAt = undefined;
  // Enter clicks again for as long as it is held. Space clicks once, when it is let go.
  if (event.repeat && event.key === "Enter") event.preventDefault();
}

/**
 * While keys are armed, the crowd may be typing into this window. No key then works a control or sends a form.
 * @param {KeyboardEvent} event
 */
function ignoreCrowdsKey(event) {
  const { key, target, ctrlKey, metaKey } = event;
  if (!areKeysArmed() || !(target instanceof Element)) return;
  const isBrowsersKey = key === "Tab" || /^F\d/.test(key) || ((ctrlKey || metaKey) && /^\w$/.test(key));
  if (target.matches(KEY_OPERATED) ? !isBrowsersKey : key === "Enter" && target.matches("input"))
    event.preventDefault();
}

addEventListener("pointerdown", (event) => (pointerDownAt = event.timeStamp), { capture: true });
addEventListener("pointercancel", () => (pointerDownAt = undefined), { capture: true });
addEventListener("click", judgeClick, { capture: true });
// Scrolling brings other controls into a reserved place. They rest at once, and not later under a finger.
addEventListener("scroll", () => reservations.length && restIntruders(visiblePlaces()), { capture: true });
addEventListener("keydown", judgeKey, { capture: true });
addEventListener("keydown", ignoreCrowdsKey, { capture: true });
addEventListener("keyup", ignoreCrowdsKey, { capture: true });
