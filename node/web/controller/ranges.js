// Controls for numbers: sliders and joysticks.

import { fractionOf, element, gradient, formatValue, rangeEnds } from "../common/dom.js";
import { say } from "../common/language.js";

/** @import { Action, Outcome, Value } from "../client/protocol" */
/** @import { Control, Sender } from "./choices.js" */

/**
 * The value at a share of the action's range on each axis, from 0 to 1.
 * @param {Action} action
 * @param {number[]} shares
 */
function valueAt(action, shares) {
  const [low, high] = action.range ?? [0, 1];
  const point = shares
    .slice(0, action.axes ?? 1)
    .map((share) => Number((low + Math.min(1, Math.max(0, share)) * (high - low)).toPrecision(7)));
  return point.length > 1 ? point : point[0];
}

/** @type {(action: Action, value: Outcome["value"] | undefined) => number[]} */
const sharesOf = (action, value) => [value ?? []].flat().map((number) => fractionOf(action, Number(number)));

/**
 * A slider for each axis. It counts from when it is first moved.
 * @param {Action} action
 * @param {Sender} source
 * @returns {Control}
 */
export function sliders(action, source) {
  const [STEPS, THUMB] = [1000, 36];
  const axes = action.axes ?? 1;
  const rails = Array.from({ length: axes }, (_, axis) => {
    const label = `${action.label ?? action.name}${axes > 1 ? ` ${"xyz"[axis]}` : ""}`;
    const input = element("input", { type: "range", min: "0", max: String(STEPS), "aria-label": label });
    const crowd = element("i", { hidden: "" });
    const rail = element("div", { class: "rail" }, crowd, input);
    rail.style.setProperty("--track", gradient(action));
    return { input, crowd, rail };
  });
  const read = () => rails.map(({ input }) => input.valueAsNumber / STEPS);
  /** @type {Value} The player's value. A ballot's thumb leaves it during a drag, which may end in no vote. */
  let own = null;
  /** @param {Value} value */
  const placeThumbs = (value) => {
    const shares = sharesOf(action, value ?? action.rest);
    rails.forEach(({ input, rail }, axis) => {
      input.valueAsNumber = Math.round((shares[axis] ?? 0.5) * STEPS);
      input.setAttribute("aria-valuetext", value === null ? say("notSet") : formatValue(action, [value].flat()[axis]));
      rail.classList.toggle("held", value !== null);
      rail.classList.toggle("edited", value !== own);
    });
  };
  /** @param {Value} value */
  const showOwn = (value) => {
    own = value;
    placeThumbs(value);
  };
  /** @param {Value} value */
  const send = (value) => {
    showOwn(value);
    source.set(action.name, value);
  };
  /** @param {number[]} shares */
  const slide = (shares) => send(valueAt(action, shares));
  let steered = false;
  // Safari moves a slider only by its thumb, so the pointer is followed here. The input is for keys and screen readers.
  rails.forEach(({ input, rail }, axis) => {
    /** @param {PointerEvent} event */
    const follow = (event) => {
      const { left, width } = rail.getBoundingClientRect();
      const shares = Object.assign(read(), { [axis]: (event.clientX - left - THUMB / 2) / (width - THUMB) });
      // A ballot goes to the host's disk, so it is cast when the thumb lets go.
      if (action.kind === "ballot" && event.type !== "pointerup") placeThumbs(valueAt(action, shares));
      else slide(shares);
    };
    rail.onpointerdown = (event) => {
      if (input.disabled) return;
      rail.setPointerCapture(event.pointerId);
      follow(event);
    };
    rail.onpointermove = rail.onpointerup = (event) => rail.hasPointerCapture(event.pointerId) && follow(event);
    rail.onpointercancel = rail.onlostpointercapture = () => placeThumbs(own);
    input.oninput = () => slide(read());
  });
  const ends = element("div", { class: "ends dim", "aria-hidden": "true" }, ...rangeEnds(action));
  return {
    style: "slider",
    parts: [...rails.map(({ rail }) => rail), ends],
    showOwn,
    show(outcome) {
      const shares = sharesOf(action, outcome?.value);
      rails.forEach(({ crowd }, axis) => {
        crowd.hidden = !shares.length;
        crowd.style.left = `calc(${THUMB / 2}px + (100% - ${THUMB}px) * ${shares[axis]})`;
      });
    },
    steer(lean) {
      if (lean) slide([(lean.x + 1) / 2, (lean.y + 1) / 2, ...read().slice(2)]);
      else if (steered) send(null);
      steered = Boolean(lean);
    },
    nudge: (lean) =>
      lean && slide(read().map((share, axis) => share + (axes > 1 ? [lean.x, lean.y, 0][axis] : lean.x + lean.y) / 20)),
  };
}

/**
 * A joystick for one or two axes, which count while they are held. Up is the high end.
 * @param {Action} action
 * @param {Sender} source
 * @returns {Control}
 */
export function joystick(action, source) {
  const [knob, crowd] = [element("b"), element("i", { hidden: "" })];
  const label = say("drag", action.label ?? action.name);
  const stick = element(
    "div",
    { class: "stick", role: "application", tabindex: "0", "aria-label": label },
    crowd,
    knob,
  );
  // The knob's radius: a thumb cannot reach the very edge.
  const INSET = 32;
  /** @type {(dot: HTMLElement, shares: number[]) => void} */
  const place = (dot, [x = 0.5, y = 0.5]) => {
    const at = (/** @type {number} */ share) => `calc(${INSET}px + (100% - ${2 * INSET}px) * ${share})`;
    Object.assign(dot.style, { left: at(x), top: at(1 - y) });
  };
  /** @param {Value} value */
  const showOwn = (value) => {
    place(knob, sharesOf(action, value ?? action.rest));
    stick.classList.toggle("held", value !== null);
  };
  /** @param {number[] | null} shares */
  const moveTo = (shares) => {
    const value = shares && valueAt(action, shares);
    showOwn(value);
    source.set(action.name, value);
  };
  /** @type {number | undefined} The first finger steers until it lifts, whatever others do. */
  let finger;
  /** @param {PointerEvent} event */
  const follow = (event) => {
    const { left, bottom, width, height } = stick.getBoundingClientRect();
    moveTo([
      (event.clientX - left - INSET) / (width - 2 * INSET),
      (bottom - event.clientY - INSET) / (height - 2 * INSET),
    ]);
  };
  stick.onpointerdown = (event) => {
    if (finger !== undefined && stick.hasPointerCapture(finger)) return;
    finger = event.pointerId;
    stick.setPointerCapture(event.pointerId);
    follow(event);
  };
  stick.onpointermove = (event) => event.pointerId === finger && follow(event);
  stick.onpointerup = stick.onpointercancel = (event) => {
    if (event.pointerId !== finger) return;
    finger = undefined;
    moveTo(null);
  };
  return {
    style: "joystick",
    parts: [stick],
    showOwn,
    show(outcome) {
      crowd.hidden = (outcome?.value ?? null) === null;
      place(crowd, sharesOf(action, outcome?.value));
    },
    steer: (lean) => finger !== undefined || moveTo(lean && [(lean.x + 1) / 2, (lean.y + 1) / 2]),
  };
}
