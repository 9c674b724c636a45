// A racket that a group steers by vote, and a ball. Pong and Arkanoid share them.

import { box, clamp, DIM, disc, ease, PANEL, context, TEXT, text, WIDTH } from "./canvas.js";

/** @import { Action, GroupFrame } from "../../web/client/protocol" */

// A vote takes a few tenths of a second to show, so everything is slower than in a game for one.
const RACKET_SPEED = 330;
const RACKET_WIDTH = 240;
const THICKNESS = 20;
export const BALL_RADIUS = 13;
export const WALL = 20;

// A correction of more than this is another ball or another game, and is not smoothed.
const LARGEST_SLIP = 200;

/**
 * How far from its place a thing is drawn. A page that follows the game guesses between frames, and each frame corrects
 * the guess. The picture makes up the difference gradually, so it does not jump.
 */
class Slip {
  constructor() {
    this.x = 0;
    this.y = 0;
  }

  /** @type {(x: number, y: number) => void} */
  add(x, y) {
    const isSmall = Math.hypot(this.x + x, this.y + y) < LARGEST_SLIP;
    [this.x, this.y] = isSmall ? [this.x + x, this.y + y] : [0, 0];
  }

  /** @param {number} seconds */
  fade(seconds) {
    [this.x, this.y] = [this.x, this.y].map((distance) => ease(distance, 0, seconds, 0.2));
  }
}

export class Ball {
  /**
   * The balls of a saved game. Each takes up the picture of the one that it replaces.
   * @param {ReturnType<Ball["save"]>[]} saved
   * @param {Ball[]} replaced
   */
  static loadAll(saved, replaced) {
    return saved.map((state, index) => {
      const ball = replaced[index] ?? new Ball(state.x, state.y, 0);
      ball.slip.add(ball.x - state.x, ball.y - state.y);
      return Object.assign(ball, state);
    });
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} angle From straight down, in radians.
   */
  constructor(x, y, angle) {
    this.x = x;
    this.y = y;
    this.dx = Math.sin(angle);
    this.dy = Math.cos(angle);
    this.color = TEXT;
    this.slip = new Slip();
  }

  save() {
    const { x, y, dx, dy, color } = this;
    return { x, y, dx, dy, color };
  }

  /** @param {number} distance */
  advance(distance) {
    this.x += this.dx * distance;
    this.y += this.dy * distance;
    if (this.x < WALL + BALL_RADIUS) this.dx = Math.abs(this.dx);
    if (this.x > WIDTH - WALL - BALL_RADIUS) this.dx = -Math.abs(this.dx);
  }

  /**
   * Where the ball will cross the height `y`, if only the walls get in its way.
   * @param {number} y
   */
  landing(y) {
    const [edge, span] = [WALL + BALL_RADIUS, WIDTH - 2 * (WALL + BALL_RADIUS)];
    const unfolded = Math.abs(this.x - edge + (this.dx * (y - this.y)) / this.dy) % (2 * span);
    return edge + Math.min(unfolded, 2 * span - unfolded);
  }

  draw() {
    const [x, y] = [this.x + this.slip.x, this.y + this.slip.y];
    for (let back = 6; back >= 0; back--) {
      context.globalAlpha = back ? 0.16 - back * 0.02 : 1;
      disc(x - this.dx * back * 9, y - this.dy * back * 9, BALL_RADIUS - back, this.color);
    }
  }
}

export class Racket {
  /**
   * @param {number} y
   * @param {1 | -1} facing Down or up.
   * @param {string} color
   */
  constructor(y, facing, color) {
    this.x = WIDTH / 2;
    this.y = y;
    this.facing = facing;
    this.color = color;
    this.width = RACKET_WIDTH;
    this.speed = 0;
    this.wideFor = 0;
    /** @type {GroupFrame | undefined} */
    this.group = undefined;
    /** @type {Action | undefined} Its first choice is left, its last right, and any between them stays. */
    this.action = undefined;
    this.shares = [0, 0, 0];
    this.slip = new Slip();
  }

