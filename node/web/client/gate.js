// Granularity: when a held value is worth sending. It follows aggregation/src/pacing.rs.

/** @import { Action, Value } from "./protocol" */

/**
 * What decides how often a value is sent.
 * @typedef {{ period: number, hold: number, hasTwoParents: boolean }} Cadence
 */

// Finite, so that times which count from it keep their order.
export const LONG_AGO = -1e12;

/** @type {(range: number[], number: number) => number} */
const clampToRange = ([low, high], number) => Math.min(high, Math.max(low, number));

/**
 * A value as a node reads it, with numbers clamped to the range; `undefined` if a node would refuse it.
 * @param {Action} action
 * @param {unknown} value
 * @returns {Value | undefined}
 */
export function readValue({ kind, choices, pick, range, axes = 1 }, value) {
  if (value === null && kind !== "discrete") return null;
  if (choices && pick) {
    const given = [value].flat();
    const picked = choices.filter((choice) => given.includes(choice));
    return picked.length === given.length && picked.length <= pick ? picked : undefined;
  }
  if (choices) return choices.find((choice) => choice === value);
  if (!range) return (value ?? true) === true ? null : undefined;
  const numbers = axes > 1 && Array.isArray(value) ? value : [value];
  if (numbers.length !== axes || !numbers.every(Number.isFinite)) return undefined;
  const clamped = numbers.map((number) => clampToRange(range, Number(number)));
  return axes > 1 ? clamped : clamped[0];
}

/**
 * Paces one continuous action. A change is sent when it crosses a granularity boundary, at most once a
 * period. Whatever is held is renewed before its TTL ends, and a renewal carries the latest value.
 */
export class Gate {
  /**
   * @param {Action} action
   * @param {Value} held The value that is held already, which is due at once, as a renewal.
   */
  constructor(action, held) {
    this.action = action;
    this.held = held;
    this.sent = held;
    /** @type {Value} The value that the last message withdrew, if it did. */
    this.withdrawn = null;
    this.sentAt = LONG_AGO;
    this.changedAt = LONG_AGO;
  }

  /**
   * A gate for `action` that sends its value at once, to a node that lacks what this one has sent. A withdrawal is
   * sent too, unless its value has run out by itself.
   * @param {Action} action
   * @param {number} hold The hold with which this gate last sent.
   */
  repeating(action, hold) {
    const gate = new Gate(action, readValue(action, this.held) ?? null);
    const lifetime = Math.max(this.action.ttl_ms ?? 1000, hold);
    const withdrawn = performance.now() - this.sentAt < lifetime ? this.withdrawn : null;
    if (this.held === null) gate.sent = this.sent ?? withdrawn;
    return gate;
  }

  /**
   * The time between renewals, and whether two parents get them in turn.
   *
   * A link has three tries within a TTL if the period allows, and never waits for more than two thirds of it. Two links
   * cover for each other, so each waits until a quarter is left, or the time of one retransmission.
   * @param {Cadence} cadence
   */
  renewal({ period, hold, hasTwoParents }) {
    const ttl = Math.max(this.action.ttl_ms ?? 1000, hold);
    const [alone, shared] = [Math.max(ttl / 3, Math.min(period, (ttl * 2) / 3)), ttl - Math.max(ttl / 4, 250)];
    return hasTwoParents && shared > alone ? { every: shared / 2, inTurn: true } : { every: alone, inTurn: false };
  }

  /**
   * When the held value should next be sent.
   * @param {Cadence} cadence
   */
  due(cadence) {
    const renewAt = this.held === null ? Infinity : this.sentAt + this.renewal(cadence).every;
    return this.hasChanged() ? Math.min(renewAt, this.changedAt + cadence.period) : renewAt;
  }

  /** Whether every node lacks the held value. Otherwise sending it is only a renewal. */
  isNews() {
    return this.sentAt === LONG_AGO || this.hasChanged();
  }

  /**
   * Notes that the held value is being sent, and returns it.
   * @param {number} now
   */
  send(now) {
    // A renewal does not hold back a change: that would cost a period after a quiet moment.
    if (this.hasChanged()) this.changedAt = now;
    this.sentAt = now;
    this.withdrawn = this.held === null ? this.sent : null;
    return (this.sent = this.held);
  }

  /** Whether the held value has left the granularity step of the sent value, by more than a tenth of a step. */
  hasChanged() {
    const { range, granularity = 0 } = this.action;
    if (this.held === null || this.sent === null || !range) return this.held !== this.sent;
    // In a node's fixed point, because 0.3 / 0.1 is less than 3 in floating point.
    const scale = 10 ** Math.floor(9 - Math.log10(range[1] - range[0]));
    /** @type {(value: Value) => number[]} */
    const points = (value) => [value].flat().map((number) => Math.round(Number(number) * scale));
    const step = Math.max(1, Math.round(granularity * scale));
    const [[origin], sent] = [points(clampToRange(range, 0)), points(this.sent)];
    /** @type {(point: number) => number} */
    const stepOf = (point) => Math.floor((point - origin) / step);
    return points(this.held).some(
      (held, axis) => stepOf(held) !== stepOf(sent[axis]) && Math.abs(held - sent[axis]) > step / 10,
    );
  }
}
