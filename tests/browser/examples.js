// The guide to a game of one's own, followed from an empty folder, and the other examples. Each goes through a takeover.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { arrival, frameAt, joinCrowd, projectorLink, refreshed, settled, startStandby } from "./game-support.js";
import { eventually, open, order, phone, sage, weight } from "./harness.js";
import { program } from "./support.js";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const read = (path) => readFileSync(inRepository(path), "utf8");

/** The guide's files by name. Each is the block that follows a paragraph which ends in a link to it. */
const GUIDE = read("docs/own-game.md");
const FILES = Object.fromEntries(
  [...GUIDE.matchAll(/\(\.\.\/examples\/boat-race\/([\w.]+)\):\n\n```\w+\n([^]*?)```/g)].map((match) => match.slice(1)),
);
const VIEW_ONLY = { ...FILES, "race.html": FILES["race.html"].replace('src="rules.js"', 'src="view.js"') };

test("the guide shows the files of the boat race as they are, and no other code", () => {
  const names = ["race.toml", "race.html", "draw.js", "rules.js", "view.js", "race.py", "show.py"];
  assert.deepEqual(Object.keys(FILES), names);
  for (const name of names) assert.equal(FILES[name], read(`examples/boat-race/${name}`), name);
  assert.equal(GUIDE.match(/^```(toml|html|js|python|gdscript)$/gm).length, names.length);
});

/** Starts a program with the host's folder as its home. It is killed when the test ends. */
function start(t, host, path, words) {
  const child = spawn(path, words, { cwd: host.folder, env: { PATH: process.env.PATH, HOME: host.folder } });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  t.after(() => child.kill("SIGKILL"));
  const what = (words) => ({ toString: () => `"${words}" in:\n${output}` });
  return { child, output: () => output, says: (words) => eventually(() => output.includes(words), what(words)) };
}

// A node of another user is a guest, as one on another laptop is, and takes another token.
const GUEST = { ".local/state/sage/user": `sage user 1\n${"a5".repeat(32)}\n` };

const coral = (frame) => frame.game?.metres.Coral;
const lane = (screen, words) => screen.frame("#own").getByText(words);
const drawnMetres = (screen) =>
  lane(screen, "Coral").evaluate((lane) => Number(lane.style.getPropertyValue("--metres")));

/** Presses until Coral has moved, since a press is lost while the game has no runner. Gives Coral's metres. */
async function advance(node, press) {
  const before = coral(await frameAt(node, (frame) => frame.game)) ?? 0;
  return eventually(async () => {
    await press();
    const { tick } = await frameAt(node, () => true);
    const metres = coral(await frameAt(node, (frame) => coral(frame) > before || frame.tick > tick + 10));
    return metres > before && metres;
  }, "Coral to move");
}

/** Coral rows and gets a boost, the host gets `signal`, and Coral wins from there at the standby. */
async function raceThroughTakeover(t, host, script, signal) {
  const screen = await open(t, await projectorLink(host));
  const paths = ["race.html", "draw.js", script].map((name) => `/apps/race/screen/${name}`);
  const standby = await startStandby(t, host, paths, GUEST);
  await advance(host, () => order(host, "press?group=Coral&action=row"));
  await advance(host, () => order(host, "press?group=Coral&action=boost"));
  await Promise.all([settled(host), refreshed(screen)]);
  const before = coral(host.frames.at(-1));

  host.signal(signal);
  await arrival(screen, standby);
  await eventually(async () => (await drawnMetres(screen)) === before);
  const rower = await phone(t, `${standby.url}/?group=Coral`);
  const boost = () => advance(standby, () => rower.button("boost").tap());
  let metres = await boost();
  // A race that had begun again would lack the stroke.
  assert.equal(metres % 10, before % 10);
  while (metres < 100) metres = await boost();
  await lane(screen, "Coral wins!").waitFor();
  await screen.saveScreenshot("race-won");
  await frameAt(standby, (frame) => frame.game.winner === null && !coral(frame));
}

test("the race as a page shows the quorum, and outlasts a reload", async (t) => {
  const host = await sage(t, "host race.toml", FILES);
  const screen = await open(t, await projectorLink(host));
  await host.waitForFrame((frame) => coral(frame) === 0);
  const press = await joinCrowd(t, host, 22, { join: "race", group: "Coral" });
  await eventually(() => press(7, "boost").then(() => lane(screen, "Coral: 7 of 11 for a boost").count()));
  await advance(host, () => press(11, "boost"));
  await settled(host);
  const metres = coral(host.frames.at(-1));
  await screen.reload();
  await eventually(async () => (await drawnMetres(screen)) === metres);
});

test("the race as a page goes on after a takeover", async (t) => {
  await raceThroughTakeover(t, await sage(t, "host race.toml", FILES), "rules.js", "SIGKILL");
});

test("the race in Python goes on after a takeover", async (t) => {
  const host = await sage(t, "host race.toml", VIEW_ONLY);
  const python = start(t, host, program("python3"), ["race.py", await projectorLink(host)]);
  await python.says("running the game");
  await raceThroughTakeover(t, host, "view.js", "SIGSTOP");
});

test("a second Python script waits, and goes on when the first dies with the host", async (t) => {
  const host = await sage(t, "host race.toml", VIEW_ONLY);
  const standby = await startStandby(t, host);
  const startScript = async () => start(t, host, program("python3"), ["race.py", await projectorLink(host)]);
  const first = await startScript();
  await host.waitForFrame((frame) => coral(frame) === 0);
  const second = await startScript();
  await second.says("another runner has the game");
  await advance(host, () => order(host, "press?group=Coral&action=boost"));
  await settled(host);
  const before = coral(host.frames.at(-1));
  await host.kill();
  first.child.kill("SIGKILL");
  await second.says(`${standby.http}: running the game`);
  assert.equal(coral(await frameAt(standby, (frame) => frame.game_running)), before);
});

test("the race in Godot goes on after a takeover", async (t) => {
  const host = await sage(t, "host race.toml", VIEW_ONLY);
  cpSync(inRepository("examples/boat-race/godot"), join(host.folder, "godot"), { recursive: true });
  const godot = start(t, host, program("godot3-server"), ["--path", "godot", `--link=${await projectorLink(host)}`]);
  await godot.says("running the game");
  await raceThroughTakeover(t, host, "view.js", "SIGKILL");
  assert.doesNotMatch(godot.output(), /SCRIPT ERROR/);
});

test("the Python source plays on after a takeover", async (t) => {
  const host = await sage(t, "host pong.toml", { "pong.toml": read("node/apps/pong.toml") });
  const python = start(t, host, program("python3"), [inRepository("examples/source.py"), host.http]);
  await host.waitForFrame((frame) => weight(frame, "move") === 1);
  const standby = await startStandby(t, host);
  await python.says(standby.http);
  await host.kill();
  await python.says(`${standby.http}: joined`);
  await frameAt(standby, (frame) => weight(frame, "move") === 1);
});

test("the tug of war in Rust tells the phones its lead, and keeps that through a restart", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "sage-"));
  const startTug = async () => {
    const tug = start(t, { folder }, join(dirname(process.env.SAGE_NODE), "examples/tug"), []);
    const [, url] = await eventually(() => /Join at (http:\/\/[^/\s]+)/.exec(tug.output()), "the tug's address");
    return { ...tug, url };
  };
  const pull = async (tug, lead) => {
    const page = await phone(t, `${tug.url}/?group=red`);
    await page.button("pull").tap();
    await page.waitForText(`red leads by ${lead}`);
    await settled(tug);
    tug.child.kill("SIGKILL");
    await once(tug.child, "exit");
  };
  await pull(await startTug(), 1);
  await pull(await startTug(), 2);
  rmSync(folder, { recursive: true });
});
