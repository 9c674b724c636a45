// Keeps a browser one person when the show moves to another address.

import { timeRequest, timeoutSignal } from "./link.js";

/** @import { SourceStorage } from "./storage.js" */

// How long another node may take to show that this browser can reach it.
export const PROBE_MS = 1000;
// A room leaves its ids at a new standby over so long for each person.
const SPREAD_MS = 20;
// A tab that is still here so long after it set out for another page has given that up.
const LEAVING_MS = 30_000;

/**
 * Leaves the browser's id and ticket at the host and at the standby, in case its person comes back by that address.
 * Only a visit by the whole tab can store them there. The answer has no content, so the page stays.
 */
export class IdKeepers {
  /** @param {SourceStorage} storage */
  constructor(storage) {
    this.storage = storage;
    /** @type {Set<string>} */
    this.done = new Set();
    /** The time before which no visit is made. */
    this.next = 0;
    /** @type {string | undefined} */
    this.planned = undefined;
    this.population = 0;
    this.leftAt = -Infinity;
    addEventListener("beforeunload", () => this.onLeaving());
  }

  /** A visit would cancel the tab's move to another page. iOS has no `beforeunload`, so the page's own moves call this. */
  onLeaving() {
    this.leftAt = performance.now();
  }

  /** @private */
  isLeaving() {
    return performance.now() - this.leftAt < LEAVING_MS;
  }

  /**
   * @param {string[]} keepers
   * @param {number} now
   */
  visit(keepers, now) {
    // A cookie is the same for every port of a machine.
    const isNew = (/** @type {string} */ keeper) =>
      !this.done.has(keeper + this.storage.ticket()) && !keeper.startsWith(`${location.hostname}:`);
    const keeper = keepers.find(isNew);
    if (!keeper || location.protocol !== "http:" || this.isLeaving()) return;
    if (keeper !== this.planned) this.next = Math.max(this.next, now + Math.random() * SPREAD_MS * this.population);
    this.planned = keeper;
    if (now < this.next) return;
    this.next = now + PROBE_MS;
    const key = keeper + this.storage.ticket();
    this.done.add(key);
    const query = new URLSearchParams({ id: this.storage.stored.id, ticket: this.storage.ticketCookie() });
    const go = () => {
      if (this.isLeaving()) return void this.done.delete(key);
      location.assign(`http://${keeper}/id/keep?${query}`);
      // The visit has fired `beforeunload` too.
      this.leftAt = -Infinity;
    };
    timeRequest(`http://${keeper}`, timeoutSignal(PROBE_MS)).then(go, () => {});
  }
}
