// Tells a source's page what has changed: the source's state, its ballots, and the cue.

/** @import { Source, State } from "./source.js" */

export class Reporter {
  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    /** When the source last had a working way to the host. */
    this.connectedAt = -Infinity;
    this.reportedState = "";
  }

  /** @param {number} now */
  reportState(now) {
    const { source } = this;
    /** @type {State} */
    let state = source.parents.all.some((parent) => source.parents.isResponsive(parent)) ? "waiting" : "connecting";
    if (source.primary && source.parents.isWorking(source.primary)) {
      state = "connected";
      this.connectedAt = now;
      source.show.follow(source.show.id);
    } else if (now < source.admission.refusedUntil) {
      state = "refused";
    } else if (source.terms) {
      // Between a node's answer and the join, a page must not put its controls away.
      const isRejoining = source.apps.includes(source.terms.app) && this.connectedAt > source.admission.refusedUntil;
      if (state === "connecting" || source.primary || isRejoining) state = "reconnecting";
    }
    const summary = JSON.stringify([state, source.apps, source.lostApps, source.shows]);
    if (summary === this.reportedState) return;
    this.reportedState = summary;
    source.options.onState?.(state, source.apps);
  }

  /** @param {boolean} again Whether to repeat the ballots that the page has been told of. */
  reportBallots(again) {
    const { source } = this;
    if (source.primary?.held) source.ballots.held = new Map(source.primary.held);
    const news = source.terms ? source.ballots.news(source.terms, source.inputs.pending(), again) : [];
    news.forEach((ballot) => source.options.onBallot?.(ballot));
  }

  reportCue() {
    const { source } = this;
    const cue = source.primary?.cue;
    if (!source.primary || !cue) return;
    source.primary.cue = undefined;
    source.cues.show(cue);
  }
}
