// Cooperative Pong. Each team steers one racket by vote; the first to seven wins.

import { cuePhones, followOutline, steeringOf } from "./outline.js";
import { Ball, BALL_RADIUS, Racket, WALL } from "./racket.js";
import { runGame } from "./run-game.js";
import { box, DIM, disc, HEIGHT, PANEL, context, random, Sparks, TEXT, text, WIDTH } from "./canvas.js";

/** @import { Frame } from "../../web/client/protocol" */

const WINNING_SCORE = 7;
const POWER_UP_RADIUS = 46;
const GET_READY = { seconds: 2, message: "Get ready", color: TEXT };
const teams = [
  { group: "", name: "", racket: new Racket(HEIGHT - 95, -1, TEXT), score: 0, row: HEIGHT - 34 },
  { group: "", name: "", racket: new Racket(95, 1, DIM), score: 0, row: 34 },
];
/** @typedef {(typeof teams)[number]} Team */

/** @type {{ name: string, color: string, apply(team: Team, ball: Ball): void }[]} */
const POWER_UPS = [
  { name: "WIDE", color: "#4ade80", apply: (team) => (team.racket.wideFor = 15) },
  {
    name: "TWIN",
    color: "#ff7ab6",
    apply: (_, ball) => balls.push(Object.assign(new Ball(0, 0, 0), ball.save(), { dx: -ball.dx })),
  },
  { name: "FAST", color: "#fde047", apply: () => (speed += 70) },
];

const sparks = new Sparks();
/** @type {Ball[]} */
let balls = [];
/** @type {{ x: number, y: number, kind: number }[]} Each kind is an index into `POWER_UPS`. */
let powerUps = [];
let speed = 0;
let pause = { ...GET_READY };
let receiver = teams[0];

followOutline(({ groups }) =>
  groups.slice(0, 2).forEach((group, index) => {
    Object.assign(teams[index], { group: group.name, name: group.label ?? group.name });
    Object.assign(teams[index].racket, { action: steeringOf(group), color: group.color ?? [TEXT, DIM][index] });
  }),
);

function save() {
  return {
    scores: teams.map(({ score }) => score),
    rackets: teams.map(({ racket }) => racket.save()),
    balls: balls.map((ball) => ball.save()),
    powerUps,
    speed,
    pause,
    receiver: teams.indexOf(receiver),
  };
}

/** @param {ReturnType<typeof save> | null} saved */
function load(saved) {
  teams.forEach((team, index) => {
    const score = saved?.scores[index] ?? 0;
    if (score > team.score && balls.length) sparks.burst(balls[0].x, balls[0].y, team.racket.color, 60);
    team.score = score;
    team.racket.load(saved?.rackets[index]);
  });
  balls = Ball.loadAll(saved?.balls ?? [], balls);
  powerUps = saved?.powerUps ?? [];
  speed = saved?.speed ?? 0;
  pause = saved?.pause ?? { ...GET_READY };
  receiver = teams[saved?.receiver ?? 0];
}

/** @param {Frame} frame */
function steer(frame) {
  for (const { group, racket } of teams) racket.group = frame.groups[group];
  return teams.some(({ racket }) => racket.move);
}

const aim = () => Object.fromEntries(teams.map(({ group, racket }) => [group, racket.advice(balls)]));

const scoreLine = () => `${teams[0].name} ${teams[0].score} : ${teams[1].score} ${teams[1].name}`;

/** @param {Ball} ball */
const isInPlay = ({ y }) => y > 68 && y < HEIGHT - 68;

function serve() {
  if (teams.some(({ score }) => score >= WINNING_SCORE)) teams.forEach((team) => (team.score = 0));
  cuePhones({ text: scoreLine() });
  speed = 230;
  balls = [new Ball(WIDTH / 2, HEIGHT / 2, random(-0.6, 0.6) + (receiver === teams[0] ? 0 : Math.PI))];
}

