// An app's own pages: following the desk, a save, and other servers.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, GAME_APP, open, order, phone, population, sage } from "./harness.js";

const PAD = `<!doctype html><p>own pad</p><script type="module">import { Source } from "/sage.js"; new Source();</script>`;
const FILES = {
  "game.toml": GAME_APP,
  "own.toml": 'name = "own"\ncontroller = "pad.html"\nscreen = "screen.html"\naction = [{ name = "jump" }]',
  "pad.html": PAD,
  "screen.html": '<!doctype html><p></p><script src="draw.js"></script>',
  "draw.js": 'document.querySelector("p").textContent = "first draft";',
};
const waitForPath = (page, path) =>
  eventually(() =>
    page
      .evaluate(() => location.pathname)
      .then(
        (own) => own === path,
        () => false,
      ),
  );

test("phones follow the desk into and out of an app's own controller, from any server", async (t) => {
  const host = await sage(t, "host game.toml own.toml", FILES);
  const server = await sage(t, `serve --peer ${host.listen}`);
  await order(host, "show?app=game");
  const pages = [await phone(t, host.url), await phone(t, server.url)];
  for (const page of pages) await page.button("yes").waitFor();
  await order(host, "show?app=own");
  for (const page of pages) await waitForPath(page, "/apps/own/controller/pad.html");
  await host.waitForFrame((frame) => frame.app === "own" && population(frame) > 0);
  await order(host, "show?app=game");
  for (const page of pages) await waitForPath(page, "/");
  for (const page of pages) await page.button("yes").waitFor();
});

test("a page from another server that joins through the host is sent to the host for the app's controller", async (t) => {
  const host = await sage(t, "host own.toml", FILES);
  const server = await sage(t, `serve --peer ${host.listen}`);
  const page = await phone(t, `${server.url}/controller`);
  await page.button("jump").waitFor();
  const controller = await page.evaluate(async (server) => {
    const { Source } = await import("/sage.js");
    return new Promise((resolve) => new Source({ server, onJoined: (terms) => resolve(terms.controller) }));
  }, host.url);
  assert.equal(controller, `${host.url}/apps/own/controller/pad.html`);
});

test("any server shows the app's own screen, and loads it again when its script is saved", async (t) => {
  const host = await sage(t, "host own.toml", FILES);
  const server = await sage(t, `serve --peer ${host.listen}`);
  const screens = [await open(t, `${host.url}/screen`), await open(t, `${server.url}/screen`)];
  for (const screen of screens) await screen.frame("#own").getByText("first draft").waitFor();
  host.write("draw.js", FILES["draw.js"].replace("first", "second"));
  for (const screen of screens) await screen.frame("#own").getByText("second draft").waitFor();
});

test("a screen that cannot reach the app's own page says so, and shows the gauges", async (t) => {
  const host = await sage(t, "host own.toml", FILES);
  const server = await sage(t, `serve --no-standby --peer ${host.listen}`);
  await eventually(async () => (await (await fetch(`${server.url}/apps`)).json()).apps[0]?.screen);
  await host.kill();
  const screen = await open(t, `${server.url}/screen`);
  await screen.waitForText("which this browser cannot reach");
  assert.equal(await screen.locator("#own", { visible: true }).count(), 0);
});

test("the screen loads again when a script that it lacked is made, and when its style is saved after a restart", async (t) => {
  const html = '<!doctype html><link rel="stylesheet" href="look.css"><p>waiting</p><script src="later.js"></script>';
  const host = await sage(t, "host own.toml", { ...FILES, "screen.html": html, "look.css": "" });
  const game = (await open(t, `${host.url}/screen`)).frame("#own");
  await game.getByText("waiting").waitFor();
  host.write("later.js", FILES["draw.js"]);
  await game.getByText("first draft").waitFor();
  await host.kill();
  await host.start();
  host.write("look.css", "p { width: 123px }");
  await eventually(async () => (await game.locator("p").boundingBox()).width === 123, "the new style");
});

const SCENES = `name = "own"\nscreen = "screen.html"\naction = [{ name = "jump" }]
scene = [{ name = "one", actions = ["jump"] }, { name = "two", actions = ["jump"] }, { question = "Fun?", choices = ["Yes", "No"] }]`;
const KEY_LOG =
  'document.querySelector("p").textContent = "keys:"; onkeydown = ({ key }) => document.querySelector("p").append(key);';

/** Opens the projector page in the browser of a desk, and clicks in the middle of the app's own screen. */
async function clickedScreen(t, deskLink) {
  const screen = await (await open(t, deskLink)).newTab();
  await screen.goto(new URL("/screen", deskLink).href);
  await screen.frame("#own").getByText("keys:").waitFor();
  const { x, y, width, height } = await screen.locator("#own").boundingBox();
  await screen.tab.click({ x: x + width / 2, y: y + height / 2 });
  return screen;
}

test("after a click in a game, the clicker still changes the scene and the game has its arrows", async (t) => {
  const host = await sage(t, "host own.toml", { ...FILES, "own.toml": SCENES, "draw.js": KEY_LOG });
  const screen = await clickedScreen(t, (await host.waitForLog(/desk is at (\S+)/))[1]);
  await screen.keyboard.press("ArrowRight");
  await screen.frame("#own").getByText("keys:ArrowRight").waitFor();
  await screen.keyboard.press("PageDown");
  await screen.waitForText("2 / 3");
  await screen.keyboard.press("PageDown");
  await screen.waitForText("Fun?");
  await screen.keyboard.press("ArrowLeft");
  await screen.waitForText("2 / 3");
});

test("a game that another node serves does not keep the clicker's keys after a click", async (t) => {
  const host = await sage(t, "host own.toml", { ...FILES, "own.toml": SCENES, "draw.js": KEY_LOG });
  const other = await sage(t, `serve --no-standby --peer ${host.listen}`);
  const screen = await clickedScreen(t, `${other.url}/status`);
  await screen.evaluate(() => addEventListener("keydown", ({ key }) => (window.lastKey = key)));
  await eventually(async () => {
    await screen.keyboard.press("PageDown");
    return screen.evaluate(() => window.lastKey === "PageDown");
  }, "the key to reach the projector page");
});
