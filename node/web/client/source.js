// One participant: joins an app, sends its input, and reports to the page.

import { readValue } from "./gate.js";
import { Inputs } from "./inputs.js";
import { SourceStorage, randomId } from "./storage.js";
import { Parents } from "./parents.js";

/** @import { Ballot, StoredApp } from "./storage.js" */
/** @import { Parent } from "./parents.js" */
/** @import { GroupFrame, Joined, Offer, Refusal, Reply, Value } from "./protocol" */

/**
 * `connecting`: no server answers. `waiting`: one does, but no app is running or none is chosen.
 * `refused`: see the last error. `reconnecting`: it had joined, and has lost the way to the host.
 * @typedef {"connecting" | "waiting" | "refused" | "connected" | "reconnecting"} State
 */

/**
 * @typedef {object} Options
 * @property {string} [app] By default, whichever app the show is on.
 * @property {string} [group] By default, the group from last time, or the smallest.
 * @property {string} [code] The join code, or a ticket.
 * @property {string} [id] By default, an id that the browser keeps.
 * @property {string} [server] An origin such as "http://192.168.1.20:8400"; by default the page's.
 * @property {(terms: Joined) => void} [onJoined] Called on joining, and when the terms change.
 * @property {(state: State, apps: string[]) => void} [onState]
 * @property {(result: GroupFrame) => void} [onResult] How the group is doing.
 * @property {(ballot: Ballot) => void} [onBallot] Called when a ballot is cast, and when it is confirmed.
 * @property {(error: Refusal) => void} [onError]
 */

const POLL_MS = 100;
// How long a source waits for an app whose host is gone, while another app runs.
const APP_GRACE_MS = 3000;
// The wait before a refused join is tried again.
const JOIN_RETRY_MS = 5000;

/** @type {(terms?: Joined) => string} The terms that decide what a source sends. */
const inputTerms = (terms) =>
  JSON.stringify([terms?.epoch, terms?.group, terms?.period_ms, terms?.actions, terms?.rounds, terms?.closed]);

export class Source {
  /** @param {Options} [options] */
  constructor(options = {}) {
    this.options = { ...options };
    this.storage = new SourceStorage(options.id);
    this.run = randomId();
    this.inputs = new Inputs(0);
    this.parents = new Parents(
      options.server ?? location.origin,
      (parent, reply) => this.onReply(parent, reply),
      (parent, placing) => {
        // A new link may lead to a host that has changed its mind.
        if (parent.state === "dialling" && !this.storedApp?.code) this.refusedUntil = 0;
        parent.lookedAt = performance.now();
        this.parents.send(parent, { look: this.storedApp?.app ?? this.options.app ?? true, placing });
      },
      () => this.update(),
    );
    /** @type {StoredApp | undefined} */
    this.storedApp = undefined;
    /** @type {Joined | undefined} */
    this.terms = undefined;
    /** @type {Parent | undefined} The parent that presses and ballots go to. */
    this.primary = undefined;
    /** @type {string[]} */
    this.apps = [];
    /** @type {Joined | undefined} The message that the terms were last compared with. */
    this.comparedTerms = undefined;
    this.refusedUntil = 0;
    this.wrongCode = false;
    this.connectedAt = -Infinity;
    this.reportedState = "";
    this.timer = 0;
    this.left = false;
    document.addEventListener("visibilitychange", () => this.update());
    // Some phones freeze a page without hiding it first.
    addEventListener("pagehide", () => this.suspend());
    addEventListener("pageshow", () => this.update());
    queueMicrotask(() => this.update());
  }

  /**
   * Holds a continuous value, or casts a ballot. `null` withdraws it.
   * @param {string} action
   * @param {Value} value
   */
  set(action, value) {
    if ((this.inputs.action(action)?.kind ?? "discrete") !== "discrete") this.act(action, value);
  }

  /**
   * @param {string} action
   * @param {string} [choice]
   */
  press(action, choice) {
    if (this.terms) this.act(action, choice);
  }

  /**
   * Moves to another app or group, or tries a code.
   * @param {{ app?: string, group?: string, code?: string }} change
   */
  join(change) {
    // A chosen app is not a pinned one: when it ends, the source follows the show.
    Object.assign(this.options, { ...change, app: this.options.app && (change.app ?? this.options.app) });
    this.refusedUntil = 0;
    const app = change.app ?? this.storedApp?.app;
    if (app !== undefined) this.enterApp(app);
    for (const parent of this.parents.all) {
      if (parent.state === "open") this.parents.look(parent);
      else if (parent.state !== "dialling") this.sendJoin(parent);
    }
  }

