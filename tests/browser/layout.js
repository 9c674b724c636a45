// Every page, in every language, with every kind of control, at the smallest and the usual sizes, while results change.
// Nothing may be cut off, covered or overlapping, and no control may move.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { Crowd } from "./crowd.js";
import { layoutFaults, watchControls } from "./faults.js";
import { eventually, open, order, phone, sage, secure, speaking } from "./harness.js";
import { openDesk } from "./operator.js";

const sourceOf = (path) => new URL(`../../node/${path}`, import.meta.url);
const LANGUAGES = readdirSync(sourceOf("web/languages")).flatMap((name) => /^(\w+)\.js$/.exec(name)?.[1] ?? []);

// The smallest phone is an iPhone SE with Safari's bars. A phone may also be the desk, and have the start page.
const SIZES = [
  { phone: [320, 454], projector: [800, 600], desk: [320, 454] },
  { phone: [568, 270], projector: [1024, 768], desk: [568, 270] },
  { phone: [360, 640], projector: [1280, 720], desk: [360, 640] },
  { phone: [844, 340], projector: [1920, 1080], desk: [1280, 720] },
];
// Results change while pages are at their smallest, upright and sideways. Each has a usual size, to inspect at the end.
const SIZE_PAIRS = [
  { smallest: SIZES[0], usual: SIZES[2] },
  { smallest: SIZES[1], usual: SIZES[3] },
];
const LIMITS = {
  phone: { leastTarget: 44 },
  projector: { leastFontSize: 16 },
  // The list of tasks and nodes grows with the crowd, so the desk guards the presses on what is below it.
  desk: { guarded: "aside *" },
};

const LIGHTS = readFileSync(sourceOf("apps/lights.toml"), "utf8").replace(/^screen = .*/m, "");
const SENTENCE = "Because a slow link cannot be told from a dead peer, and somebody has to choose";
/** The kinds of control and scene that the lights lack. */
const OTHER_KINDS = `name = "kinds"
title = "The long night of a thousand phones"
group = [{ name = "all", label = "Stalls", color = "black" }, { name = "Balcony" }, { name = "Backstage" }, { name = "Bar" }]
action = [
  { name = "steer", choices = ["left", "middle", "right"], rest = "middle" },
  { name = "boost", label = "All together", quorum = 0.9 },
  { name = "walk", choices = ["up", "left", "right", "down"] },
  { name = "mood", choices = ["Calm", "Wild and loud"] },
  { name = "throw", kind = "discrete", choices = ["Rose", "Egg"] },
  { name = "point", range = [-1000, 1000], axes = 3 },
  { name = "pledge", kind = "ballot", range = [0, 5000], aggregate = "sum" },
]
scene = [
  { label = "Hold up your phone", cue = { color = "gold" } },
  { name = "race", actions = ["steer", "boost"], cue = { text = "Stalls 3 : 2 Balcony", color = "navy" } },
  { name = "rest", actions = ["walk", "mood", "throw", "point", "pledge"] },
  { question = "Why wait?", choices = ["${SENTENCE}", "It is polite", "${SENTENCE} again"], correct = "It is polite", seconds = 900 },
  { question = "Which days?", choices = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"], pick = 2 },
  { question = "How far is the moon?", range = [0, 1000000], correct = [350000, 410000] },
  { leaderboard = true },
]`;

/** Pages that are inspected together, and the faults found in them so far. */
class Inspection {
  pages = [];
  /** For each fault, where it was seen. */
  faults = new Map();

  add(kind, name, page) {
    this.pages.push(Object.assign(page, { kind, name }));
    // A bar that glides costs the processor much, and changes no layout.
    const features = [{ name: "prefers-reduced-motion", value: "reduce" }];
    return page.cdp.send("Emulation.setEmulatedMedia", { features });
  }

  each = (work, kind) => Promise.all(this.pages.filter((page) => page.kind === (kind ?? page.kind)).map(work));

  resize = (sizes) =>
    this.each(async (page) => {
      const [width, height] = (page.size = sizes[page.kind]);
      await page.setViewportSize({ width, height });
      // A page is told of its new size before it is next drawn.
      await page.evaluate(() => new Promise(requestAnimationFrame));
    });

  note(page, moment, faults) {
    for (const fault of faults.map((fault) => `${page.kind}: ${fault}`))
      this.faults.set(fault, [...(this.faults.get(fault) ?? []), `${moment} ${page.name} ${page.size.join("x")}`]);
  }

