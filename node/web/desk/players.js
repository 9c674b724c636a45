// The nicknames of an app's players, each of which the operator can remove.

import { view } from "../common/view.js";
import { commandButton, countOf, Disclosure, userView } from "./controls.js";

/** @import { Hosted, Player } from "./state" */

export class PlayerList {
  /** @param {string} app */
  constructor(app) {
    this.app = app;
    /** @type {Map<string, number>} Each id's position. While the list is open nobody moves, and newcomers go last. */
    this.positions = new Map();
    this.disclosure = new Disclosure(() => this.positions.clear());
  }

  /** @param {Hosted} hosted */
  view({ host: { scenes, players } }) {
    if (!players.length && !scenes.some(({ leaderboard }) => leaderboard)) return undefined;
    return this.disclosure.view(`Nicknames (${players.length})`, () => {
      if (!players.length) return view("p", { class: "dim" }, "Nobody has chosen a nickname.");
      const items = this.inShownOrder(players).map((player) => this.item(player));
      return view("ul", { class: "players items scrolls", "aria-label": "Nicknames" }, items);
    });
  }

  /** @param {Player[]} players */
  inShownOrder(players) {
    for (const { id } of players) {
      if (!this.positions.has(id)) this.positions.set(id, this.positions.size);
    }
    const positionOf = (/** @type {Player} */ { id }) => this.positions.get(id) ?? 0;
    return [...players].sort((a, b) => positionOf(a) - positionOf(b));
  }

  /** @param {Player} player */
  item({ id, nickname, score }) {
    const properties = { "aria-label": `Remove ${nickname}` };
    return view(
      "li",
      { key: id, class: "item" },
      view("span", {}, userView(nickname), view("small", { class: "dim" }, countOf(score, "point"))),
      commandButton("Remove", "unname", { app: this.app, player: id }, { properties }),
    );
  }
}