  /** Leaves the app at once and for good. Ballots stay. */
  leave() {
    this.leaveApp();
    this.left = true;
    this.update();
  }

  /**
   * This page on another origin, as the same person.
   * @param {string} origin
   */
  linkTo(origin) {
    return origin + location.pathname + location.search + this.storage.fragment();
  }

  /**
   * @private
   * @param {string} action
   * @param {Value | undefined} value
   */
  act(action, value) {
    const refusal = this.inputs.act(action, value);
    if (refusal) {
      this.options.onError?.(refusal);
    } else if (this.storedApp && this.inputs.action(action)?.kind === "ballot") {
      // A ballot that an edit has added has no round until its first reset.
      const round = this.round(action) ?? (this.primary?.terms?.live ? 0 : undefined);
      const ballot = { action, value: value ?? null, round, confirmed: false };
      this.storedApp.ballots = [...this.storedApp.ballots.filter((old) => old.action !== action), ballot];
      this.storage.save();
      this.options.onBallot?.(ballot);
    }
    this.update();
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Reply} reply
   */
  onReply(parent, { offer, joined, result, acked, confirmed, error }) {
    if (offer) this.onOffer(parent, offer);
    if (joined && joined.app === this.storedApp?.app) this.onJoined(parent, joined, this.storedApp);
    if (result && parent.state !== "joining") this.options.onResult?.(result);
    for (const seq of acked ?? []) this.inputs.unanswered.delete(seq);
    if (confirmed && this.inputs.unanswered.delete(confirmed.seq)) this.onConfirmed(confirmed.action);
    if (error) this.onError(parent, error);
    this.update();
  }

  /**
   * @private
   * @param {string} action
   */
  onConfirmed(action) {
    const ballot = this.storedApp?.ballots.find((ballot) => ballot.action === action);
    // The page shows the latest ballot, which may still be in the queue.
    if (!ballot || this.inputs.pending().some((pending) => pending.action === action)) return;
    ballot.confirmed = true;
    this.storage.save();
    this.options.onBallot?.(ballot);
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Offer} offer
   */
  onOffer(parent, offer) {
    const current = this.storedApp?.app;
    parent.lookedAt = undefined;
    // Two servers may disagree for a moment, so only the primary decides.
    if (parent === this.primary || !this.primary || !this.parents.isWorking(this.primary)) {
      this.apps = offer.apps;
      const stays =
        current !== undefined && (offer.apps.includes(current) || performance.now() - this.connectedAt < APP_GRACE_MS);
      const only = offer.apps.length === 1 ? offer.apps[0] : undefined;
      const app = this.options.app ?? offer.featured ?? (stays ? current : only);
      if (app !== undefined && app !== current) this.enterApp(app);
    }
    if (offer.app === this.storedApp?.app) this.parents.onOffer(parent, offer.servers);
    if (parent.state !== "open" || !this.storedApp || !offer.apps.includes(this.storedApp.app)) return;
    // An offer about another app says nothing of the servers for this one.
    if (offer.app === this.storedApp.app) this.sendJoin(parent);
    else this.parents.look(parent);
  }

  /**
   * Makes `app` the app to join. Input that was meant for another app is dropped.
   * @private
   * @param {string} app
   */
  enterApp(app) {
    if (app !== this.storedApp?.app) {
      this.leaveApp();
      this.storedApp = this.storage.storedApp(app);
    }
    const { group, code } = this.options;
    Object.assign(this.storedApp, group === undefined ? {} : { group }, code === undefined ? {} : { code });
  }

  /** @private */
  leaveApp() {
    const links = this.parents.all.filter(({ state }) => state !== "dialling" && state !== "open");
    this.inputs = new Inputs(this.inputs.seq + (links.length ? 1 : 0));
    for (const parent of links) {
      this.parents.send(parent, { leave: true, seq: this.inputs.seq });
      parent.state = "open";
      parent.waiting = undefined;
    }
    this.terms = this.primary = undefined;
    this.parents.wanted = 1;
    this.refusedUntil = 0;
  }

