// What a source holds, presses and votes, and when each is sent. It follows the Rust source's inputs.rs.

import { roundOf } from "./ballots.js";
import { OWN_TERMS } from "./congestion.js";
import { Gate, LONG_AGO, readValue } from "./gate.js";

/** @import { Action, Joined, Refusal, Value } from "./protocol" */

/**
 * A message, and whom it is for. Changes go to every parent, a renewal to the one that has waited longest, and presses
 * and ballots to the one that answers for them.
 * @typedef {object} Outgoing
 * @property {"all" | "next" | "primary"} to
 * @property {boolean} [hasChange] Whether it has a value that is more than a renewal.
 * @property {{ action?: string, value?: Value, values?: Record<string, Value>, nickname?: string, seq: number } & Occasion} message
 */

/**
 * The round that a voter saw and how long ago they voted, or the epoch in which a press was first sent.
 * @typedef {{ round?: number, age_ms?: number, epoch?: number }} Occasion
 */

/**
 * A press or a ballot that the host has yet to answer.
 * @typedef {{ action: string, value?: Value, ballot: boolean, due: number, actedAt: number } & Occasion} Pending
 */

// Presses and ballots that may wait to be sent, and as many again that may wait for an answer.
const MAX_PENDING = 256;
// A node passes presses and ballots on by itself. A resend covers one that it refused or lost.
const RESEND_MS = 3000;
// 80 messages a second is a little under a node's limit, which leaves room for joins and for bunching on the way.
const MESSAGE_INTERVAL_MS = 1000 / 80;
const BURST = 20;
// Bytes of names and choices in one message. Numbers and quoting take less than three times as much again.
const MESSAGE_TEXT = 1024;
const utf8 = new TextEncoder();

export class Inputs {
  /** @param {number} seq The last number that the source has used. */
  constructor(seq) {
    this.seq = seq;
    this.period = 0;
    /** Whether the source has two parents that can take its renewals in turn. */
    this.hasTwoParents = false;
    /** The link's pace now. */
    this.pace = OWN_TERMS;
    /** The hold with which the values were last sent. They must be renewed within that, however the pace has grown. */
    this.sentHold = 0;
    /** The share of that hold by which the next renewal is timed. */
    this.renewalShare = 1;
    /** @type {Action[]} */
    this.actions = [];
    /** @type {string[]} The ballots that take no votes. */
    this.closed = [];
    /** @type {Joined["rounds"]} */
    this.rounds = {};
    this.hasScenes = false;
    /** @type {{ nickname: string, seq: number, due: number } | undefined} A nickname that the host has yet to answer. */
    this.naming = undefined;
    /** The epoch in the terms of the parent that presses go to. */
    this.epoch = 0;
    /** @type {Gate[]} */
    this.gates = [];
    /** @type {Pending[]} Presses and ballots that have never been sent. */
    this.queued = [];
    /** @type {Map<number, Pending>} Presses and ballots that have been sent, by number. */
    this.unanswered = new Map();
    /** The rate limit is a token bucket, kept as the time at which it will be full again. */
    this.bucketFullAt = LONG_AGO;
  }

  /**
   * Takes on new terms, and keeps the input that they still allow. Held values are due at once.
   * @param {Joined} terms
   * @param {boolean} isNewStage Whether only the show has moved on. A slowed link then does not repeat its values.
   * @returns {Refusal[]} The answers for the presses and ballots that the terms do not allow.
   */
  adopt({ period_ms, actions, closed = [], rounds, scene }, isNewStage) {
    this.hasScenes = scene !== undefined;
    Object.assign(this, { period: period_ms, actions, closed, rounds });
    const keepsGates = isNewStage && this.pace.hold_ms > 0 && this.pace.queue_ms > 0;
    const gateFor = (/** @type {Action} */ action) => {
      const old = this.gate(action.name);
      if (old && keepsGates && JSON.stringify(old.action) === JSON.stringify(action)) return old;
      return old?.repeating(action, this.sentHold) ?? new Gate(action, null);
    };
    this.gates = actions.filter(({ kind }) => kind === "continuous").map(gateFor);
    /** @type {Refusal[]} */
    const refusals = [];
    this.discard(({ action, value, ballot, round }, sent) => {
      const [kind, current] = [this.action(action)?.kind, roundOf(this, action)];
      let refusal = this.check(action, value);
      // Only the host knows whether what has been sent was in time for its scene.
      if (this.hasScenes && !kind) refusal = sent ? undefined : refusal;
      else if (kind !== (ballot ? "ballot" : "discrete"))
        refusal = { code: "unknown_action", message: `an edit has changed "${action}"` };
      else if (round && current && round !== current)
        refusal = { code: "closed", message: `"${action}" has been reset since that vote was cast` };
      return Boolean(refusal && refusals.push({ ...refusal, action, value }));
    });
    return refusals;
  }