  save() {
    const { x, width, speed, wideFor } = this;
    return { x, width, speed, wideFor };
  }

  /** @param {ReturnType<Racket["save"]>} [saved] By default, the racket of a new game. */
  load(saved = { x: WIDTH / 2, width: RACKET_WIDTH, speed: 0, wideFor: 0 }) {
    this.slip.add(this.x - saved.x, 0);
    Object.assign(this, saved);
  }

  /** The group's vote, unless the current scene has none. */
  get move() {
    return this.action && this.group?.actions[this.action.name];
  }

  /** The choices for left, for staying and for right. */
  get sides() {
    const choices = this.action?.choices ?? [];
    return [choices[0], choices.slice(1, -1)[0], choices[choices.length - 1]];
  }

  /** @param {number} seconds */
  step(seconds) {
    const { move, sides } = this;
    const direction = move ? Number(move.value === sides[2]) - Number(move.value === sides[0]) : 0;
    this.wideFor -= seconds;
    this.width = ease(this.width, this.wideFor > 0 ? 380 : RACKET_WIDTH, seconds, 0.2);
    this.speed = ease(this.speed, direction * RACKET_SPEED, seconds, 0.07);
    this.x = clamp(this.x + this.speed * seconds, WALL + this.width / 2, WIDTH - WALL - this.width / 2);
  }

  /** @param {number} seconds */
  animate(seconds) {
    const { move, sides } = this;
    this.slip.fade(seconds);
    const votes = sides.map((choice) => (move?.tally?.[choice] ?? 0) / (move?.weight || 1));
    this.shares = this.shares.map((share, index) => ease(share, votes[index], seconds, 0.12));
  }

  /**
   * Bounces a ball that touches the racket, at an angle that depends on where it hits, and says whether it did.
   * @param {Ball} ball
   */
  hits(ball) {
    const offset = (ball.x - this.x) / (this.width / 2 + BALL_RADIUS);
    if (ball.dy * this.facing > 0 || Math.abs(offset) > 1 || Math.abs(ball.y - this.y) > THICKNESS / 2 + BALL_RADIUS)
      return false;
    ball.dx = Math.sin(offset * 0.9);
    ball.dy = this.facing * Math.cos(offset * 0.9);
    return true;
  }

  /**
   * What somebody who is watching would vote. A demo's simulated people cannot see, and are told this.
   * @param {Ball[]} balls
   */
  advice(balls) {
    const coming = balls
      .filter(({ dy }) => dy * this.facing < 0)
      .sort((a, b) => Math.abs(a.y - this.y) - Math.abs(b.y - this.y));
    const gap = (coming[0]?.landing(this.y) ?? WIDTH / 2) - (this.x + this.speed * 0.4);
    return { [this.action?.name ?? ""]: this.sides[Math.abs(gap) < 70 ? 1 : gap < 0 ? 0 : 2] };
  }

  draw() {
    const left = this.x + this.slip.x - this.width / 2;
    box(left, this.y - THICKNESS / 2, this.width, THICKNESS, this.color, THICKNESS / 2);
  }

  /**
   * The votes for each side, as bars that grow from the middle.
   * @param {number} y
   */
  drawVotes(y) {
    const [reach, gap, middle] = [200, 14, WIDTH / 2];
    const [left, stay, right] = this.shares;
    box(middle - gap - reach, y - 9, 2 * (reach + gap), 18, PANEL);
    box(middle - gap - reach * left, y - 9, reach * left, 18, this.color);
    box(middle + gap, y - 9, reach * right, 18, this.color);
    disc(middle, y, 3 + 7 * stay, TEXT);
    const [lefts, , rights] = this.sides.map((choice) => this.move?.tally?.[choice] ?? 0);
    text(`${lefts} ◀`, middle - reach - 2 * gap, y, 24, DIM, "right");
    text(`▶ ${rights}`, middle + reach + 2 * gap, y, 24, DIM, "left");
  }
}
