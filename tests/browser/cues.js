// Cues on phones, from the desk and from games.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PNG } from "pngjs";
import { layoutFaults } from "./faults.js";
import { eventually, GAME_APP, MARKUP, open, order, phone, sage } from "./harness.js";

const SHOW = `${GAME_APP}\nscene = [{ actions = ["move", "tilt", "fire", "poll"] }, { label = "Hold up your phone" }]`;
const colorOf = (page) => page.locator("#cue").evaluate((cue) => getComputedStyle(cue).backgroundColor);

/** The share of the page's pixels that have this colour. */
async function shareOf(page, color) {
  const { data, width, height } = PNG.sync.read(await page.tab.screenshot());
  let count = 0;
  for (let at = 0; at < data.length; at += 4) count += color.every((channel, index) => data[at + index] === channel);
  return count / (width * height);
}

/** Has the page note each vibration, and each change of the cue's colour. */
const watch = (page) =>
  page.evaluate(() => {
    Object.assign(window, { vibrations: [], changes: [] });
    navigator.vibrate = (length) => window.vibrations.push(length);
    const cue = document.getElementById("cue");
    new MutationObserver(() => {
      const color = cue.style.getPropertyValue("--color");
      if (color !== window.changes.at(-1)?.color) window.changes.push({ color, at: performance.now() });
    }).observe(cue, { attributes: true });
  });
const changesOf = (page) => page.evaluate(() => window.changes);

test("the desk cues a group, a latecomer sees it, and a scene ends it", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": SHOW });
  const [red, blue] = [await phone(t, `${host.url}/?group=red`), await phone(t, `${host.url}/?group=blue`)];
  await red.button("yes").waitFor();
  await watch(red);
  const desk = await open(t, (await host.waitForLog(/http\S+token=\S+/))[0]);
  await desk.getByLabel("Text").fill(MARKUP);
  await desk.getByLabel("Colour").fill("gold");
  await desk.getByLabel("Vibrate").click();
  await desk.getByLabel("Who").evaluate((select) => (select.value = "red"));
  await desk.button("Send cue").click();
  await red.waitForText(MARKUP);
  await desk.waitForText("a vibration");
  assert.deepEqual([await colorOf(red), await red.evaluate(() => window.vibrations)], ["rgb(255, 215, 0)", [300]]);
  await red.saveScreenshot("cue-banner");
  await desk.saveScreenshot("cue-desk");
  await (await phone(t, `${host.url}/?group=red`)).waitForText(MARKUP);
  assert.equal(await blue.locator("#cue").evaluate((cue) => cue.textContent), "");

  await host.kill();
  await red.waitForText("Reconnecting");
  await host.start();
  await host.waitForFrame((frame) => frame.groups.red.population === 2);
  await order(host, "next");
  await eventually(() => red.locator("#cue").evaluate((cue) => !cue.textContent && !cue.className));
  assert.deepEqual(await red.evaluate(() => window.vibrations), [300], "the same cue vibrates once");
  await order(host, "cue?color=navy");
  await eventually(async () => (await shareOf(red, [0, 0, 128])) > 0.75, "the colour to fill the page");
  await red.saveScreenshot("cue-whole");
});

test("a colour that fills the page leaves the nickname, the groups and the state usable", async (t) => {
  const app = `name = "a"
    group = [{ name = "red" }, { name = "blue" }]
    scene = [{ label = "Welcome", cue = { color = "gold" } }, { question = "Q?", choices = ["A", "B"] }, { leaderboard = true }]`;
  const host = await sage(t, "host game.toml", { "game.toml": app });
  const page = await phone(t, `${host.url}/?group=red`);
  await eventually(async () => (await shareOf(page, [255, 215, 0])) > 0.5, "the colour to fill the page");
  assert.deepEqual(await page.evaluate(layoutFaults), []);
  await page.button("blue").tap();
  await host.waitForFrame(({ groups }) => groups.blue.population === 1);
  await page.getByLabel("Your nickname").fill("Kim");
  await page.button("Save").tap();
  await page.waitForText("Kim");
  await host.kill();
  await page.waitForText("Reconnecting");
  assert.deepEqual(await page.evaluate(layoutFaults), []);
});