  /** @param {string} name */
  action(name) {
    return this.actions.find((action) => action.name === name);
  }

  /**
   * Why a node would refuse this input, if it would.
   * @param {string} name
   * @param {Value | undefined} value
   * @returns {Refusal | undefined}
   */
  check(name, value) {
    const action = this.action(name);
    if (!action && this.hasScenes) return { code: "closed", message: `the current scene has no action "${name}"` };
    if (!action) return { code: "unknown_action", message: `there is no action "${name}"` };
    if (readValue(action, value) === undefined)
      return { code: "bad_value", message: `action "${name}" does not take ${JSON.stringify(value)}` };
    return this.closed.includes(name) ? { code: "closed", message: `voting on "${name}" is closed` } : undefined;
  }

  /**
   * Holds a value, or queues a press or a ballot. If it is refused, nothing has changed.
   * @param {string} name
   * @param {Value | undefined} value
   * @returns {Refusal | undefined}
   */
  act(name, value) {
    const [refusal, gate] = [this.check(name, value), this.gate(name)];
    if (refusal) return refusal;
    if (gate) gate.held = readValue(gate.action, value) ?? null;
    else if (this.queued.length >= MAX_PENDING)
      return { code: "too_fast", message: "too many presses are waiting to be sent" };
    else {
      const ballot = this.action(name)?.kind === "ballot";
      const round = ballot ? roundOf(this, name) : undefined;
      this.queued.push({ action: name, value, ballot, round, due: LONG_AGO, actedAt: performance.now() });
    }
    return undefined;
  }

  /** @param {string} nickname */
  setNickname(nickname) {
    this.naming = { nickname, seq: ++this.seq, due: LONG_AGO };
  }

  /**
   * The host has answered the message with this number for good.
   * @param {number} seq
   */
  finish(seq) {
    this.unanswered.delete(seq);
    if (this.naming?.seq === seq) this.naming = undefined;
  }

  /** The presses and ballots that the host has yet to answer, sent or not. */
  pending() {
    return [...this.unanswered.values(), ...this.queued];
  }

  /** @param {(pending: Pending, sent: boolean) => boolean} matches */
  discard(matches) {
    this.queued = this.queued.filter((pending) => !matches(pending, false));
    for (const [seq, pending] of this.unanswered) if (matches(pending, true)) this.unanswered.delete(seq);
  }

  /** Makes the held values due, for a parent that has yet to hear them. */
  repeatValues() {
    this.gates = this.gates.map((gate) => gate.repeating(gate.action, this.sentHold));
  }

  /** Makes the unanswered presses and ballots due, because whoever was to answer them is gone. */
  repeatUnanswered() {
    for (const pending of this.unanswered.values()) pending.due = LONG_AGO;
  }

  /** Withdraws every value, without waiting for the period or the rate limit. */
  release() {
    if (this.gates.some(({ sent }) => sent !== null)) this.bucketFullAt = LONG_AGO;
    for (const gate of this.gates) Object.assign(gate, { held: null, changedAt: LONG_AGO });
  }

