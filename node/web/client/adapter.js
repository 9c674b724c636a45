// The paper's four rules for lengthening and shortening a time. It follows overlay/src/adapt/adapters.rs.

/** @import { Tuning } from "./protocol" */

export class Adapter {
  /**
   * @param {string} rule
   * @param {Tuning} tuning
   */
  constructor(rule = "rubic", tuning = { alpha: 0.7, beta: 0.1, step: 0.5, max: 10 }) {
    this.rule = rule;
    this.tuning = tuning;
    /** The rate at which the last lengthening began. */
    this.failedRate = 1;
    /** The shortenings since then. */
    this.steps = 0;
    /** The shortening at which CUBIC's curve is back at `failedRate`. */
    this.plateau = 0;
    this.hasLengthened = false;
  }

  /**
   * The multiple after `from`, up to `most`.
   * @param {number} from
   * @param {number} stepScale An additive step is this many times the tuning's.
   * @param {number} most
   */
  lengthen(from, stepScale, most) {
    const { alpha, beta, step } = this.tuning;
    const isAdditive = this.rule === "aiad" || (this.rule === "rubic" && !this.hasLengthened);
    const to = Math.min(most, isAdditive ? from + step * stepScale : from * (1 + alpha));
    this.hasLengthened = true;
    this.failedRate = 1 / from;
    this.steps = 0;
    this.plateau = Math.cbrt((1 - from / to) / beta);
    return to;
  }

  /**
   * The multiple before `from`.
   * @param {number} from
   * @param {number} stepScale An additive step is this many times the tuning's.
   */
  shorten(from, stepScale) {
    this.hasLengthened = false;
    this.steps += 1;
    const additive = from - this.tuning.step * stepScale;
    const cubic = 1 / (this.failedRate * (1 + this.tuning.beta * (this.steps - this.plateau) ** 3));
    if (this.rule === "cimd") return Math.min(cubic, from);
    if (this.rule === "rubic") return Math.min(cubic, this.steps % 2 ? from : additive);
    return additive;
  }
}
