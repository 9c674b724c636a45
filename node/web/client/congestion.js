// A source's congestion controller. It follows overlay/src/air/controller.rs, which explains the constants.
//
// Now and then a message asks for an echo. A late echo lengthens the link's stretch, and a prompt one shortens it.

import { Adapter } from "./adapter.js";
import { DelayFloor } from "./floor.js";
import { LONG_AGO } from "./gate.js";

/** @import { Echo, Joined, Pace } from "./protocol" */

const HOLD_UNIT_MS = 500;
export const LONGEST_HOLD_MS = 12_000;
const SPARSEST = LONGEST_HOLD_MS / HOLD_UNIT_MS;
const CONGESTED = 2;
const CONGESTION_MEMORY_MS = 20_000;
const CALM_ECHOES = 3;
const SHORTEST_ECHO_INTERVAL_MS = 750;
const RECOVERY_TIME_MS = 12_000;
const RECOVERY_ECHO_INTERVAL_MS = 1500;
const OVERDUE_MS = 300;
const ECHO_TIMEOUT_MS = 40_000;
const STEP_TIME_MS = 300;
const PERIOD_DELAY_MS = 120;
const JAM_MS = 600;
const MOST_STEPS = 8;
const CHANGES_AN_ECHO = 6;
const FEWEST_CHANGES = 3;
const JITTER_MS = 70;
const FILLING_MS = 8;
const QUEUE_MEMORY_MS = 60_000;
const RETRANSMISSION_MS = 200;
const LONGEST_DELAY_SLACK_MS = 4000;
// A timer this soon after asking for an echo shows whether the page is busy.
const LAG_PROBE_MS = 20;
// The page's own lag is the longest of the last one or two such spans.
const LAG_SPAN_MS = 1000;

/** @type {Pace} */
export const OWN_TERMS = { hold_ms: 0, queue_ms: 0, period_ms: 0 };

/**
 * @param {Pace} a
 * @param {Pace} b
 */
export function isSamePace(a, b) {
  return a.hold_ms === b.hold_ms && a.queue_ms === b.queue_ms && a.period_ms === b.period_ms;
}

export class CongestionController {
  constructor() {
    this.adapter = new Adapter();
    this.adapts = true;
    /** The period in the terms. */
    this.termsPeriod = 0;
    this.stretch = 1;
    this.isCongested = false;
    this.isRoomCrowded = false;
    this.queueAt = LONG_AGO;
    this.askedAt = LONG_AGO;
    this.awaitsEcho = false;
    this.echoShare = 0.5;
    this.delay = 0;
    this.wasLate = false;
    this.isInDoubt = false;
    this.lateAt = LONG_AGO;
    this.lateStretch = 1;
    this.calmEchoes = 0;
    this.floor = new DelayFloor();
    /** The changes that the source has sent since the last echo. */
    this.changes = 0;
    this.echoedAt = LONG_AGO;
    /** When the source's timer is due. How late it is shows how busy the page is. */
    this.wakeAt = Infinity;
    this.ownLag = { current: 0, previous: 0, spanStart: LONG_AGO };
  }

  /** @param {Joined} terms */
  followTerms({ period_ms, adaptation, adapt, congested }) {
    // A newcomer to a full channel starts slowly if its own first echo was late.
    if (!this.termsPeriod && congested && this.wasLate) {
      this.stretch = SPARSEST;
      this.lateAt = performance.now();
      this.lateStretch = SPARSEST;
      this.isCongested = true;
    }
    this.termsPeriod = period_ms;
    this.adapts = adaptation !== "none";
    const adapter = new Adapter(this.adapts ? adaptation : undefined, adapt);
    const settings = (/** @type {Adapter} */ { rule, tuning }) => JSON.stringify([rule, tuning]);
    if (settings(adapter) !== settings(this.adapter)) this.adapter = adapter;
  }

