// The projector page, the demos, and pages of a user's own.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { chromiumOnly, eventually, GAME_APP, MARKUP, open, phone, readQr, red, sage, secure } from "./harness.js";

const scan = async (image) => (await readQr(image))?.data;

test("the screen has a code that scans, the head count and a hint, and nothing comes from outside", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": GAME_APP });
  const screen = await open(t, `${host.url}/screen`);
  await screen.waitForText("turn off mobile data");
  await screen.waitForText(host.http);
  const page = await phone(t, await scan(screen.locator("#qr")));
  await page.button("yes").tap();
  await page.touch(page.getByRole("slider"), 0.7);
  await screen.locator(".leads", { hasText: "yes1" }).waitFor();
  assert.equal(await screen.locator("#count").textContent(), "1");
  const requests = [...screen.requests, ...page.requests].filter((url) => !/^(about|data):/.test(url));
  const hosts = new Set(requests.map((url) => new URL(url).host));
  assert.deepEqual([...hosts], [host.http]);
  await screen.saveScreenshot("screen");

  await screen.goto(`${host.url}/screen?${new URLSearchParams({ wifi: MARKUP, password: "a;b", code: "47" })}`);
  assert.equal(await scan(screen.locator("#wifi-qr")), `WIFI:T:WPA;S:${MARKUP.replaceAll('"', '\\"')};P:a\\;b;;`);
  assert.equal(await scan(screen.locator("#qr")), `${host.url}/?code=47`);
  await screen.saveScreenshot("screen-wifi");
});

test("touch and tilt move the paddle in Pong", chromiumOnly("emulated tilt"), async (t) => {
  const demo = await sage(t, "demo");
  const screen = await open(t, `${demo.url}/screen`);
  await screen.waitForText("12 simulated");
  const game = screen.frame("#own");
  await game.locator("canvas").waitFor();
  const paddle = () => game.evaluate(async () => (await import("./pong.js")).teams[0].racket.x);

  const page = await phone(t, `${secure(demo)}/?group=Racket 1`, {
    ignoreHTTPSErrors: true,
    before: (page) => page.lean(0, 0),
  });
  await screen.waitForText("1 simulated");
  await page.touch(page.button("Left"));
  await eventually(async () => (await paddle()) < 200);
  await page.saveScreenshot("pong-phone");
  await page.lift();
  await page.button("Use tilt").tap();
  await page.lean(0, 30);
  await eventually(async () => (await paddle()) > 1000);
});

for (const name of ["pong", "arkanoid", "poll", "lights"]) {
  test(`the ${name} demo moves with nobody there`, async (t) => {
    const demo = await sage(t, `demo ${name}`);
    const screen = await open(t, `${demo.url}/screen`);
    await screen.waitForText("12 simulated");
    const pictures = new Set();
    const picture = () =>
      name === "poll"
        ? screen.locator("#gauges").textContent()
        : screen
            .frame("#own")
            .locator("canvas")
            .evaluate((canvas) => canvas.toDataURL());
    await eventually(async () => pictures.add(await picture()).size > (name === "poll" ? 5 : 20));
    await screen.saveScreenshot(`${name}-screen`);
    const page = await phone(t, demo.url);
    await page.waitForText("Connected");
    await page.saveScreenshot(`${name}-small`);
    await page.setViewportSize({ width: 568, height: 320 });
    await page.saveScreenshot(`${name}-sideways`);
  });
}

test("a shipped page takes its names, labels and colours from the app", async (t) => {
  const shipped = (name) => readFileSync(new URL(`../../node/apps/${name}`, import.meta.url), "utf8");
  const pages = ["pong.html", "pong.js", "racket.js", "run-game.js", "canvas.js", "outline.js"].map((name) => [
    `pages/${name}`,
    shipped(`pages/${name}`),
  ]);
  const edits = {
    pong: "tennis",
    "Racket 1": "home",
    Blue: "Hosts",
    "#4cc9f0": "#ff0000",
    move: "steer",
    left: "west",
  };
  const app = Object.entries(edits).reduce(
    (text, [old, own]) => text.replace(`"${old}"`, `"${own}"`),
    shipped("pong.toml"),
  );
  const host = await sage(t, "host app.toml", { "app.toml": app, ...Object.fromEntries(pages) });
  await host.waitForFrame(() => true);
  const game = (await open(t, `${host.url}/screen`)).frame("#own");
  await game.locator("canvas").waitFor();
  const page = await phone(t, `${host.url}/?group=home`);
  await page.touch(page.button("Left"));
  const home = () =>
    game.evaluate(async () => {
      const [{ name, racket }] = (await import("./pong.js")).teams;
      return racket.x < 300 && [name, racket.color];
    });
  assert.deepEqual(await eventually(home), ["Hosts", "#ff0000"]);
});