  inspect = (moment) =>
    this.each(async (page) => {
      this.note(page, moment, await page.evaluate(layoutFaults, LIMITS[page.kind]));
      await page.saveScreenshot(`layout-${page.kind}-${moment}-${page.name}-${page.size.join("x")}`);
    });

  /** Notes the controls that move during `work`. */
  async holdStill(moment, work) {
    await this.each((page) => page.evaluate(watchControls, LIMITS[page.kind]));
    await work();
    const moves = () => (window.controlWatcher.disconnect(), window.moves);
    await this.each(async (page) => this.note(page, moment, await page.evaluate(moves)));
  }

  async inspectAtEachSize(moment) {
    for (const sizes of SIZES) {
      await this.resize(sizes);
      await this.inspect(moment);
    }
  }

  assertNoFaults() {
    const lines = [...this.faults].map(([fault, places]) => `${fault} (${places.length} times, first at ${places[0]})`);
    assert.ok(!lines.length, lines.join("\n"));
  }
}

/** A phone and a projector in each language, and the desk. Tilt needs the phones to be on https. */
async function openRoom(t, host) {
  const room = new Inspection();
  const invitation = new URLSearchParams({ wifi: "Town hall guests", password: "correct horse", show_password: 1 });
  for (const language of LANGUAGES) {
    const before = (page) =>
      speaking(language)
        .before(page)
        .then(() => page.lean(0, 0));
    await room.add(
      "phone",
      language,
      await phone(t, `${secure(host)}/?group=all`, { ignoreHTTPSErrors: true, before }),
    );
    await room.add("projector", language, await open(t, `${host.url}/screen?${invitation}`, speaking(language)));
  }
  await room.add("desk", "en", await openDesk(t, host, { phone: true }));
  return room;
}

/** Waits until every page counts the room's phones and this many more. */
function waitForHeadCount(room, others) {
  const shows = ([css, count]) => {
    const text = document.querySelector(css).textContent;
    return text.match(/\p{Nd}+/u)?.[0] === new Intl.NumberFormat(navigator.languages[0]).format(count);
  };
  const COUNTS = { phone: "#crowd", projector: "#head-count", desk: "#summary" };
  const count = LANGUAGES.length + others;
  return room.each((page) =>
    eventually(() => page.evaluate(shows, [COUNTS[page.kind], count]), `${count} on the ${page.name} ${page.kind}`),
  );
}

/** Inspects a scene with nobody else there, with two who disagree, and with a hundred. */
async function playScene(room, host, crowd, moment, { smallest, usual }) {
  await waitForHeadCount(room, 0);
  await room.inspect(`${moment}-still`);
  await room.holdStill(moment, async () => {
    for (const size of [2, 100]) {
      await crowd.grow(size, (action, index) => !action.quorum || index < 70);
      await host.waitForFrame(({ groups }) => groups.all.population === LANGUAGES.length + size);
      // A page that counts one who came later has the results of all who came before.
      await crowd.grow(size + 1, () => false);
      await waitForHeadCount(room, size + 1);
      await room.inspect(`${moment}-${size}`);
    }
  });
  await room.resize(usual);
  await room.inspect(`${moment}-100`);
  crowd.leave();
  await room.resize(smallest);
}

const startTilt = (room) =>
  room.each(async (page) => {
    await page.locator("#tilt").tap();
    await page.locator("#level").waitFor();
  }, "phone");

test("the lights fit every phone without scrolling, with tilt on", async (t) => {
  const host = await sage(t, "host app.toml", { "app.toml": LIGHTS });
  const [room, crowd] = [await openRoom(t, host), new Crowd(t, host, { join: "lights" })];
  await startTilt(room);
  for (const sizes of SIZE_PAIRS) {
    await room.resize(sizes.smallest);
    await playScene(room, host, crowd, "lights", sizes);
    const scrolls = (main) => main.scrollHeight > main.clientHeight || main.scrollWidth > main.clientWidth;
    await room.each(async (page) => {
      if (await page.locator("main").evaluate(scrolls)) room.note(page, "lights", ["a control is out of view"]);
    }, "phone");
  }
  await host.kill();
  await room.each((page) => page.locator("#paused").waitFor(), "projector");
  await room.inspectAtEachSize("host-gone");
  room.assertNoFaults();
});

