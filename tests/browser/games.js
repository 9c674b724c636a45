// A game's state belongs to the show: `Game` in /sage.js, and Pong and Arkanoid, which use it.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { arrival, frameAt, joinCrowd, projectorLink, refreshed, settled, startStandby } from "./game-support.js";
import { eventually, open, order, sage, setHidden } from "./harness.js";

const APPS = new URL("../../node/apps/", import.meta.url);
const PAGES = readdirSync(new URL("pages", APPS)).map((name) => `pages/${name}`);
const SHIPPED = Object.fromEntries(
  ["pong.toml", "arkanoid.toml", ...PAGES].map((name) => [name, readFileSync(new URL(name, APPS), "utf8")]),
);

// The game counts frames, and notes which page counted last.
const COUNTER = {
  "count.toml": 'name = "count"\nperiod_ms = 50\nscreen = "count.html"\naction = [{ name = "fire" }]',
  "count.html": `<!doctype html><script type="module">
    import { Game } from "/sage.js";
    window.game = new Game({
      save: () => ({ ...window.state, ballast: window.ballast }),
      load: (saved) => (window.state = saved ?? { count: 0 }),
      step: () => (window.state = { count: window.state.count + 1, by: location.search.slice(1) }),
    });
  </script>`,
};

async function openPage(t, host, path, options) {
  const { hash } = new URL(await projectorLink(host));
  return open(t, host.url + path + hash, options);
}

const counterPath = (name) => `/apps/count/screen/count.html?${name}`;
const countedBy = (host, name) => host.waitForFrame((frame) => frame.game?.by === name);
const runsHere = (page) => page.evaluate(() => window.game.runsHere);
const stateOf = (page) => page.evaluate(() => window.state ?? {});

/** Loading a page can stall the runner for a whole turn, and the new page then rightly takes the game. */
async function giveBack(runner, follower, runs) {
  await setHidden(follower, true);
  await eventually(() => runs(runner));
  await setHidden(follower, false);
}

function assertNeverFell(host) {
  const counts = host.frames.map((frame) => frame.game?.count ?? 0);
  assert.deepEqual(
    counts,
    [...counts].sort((a, b) => a - b),
  );
}

test("one page runs the game, and another takes over when it is hidden or closed", async (t) => {
  const host = await sage(t, "host count.toml", COUNTER);
  const first = await openPage(t, host, counterPath("first"));
  await countedBy(host, "first");
  const second = await openPage(t, host, counterPath("second"));
  await giveBack(first, second, runsHere);
  await eventually(async () => (await stateOf(second)).by === "first");
  assert.equal(await runsHere(second), false);

  await setHidden(first, true);
  assert.equal(await runsHere(first), false);
  await countedBy(host, "second");
  await setHidden(first, false);
  await eventually(async () => (await stateOf(first)).by === "second");
  await second.close();
  const { game } = await countedBy(host, "first");
  assertNeverFell(host);

  await host.waitForFrame((frame) => frame.game.count > game.count + 20);
  const before = host.frames.at(-1).game.count;
  await order(host, "afresh");
  await host.waitForFrame((frame) => frame.game?.count > 0 && frame.game.count < before);
});

test("a page that was cut off cannot overwrite what another has played since", async (t) => {
  const host = await sage(t, "host count.toml", COUNTER);
  const stale = await openPage(t, host, counterPath("stale"));
  await countedBy(host, "stale");
  const other = await openPage(t, host, counterPath("other"));
  // The page's next request stays on its way until `deliver`.
  await stale.evaluate(() => {
    const request = fetch;
    window.fetch = (url, { method, headers, body }) =>
      new Promise((resolve) => {
        window.deliver = async () => {
          window.fetch = request;
          const answer = await request(url, { method, headers, body });
          resolve(answer);
          return answer.status;
        };
      });
  });
  const { game } = await countedBy(host, "other");
  await host.waitForFrame((frame) => frame.game.count > game.count + 60);
  assert.equal(await runsHere(stale), false);
  await other.close();
  await host.waitForFrame((frame) => !frame.game_running);
  assert.equal(await stale.evaluate(() => window.deliver()), 409);
  await countedBy(host, "stale");
  assertNeverFell(host);
});