  /**
   * Sends a join. A second link waits for the first, which settles the group.
   * @private
   * @param {Parent} parent
   */
  sendJoin(parent) {
    const others = this.parents.all.filter((other) => other !== parent && this.parents.isResponsive(other));
    if (!this.storedApp || performance.now() < this.refusedUntil) return;
    if (!this.terms && others.some(({ state }) => state === "joining")) return;
    const { app, group, code } = this.storedApp;
    // A spare link has had few heartbeats, so its time-out starts now.
    if (parent.spare && this.parents.isResponsive(parent)) parent.lastReceived = performance.now();
    parent.spare = parent !== this.primary && others.some((other) => other.state === "good" && !other.spare);
    if (parent.state === "open") parent.state = "joining";
    const results = !parent.spare && Boolean(this.options.onResult);
    const { id } = this.storage.stored;
    const isNewChoice = this.options.group !== undefined && this.options.group !== this.terms?.group;
    this.parents.send(parent, {
      join: app,
      id,
      group,
      code,
      run: this.run,
      heartbeat: true,
      quiet: true,
      resume: !isNewChoice && Boolean(group ?? this.terms),
      spare: parent.spare,
      results,
    });
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Joined} terms
   * @param {StoredApp} storedApp
   */
  onJoined(parent, terms, storedApp) {
    if (parent.state === "open") return;
    if (parent.state === "joining") this.inputs.repeatValues();
    this.parents.onJoined(parent, terms);
    // The show has moved on, and the offer says where to.
    if ((terms.featured ?? terms.app) !== terms.app && !this.options.app) this.parents.look(parent);
    this.followTerms(storedApp);
  }

  /**
   * Follows the parent with the shortest period. An overloaded parent is sent only some of the values.
   * @private
   * @param {StoredApp} storedApp
   */
  followTerms(storedApp) {
    const joined = this.parents.joined();
    const working = joined.filter((parent) => this.parents.isWorking(parent));
    const offered = (working.length ? working : joined).flatMap((parent) => parent.terms ?? []).reverse();
    // On a full channel the source will keep only its primary, and longer terms are safe only where they were given.
    const kept = offered.some(({ congested }) => congested) ? this.primary?.terms : undefined;
    offered.sort((a, b) => b.epoch - a.epoch || Number(b === kept) - Number(a === kept) || a.period_ms - b.period_ms);
    const [terms, old] = [offered[0], this.terms];
    if (!terms || (terms === this.comparedTerms && old)) return;
    // A parent that has lost the host may be behind.
    if (old && terms.epoch < old.epoch && !terms.live) return;
    this.comparedTerms = terms;
    /** @type {(terms?: Joined) => string} */
    const fingerprint = (terms) => JSON.stringify({ ...terms, servers: 0, live: 0, featured: 0 });
    if (fingerprint(old) === fingerprint(terms)) return;

    this.terms = terms;
    if (old?.group !== terms.group) this.parents.all.forEach((parent) => (parent.waiting = undefined));
    if (old?.epoch !== terms.epoch) {
      // A restarted host may have counted the sent presses in its last run.
      this.inputs.discard(({ ballot }, sent) => sent && !ballot);
      this.inputs.repeatUnanswered();
    }
    if (inputTerms(old) !== inputTerms(terms)) this.inputs.adopt(terms);
    this.parents.follow(terms);
    storedApp.group = terms.group;
    // The options choose only the first group and code. After that, the player's own choices stand.
    this.options.group = undefined;
    this.options.code = storedApp.code;
    this.reviewBallots(storedApp, old?.group !== terms.group);
    this.storage.save();
    this.options.onJoined?.(terms);
    storedApp.ballots.forEach((ballot) => this.options.onBallot?.(ballot));
  }

  /**
   * Drops the stored ballots that new terms void. With `recast` it casts the others again: a ballot counts in one
   * group, so it moves with its voter, and the owner of a page that has just loaded may have voted on another origin.
   * @private
   * @param {StoredApp} storedApp
   * @param {boolean} recast
   */
  reviewBallots(storedApp, recast) {
    storedApp.ballots = storedApp.ballots.filter((ballot) => {
      const [action, round] = [this.inputs.action(ballot.action), this.round(ballot.action)];
      ballot.round ??= round;
      // A server that does not know the round voids nothing, but would count a recast ballot whatever its round.
      const isReset = round === undefined ? recast && Boolean(ballot.round) : round !== ballot.round;
      if (isReset || recast) this.inputs.discard((pending) => pending.ballot && pending.action === ballot.action);
      if (isReset || action?.kind !== "ballot" || readValue(action, ballot.value) === undefined) return false;
      if (this.inputs.closed.includes(ballot.action)) return ballot.confirmed;
      if (!recast) return true;
      ballot.confirmed = false;
      return !this.inputs.act(ballot.action, ballot.value);
    });
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Refusal} error
   */
  onError(parent, error) {
    const joining = parent.state === "joining";
    if (joining || error.code === "unknown_app" || error.code === "bad_code") parent.state = "open";
    if (error.code === "full") {
      this.parents.drop(parent);
    } else if (error.code === "unknown_group" && this.storedApp) {
      // The app has been edited since the source was given that group.
      this.storedApp.group = this.options.group = undefined;
      this.sendJoin(parent);
    } else if (error.code === "bad_code") {
      this.refusedUntil = Infinity;
      // A wrong code is not tried again: guesses slow down everybody at this address.
      this.wrongCode = Boolean(this.storedApp?.code) || this.wrongCode;
      if (this.storedApp) this.storedApp.code = this.options.code = undefined;
    } else if (joining && error.code !== "unknown_app") {
      this.refusedUntil = performance.now() + JOIN_RETRY_MS;
    }
    this.options.onError?.(error);
  }