test("a cue that comes while a finger is on a control is shown, and moves the control only afterwards", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": SHOW });
  const page = await phone(t, host.url);
  await page.touch(page.button("left"));
  const before = await page.button("left").boundingBox();
  await order(host, "cue?text=Goal!&color=red");
  await page.waitForText("Goal!");
  assert.deepEqual(await page.button("left").boundingBox(), before);
  await page.lift();
  await page.locator("#cue", { hasText: "Goal!" }).waitFor();
  await page.locator("h1", { hasText: "game" }).waitFor();
});

test("a pattern plays from one message, and no stream of cues flashes faster than three a second", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": SHOW });
  const page = await phone(t, host.url);
  await page.button("yes").waitFor();
  await watch(page);
  for (let count = 0; (await changesOf(page)).length < 5; count++)
    await order(host, `cue?color=rgb(${count % 256},0,${count % 2 ? 0 : 255})`);
  const times = (await changesOf(page)).map(({ at }) => at);
  assert(
    times.slice(2).every((at, index) => at - times[index] >= 600),
    String(times),
  );

  await order(host, "cue?pattern=red,lime,blue&bpm=180");
  const played = async () => (await changesOf(page)).map(({ color }) => color).join(" ");
  await eventually(async () => (await played()).includes("#ff0000 #00ff00 #0000ff #ff0000"));
});

test("with reduced motion a pattern holds its first colour, and nothing vibrates", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": SHOW });
  const page = await phone(t, host.url);
  await page.button("yes").waitFor();
  await watch(page);
  await page.evaluate(() => void (window.matchMedia = (query) => ({ matches: query.includes("reduced-motion") })));
  await order(host, "cue?pattern=red,blue&bpm=180&vibrate_ms=100");
  await eventually(async () => (await changesOf(page)).length);
  const { tick } = host.frames.at(-1);
  await host.waitForFrame((frame) => frame.tick > tick + 15);
  assert.deepEqual(await page.evaluate(() => [window.changes.length, window.vibrations]), [1, []]);
});

test("a game cues phones with the projector's link, which then leaves the address", async (t) => {
  const module = (code) => `<!doctype html><p></p><script type="module">${code}</script>`;
  const host = await sage(t, "host game.toml", {
    "game.toml": `screen = "game.html"\ncontroller = "pad.html"${GAME_APP}`,
    "game.html": module(`import { sendCue } from "/sage.js"; sendCue({ data: { level: 7 } });`),
    "pad.html": module(`import { Source } from "/sage.js";
      new Source({ onCue: ({ data }) => (document.querySelector("p").textContent = "level " + data.level) });`),
  });
  const page = await phone(t, host.url);
  const screen = await open(t, (await host.waitForLog(/http\S+#cue=\S+/))[0]);
  await page.waitForText("level 7");
  assert.equal(await screen.evaluate(() => location.hash), "");
});

test("the first two people in Pong are opponents, see the score, and a change of group leaves an opponent", async (t) => {
  const demo = await sage(t, "demo pong");
  const screen = await open(t, `${demo.url}/screen`);
  await screen.waitForText("12 simulated");
  const populations = (frame) => Object.values(frame.groups).map(({ population }) => population);
  const first = await phone(t, demo.url);
  await screen.waitForText("1 simulated");
  const second = await phone(t, demo.url);
  await screen.locator("#simulated", { visible: true }).waitUntilGone();
  await demo.waitForFrame((frame) => String(populations(frame)) === "1,1");
  await eventually(async () =>
    /Blue \d : \d Orange/.test(await first.locator("#cue").evaluate((cue) => cue.textContent)),
  );
  await first.saveScreenshot("cue-pong");
  await second.button("Blue").tap();
  const { tick } = await demo.waitForFrame((frame) => populations(frame)[0] === 2);
  assert((await demo.waitForFrame((frame) => String(populations(frame)) === "2,1")).tick < tick + 50);
});