  /** When the next message is due. */
  deadline() {
    const cadence = this.cadence();
    const due = Math.min(
      ...this.gates.map((gate) => gate.due(cadence)),
      ...[...this.unanswered.values()].map(({ due }) => due),
      this.naming?.due ?? Infinity,
      this.queued.length && this.unanswered.size < MAX_PENDING ? LONG_AGO : Infinity,
    );
    return Math.max(due, this.bucketFullAt - (BURST - 1) * MESSAGE_INTERVAL_MS);
  }

  /**
   * The next message that is due.
   * @param {number} now
   * @returns {Outgoing | undefined}
   */
  next(now) {
    if (this.deadline() > now) return undefined;
    this.bucketFullAt = Math.max(this.bucketFullAt, now) + MESSAGE_INTERVAL_MS;
    if (this.naming && this.naming.due <= now) {
      this.naming.due = now + RESEND_MS;
      return { to: "primary", message: { nickname: this.naming.nickname, seq: this.naming.seq } };
    }
    // When the rate limit cannot carry everything, values take turns with presses and ballots.
    if (this.seq % 2 === 0) return this.nextValues(now) ?? this.nextPending(now);
    return this.nextPending(now) ?? this.nextValues(now);
  }

  /**
   * The gate of a continuous action.
   * @param {string} name
   */
  gate(name) {
    return this.gates.find(({ action }) => action.name === name);
  }

  /** @private */
  cadence() {
    const period = Math.max(this.period, this.pace.period_ms);
    const hold = Math.min(this.sentHold, this.pace.hold_ms) * this.renewalShare;
    return { period, hold, hasTwoParents: this.hasTwoParents };
  }

  /**
   * If any value is due, one message takes them all, or as many as fit.
   * @private
   * @param {number} now
   * @returns {Outgoing | undefined}
   */
  nextValues(now) {
    const cadence = this.cadence();
    const held = this.gates
      .filter((gate) => (gate.held ?? gate.sent) !== null)
      .sort((a, b) => a.due(cadence) - b.due(cadence));
    if (!held.length || held[0].due(cadence) > now) return undefined;
    let bytes = 0;
    const taken = held.filter(({ action, held }) => {
      const fits = bytes < MESSAGE_TEXT;
      bytes += utf8.encode(action.name + (typeof held === "string" ? held : "")).length;
      return fits;
    });
    const isWhole = taken.length === held.length;
    const hasChange = taken.some((gate) => gate.isNews());
    // Each parent must hear of a new hold with the values that it is for.
    const isRenewal = isWhole && !hasChange && this.sentHold === this.pace.hold_ms;
    const to = isRenewal && held.every((gate) => gate.renewal(cadence).inTurn) ? "next" : "all";
    const values = taken.map((gate) => /** @type {const} */ ([gate.action.name, gate.send(now)]));
    // Values that did not fit must still be renewed within their own hold.
    this.sentHold = isWhole ? this.pace.hold_ms : Math.min(this.sentHold, this.pace.hold_ms);
    const [[action, value]] = values;
    const content = values.length > 1 ? { values: Object.fromEntries(values) } : { action, value };
    return { to, hasChange, message: { ...content, seq: ++this.seq } };
  }

  /**
   * A resend if one is due, or else the first in the queue.
   * @private
   * @param {number} now
   * @returns {Outgoing | undefined}
   */
  nextPending(now) {
    for (const [seq, pending] of this.unanswered) {
      if (pending.due > now) continue;
      pending.due = now + RESEND_MS;
      return pendingMessage(now, seq, pending);
    }
    const pending = this.unanswered.size < MAX_PENDING ? this.queued.shift() : undefined;
    if (!pending) return undefined;
    if (pending.ballot) this.discard(({ action }, sent) => sent && action === pending.action);
    else pending.epoch = this.epoch;
    this.unanswered.set(++this.seq, { ...pending, due: now + RESEND_MS });
    return pendingMessage(now, this.seq, pending);
  }
}

/** @type {(now: number, seq: number, pending: Pending) => Outgoing} */
function pendingMessage(now, seq, { action, value, ballot, round, epoch, actedAt }) {
  const age_ms = (ballot && Math.max(0, Math.floor(now - actedAt))) || undefined;
  return { to: "primary", message: { action, value, seq, round, epoch, age_ms } };
}