for (const [what, fragment] of [
  ["no token", ""],
  ["a wrong token", "#cue=0123456789abcdef"],
]) {
  test(`a page with ${what} shows the game, or else plays on alone and says so`, async (t) => {
    const host = await sage(t, "host count.toml", COUNTER);
    const runner = await openPage(t, host, counterPath("runner"));
    await countedBy(host, "runner");
    const visitor = await open(t, host.url + counterPath("visitor") + fragment);
    await eventually(async () => (await stateOf(visitor)).by === "runner");

    await setHidden(runner, true);
    await visitor.waitForText("The score is not kept: open the projector link");
    const { game } = await host.waitForFrame((frame) => !frame.game_running);
    await eventually(async () => (await stateOf(visitor)).count > game.count + 5);
    assert.deepEqual(host.frames.at(-1).game, game);

    await setHidden(runner, false);
    await visitor.getByText("The score is not kept").waitUntilGone();
    await eventually(async () => (await stateOf(visitor)).by === "runner");
  });
}

test("a state of 16 kB is kept, and a larger one gets an error with its size", async (t) => {
  const host = await sage(t, "host count.toml", COUNTER);
  const page = await openPage(t, host, counterPath("page"));
  await countedBy(host, "page");
  const fill = (bytes) => {
    const rest = JSON.stringify({ count: 1e6, by: "page", ballast: "é" }).length + 1;
    window.state.count = Math.max(window.state.count, 1e6);
    window.ballast = "é" + "x".repeat(bytes - rest);
  };
  await page.evaluate(fill, 16_385);
  await page.waitForText("The score is not kept: the game's state is 16385 bytes; the limit is 16384");
  await page.evaluate(fill, 16_384);
  await host.waitForFrame((frame) => Buffer.byteLength(JSON.stringify(frame.game)) === 16_384);
  await page.getByText("The score is not kept").waitUntilGone();
});

/** Changes a shipped game's state as an operator's script would. */
async function arrange(host, change) {
  const { game } = await host.waitForFrame((frame) => frame.game);
  const headers = { Authorization: `Bearer ${(await projectorLink(host)).split("#cue=")[1]}` };
  const body = JSON.stringify({ ...game, state: { ...game.state, ...change } });
  assert.equal((await fetch(`${host.url}/desk/game`, { method: "POST", headers, body })).status, 200);
}

// Nothing is served during this pause, so the score stands. The pause runs down only while a page plays.
const INTERVAL = { balls: [], pause: { seconds: 1000, message: "Interval", color: "white" } };

async function playsOn(node) {
  const { game } = await frameAt(node, (frame) => frame.game?.state.pause.message === "Interval");
  return (await frameAt(node, (frame) => frame.game?.state.pause.seconds < game.state.pause.seconds - 0.5)).game.state;
}

/** Counts what a page gets and sends on its WebSockets. */
function countMessages() {
  Object.assign(window, { received: 0, sent: 0 });
  window.WebSocket = class extends WebSocket {
    constructor(url) {
      super(url);
      this.addEventListener("message", () => (window.received += 1));
    }

    send(text) {
      window.sent += 1;
      super.send(text);
    }
  };
}

