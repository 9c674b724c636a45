// One participant, as a careful source.

import { Inputs } from "./inputs.js";
import { Memory, randomId } from "./memory.js";
import { Parents } from "./parents.js";

/** @import { Ballot, Seat } from "./memory.js" */
/** @import { Parent } from "./parents.js" */
/** @import { GroupFrame, Joined, Offer, Refusal, Reply, Value } from "./protocol" */

/**
 * `connecting`: no server answers. `waiting`: one does, but no app is running or none is chosen.
 * `refused`: see the last error. `reconnecting`: it had joined, and has lost the way to the host.
 * @typedef {"connecting" | "waiting" | "refused" | "connected" | "reconnecting"} State
 */

/**
 * @typedef {object} Options
 * @property {string} [app] Or else whichever app the show is on.
 * @property {string} [group] Or else the one from last time, or the smallest.
 * @property {string} [code] The join code, or a ticket.
 * @property {string} [id] Or else one that the browser keeps.
 * @property {string} [server] An origin such as "http://192.168.1.20:8400"; or else the page's.
 * @property {(terms: Joined) => void} [onJoined] Also when the terms change.
 * @property {(state: State, apps: string[]) => void} [onState]
 * @property {(result: GroupFrame) => void} [onResult] How the group is doing.
 * @property {(ballot: Ballot) => void} [onBallot] When one is cast, and when it is confirmed.
 * @property {(error: Refusal) => void} [onError]
 */

const TEND_MS = 100;
// How long a source stays true to an app whose host is gone, while another app runs.
const LOYALTY_MS = 3000;
// Before a join that was refused for now is tried again.
const KNOCK_MS = 5000;

/** @type {(ballot: Ballot, terms: Joined) => boolean} */
function fits({ action, value }, terms) {
  const { kind, choices, axes } = terms.actions.find(({ name }) => name === action) ?? {};
  const suits = choices ? choices.includes(String(value)) : typeof value !== "string" && [value].flat().length === axes;
  return kind === "ballot" && (value === null || suits);
}

export class Source {
  /** @param {Options} [options] */
  constructor(options = {}) {
    this.options = { ...options };
    this.memory = new Memory(options.id);
    this.run = randomId();
    this.inputs = new Inputs();
    this.parents = new Parents(
      options.server ?? location.origin,
      (parent, reply) => this.hear(parent, reply),
      (parent, placing) => {
        // A new link may lead to a host that has changed its mind.
        if (parent.state === "dialling" && !this.seat?.code) this.refusedUntil = 0;
        this.parents.send(parent, { look: this.seat?.app ?? this.options.app ?? true, placing });
      },
    );
    /** @type {Seat | undefined} */
    this.seat = undefined;
    /** @type {Joined | undefined} */
    this.terms = undefined;
    /** @type {Parent | undefined} The one that presses and ballots go to. */
    this.carrier = undefined;
    /** @type {string[]} */
    this.apps = [];
    /** @type {Joined | undefined} The message that the terms were last compared with. */
    this.followed = undefined;
    this.refusedUntil = 0;
    this.wrongCode = false;
    this.connectedAt = -Infinity;
    this.reported = "";
    this.timer = 0;
    this.left = false;
    document.addEventListener("visibilitychange", () => this.pump());
    // Some phones freeze a page without hiding it first.
    addEventListener("pagehide", () => this.rest());
    addEventListener("pageshow", () => this.pump());
    queueMicrotask(() => this.pump());
  }

  /**
   * Holds a continuous value, or casts a ballot. `null` withdraws it.
   * @param {string} action
   * @param {Value} value
   */
  set(action, value) {
    if (this.seat && this.terms?.actions.some(({ name, kind }) => name === action && kind === "ballot")) {
      const ballot = { action, value, round: this.round(action), confirmed: false };
      this.seat.ballots = [...this.seat.ballots.filter((old) => old.action !== action), ballot];
      this.memory.save();
      this.inputs.queue(action, value, true);
      this.options.onBallot?.(ballot);
    }
    this.inputs.hold(action, value);
    this.pump();
  }

  /**
   * @param {string} action
   * @param {string} [choice]
   */
  press(action, choice) {
    if (this.terms) this.inputs.queue(action, choice, false);
    this.pump();
  }

  /**
   * Moves to another app or group, or tries a code.
   * @param {{ app?: string, group?: string, code?: string }} change
   */
  join(change) {
    // A chosen app is not a pinned one: when it ends, the source follows the show.
    Object.assign(this.options, { ...change, app: this.options.app && (change.app ?? this.options.app) });
    this.refusedUntil = 0;
    const app = change.app ?? this.seat?.app;
    if (app !== undefined) this.sit(app);
    for (const parent of this.parents.all) {
      if (parent.state === "greeted") this.parents.look(parent);
      else if (parent.state !== "dialling") this.knock(parent);
    }
  }

  /** Out at once, for good. Ballots stay. */
  leave() {
    this.depart();
    this.left = true;
    this.pump();
  }

