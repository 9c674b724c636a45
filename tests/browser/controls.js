// What a player touches.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Crowd } from "./crowd.js";
import {
  chromiumOnly,
  eventually,
  GAME_APP,
  MARKUP,
  open,
  phone,
  population,
  red,
  sage,
  secure,
  setHidden,
  weight,
} from "./harness.js";

const game = (t, top = "") => sage(t, "host game.toml", { "game.toml": top + GAME_APP });

test("over plain http, touch and keys work and the page says why tilt does not", async (t) => {
  const host = await game(t);
  const page = await phone(t, host.url);
  await page.waitForText("Tilt needs a secure page");
  assert.equal(await page.evaluate(() => isSecureContext), false);

  await page.touch(page.button("left"));
  await host.waitForFrame((frame) => red(frame, "move") === "left");
  await page.waitForText("Group says: left");
  await page.saveScreenshot("everything");
  await page.lift();
  await host.waitForFrame((frame) => weight(frame, "move") === 0);

  await page.keyboard.down("ArrowRight");
  await host.waitForFrame((frame) => red(frame, "move") === "right");
  await page.keyboard.up("ArrowRight");
  await page.keyboard.press("Space");
  await page.button("fire").tap();
  await page.touch(page.getByRole("slider"), 0.99);
  await page.lift();
  await host.waitForFrame((frame) => red(frame, "tilt") === 45 && weight(frame, "move") === 0);
  await page.button("no").tap();
  await page.waitForText("Your vote is counted");
  await host.waitForFrame((frame) => red(frame, "poll") === "no");
  assert.equal(
    host.frames.reduce((sum, frame) => sum + (red(frame, "fire") ?? 0), 0),
    2,
  );

  await page.button("blue").tap();
  await host.waitForFrame(({ groups }) => groups.blue.actions.poll.value === "no" && groups.red.population === 0);
});

test("a gamepad steers and presses", async (t) => {
  const host = await game(t);
  const page = await open(t, host.url);
  await page.waitForText("Connected");
  const pressed = host.waitForFrame((frame) => red(frame, "fire") === 1);
  await page.evaluate(() => {
    navigator.getGamepads = () => [{ axes: [-1, 0], buttons: [{ pressed: true }] }];
    dispatchEvent(new Event("gamepadconnected"));
  });
  await Promise.all([pressed, host.waitForFrame((frame) => red(frame, "move") === "left")]);
});

test("a second finger does not let go of a joystick", chromiumOnly("several fingers"), async (t) => {
  const host = await sage(t, "host a.toml", {
    "a.toml": "name = 'a'\naction = [{ name = 'aim', range = [-1, 1], axes = 2 }]",
  });
  const page = await phone(t, host.url);
  await page.getByRole("application").waitFor();
  const { left, right, top, bottom } = await page.getByRole("application").boundingBox();
  const [first, second] = [
    { id: 1, x: right - 9, y: top + 9 },
    { id: 2, x: left + 9, y: bottom - 9 },
  ];
  const touch = (type, ...touchPoints) => page.cdp.send("Input.dispatchTouchEvent", { type, touchPoints });
  await touch("touchStart", first);
  await touch("touchStart", first, second);
  await touch("touchEnd", second);
  await touch("touchMove", { ...first, x: left + 9 });
  await host.waitForFrame((frame) => String(frame.groups.all.actions.aim.value) === "-1,1");
});

test("an upright iPad tilts as a phone does", chromiumOnly("emulated tilt"), async (t) => {
  const host = await sage(t, "host a.toml", {
    "a.toml": "name = 'a'\naction = [{ name = 'aim', range = [-1, 1], axes = 2 }]",
  });
  const ipad = () => {
    Object.defineProperty(window, "orientation", { value: 0 });
    Object.defineProperty(screen.orientation, "angle", { value: 90 });
  };
  const before = (page) => page.addInitScript(ipad).then(() => page.lean(0, 0));
  const page = await phone(t, `https://${host.http}`, { ignoreHTTPSErrors: true, before });
  await page.button("Use tilt").tap();
  await page.button("Hold level").waitFor();
  await page.lean(0, 60);
  await host.waitForFrame((frame) => String(frame.groups.all.actions.aim.value) === "1,0");
});

test("a joystick steers two axes, and springs back", async (t) => {
  const host = await sage(t, "host a.toml", {
    "a.toml": "name = 'a'\naction = [{ name = 'aim', range = [-1, 1], axes = 2 }]",
  });
  const page = await phone(t, host.url);
  await page.touch(page.getByRole("application"), 0.97, 0.03);
  await host.waitForFrame((frame) => String(frame.groups.all.actions.aim.value) === "1,1");
  await page.lift();
  await host.waitForFrame((frame) => weight(frame, "aim") === 0);
});

test(
  "tilt moves to https as the same person, can be levelled, and works sideways",
  chromiumOnly("emulated tilt"),
  async (t) => {
    const host = await game(t);
    const page = await phone(t, host.url, { before: (page) => page.lean(0, 0) });
    await page.button("blue").tap();
    await page.button("yes").tap();
    await page.waitForText("Your vote is counted");
    await page.button("Use tilt").tap();
    await page.saveScreenshot("tilt-warning");
    await page.button("Continue").tap();
    await page.locator("#details-button").click();
    await page.locator("#proceed-link").click();
    await page.waitForText("once more");
    await page.waitForText("Your vote is counted");
    assert.equal(await page.url(), `${secure(host)}/?tilt=`);

    await page.lean(0, 0);
    await page.button("Use tilt").tap();
    await page.button("Hold level").waitFor();
    const shows = (move, tilt) =>
      host.waitForFrame(
        ({ groups: { blue } }) => blue.actions.move.value === move && Math.abs(blue.actions.tilt.value - tilt) < 1,
      );
    await page.lean(0, -30);
    const frame = await shows("left", -30);
    assert.deepEqual([population(frame), weight(frame, "poll")], [1, 1]);
    await page.button("Hold level").tap();
    await shows("middle", 0);

    await page.lean(0, 0);
    const screenOrientation = { type: "landscapePrimary", angle: 90 };
    await page.cdp.send("Emulation.setDeviceMetricsOverride", {
      width: 568,
      height: 320,
      deviceScaleFactor: 1,
      mobile: true,
      screenOrientation,
    });
    await shows("right", 30);
    await page.button("Hold level").press("Enter");
    // The top of the phone now points left, so raising it leans the screen to the right.
    await page.lean(20, 0);
    await shows("right", 20);
  },
);