/** @type {(ball: Ball, seconds: number) => boolean} Whether the ball is still in play. */
function playBall(ball, seconds) {
  ball.advance(speed * seconds);
  for (const { racket } of teams.filter(({ racket }) => racket.hits(ball))) {
    ball.color = racket.color;
    speed += 14;
    sparks.burst(ball.x, ball.y, racket.color);
    if (powerUps.length < 3 && Math.random() < 0.6)
      powerUps.push({
        x: random(150, WIDTH - 150),
        y: random(330, HEIGHT - 330),
        kind: Math.floor(random(0, POWER_UPS.length)),
      });
  }
  const hitter = teams.find(({ racket }) => racket.color === ball.color);
  const powerUp = powerUps.find(({ x, y }) => Math.hypot(x - ball.x, y - ball.y) < POWER_UP_RADIUS + BALL_RADIUS);
  if (powerUp && hitter) {
    powerUps = powerUps.filter((other) => other !== powerUp);
    POWER_UPS[powerUp.kind].apply(hitter, ball);
    sparks.burst(powerUp.x, powerUp.y, POWER_UPS[powerUp.kind].color, 30);
  }
  if (isInPlay(ball)) return true;
  const winner = teams[ball.y < HEIGHT / 2 ? 0 : 1];
  receiver = teams[ball.y < HEIGHT / 2 ? 1 : 0];
  winner.score += 1;
  sparks.burst(ball.x, ball.y, winner.racket.color, 60);
  const won = winner.score >= WINNING_SCORE;
  pause = { seconds: won ? 5 : 1.8, message: `${winner.name} ${won ? "wins!" : "scores"}`, color: winner.racket.color };
  cuePhones({
    group: winner.group,
    text: `${won ? "You win!" : "Goal!"} ${scoreLine()}`,
    color: pause.color,
    vibrate_ms: 200,
  });
  cuePhones({ group: receiver.group, text: scoreLine() });
  return false;
}

/** @param {number} seconds */
function play(seconds) {
  teams.forEach(({ racket }) => racket.step(seconds));
  const out = [...balls].filter((ball) => !playBall(ball, seconds));
  balls = teams.some(({ score }) => score >= WINNING_SCORE) ? [] : balls.filter((ball) => !out.includes(ball));
  if (!balls.length && (pause.seconds -= seconds) <= 0) serve();
}

/** @param {number} seconds */
function glide(seconds) {
  teams.forEach(({ racket }) => racket.step(seconds));
  for (const ball of balls.filter(isInPlay)) {
    ball.advance(speed * seconds);
    for (const { racket } of teams) if (racket.hits(ball)) sparks.burst(ball.x, ball.y, racket.color);
  }
}

/** @param {number} seconds */
function animate(seconds) {
  teams.forEach(({ racket }) => racket.animate(seconds));
  balls.forEach(({ slip }) => slip.fade(seconds));
  sparks.step(seconds);
}

function draw() {
  box(WALL, 68, WIDTH - 2 * WALL, HEIGHT - 136, PANEL, 18);
  for (let x = WALL + 22; x < WIDTH - WALL - 20; x += 50) box(x, HEIGHT / 2 - 2, 24, 4, "#39425c", 2);
  for (const { name, racket, score, row } of teams) {
    context.globalAlpha = 0.3;
    text(String(score), WIDTH / 2, HEIGHT / 2 - racket.facing * 165, 220, racket.color);
    context.globalAlpha = 1;
    text(name, WALL + 8, row, 36, racket.color, "left");
    text(`${racket.group?.population ?? 0} playing`, WIDTH - WALL - 8, row, 26, DIM, "right");
    racket.drawVotes(row);
    racket.draw();
  }
  for (const { x, y, kind } of powerUps) {
    disc(x, y, POWER_UP_RADIUS, POWER_UPS[kind].color);
    text(POWER_UPS[kind].name, x, y, 24, "#000");
  }
  balls.forEach((ball) => ball.draw());
  sparks.draw();
  if (balls.length) return;
  box(WIDTH / 2 - 300, HEIGHT / 2 - 50, 600, 100, "#0b0e17", 50);
  text(pause.message, WIDTH / 2, HEIGHT / 2, 60, pause.color);
}

const game = runGame({ name: "pong", save, load, steer, play, glide, animate, aim, draw });

export { balls, game, teams };
