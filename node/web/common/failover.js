// Takes a page whose server has gone to another host of the show.

import { cueFragment, cueToken } from "../client/cue-token.js";
import { timeRequest } from "../client/link.js";

// How long the page's own server must have failed. By then a standby has taken over, and a hiccup is past.
const GONE_MS = 1500;
const PROBE_MS = 1000;

export class Failover {
  constructor() {
    /** @type {string[]} The addresses that the page's server last named. */
    this.hosts = [];
    this.answeredAt = performance.now();
  }

  /** @param {string[]} hosts */
  onAnswer(hosts) {
    this.answeredAt = performance.now();
    // A server that has just lost the other host no longer names it, and may be the one that is cut off.
    if (hosts.length) this.hosts = hosts;
  }

  /** Loads this page from the first other host that answers. An https page may not ask, and stays. */
  async onFailure() {
    if (performance.now() - this.answeredAt < GONE_MS || location.protocol !== "http:") return;
    for (const host of this.hosts) {
      const isThere = await timeRequest(`http://${host}`, AbortSignal.timeout(PROBE_MS)).then(
        () => true,
        () => false,
      );
      if (isThere)
        return location.replace(`http://${host}${location.pathname}${location.search}${cueFragment(cueToken())}`);
    }
  }
}
