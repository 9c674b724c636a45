// The line beside a control that says how the group is doing. Its size never changes, so no result moves a control.

import { formatValue, outcomeOf, quorumOf, quorumText, steadyText } from "../common/dom.js";
import { say } from "../common/language.js";

/** @import { Action, GroupFrame, Outcome } from "../client/protocol" */

// A line has room for a count of this many digits.
const LARGE_COUNT = 8888;

/**
 * @param {Action} action
 * @param {boolean} hasGroups Whether the crowd is divided into groups.
 */
export function resultLine(action, hasGroups) {
  /** @type {(outcome: Outcome) => string} */
  const describe = ({ value, weight, tie }) => {
    if (action.kind === "discrete") return say("justPressed", weight);
    if (action.kind === "ballot") return `${say("voted", weight)}${tie ? ` · ${say("aTie")}` : ""}`;
    return say(hasGroups ? "groupResult" : "crowdResult", tie ? say("aTie") : formatValue(action, value));
  };
  const isQuorum = action.aggregate === "quorum";
  const values = action.kind === "continuous" ? widestValues(action) : [null];
  const outcomes = values.map((value) => ({ value, weight: LARGE_COUNT, tie: false }));
  if (action.choices) outcomes.push({ ...outcomes[0], tie: true });
  const samples = isQuorum
    ? [quorumText(action), quorumText(action, { pressed: LARGE_COUNT, needed: LARGE_COUNT })]
    : outcomes.map(describe);
  const { box, setLine } = steadyText(samples);
  box.classList.add("result");
  if (isQuorum) setLine(quorumText(action));
  return {
    box,
    /** @param {GroupFrame} group */
    show(group) {
      const outcome = outcomeOf(group, action);
      if (isQuorum) setLine(quorumText(action, quorumOf(group, action)));
      else if (outcome) setLine(describe(outcome));
      else if (action.aggregate === "count") setLine("");
    },
  };
}

/**
 * Values that take as much room as any result of the action will.
 * @type {(action: Action) => Outcome["value"][]}
 */
function widestValues({ choices, range = [0, 1], axes = 1, aggregate }) {
  if (choices) return choices;
  const largest = Math.max(...range.map(Math.abs)) * (aggregate === "sum" ? LARGE_COUNT : 1);
  // Eight ninths has a digit in every decimal place.
  const numbers = [Math.floor(largest) + 8 / 9, (largest * 8) / 9];
  const sign = range[0] < 0 || aggregate === "script" ? -1 : 1;
  return numbers.map((number) => Array(axes).fill(sign * number));
}