test("every other kind of control and scene", async (t) => {
  const host = await sage(t, "host app.toml", { "app.toml": OTHER_KINDS });
  const [room, crowd] = [await openRoom(t, host), new Crowd(t, host, { join: "kinds", group: "all" })];
  const waitFor = (selectors) =>
    room.each((page) => selectors[page.kind] && page.locator(selectors[page.kind]).nth(0).waitFor());
  /** Each scene's name, what shows that a phone is in it, and how a phone takes part. */
  const scenes = [
    ["colour", "#cue.whole"],
    ["race", ".pad .row"],
    ["rest", ".cross"],
    ["sentences", ".sentences", (page) => page.button("It is polite").tap()],
    ["picks", ".many", (page) => page.button("Friday").tap()],
    [
      "number",
      ".number",
      (page) =>
        page
          .locator(".number input")
          .fill("88")
          .then(() => page.keyboard.press("Enter")),
    ],
    ["leaderboard", ".score"],
  ];
  for (const sizes of SIZE_PAIRS) {
    await room.resize(sizes.smallest);
    for (const [index, [name, css, answer]] of scenes.entries()) {
      await order(host, index ? "next" : "afresh");
      await waitFor({ phone: css });
      await room.each((page) => page.waitForText(`${index + 1} / ${scenes.length}`), "projector");
      await room.each(
        (page) => page.locator(`.scene-list li:nth-child(${index + 1}) [aria-current=true]`).waitFor(),
        "desk",
      );
      await playScene(room, host, crowd, name, sizes);
      if (answer) {
        await room.each(answer, "phone");
        await waitFor({ phone: ".receipt.done" });
        await room.inspect(`${name}-answered`);
      }
      if (name === "sentences" || name === "number") {
        await order(host, "reveal");
        await waitFor({ phone: ".verdict[data-right=true], .verdict[data-right=false]", projector: ".closed" });
        await room.inspect(`${name}-revealed`);
      }
    }
  }
  room.assertNoFaults();
});

test("a phone that is asked for a code, told why it has no tilt, and left without a host", async (t) => {
  const host = await sage(t, "host app.toml", { "app.toml": `join_code = "4711"\n${LIGHTS}` });
  const node = await sage(t, `serve --no-standby --peer ${host.listen}`);
  const phones = new Inspection();
  for (const language of LANGUAGES)
    await phones.add("phone", language, await phone(t, `${host.url}/?code=wrong`, speaking(language)));
  await phones.each((page) => page.locator("#refusal", { hasText: "wrong" }).waitFor());
  await phones.inspectAtEachSize("code");
  await phones.each(async (page) => {
    await page.locator("#code").fill("4711");
    await page.keyboard.press("Enter");
    await page.locator("#tilt").waitFor();
  });
  await phones.inspectAtEachSize("http");
  await phones.each((page) => page.locator("#tilt").tap());
  await phones.inspectAtEachSize("certificate");
  await eventually(async () => (await node.status()).apps[0]?.live);
  await host.kill();
  await phones.each((page) => page.goto(node.url).then(() => page.locator("#refusal:not(:empty)").waitFor()));
  await phones.inspectAtEachSize("host-lost");
  const idle = await sage(t, "serve");
  await phones.each((page) => page.goto(idle.url).then(() => page.locator("#refusal:not(:empty)").waitFor()));
  await phones.inspectAtEachSize("no-host");
  phones.assertNoFaults();
});

test("the start page, and the desk with its editor and all its details open", async (t) => {
  const node = await sage(t, "serve");
  const page = await phone(t, (await node.waitForLog(/start page is at (\S+)/))[1]);
  const pages = new Inspection();
  await pages.add("desk", "en", page);
  const unfold = () => page.evaluate(() => document.querySelectorAll("details").forEach((part) => (part.open = true)));
  await page.getByLabel("Title").fill("The rivers of the northern hemisphere");
  await unfold();
  await pages.inspectAtEachSize("start");
  await page.button("New quiz").tap();
  await page.waitForText("0 playing");
  await page.locator("main[inert]").waitUntilGone();
  await pages.inspectAtEachSize("start-hosting");
  await page.button("Edit").tap();
  await page.locator(".entry > :first-child", { hasText: "Which planet" }).tap();
  await page.locator("#details").tap();
  await unfold();
  await pages.inspectAtEachSize("editor");
  pages.assertNoFaults();
});