  /**
   * This page on another origin, as the same person.
   * @param {string} origin
   */
  linkTo(origin) {
    return origin + location.pathname + location.search + this.memory.fragment();
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Reply} reply
   */
  hear(parent, { offer, joined, result, acked, confirmed, error }) {
    if (offer) this.consider(parent, offer);
    if (joined && joined.app === this.seat?.app) this.accept(parent, joined, this.seat);
    if (result && parent.state !== "joining") this.options.onResult?.(result);
    if (acked) this.inputs.forget(({ seq }) => acked.includes(seq));
    if (confirmed && this.inputs.errands.some(({ message }) => message.seq === confirmed.seq)) {
      this.inputs.forget(({ seq }) => seq === confirmed.seq);
      for (const ballot of this.seat?.ballots.filter(({ action }) => action === confirmed.action) ?? []) {
        ballot.confirmed = true;
        this.memory.save();
        this.options.onBallot?.(ballot);
      }
    }
    if (error) this.suffer(parent, error);
    this.pump();
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Offer} offer
   */
  consider(parent, offer) {
    const current = this.seat?.app;
    // Two servers may disagree for a moment, so only the main one decides.
    if (parent === this.carrier || !this.carrier || !this.parents.works(this.carrier)) {
      this.apps = offer.apps;
      const loyal =
        current !== undefined && (offer.apps.includes(current) || performance.now() - this.connectedAt < LOYALTY_MS);
      const only = offer.apps.length === 1 ? offer.apps[0] : undefined;
      const app = this.options.app ?? offer.featured ?? (loyal ? current : only);
      if (app !== undefined && app !== current) this.sit(app);
    }
    if (offer.app === this.seat?.app) this.parents.consider(parent, offer.servers);
    if (parent.state !== "greeted" || !this.seat || !offer.apps.includes(this.seat.app)) return;
    // An offer about another app says nothing of the servers for this one.
    if (offer.app === this.seat.app) this.knock(parent);
    else this.parents.look(parent);
  }

  /**
   * Takes a seat in an app. Input that was meant for another is dropped.
   * @private
   * @param {string} app
   */
  sit(app) {
    if (app !== this.seat?.app) {
      this.depart();
      this.seat = this.memory.seat(app);
    }
    const { group, code } = this.options;
    Object.assign(this.seat, group === undefined ? {} : { group }, code === undefined ? {} : { code });
  }

  /** @private */
  depart() {
    for (const parent of this.parents.all.filter(({ state }) => state !== "dialling")) {
      if (parent.state !== "greeted") this.parents.send(parent, { leave: true, seq: ++this.inputs.seq });
      parent.state = "greeted";
    }
    this.inputs = Object.assign(new Inputs(), { seq: this.inputs.seq });
    this.terms = this.carrier = undefined;
    this.parents.wanted = 1;
    this.refusedUntil = 0;
  }

  /**
   * Sends a join. A second link waits for the first, which settles the group.
   * @private
   * @param {Parent} parent
   */
  knock(parent) {
    const others = this.parents.all.filter((other) => other !== parent && this.parents.answers(other));
    if (!this.seat || performance.now() < this.refusedUntil) return;
    if (!this.terms && others.some(({ state }) => state === "joining")) return;
    const { app, group, code } = this.seat;
    parent.spare = parent !== this.carrier && others.some((other) => other.state === "good" && !other.spare);
    if (parent.state === "greeted") parent.state = "joining";
    const results = !parent.spare && Boolean(this.options.onResult);
    const { id } = this.memory.stored;
    this.parents.send(parent, {
      join: app,
      id,
      group,
      code,
      run: this.run,
      heartbeat: true,
      resume: true,
      spare: parent.spare,
      results,
    });
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Joined} terms
   * @param {Seat} seat
   */
  accept(parent, terms, seat) {
    if (parent.state === "greeted") return;
    if (parent.state === "joining") this.inputs.repeatValues();
    this.parents.accept(parent, terms.live, terms.servers);
    // The show has moved on, and the offer says where to.
    if ((terms.featured ?? terms.app) !== terms.app && !this.options.app) this.parents.look(parent);
    parent.terms = terms;
    this.followTerms(seat);
  }

