// The best players of a quiz.

import { element, userText } from "../common/dom.js";
import { formatNumber, say } from "../common/language.js";

/** @import { Frame } from "../client/protocol" */
/** @import { Board } from "./gauges.js" */

/** @type {(leaders: NonNullable<Frame["leaderboard"]>) => Board} */
export function leaderboard(leaders) {
  const rows = leaders.map(({ rank, score, nickname }) =>
    element(
      "div",
      { class: rank === 1 ? "bar leads" : "bar" },
      element("b", { class: "rank" }, formatNumber(rank)),
      element("span", {}, userText("bdi", nickname ?? say("anonymous"))),
      element("b", {}, formatNumber(score)),
      element("i", { style: `width: ${(100 * score) / leaders[0].score}%` }),
    ),
  );
  const list = rows.length ? element("div", { class: "bars" }, ...rows) : element("p", {}, say("noScores"));
  return {
    cards: [element("section", { class: "group leaderboard" }, element("div", { class: "gauge" }, list))],
    show() {},
  };
}
