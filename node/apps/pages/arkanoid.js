// Cooperative Arkanoid. The crowd steers by vote, and half of it must press at once to use a power-up.

import { cuePhones, followOutline, pressOf, steeringOf } from "./outline.js";
import { Ball, BALL_RADIUS, Racket, WALL } from "./racket.js";
import { runGame } from "./run-game.js";
import { box, DIM, HEIGHT, PANEL, random, Sparks, TEXT, text, WIDTH } from "./canvas.js";

/** @import { Frame } from "../../web/client/protocol" */

const [TOP, BOTTOM] = [68, HEIGHT - 68];
const [COLUMNS, BRICK_WIDTH, BRICK_HEIGHT] = [10, 112, 40];
const ROW_COLORS = ["#ff7ab6", "#ff9f43", "#fde047", "#4ade80", "#4cc9f0", "#9d8cff"];
const CAPSULE_SPEED = 130;
const GET_READY = { seconds: 2, message: "Get ready" };

/** Every place for a brick, row by row. */
const WALL_OF_BRICKS = ROW_COLORS.flatMap((color, row) =>
  Array.from({ length: COLUMNS }, (_, column) => ({
    x: (WIDTH - COLUMNS * BRICK_WIDTH) / 2 + column * BRICK_WIDTH,
    y: TOP + 80 + row * BRICK_HEIGHT,
    color,
  })),
);
/** @typedef {(typeof WALL_OF_BRICKS)[number]} Brick */

/** @type {{ name: string, use(): void }[]} */
const POWERS = [
  { name: "WIDE", use: () => (racket.wideFor = 20) },
  { name: "FIRE", use: () => (fireFor = 10) },
  {
    name: "TRIPLE",
    use: () => balls.push(...[-0.5, 0.5].map((angle) => new Ball(racket.x, racket.y - 30, Math.PI + angle))),
  },
];

const racket = new Racket(BOTTOM - 27, -1, "#4cc9f0");
const sparks = new Sparks();
/** @type {Ball[]} */
let balls = [];
/** @type {Brick[]} */
let bricks = [];
/** @type {{ x: number, y: number, power: number }[]} Each power is an index into `POWERS`. */
let capsules = [];
/** @type {number[]} Power-ups that are caught, and wait for the crowd to agree. */
let caught = [];
let [score, best, lives, level, fireFor] = [0, 0, 0, 0, 0];
let pause = { ...GET_READY };

let team = { group: "", press: "", color: TEXT };

followOutline(({ groups: [group] }) => {
  Object.assign(racket, { action: steeringOf(group), color: group.color ?? racket.color });
  team = { group: group.name, press: pressOf(group)?.name ?? "", color: pressOf(group)?.colors?.[0] ?? TEXT };
});

function save() {
  return {
    counts: { score, best, lives, level, fireFor },
    racket: racket.save(),
    balls: balls.map((ball) => ball.save()),
    bricks: bricks.map((brick) => WALL_OF_BRICKS.indexOf(brick)),
    capsules,
    caught,
    pause,
  };
}

/** @param {ReturnType<typeof save> | null} saved */
function load(saved) {
  const standing = saved?.bricks.map((index) => WALL_OF_BRICKS[index]) ?? [];
  bricks.filter((brick) => !standing.includes(brick)).forEach(shatter);
  bricks = standing;
  ({ score, best, lives, level, fireFor } = saved?.counts ?? { score: 0, best: 0, lives: 0, level: 0, fireFor: 0 });
  racket.load(saved?.racket);
  balls = Ball.loadAll(saved?.balls ?? [], balls);
  capsules = saved?.capsules ?? [];
  caught = saved?.caught ?? [];
  pause = saved?.pause ?? { ...GET_READY };
}

/** @param {Frame} frame */
function steer(frame) {
  racket.group = frame.groups[team.group];
  return Boolean(racket.move);
}

/** @param {Frame} frame */
function press(frame) {
  if (!frame.groups[team.group]?.actions[team.press] || !balls.length || !caught.length) return;
  POWERS[caught[0]].use();
  caught.shift();
  sparks.burst(racket.x, racket.y, team.color, 50);
}

const aim = () => ({
  [team.group]: { ...racket.advice(balls), [team.press]: caught.length > 0 && Date.now() % 4000 < 800 },
});

/** @type {string | undefined} The score that the phones show. */
let cuedScore;
// A cue costs a packet for each phone, so the score does not follow every brick.
setInterval(() => {
  const line = `Score ${score} · ${"♥".repeat(lives)}`;
  if (!game.runsHere) cuedScore = undefined;
  else if (balls.length && cuedScore !== (cuedScore = line)) cuePhones({ text: line });
}, 2000);

function serve() {
  if (lives === 0) [score, lives, level, bricks, caught] = [0, 3, 0, [], []];
  if (!bricks.length) {
    level += 1;
    bricks = WALL_OF_BRICKS.slice(0, (3 + level) * COLUMNS);
  }
  cuedScore = undefined;
  balls = [new Ball(racket.x, racket.y - 30, Math.PI + random(-0.5, 0.5))];
}

/** @param {Brick} brick */
const centreOf = ({ x, y }) => ({ x: x + BRICK_WIDTH / 2, y: y + BRICK_HEIGHT / 2 });