  /**
   * Follows the parent with the shortest period. An overloaded one is sent only some of the values.
   * @private
   * @param {Seat} seat
   */
  followTerms(seat) {
    const joined = this.parents.joined();
    const working = joined.filter((parent) => this.parents.works(parent));
    const offered = (working.length ? working : joined).flatMap((parent) => parent.terms ?? []);
    const [terms, old] = [offered.sort((a, b) => b.epoch - a.epoch || a.period_ms - b.period_ms)[0], this.terms];
    if (!terms || (terms === this.followed && old)) return;
    this.followed = terms;
    /** @type {(terms?: Joined) => string} */
    const gist = (terms) => JSON.stringify({ ...terms, servers: 0, live: 0, featured: 0 });
    if (gist(old) === gist(terms)) return;

    this.terms = terms;
    // A restarted host may have counted these in its last run.
    if (old?.epoch !== terms.epoch) this.inputs.forget((_, ballot) => !ballot);
    this.inputs.adopt(terms);
    // What was sent under a longer TTL may not have been given it.
    if (old && terms.period_ms !== old.period_ms) this.inputs.repeatValues();
    this.parents.wanted = terms.links;
    // A ballot counts in one group, so it moves with its voter. And a page that has just loaded casts its
    // ballots again, since its owner may have voted on another origin: what it shows is then what counts.
    const recast = old?.group !== terms.group;
    seat.group = terms.group;
    seat.ballots = seat.ballots.filter((ballot) => ballot.round === this.round(ballot.action) && fits(ballot, terms));
    // They only choose the first seat. After that, the player's own choices stand.
    this.options.group = undefined;
    this.options.code = seat.code;
    this.inputs.forget((_, ballot) => ballot);
    for (const ballot of seat.ballots.filter(({ action }) => !terms.closed?.includes(action))) {
      if (recast) ballot.confirmed = false;
      if (!ballot.confirmed) this.inputs.queue(ballot.action, ballot.value, true);
    }
    this.memory.save();
    this.options.onJoined?.(terms);
    seat.ballots.forEach((ballot) => this.options.onBallot?.(ballot));
  }

  /**
   * @private
   * @param {Parent} parent
   * @param {Refusal} error
   */
  suffer(parent, error) {
    const joining = parent.state === "joining";
    if (joining || error.code === "unknown_app" || error.code === "bad_code") parent.state = "greeted";
    if (error.code === "full") {
      this.parents.drop(parent);
    } else if (error.code === "unknown_group" && this.seat) {
      // The app has been edited since.
      this.seat.group = this.options.group = undefined;
      this.knock(parent);
    } else if (error.code === "bad_code") {
      this.refusedUntil = Infinity;
      // A wrong code is not tried again: guesses slow down everybody at this address.
      this.wrongCode = Boolean(this.seat?.code) || this.wrongCode;
      if (this.seat) this.seat.code = this.options.code = undefined;
    } else if (joining && error.code !== "unknown_app") {
      this.refusedUntil = performance.now() + KNOCK_MS;
    }
    this.options.onError?.(error);
  }

  /**
   * Sends what is due, and sets the timer for what will be.
   * @private
   */
  pump() {
    clearTimeout(this.timer);
    if (document.hidden || this.left) {
      this.rest();
      return;
    }
    const { parents, inputs } = this;
    const now = performance.now();
    parents.tend();
    if (this.seat) this.followTerms(this.seat);
    const joined = parents.joined();
    if (joined[0] !== this.carrier) {
      this.carrier = joined[0];
      inputs.repeatErrands();
      if (this.carrier?.spare) this.knock(this.carrier);
    }
    this.speak(now);
    for (const parent of joined) if (now - parent.spoke >= (this.terms?.presence_ms ?? 0) / 3) parents.send(parent, {});
    this.report(now);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.pump(), Math.min(TEND_MS, this.carrier ? inputs.deadline() - now + 1 : TEND_MS));
  }

  /**
   * @private
   * @param {number} now
   */
  speak(now) {
    if (!this.carrier) return;
    const joined = this.parents.joined();
    for (const message of this.inputs.values(now)) {
      for (const parent of joined) {
        const slower = (parent.terms?.period_ms ?? 0) - (this.terms?.period_ms ?? 0);
        if (message.value !== null && now - (parent.valued.get(message.action) ?? -Infinity) < slower) continue;
        parent.valued.set(message.action, now);
        this.parents.send(parent, message);
      }
    }
    const errand = this.inputs.errand(now);
    if (errand) this.parents.send(this.carrier, errand);
  }

  /**
   * A hidden page's timers slow down and stop, so it withdraws its input and falls silent.
   * @private
   */
  rest() {
    this.inputs.release();
    this.inputs.nextErrand = 0;
    this.speak(performance.now());
    if (this.left || !this.inputs.errands.length) this.parents.dropAll();
    if (!this.parents.all.length) this.carrier = undefined;
  }

  /**
   * @private
   * @param {number} now
   */
  report(now) {
    /** @type {State} */
    let state = this.parents.all.some((parent) => this.parents.answers(parent)) ? "waiting" : "connecting";
    if (this.carrier && this.parents.works(this.carrier)) {
      state = "connected";
      this.connectedAt = now;
    } else if (now < this.refusedUntil) {
      state = "refused";
    } else if (this.terms && (state === "connecting" || this.carrier)) {
      state = "reconnecting";
    }
    const news = JSON.stringify([state, this.apps]);
    if (news === this.reported) return;
    this.reported = news;
    this.options.onState?.(state, this.apps);
  }

  /**
   * Ballots from before the operator's last reset are gone from the host.
   * @private
   * @param {string} action
   */
  round(action) {
    return Object.entries(this.terms?.rounds ?? {}).find(([name]) => name === action)?.[1] ?? 0;
  }
}
