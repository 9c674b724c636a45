// What a page shows of its ballots: the one on its way if there is one, or else the one that the host holds. Nothing is
// ever cast from here.

/** @import { Pending } from "./inputs.js" */
/** @import { Joined, Value } from "./protocol" */
/** @typedef {{ action: string, value: Value, round?: number, confirmed: boolean }} Ballot */

export class Ballots {
  constructor() {
    /** @type {Map<string, Value>} What the host holds, by action. */
    this.held = new Map();
    /** @type {Map<string, string>} What the page was last told of each action that has a ballot. */
    this.reported = new Map();
  }

  /**
   * The ballots that the page has yet to be told of. A confirmed `null` says that the host holds none any more.
   * @param {Joined} terms
   * @param {Pending[]} pending
   * @param {boolean} again Whether to repeat those that it has been told.
   * @returns {Ballot[]}
   */
  news(terms, pending, again) {
    for (const action of this.reported.keys())
      if (terms.scene !== undefined && terms.actions.every(({ name }) => name !== action)) this.reported.delete(action);
    return terms.actions.flatMap(({ name: action, kind }) => {
      const cast = pending.filter((own) => own.ballot && own.action === action).pop();
      const value = (cast ? cast.value : this.held.get(action)) ?? null;
      const summary = cast || value !== null ? JSON.stringify([value, !cast]) : "";
      const isNews = summary !== (this.reported.get(action) ?? "") || (again && summary);
      this.reported.set(action, summary);
      return kind === "ballot" && isNews ? [{ action, value, round: roundOf(terms, action), confirmed: !cast }] : [];
    });
  }
}

/**
 * A ballot's round, or 0 if the node does not know it yet.
 * @param {Pick<Joined, "rounds">} terms
 * @param {string} action
 */
export function roundOf({ rounds = {} }, action) {
  return Object.entries(rounds).find(([name]) => name === action)?.[1] ?? 0;
}
