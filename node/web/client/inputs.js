// What a source holds, presses and votes, and when each is sent.

/** @import { Action, Joined, Value } from "./protocol" */
/** @typedef {{ action: string, value?: Value, seq: number }} Message */
/** @typedef {{ action: Action, held: Value, sent: Value, sentAt: number, changedAt: number }} Gate */

// A server passes presses and ballots on by itself. This covers one that it refused or lost.
const RESEND_MS = 3000;
// A press this old would only surprise its player.
const STALE_PRESS_MS = 5000;
// Presses and ballots a second, which leaves most of a server's limit to values.
const ERRANDS_PER_SECOND = 25;
const MOST_WAITING = 100;
// Shared among the held values.
const VALUES_PER_SECOND = 60;

export class Inputs {
  constructor() {
    this.seq = 0;
    this.period = 0;
    /** @type {Map<string, Gate>} */
    this.gates = new Map();
    /** @type {{ message: Message, ballot: boolean, made: number, due: number }[]} */
    this.errands = [];
    this.nextErrand = 0;
  }

  /**
   * Takes on the terms in force, and keeps the values of actions that are still there.
   * @param {Joined} terms
   */
  adopt(terms) {
    const old = this.gates;
    this.gates = new Map();
    for (const action of terms.actions.filter(({ kind }) => kind === "continuous")) {
      const fresh = { held: null, sent: null, sentAt: -Infinity, changedAt: -Infinity };
      this.gates.set(action.name, { ...(old.get(action.name) ?? fresh), action });
    }
    this.period = Math.max(terms.period_ms, (1000 * this.gates.size) / VALUES_PER_SECOND);
    const open = terms.actions.map(({ name }) => name).filter((name) => !terms.closed?.includes(name));
    this.errands = this.errands.filter(({ message }) => open.includes(message.action));
  }

  /**
   * @param {string} action
   * @param {Value} value
   */
  hold(action, value) {
    const gate = this.gates.get(action);
    if (gate) gate.held = value;
  }

  /**
   * Queues a press or a ballot.
   * @param {string} action
   * @param {Value | undefined} value
   * @param {boolean} ballot
   */
  queue(action, value, ballot) {
    if (ballot) this.forget((message) => message.action === action);
    if (!ballot && this.errands.length >= MOST_WAITING) return;
    this.errands.push({ message: { action, value, seq: ++this.seq }, ballot, made: performance.now(), due: 0 });
  }

  /** @param {(message: Message, ballot: boolean) => boolean} which */
  forget(which) {
    this.errands = this.errands.filter(({ message, ballot }) => !which(message, ballot));
  }

  /** A new parent has yet to hear the held values. */
  repeatValues() {
    for (const gate of this.gates.values()) gate.sentAt = -Infinity;
  }

  /** The parent that was to answer is gone. */
  repeatErrands() {
    for (const errand of this.errands) errand.due = 0;
  }

  /** Lets go of every value, without waiting for the period. */
  release() {
    for (const gate of this.gates.values()) Object.assign(gate, { held: null, changedAt: -Infinity });
  }

  /**
   * The values that are due.
   * @param {number} now
   * @returns {Message[]}
   */
  values(now) {
    const due = [...this.gates.values()].filter((gate) => this.due(gate) <= now);
    return due.map((gate) => {
      // A renewal does not hold back a change: that would cost a period after a quiet moment.
      if (hasChanged(gate)) gate.changedAt = now;
      Object.assign(gate, { sent: gate.held, sentAt: now });
      return { action: gate.action.name, value: gate.held, seq: ++this.seq };
    });
  }

  /**
   * The next press or ballot that is due.
   * @param {number} now
   */
  errand(now) {
    this.errands = this.errands.filter(({ ballot, made, due }) => ballot || due > 0 || now - made < STALE_PRESS_MS);
    const errand = now >= this.nextErrand ? this.errands.find(({ due }) => due <= now) : undefined;
    if (!errand) return undefined;
    errand.due = now + RESEND_MS;
    this.nextErrand = now + 1000 / ERRANDS_PER_SECOND;
    return errand.message;
  }

  deadline() {
    const errands = this.errands.map(({ due }) => Math.max(due, this.nextErrand));
    return Math.min(...errands, ...[...this.gates.values()].map((gate) => this.due(gate)));
  }

  /** @param {Gate} gate */
  due(gate) {
    const ttl = gate.action.ttl_ms ?? 1000;
    // Three tries within a TTL if the period allows, and never later than two thirds of it.
    const renewal =
      gate.held === null ? Infinity : gate.sentAt + Math.max(ttl / 3, Math.min(this.period, (ttl * 2) / 3));
    return hasChanged(gate) ? Math.min(renewal, gate.changedAt + this.period) : renewal;
  }
}

/**
 * Whether the held value has left the granularity step of the one that was sent, by more than a tremble.
 * @param {Gate} gate
 */
function hasChanged({ action, held, sent }) {
  const step = action.granularity;
  if (held === null || sent === null || !step)
    return String(held) !== String(sent) || (held === null) !== (sent === null);
  const before = [sent].flat().map(Number);
  return [held]
    .flat()
    .map(Number)
    .some(
      (number, axis) =>
        Math.floor(number / step) !== Math.floor(before[axis] / step) && Math.abs(number - before[axis]) > step / 10,
    );
}