  /**
   * What a message that is sent `now` should tell its node.
   * @param {number} now
   * @returns {Pace}
   */
  pace(now) {
    const queue_ms = this.isCongested ? Math.max(1, Math.floor(this.delay)) : 0;
    if (!this.adapts) return { ...OWN_TERMS, queue_ms };
    const waited = this.awaitsEcho ? now - this.askedAt : 0;
    const forOverdue = waited >= OVERDUE_MS + this.floor.ms ? Math.min(3 * waited, LONGEST_HOLD_MS) : 0;
    const period_ms = this.period() > this.termsPeriod ? Math.floor(this.period()) : 0;
    return { hold_ms: Math.floor(Math.max(this.hold(), forOverdue)), queue_ms, period_ms };
  }

  /**
   * The silence after which the source seeks another node, on a link that has been told this pace.
   * @param {Pace} pace
   */
  silence({ hold_ms, queue_ms }) {
    const forDelay = this.wasLate ? Math.min(4 * this.delay, LONGEST_DELAY_SLACK_MS) : 0;
    return forDelay + (hold_ms && queue_ms ? Math.max(1000, hold_ms) + 3500 : 1500);
  }

  renewalShare() {
    return 0.5 + 0.75 * this.echoShare;
  }

  isSlowed() {
    return this.isCongested && this.adapts;
  }

  isProvenCalm() {
    return this.calmEchoes >= CALM_ECHOES;
  }

  /**
   * Says whether a message that is sent `now` asks for an echo, and notes it if so.
   * @param {number} now
   */
  askForEcho(now) {
    let interval = Math.max(this.adapts ? this.hold() * this.echoShare : 0, SHORTEST_ECHO_INTERVAL_MS);
    if (this.awaitsEcho) interval = ECHO_TIMEOUT_MS;
    else if (this.isInDoubt) interval = 0;
    else if (this.changes >= CHANGES_AN_ECHO) interval = SHORTEST_ECHO_INTERVAL_MS;
    else if (this.isRecovering(now) || this.floor.isSuspected())
      interval = Math.min(interval, RECOVERY_ECHO_INTERVAL_MS);
    if (now - this.askedAt < interval) return false;
    this.askedAt = now;
    this.awaitsEcho = true;
    this.echoShare = (1 + Math.random()) / 3;
    return true;
  }

  forgetEcho() {
    this.awaitsEcho = false;
  }

  /**
   * When the source's timer should fire, to show whether the page is too busy to read the echo that it waits for.
   * @param {number} now
   */
  lagProbeAt(now) {
    const at = this.askedAt + LAG_PROBE_MS;
    return this.awaitsEcho && at > now ? at : Infinity;
  }

  /**
   * Notes how long the source's timer has been waiting for the page's own processor.
   * @param {number} now
   */
  noteLag(now) {
    const age = now - this.ownLag.spanStart;
    const previous = age < 2 * LAG_SPAN_MS ? this.ownLag.current : 0;
    if (age >= LAG_SPAN_MS) this.ownLag = { current: 0, previous, spanStart: now };
    this.ownLag.current = Math.max(this.ownLag.current, now - this.wakeAt);
  }

  /**
   * @param {number} now
   * @param {Echo} echo
   */
  onEcho(now, { sent_ms, lag_ms, crowded = false }) {
    // A node keeps 32 bits of the time.
    if (!this.awaitsEcho || sent_ms !== Math.round(this.askedAt) >>> 0) return;
    this.awaitsEcho = false;
    this.noteLag(now);
    const isMoving = this.changes >= FEWEST_CHANGES && this.period() * this.changes * 3 >= now - this.echoedAt;
    const longest = isMoving ? SPARSEST * this.adapter.tuning.max : SPARSEST;
    const before = this.delay;
    this.delay = Math.max(0, now - this.askedAt - lag_ms - Math.max(this.ownLag.current, this.ownLag.previous));
    this.isRoomCrowded = crowded;
    this.floor.onDelay(now, this.delay);
    if (this.delay > this.floor.ms + JITTER_MS && (this.delay < RETRANSMISSION_MS || this.wasLate)) this.queueAt = now;
    const isLate = this.delay > this.tolerance(now);
    const isConfirmed = this.wasLate || (crowded && this.delay >= JAM_MS);
    this.isInDoubt = isLate && !isConfirmed && (!this.isCongested || this.delay >= RETRANSMISSION_MS);
    if (isLate) this.backOff(now, this.wasLate ? Math.min(this.delay, before) : this.delay, longest);
    else this.speedUp(now);
    this.stretch = Math.min(Math.max(this.stretch, 1), longest);
    this.wasLate = isLate;
    if (isLate) {
      this.lateAt = this.askedAt;
      this.lateStretch = this.stretch;
    }
    const isBack = this.stretch === 1 && now - this.lateAt >= CONGESTION_MEMORY_MS;
    this.isCongested = this.stretch >= CONGESTED || (this.isCongested && !isBack);
    this.changes = 0;
    this.echoedAt = now;
  }