test("Pong in two tabs is one game: one cues and steers the crowd, and the other glides between frames", async (t) => {
  const host = await sage(t, "host pong.toml", SHIPPED);
  const openPong = () =>
    openPage(t, host, "/apps/pong/screen/pong.html", { before: (page) => page.addInitScript(countMessages) });
  const runner = await openPong();
  await host.waitForFrame((frame) => frame.game);
  // This ball goes almost straight across, so it stays in play.
  const ball = { x: 600, y: 450, dx: 1, dy: 0.001, color: "white" };
  await arrange(host, { scores: [3, 5], balls: [ball], speed: 230 });
  await host.waitForFrame((frame) => frame.game.state.scores[1] === 5 && frame.game.state.balls[0].x !== ball.x);
  const follower = await openPong();
  const runsPong = (tab) => tab.evaluate(async () => (await import("./pong.js")).game.runsHere);
  await giveBack(runner, follower, runsPong);
  const tabs = [runner, follower];
  const cues = (tab) => tab.requests.filter((url) => url.endsWith("/desk/cue")).length;
  const traffic = () => Promise.all(tabs.map(async (tab) => [cues(tab), await tab.evaluate(() => window.sent)]));
  const [, atFirst] = await traffic();
  const scores = () => follower.evaluate(async () => (await import("./pong.js")).teams.map(({ score }) => score));
  await eventually(async () => String(await scores()) === "3,5");

  const movesBetweenFrames = async () => {
    const pong = await import("./pong.js");
    const look = () => new Promise((done) => requestAnimationFrame(() => done([window.received, pong.balls[0].x])));
    const [before, after] = [await look(), await look()];
    return !pong.game.runsHere && before[0] === after[0] && before[1] !== after[1];
  };
  await eventually(() => follower.evaluate(movesBetweenFrames));
  assert.deepEqual((await traffic())[1], atFirst);
  await follower.saveScreenshot("pong-follower");

  // The follower takes over a ball that is about to score, and the runner comes back as a follower.
  await setHidden(runner, true);
  await arrange(host, { balls: [{ ...ball, y: 70, dx: 0, dy: -1 }] });
  await eventually(() => runsPong(follower));
  const [before] = await traffic();
  await setHidden(runner, false);
  await host.waitForFrame((frame) => frame.game.state.scores[0] === 4 && frame.game.state.balls.length);
  await eventually(async () => (await traffic())[1].every((count, kind) => count > atFirst[kind]));
  assert.deepEqual((await traffic())[0], before);
});

test("Pong's score outlasts a reload, a restart of the host and a takeover", async (t) => {
  const host = await sage(t, "host pong.toml", SHIPPED);
  const screen = await open(t, await projectorLink(host));
  await arrange(host, { scores: [3, 5], ...INTERVAL });
  await playsOn(host);

  await screen.reload();
  assert.deepEqual((await playsOn(host)).scores, [3, 5]);

  await settled(host);
  await host.kill();
  await host.start();
  assert.deepEqual((await playsOn(host)).scores, [3, 5]);

  const files = ["pong.html", "pong.js", "run-game.js", "racket.js", "canvas.js", "outline.js", "page.css"];
  const paths = files.map((name) => `/apps/pong/screen/${name}`);
  const standby = await startStandby(t, host, paths);
  await refreshed(screen);
  await host.kill();
  await arrival(screen, standby);
  assert.deepEqual((await playsOn(standby)).scores, [3, 5]);
  await screen.saveScreenshot("pong-after-takeover");
});

test("Arkanoid keeps its score through a reload, and shows how far the quorum has come", async (t) => {
  const host = await sage(t, "host arkanoid.toml", SHIPPED);
  const noteTexts = () => {
    const { fillText } = CanvasRenderingContext2D.prototype;
    window.texts = new Set();
    CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
      window.texts.add(text);
      fillText.call(this, text, ...place);
    };
  };
  const page = await openPage(t, host, "/apps/arkanoid/screen/arkanoid.html", {
    before: (page) => page.addInitScript(noteTexts),
  });
  const hasDrawn = (text) => page.evaluate((text) => window.texts.has(text), text);
  await arrange(host, {
    counts: { score: 120, best: 300, lives: 2, level: 1, fireFor: 0 },
    bricks: [0, 1, 2, 13],
    balls: [{ x: 600, y: 450, dx: 1, dy: 0, color: "white" }],
    caught: [1],
  });
  await host.waitForFrame((frame) => frame.game.state.counts.score === 120);
  await page.reload();
  await eventually(() => hasDrawn("Score 120"));

  const press = await joinCrowd(t, host, 22, { join: "arkanoid", group: "all" });
  await eventually(() => press(7, "power").then(() => hasDrawn("7 of 11")));
  await page.saveScreenshot("arkanoid-quorum");
  await eventually(() => press(11, "power").then(() => host.frames.at(-1).game.state.counts.fireFor > 0));
  assert.deepEqual(host.frames.at(-1).game.state.caught, []);
});

test("a projector page that outlasts a demo keeps the next demo's game", async (t) => {
  const demo = await sage(t, "demo pong");
  await open(t, `${demo.url}/screen`);
  await demo.waitForFrame((frame) => frame.game_running);
  await demo.kill();
  await demo.start();
  await demo.waitForFrame((frame) => frame.game_running);
});