  /**
   * Sends what is due, and sets the timer for what will be.
   * @private
   */
  update() {
    clearTimeout(this.timer);
    if (document.hidden || this.left) {
      this.suspend();
      return;
    }
    const { parents } = this;
    const now = performance.now();
    parents.maintain();
    if (this.storedApp) this.followTerms(this.storedApp);
    const joined = parents.joined();
    const keepsPrimary = joined.some((parent) => parent === this.primary && parents.isWorking(parent));
    if (!keepsPrimary && joined[0] !== this.primary) {
      this.primary = joined[0];
      this.inputs.repeatUnanswered();
      if (this.primary?.spare) this.sendJoin(this.primary);
    }
    this.flush(now);
    const keepAlive = (this.terms?.presence_ms ?? Infinity) / 3;
    for (const parent of joined) if (now >= parent.lastSent + keepAlive) parents.send(parent, {});
    this.reportState(now);
    const deadline = Math.min(
      now + POLL_MS,
      this.primary ? this.inputs.deadline() : Infinity,
      ...joined.map(({ lastSent }) => lastSent + keepAlive),
      parents.nextSilence(now),
    );
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.update(), Math.ceil(deadline - now));
  }

  /**
   * @private
   * @param {number} now
   */
  flush(now) {
    if (!this.primary) return;
    const joined = this.parents.joined();
    /** @type {(parent: Parent) => number} How much longer than the source's period a parent's is. */
    const slower = (parent) => Math.max(0, (parent.terms?.period_ms ?? 0) - (this.terms?.period_ms ?? 0));
    this.inputs.hasTwoParents =
      joined.length === 2 && joined.every((parent) => !slower(parent) && this.parents.isWorking(parent));
    for (let outgoing; (outgoing = this.inputs.next(now));) {
      const { to, message } = outgoing;
      if (to === "primary") {
        this.parents.send(this.primary, message);
        continue;
      }
      const withdraws = Object.values(message.values ?? [message.value]).includes(null);
      const takes = (/** @type {Parent} */ parent) =>
        withdraws || now === parent.renewedAt || now - parent.renewedAt >= slower(parent);
      const longestWaiting = [...joined].sort((a, b) => a.renewedAt - b.renewedAt).slice(0, 1);
      for (const parent of to === "next" ? longestWaiting : joined.filter(takes)) {
        if (!withdraws || !slower(parent)) parent.renewedAt = now;
        this.parents.sendValues(parent, message);
      }
    }
    for (const parent of joined) if (!parent.link.hasBacklog()) this.parents.sendWaiting(parent);
  }

  /**
   * A hidden page's timers slow down and stop, so it withdraws its input and falls silent.
   * @private
   */
  suspend() {
    this.inputs.release();
    this.flush(performance.now());
    this.parents.all.forEach((parent) => this.parents.sendWaiting(parent));
    // A press that waited for the page to come back would only surprise its player.
    this.inputs.discard(({ ballot }, sent) => !ballot && !sent);
    if (this.left || !this.inputs.pending().length) this.parents.dropAll();
    if (!this.parents.all.length) this.primary = undefined;
  }

  /**
   * @private
   * @param {number} now
   */
  reportState(now) {
    /** @type {State} */
    let state = this.parents.all.some((parent) => this.parents.isResponsive(parent)) ? "waiting" : "connecting";
    if (this.primary && this.parents.isWorking(this.primary)) {
      state = "connected";
      this.connectedAt = now;
    } else if (now < this.refusedUntil) {
      state = "refused";
    } else if (this.terms && (state === "connecting" || this.primary)) {
      state = "reconnecting";
    }
    const summary = JSON.stringify([state, this.apps]);
    if (summary === this.reportedState) return;
    this.reportedState = summary;
    this.options.onState?.(state, this.apps);
  }

  /**
   * A ballot's round, if the server knows it. Ballots of an earlier round are gone from the host.
   * @private
   * @param {string} action
   */
  round(action) {
    return Object.entries(this.terms?.rounds ?? {}).find(([name]) => name === action)?.[1];
  }
}
