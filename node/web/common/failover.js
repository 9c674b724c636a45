// Takes a page whose node has gone to another node that has the show.

import { timeRequest, timeoutSignal } from "../client/link.js";

/** @typedef {{ address: string, token?: string | null, is_guest?: boolean }} Destination */

// How long the page's own node must have failed. By then a standby has taken over, and a hiccup is past.
const GONE_MS = 1500;
const PROBE_MS = 1000;
// The key in a page's address that names the crew's node which the page has left for a guest's.
const FROM = "from";

/** @param {string} address */
const answers = (address) =>
  timeRequest(`http://${address}`, timeoutSignal(PROBE_MS)).then(
    () => true,
    () => false,
  );

export class Failover {
  /**
   * @param {() => string | undefined} token The page's token, if it has one. It goes only where its node says it may.
   * @param {(url: URL, token: string | undefined) => boolean | Promise<boolean>} prepare Has the page's next address pass
   * a token on, and says whether the page is of any use there.
   */
  constructor(token, prepare) {
    this.token = token;
    this.prepare = prepare;
    /** @type {Destination[]} */
    this.destinations = [];
    /** @type {string | undefined} What the destinations were made from. */
    this.known = undefined;
    this.answeredAt = performance.now();
  }

  /** @param {string[]} hosts The addresses of the show's host and standby. */
  async onAnswer(hosts) {
    this.answeredAt = performance.now();
    // A guest has no token with which to lead the page back, but the browser's history has.
    const from = new URLSearchParams(location.search).get(FROM);
    if (from && hosts.includes(from) && (await answers(from))) return history.back();
    // A node that has just lost the other host no longer names it, and may be the one that is cut off.
    const known = JSON.stringify([hosts, this.token()]);
    if (!hosts.length || known === this.known) return;
    const desks = await this.fetchDesks();
    if (!desks) return;
    this.known = known;
    this.destinations = hosts.map((address) => {
      const desk = desks.find((own) => own.address === address);
      return desk ? { ...desk, token: desk.token ?? this.token() } : { address };
    });
  }

  /** Loads this page from the first other node that answers. An https page may not ask, and stays. */
  async onFailure() {
    if (performance.now() - this.answeredAt < GONE_MS || location.protocol !== "http:") return;
    for (const { address, token, is_guest } of this.destinations) {
      const url = new URL(`http://${address}${location.pathname}${location.search}`);
      const leavesCrew = is_guest && !url.searchParams.has(FROM);
      if (leavesCrew) url.searchParams.set(FROM, location.host);
      else if (!is_guest && token) url.searchParams.delete(FROM);
      if (!(await answers(address)) || !(await this.prepare(url, token ?? undefined))) continue;
      return leavesCrew ? location.assign(url) : location.replace(url);
    }
  }

  /**
   * @private
   * @returns {Promise<Destination[] | undefined>} Nothing if the node has not answered.
   */
  async fetchDesks() {
    const token = this.token();
    if (!token) return [];
    const request = { headers: { Authorization: `Bearer ${token}` }, signal: timeoutSignal(2 * PROBE_MS) };
    const answer = await fetch("/desk/others", request).catch(() => undefined);
    return answer?.status === 401 ? [] : answer?.json().catch(() => undefined);
  }
}