  /**
   * @private
   * @param {number} now
   * @param {number} delay
   * @param {number} longest
   */
  backOff(now, delay, longest) {
    this.calmEchoes = 0;
    const most = this.stretch < SPARSEST ? SPARSEST : longest;
    let steps = Math.min(Math.ceil(delay / this.tolerance(now)), MOST_STEPS);
    if (this.stretch >= SPARSEST) steps = Number(delay >= PERIOD_DELAY_MS);
    else if (this.isInDoubt) steps = Number(this.isCongested);
    for (let step = 0; step < steps && this.stretch < most; step++)
      this.stretch = this.adapter.lengthen(this.stretch, this.stepScale(), most);
    if (this.isRoomCrowded && !this.isInDoubt) this.stretch = Math.max(this.stretch, CONGESTED);
  }

  /**
   * @private
   * @param {number} now
   */
  speedUp(now) {
    if (this.stretch === 1) {
      this.calmEchoes += 1;
      return;
    }
    if (this.isFull(now) && this.delay > this.floor.ms + FILLING_MS) this.lateAt += 0.75 * (now - this.echoedAt);
    const calmFor = now - this.lateAt;
    const mostGain = Math.exp(calmFor / 11_000) + (calmFor / 19_000) ** 12;
    const from = calmFor >= CONGESTION_MEMORY_MS ? Math.min(this.lateStretch, SPARSEST) : this.lateStretch;
    const isOver = calmFor >= RECOVERY_TIME_MS;
    const least = Math.max(from / mostGain, this.isCongested && !isOver ? CONGESTED : 1);
    const steps = isOver ? MOST_STEPS : 1;
    for (let step = 0; step < steps && this.stretch > least; step++)
      this.stretch = Math.max(least, this.adapter.shorten(this.stretch, this.stepScale()));
  }

  /**
   * @private
   * @param {number} now
   */
  isRecovering(now) {
    return !this.wasLate && now - this.lateAt >= RECOVERY_TIME_MS;
  }

  /**
   * @private
   * @param {number} now
   */
  tolerance(now) {
    return this.floor.ms + (this.isFull(now) ? 25 + 5 * Math.sqrt(this.stretch) : JITTER_MS);
  }

  /**
   * @private
   * @param {number} now
   */
  isFull(now) {
    const isNearlyBack = this.isCongested && now - this.lateAt >= CONGESTION_MEMORY_MS && this.stretch <= 2 * CONGESTED;
    const hasSeenQueue = now - this.queueAt < QUEUE_MEMORY_MS;
    return (this.isCongested || this.isRoomCrowded) && hasSeenQueue && !isNearlyBack;
  }

  /** @private */
  hold() {
    return this.stretch > 1 ? HOLD_UNIT_MS * Math.min(this.stretch, SPARSEST) : 0;
  }

  /** @private */
  period() {
    const isJammed = this.stretch >= SPARSEST && this.wasLate && this.delay >= JAM_MS;
    return this.termsPeriod * (isJammed ? this.adapter.tuning.max : Math.max(1, this.stretch / SPARSEST));
  }

  /** @private */
  stepScale() {
    return Math.max(1, this.hold() / 2 / STEP_TIME_MS);
  }
}