test("a controller and a screen of one's own take a few lines", async (t) => {
  const module = (script) => `<!doctype html><meta charset="utf-8"><body><script type="module">${script}</script>`;
  const host = await sage(t, "host game.toml", {
    "game.toml": `screen = "own/screen.html"\ncontroller = "own/pad.html"${GAME_APP}`,
    "own/pad.html": module(`import { Source } from "/sage.js";
      const source = new Source({ onJoined: () => source.set("move", "right") });`),
    "own/screen.html": module(`import { frames } from "/sage.js";
      frames((frame) => (document.body.textContent = "going " + frame.groups.red.actions.move.value));`),
  });
  await host.waitForFrame(() => true);
  await phone(t, host.url);
  await host.waitForFrame((frame) => red(frame, "move") === "right");
  await (await open(t, `${host.url}/screen`)).frame("#own").getByText("going right").waitFor();
});

test("the manual's sample joins an app with a code beside another app, and a game elsewhere gives orders", async (t) => {
  const [, sample] = /```html\n([^]*?)```/.exec(readFileSync(new URL("../../docs/pages.md", import.meta.url), "utf8"));
  const host = await sage(t, "host game.toml own.toml", {
    "game.toml": GAME_APP,
    "own.toml": 'name = "my own"\njoin_code = "4711"\ncontroller = "pad.html"\naction = [{ name = "fire" }]',
    "pad.html": sample,
  });
  await host.waitForFrame((frame) => frame.app === "my own");
  const page = await phone(t, `${host.url}/apps/my%20own/controller/pad.html?code=4711`);
  await host.waitForFrame((frame) => frame.groups.all?.population === 1);
  await page.button("Fire").tap();
  await host.waitForFrame((frame) => frame.totals?.all?.fire.value === 1);

  const [, token] = await host.waitForLog(/token=(\S+)/);
  const game = await open(t, `${(await sage(t, "serve")).url}/screen`);
  const call = async ([url, token]) =>
    (await fetch(url, { method: "POST", headers: { Authorization: `Bearer ${token}` } })).status;
  const statuses = [
    await game.evaluate(call, [`${host.url}/desk/lock`, "wrong"]),
    await game.evaluate(call, [`${host.url}/desk/lock`, token]),
  ];
  assert.deepEqual(statuses, [401, 200]);
});

test("the harness sees an exception and a rejection, in a page and in its frame", async (t) => {
  const faults = (place) => `<!doctype html><script>Promise.reject(new Error("${place} rejects"));</script>
    <script>throw new Error("${place} throws");</script>`;
  const host = await sage(t, "host game.toml", {
    "game.toml": `controller = "own/page.html"${GAME_APP}`,
    "own/page.html": `${faults("page")}<iframe src="frame.html"></iframe>`,
    "own/frame.html": faults("frame"),
  });
  await host.waitForFrame(() => true);
  const { errors } = await open(t, host.url);
  for (const fault of ["page rejects", "page throws", "frame rejects", "frame throws"])
    await eventually(() => errors.some(({ message }) => message.includes(fault)), fault);
  errors.length = 0;
});

test("if the secure WebSocket hangs, the screen reads its frames from a plain request", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": GAME_APP });
  const hang = () =>
    (window.WebSocket = class {
      close() {}
    });
  const screen = await open(t, `${secure(host)}/screen`, {
    ignoreHTTPSErrors: true,
    before: (page) => page.addInitScript(hang),
  });
  await (await phone(t, host.url)).waitForText("Connected");
  await eventually(async () => (await screen.locator("#count").textContent()) === "1");
});

test("a screen that has lost its host stops dialling WebSockets, which Firefox would punish", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": GAME_APP });
  const count = () => {
    const [Socket, request] = [WebSocket, fetch];
    Object.assign(window, { dials: 0, checks: 0 });
    window.WebSocket = Object.assign(
      function (url) {
        window.dials += 1;
        return new Socket(url);
      },
      { OPEN: Socket.OPEN },
    );
    window.fetch = (url, options) => {
      if (options?.method === "HEAD") window.checks += 1;
      return request(url, options);
    };
  };
  const screen = await open(t, `${host.url}/screen`, { before: (page) => page.addInitScript(count) });
  const page = await phone(t, host.url);
  await eventually(async () => (await screen.locator("#count").textContent()) === "1");
  await page.close();
  await host.kill();
  await eventually(async () => (await screen.evaluate(() => window.checks)) >= 5);
  assert.equal(await screen.evaluate(() => window.dials), 3);
  await host.start();
  await eventually(async () => (await screen.locator("#count").textContent()) === "0");
});
