// What a phone shows of a scene besides its controls: the title, the countdown, the verdict, the score and the nickname.

import { Countdown } from "../common/countdown.js";
import { byId, element, formatAnswer, setText, userText } from "../common/dom.js";
import { isolate, say } from "../common/language.js";

/** @import { Joined, Standing } from "../client/protocol" */
/** @import { Source } from "../client/source.js" */

export class Quiz {
  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    /** @type {Standing | undefined} */
    this.standing = undefined;
    this.countdown = new Countdown(byId("countdown"));
    this.verdict = element("p", { class: "verdict", role: "status" });
    this.score = element("p", { class: "score", role: "status" });
    this.field = /** @type {HTMLInputElement} */ (byId("nickname"));
    byId("nickname-form").onsubmit = (event) => {
      event.preventDefault();
      setText(byId("note"), "");
      source.setNickname(this.field.value);
      this.field.blur();
    };
  }

  /**
   * The field follows the host's nickname, so that none is left in it from another session or another ticket.
   * @param {Standing} standing
   */
  onStanding(standing) {
    if (standing.nickname !== this.standing?.nickname) this.field.value = standing.nickname ?? "";
    this.standing = standing;
  }

  /**
   * The scene's title, and the score if the scene is a leaderboard.
   * @param {Joined} terms
   */
  heading({ label, leaderboard }) {
    const title = label ?? (leaderboard ? say("leaderboard") : undefined);
    const parts = title === undefined ? [] : [userText("h2", title), ...(leaderboard ? [this.score] : [])];
    return parts.length ? [element("section", { class: "scene" }, ...parts)] : [];
  }

  /** @param {boolean} hasAnswered Whether the host holds a ballot on the scene's question. */
  show(hasAnswered) {
    const [{ terms }, { question, right, score = 0, rank, players = 0, nickname, removed } = {}] = [
      this.source,
      this.standing,
    ];
    this.countdown.show(terms?.closesAt);
    const points = [say("score", score), ...(rank ? [say("rank", rank, players)] : [])];
    setText(this.score, points.join("\n"));
    const name = removed ? say("nicknameRemoved") : nickname && isolate(nickname);
    setText(byId("standing"), [name, rank && !terms?.leaderboard && points.join(" · ")].filter(Boolean).join("\n"));
    // A nickname can be changed under a title, where the form is in nobody's way.
    const isWanted = nickname ? terms?.label !== undefined : !removed;
    byId("nickname-form").hidden = !terms?.nicknames || !this.standing || !isWanted;
    this.field.placeholder = say("nickname");

    const action = terms?.actions.find(({ name }) => name === terms.scene);
    const correct = action && terms?.correct;
    const isJudged = correct !== undefined && hasAnswered && question === terms?.scene;
    const judgement = isJudged
      ? `${right ? "✓" : "✗"} ${say(right ? "right" : "wrong")}`
      : !hasAnswered && say("unanswered");
    const lines = action && correct !== undefined ? [judgement, say("answer", formatAnswer(action, correct))] : [];
    const verdict = lines.filter(Boolean).join("\n");
    const isNewVerdict = verdict !== "" && verdict !== this.verdict.textContent;
    setText(this.verdict, verdict);
    this.verdict.dataset.right = isJudged ? String(right) : "";
    // The voter may have scrolled down to a choice.
    if (isNewVerdict) this.verdict.scrollIntoView({ block: "nearest" });
  }

  refuseNickname() {
    if (!this.standing?.removed) setText(byId("note"), say("nicknameRefused", 1, this.field.maxLength));
  }
}