test("if motion is denied, the page says so and touch still works", async (t) => {
  const host = await game(t);
  // WebKitGTK has no sensors, and so no such class.
  const deny = () => ((window.DeviceOrientationEvent ??= class {}).requestPermission = async () => "denied");
  const page = await phone(t, secure(host), { ignoreHTTPSErrors: true, before: (page) => page.addInitScript(deny) });
  await page.button("Use tilt").tap();
  await page.waitForText("may not use the motion sensor");
  await page.touch(page.button("right"));
  await host.waitForFrame((frame) => red(frame, "move") === "right");
});

test("a phone and the projector show how far a quorum has come", async (t) => {
  const app = 'name = "a"\naction = [{ name = "boost", quorum = 0.8, window_ms = 1000 }]';
  const host = await sage(t, "host a.toml", { "a.toml": app });
  const [page, screen] = [await phone(t, host.url), await open(t, `${host.url}/screen`)];
  for (const view of [page, screen]) await view.waitForText("Takes 80% of you at once");
  const before = await page.button("boost").boundingBox();
  const crowd = new Crowd(t, host, { join: "a" });
  await crowd.grow(5, () => false);
  await crowd.grow(12);
  for (const view of [page, screen]) {
    await view.waitForText("7 of 11, keep pressing");
    await eventually(() => view.locator(".key i, .lamp i").evaluate((bar) => parseInt(bar.style.width) === 63));
    await view.saveScreenshot(`quorum-${view === page ? "phone" : "screen"}`);
  }
  assert.deepEqual(await page.button("boost").boundingBox(), before);
  crowd.leave();
  for (const view of [page, screen]) await view.waitForText("Takes 80% of you at once");
});

test("a phone that waits stays awake, over http too", chromiumOnly("canvas streams and wake locks"), async (t) => {
  const app = 'name = "a"\nscene = [{ label = "Soon" }, { question = "Yes?", choices = ["A", "B"] }]';
  const host = await sage(t, "host a.toml", { "a.toml": app });
  const noteLocks = () => {
    const lock = { release: () => ((window.isLocked = false), lock.onrelease()) };
    if (navigator.wakeLock) navigator.wakeLock.request = async () => ((window.isLocked = true), lock);
  };
  const isPlaying = () => [...document.querySelectorAll("video")].some((own) => !own.paused && own.videoWidth > 0);
  for (const [url, isAwake] of [
    [host.url, isPlaying],
    [secure(host), () => window.isLocked],
  ]) {
    const page = await phone(t, url, { ignoreHTTPSErrors: true, before: (page) => page.addInitScript(noteLocks) });
    await eventually(() => page.evaluate(isAwake), `${url} to stay awake`);
    await setHidden(page, true);
    await eventually(async () => !(await page.evaluate(isAwake)), `${url} to let the phone lock`);
    await setHidden(page, false);
    await eventually(() => page.evaluate(isAwake), `${url} to stay awake again`);
  }
});

test("a join code is asked for, and remembered", async (t) => {
  const host = await game(t, "join_code = '4711'");
  const page = await phone(t, host.url);
  for (const [code, answer] of [
    ["1234", "not accepted"],
    ["4711", "Connected"],
  ]) {
    await page.getByLabel("Join code").fill(code);
    await page.saveScreenshot("code");
    await page.button("Join").tap();
    await page.waitForText(answer);
  }
  await page.reload();
  await page.waitForText("Connected");
});

test("names show as text, and nothing is wider than a small phone", async (t) => {
  const name = JSON.stringify(MARKUP);
  const app = `name = ${name}
    group = [{ name = ${name} }, { name = "constructor" }]
    action = [{ name = ${name}, choices = [${name}, "__proto__", "${"w".repeat(100)}"] }, { name = "constructor" }]`;
  const host = await sage(t, "host a.toml", { "a.toml": app });
  const page = await phone(t, host.url);
  await page.locator("main").getByRole("button", { name: MARKUP }).tap();
  await page.waitForText(`Group says: ${MARKUP}`);
  const screen = await open(t, `${host.url}/screen`);
  await eventually(async () => (await screen.locator(".leads span").allTextContents()).includes(MARKUP));
  for (const [shown, label, count] of [
    [page, "phone", 4],
    [screen, "screen", 6],
  ]) {
    await shown.saveScreenshot(`names-${label}`);
    assert.equal(await shown.title(), MARKUP);
    assert.equal(await shown.getByText(MARKUP, { exact: true }).count(), count);
    assert.equal(await shown.locator("b", { hasText: "Zoë" }).count(), 0);
    assert.ok(await shown.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  }
  for (const button of await page.locator("button", { visible: true }).all()) {
    const { x, width, height } = await button.boundingBox();
    assert.ok(x >= 0 && x + width <= 320 && Math.min(width, height) >= 44, await button.textContent());
  }
});
