// How a source gets into its app: who it says it is, the join itself, and what it does about a refusal.

import { CodeChoice } from "./code-choice.js";
import { isTicket } from "./codes.js";
import { PROBE_MS } from "./id-keepers.js";
import { timeRequest, timeoutSignal } from "./link.js";
import { randomId } from "./storage.js";

/** @import { Parent } from "./parents.js" */
/** @import { Offer, Refusal } from "./protocol" */
/** @import { Source } from "./source.js" */

// The wait before a refused join is tried again.
const JOIN_RETRY_MS = 5000;
// A stranger may serve an open show, and is given only so much of the browser's id.
const OPEN_ID_LENGTH = 16;

export class Admission {
  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    this.codes = new CodeChoice(source.storage);
    this.run = randomId();
    /** No join is sent before this time. */
    this.refusedUntil = 0;
    /** Whether any node may serve the show. */
    this.isOpen = false;
    /** Whether the browser may have been given a later ticket at the host's address. */
    this.isTicketInDoubt = !source.storage.isCarried;
    this.isFetchingId = false;
  }

  /**
   * Sends a join. A second link waits for the first, which settles the group.
   * @param {Parent} parent
   */
  sendJoin(parent) {
    const { source } = this;
    const others = source.parents.all.filter((other) => other !== parent && source.parents.isResponsive(other));
    if (!source.storedApp || this.isFetchingId || performance.now() < this.refusedUntil) return;
    if (!source.terms && others.some(({ state }) => state === "joining")) return;
    const { app, group, code } = source.storedApp;
    // A spare link has had few heartbeats, so its time-out starts now.
    if (parent.spare && source.parents.isResponsive(parent)) parent.lastReceived = performance.now();
    parent.spare = parent !== source.primary && others.some((other) => other.state === "good" && !other.spare);
    if (parent.state === "open") parent.state = "joining";
    parent.joinSentAt = performance.now();
    const results = !parent.spare && Boolean(source.options.onResult);
    const { id } = source.storage.stored;
    const isNewChoice = source.options.group !== undefined && source.options.group !== source.terms?.group;
    source.parents.send(parent, {
      join: app,
      show: source.show.id,
      id: this.isOpen ? id.slice(0, OPEN_ID_LENGTH) : id,
      group,
      code: this.isOpen ? this.codes.given : code,
      run: this.run,
      heartbeat: true,
      quiet: true,
      resume: !isNewChoice && Boolean(group ?? source.terms),
      spare: parent.spare,
      results,
      ballots: !parent.spare,
      rounds: true,
      scenes: true,
    });
  }

  /** Forgets the last refusal, and joins over every link. */
  joinAgain() {
    const { source } = this;
    this.refusedUntil = 0;
    for (const parent of source.parents.all) {
      if (parent.state === "open") source.parents.look(parent);
      else if (parent.state !== "dialling") this.sendJoin(parent);
    }
  }

  /**
   * @param {Parent} parent
   * @param {Refusal} error
   */
  onError(parent, error) {
    const { source } = this;
    if (error.code === "bad_code" && this.followOpenness(parent)) return;
    const joining = parent.state === "joining";
    if (joining || error.code === "unknown_app" || error.code === "bad_code") parent.state = "open";
    if (error.code === "full") {
      source.parents.drop(parent);
    } else if (error.code === "unknown_group" && source.storedApp) {
      // The app has been edited since the source was given that group.
      source.storedApp.group = source.options.group = undefined;
      this.sendJoin(parent);
    } else if (error.code === "bad_code" && source.storedApp) {
      this.codes.onRefused(source.storedApp, error.ticket);
      if (source.storedApp.code !== undefined) return this.sendJoin(parent);
      this.refusedUntil = Infinity;
      error = { ...error, given: this.codes.given };
      this.codes.given = undefined;
    } else if (joining && error.code !== "unknown_app") {
      this.refusedUntil = performance.now() + JOIN_RETRY_MS;
    }
    source.options.onError?.(error);
  }

  /**
   * Joins again as another source if the show has become open, or guarded. Only the page's own node is believed about
   * the second, since a stranger would otherwise get the whole id and the codes by asking.
   * @param {Parent} parent
   * @param {boolean} [isOpen]
   * @returns {boolean} Whether the source joins again.
   */
  followOpenness(parent, isOpen = false) {
    const { source } = this;
    if (isOpen === this.isOpen || !source.storage.persistent) return false;
    if (!isOpen && !parent.route.home) {
      source.parents.askHome();
      return false;
    }
    this.isOpen = isOpen;
    if (!source.terms || !source.storedApp) return false;
    source.leaveApp();
    this.codes.chooseFor(source.storedApp);
    this.joinAgain();
    return true;
  }

  /** Becomes the holder of a ticket that another tab has been given. */
  followTicket() {
    const { source } = this;
    if (this.codes.takeNewTicket() && source.storedApp && (!source.terms || isTicket(source.storedApp.code))) {
      source.leaveApp();
      this.codes.chooseFor(source.storedApp);
      this.joinAgain();
    }
    source.update();
  }

  /**
   * Goes to the host for this browser's id or its last ticket, if it can reach it, so that it is one person at every
   * node's address.
   * @param {string} host
   * @param {Offer} offer
   */
  fetchId(host, { servers }) {
    const { source } = this;
    const { isNew } = source.storage;
    // A ballot that is on its way would not outlast the visit.
    const wantsTicket = this.isTicketInDoubt && this.codes.ticket !== undefined && !source.inputs.pending().length;
    source.storage.isNew = this.isTicketInDoubt = false;
    if (!isNew && !wantsTicket) return;
    if (location.protocol !== "http:" || servers.find(({ here }) => here)?.http !== location.host) return;
    this.isFetchingId = true;
    const query = `${new URLSearchParams({ to: location.href })}${isNew ? "" : "&codes"}`;
    const address = `http://${host}/id?${query}${source.storage.codesFragment()}`;
    const stay = () => {
      this.isFetchingId = false;
      this.joinAgain();
    };
    // The person may vote while the host is tried.
    timeRequest(`http://${host}`, timeoutSignal(PROBE_MS)).then(
      () => (source.inputs.pending().length ? stay() : source.leavePage(address)),
      stay,
    );
  }
}