/** @param {Brick} brick */
const shatter = (brick) => sparks.burst(centreOf(brick).x, centreOf(brick).y, brick.color);

/**
 * Moves a ball, and gives the brick that it then touches, if any.
 * @param {Ball} ball
 * @param {number} seconds
 */
function moveBall(ball, seconds) {
  ball.advance((250 + 25 * level) * seconds);
  if (ball.y < TOP + BALL_RADIUS) ball.dy = Math.abs(ball.dy);
  racket.hits(ball);
  /** @type {(brick: Brick) => number[]} How far into a brick the ball is, across and down. */
  const overlap = ({ x, y }) => [
    BRICK_WIDTH / 2 + BALL_RADIUS - Math.abs(ball.x - x - BRICK_WIDTH / 2),
    BRICK_HEIGHT / 2 + BALL_RADIUS - Math.abs(ball.y - y - BRICK_HEIGHT / 2),
  ];
  const brick = bricks.find((candidate) => overlap(candidate).every((depth) => depth > 0));
  if (!brick) return undefined;
  const { x, y } = centreOf(brick);
  const [across, down] = overlap(brick);
  if (fireFor <= 0 && across < down) ball.dx = Math.sign(ball.x - x) * Math.abs(ball.dx);
  else if (fireFor <= 0) ball.dy = Math.sign(ball.y - y) * Math.abs(ball.dy);
  return brick;
}

/** @param {Brick} brick */
function breakBrick(brick) {
  bricks = bricks.filter((other) => other !== brick);
  score += 10 * level;
  best = Math.max(best, score);
  shatter(brick);
  if (Math.random() < 0.35) capsules.push({ ...centreOf(brick), power: Math.floor(random(0, POWERS.length)) });
}

/** @param {number} seconds */
function play(seconds) {
  racket.step(seconds);
  fireFor -= seconds;
  capsules = capsules.filter((capsule) => {
    capsule.y += CAPSULE_SPEED * seconds;
    const here = Math.abs(capsule.y - racket.y) < 28 && Math.abs(capsule.x - racket.x) < racket.width / 2 + 50;
    if (here && caught.length < 3) caught.push(capsule.power);
    return !here && capsule.y < BOTTOM - 16;
  });
  if (!balls.length) {
    if ((pause.seconds -= seconds) <= 0) serve();
    return;
  }
  for (const ball of balls) {
    ball.color = fireFor > 0 ? "#ff9f43" : TEXT;
    const brick = moveBall(ball, seconds);
    if (brick) breakBrick(brick);
  }
  balls = balls.filter(({ y }) => y < BOTTOM && bricks.length);
  if (balls.length) return;
  if (bricks.length) lives -= 1;
  pause = !bricks.length
    ? { seconds: 3, message: "Level cleared!" }
    : lives
      ? { seconds: 2, message: "Missed" }
      : { seconds: 5, message: `Game over: ${score}` };
  cuePhones({ text: pause.message, color: bricks.length ? "#ff7ab6" : "#4ade80", vibrate_ms: 200 });
}

/** @param {number} seconds */
function glide(seconds) {
  racket.step(seconds);
  for (const capsule of capsules) capsule.y += CAPSULE_SPEED * seconds;
  for (const ball of balls) if (ball.y < BOTTOM) moveBall(ball, seconds);
}

/** @param {number} seconds */
function animate(seconds) {
  racket.animate(seconds);
  balls.forEach(({ slip }) => slip.fade(seconds));
  sparks.step(seconds);
}

/** Asks the crowd to use a power-up, and shows how many more must press. */
function drawQuorum() {
  const [y, width] = [HEIGHT - 290, 420];
  text(`All press together for ${POWERS[caught[0]].name}!`, WIDTH / 2, y, 44, team.color);
  const quorum = racket.group?.quorums?.[team.press];
  if (!quorum) return;
  const share = Math.min(1, quorum.pressed / quorum.needed);
  box((WIDTH - width) / 2, y + 40, width, 18, "#39425c");
  box((WIDTH - width) / 2, y + 40, width * share, 18, team.color);
  text(`${quorum.pressed} of ${quorum.needed}`, WIDTH / 2, y + 90, 36, TEXT);
}

function draw() {
  box(WALL, TOP, WIDTH - 2 * WALL, BOTTOM - TOP, PANEL, 18);
  text(`Score ${score}`, WALL + 8, 34, 36, TEXT, "left");
  text(`Level ${Math.max(1, level)} · Best ${best}`, WIDTH / 2, 34, 26, DIM);
  text("♥ ".repeat(lives), WIDTH - WALL, 34, 36, "#ff7ab6", "right");
  for (const { x, y, color } of bricks) box(x + 3, y + 3, BRICK_WIDTH - 6, BRICK_HEIGHT - 6, color);
  for (const { x, y, power } of capsules) {
    box(x - 55, y - 17, 110, 34, TEXT, 17);
    text(POWERS[power].name, x, y + 1, 22, "#000");
  }
  if (caught.length && balls.length) drawQuorum();
  racket.draw();
  racket.drawVotes(HEIGHT - 34);
  balls.forEach((ball) => ball.draw());
  sparks.draw();
  if (!balls.length) text(pause.message, WIDTH / 2, HEIGHT / 2 + 60, 72, TEXT);
}

const game = runGame({ name: "arkanoid", save, load, steer, press, play, glide, animate, aim, draw });

export { game };
