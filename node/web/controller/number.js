// A ballot whose number is typed.

import { element } from "../common/dom.js";
import { formatNumber, say } from "../common/language.js";
import { readingsOf } from "./read-number.js";

/** @import { Action } from "../client/protocol" */
/** @import { Control, Sender } from "./choices.js" */

// For this long new buttons take no tap, since the second of a double tap on Send may land on one.
const DOUBLE_TAP_MS = 500;

/**
 * @param {Action} action
 * @param {Sender} source
 * @returns {Control}
 */
export function numberField(action, source) {
  const [low, high] = action.range ?? [0, 1];
  // A phone's keypad for decimals may have no minus.
  const keypad = { inputmode: low < 0 ? "text" : "decimal", enterkeyhint: "send", autocomplete: "off" };
  const input = element("input", { ...keypad, dir: "ltr" });
  const hint = element("span", { class: "dim" }, say("number", low, high));
  const question = element("div", { class: "readings", role: "status" });
  const send = element("button", { class: "key" }, say("send"));
  const form = element("form", {}, element("label", {}, hint, input), send, question);
  /** @type {number | undefined} The ballot. Until the field is edited it stands for this, and is not read again. */
  let own;
  let isEdited = false;

  /** @param {boolean} isRefused */
  const mark = (isRefused) => {
    input.setAttribute("aria-invalid", String(isRefused));
    if (isRefused) hint.setAttribute("role", "alert");
    else hint.removeAttribute("role");
  };
  const showBallot = () => {
    isEdited = false;
    form.classList.remove("edited");
    question.replaceChildren();
    input.value = own === undefined ? "" : formatNumber(own, false);
  };
  /** @param {number} number */
  const cast = (number) => {
    own = number;
    showBallot();
    source.set(action.name, number);
  };
  /** @param {number[]} readings */
  const ask = (readings) => {
    const buttons = readings.map((number) => {
      // Grouped, one reading would look like the other does in another language.
      const button = element("button", { class: "key", type: "button", dir: "ltr" }, formatNumber(number, false));
      button.onclick = () => {
        // The controls below must not move up under a second tap.
        question.style.minHeight = `${question.offsetHeight}px`;
        setTimeout(() => (question.style.minHeight = ""), DOUBLE_TAP_MS);
        cast(number);
      };
      return button;
    });
    question.replaceChildren(element("p", {}, say("whichNumber")), ...buttons);
    question.classList.add("new");
    setTimeout(() => question.classList.remove("new"), DOUBLE_TAP_MS);
    question.scrollIntoView({ block: "nearest" });
  };

  input.oninput = () => {
    isEdited = true;
    form.classList.add("edited");
    question.replaceChildren();
    mark(false);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    const readings = isEdited || own === undefined ? readingsOf(input.value) : [own];
    const inRange = readings.filter((number) => number >= low && number <= high);
    if (!inRange.length) return mark(true);
    input.blur();
    if (inRange.length === 1) cast(inRange[0]);
    else ask(inRange);
  };
  return {
    style: "number",
    parts: [form],
    showOwn(value) {
      own = typeof value === "number" ? value : undefined;
      if (!isEdited || input.disabled) showBallot();
    },
    show() {},
  };
}
