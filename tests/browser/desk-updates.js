// The desk holds still: a refresh loses nothing, and no second press lands on another action.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { eventually, GAME_APP, order, sage, weight } from "./harness.js";
import { buttonIn, inAnInstant, LUNCH, lunchTally, ON_A_PHONE, openDesk, player, QUIZ, voter } from "./operator.js";

const poll = (t) => sage(t, "host poll.toml", { "poll.toml": LUNCH });
const quiz = (t) => sage(t, "host quiz.toml", { "quiz.toml": QUIZ });

/** The middle of a button, once it takes presses. */
async function aimAt(button) {
  await button.evaluate((button) => button.scrollIntoView({ block: "nearest" }));
  await eventually(() => button.evaluate((button) => getComputedStyle(button).pointerEvents !== "none"));
  const { x, y, width, height } = await button.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

/** Presses at a point, with the tab's "tap" or "click", and waits until the page has had it. */
async function pressAt(desk, how, point) {
  await desk.evaluate(() => {
    window.isLifted = false;
    addEventListener("mouseup", () => setTimeout(() => (window.isLifted = true)), { capture: true, once: true });
  });
  await desk.tab[how](point);
  await eventually(() => desk.evaluate(() => window.isLifted), "the press to arrive");
}

/** Presses a button, and the same point again just as `outcome` has come about. */
async function pressTwice(desk, how, button, outcome) {
  const point = await aimAt(button);
  await inAnInstant(desk, async () => {
    await pressAt(desk, how, point);
    await outcome();
    await pressAt(desk, how, point);
  });
  return point;
}

/** The label of the button that is drawn at a point, whether or not it takes presses. */
const buttonAt = (desk, point) =>
  desk.evaluate(({ x, y }) => {
    const isThere = ({ left, right, top, bottom }) => left <= x && x <= right && top <= y && y <= bottom;
    return [...document.querySelectorAll("button")].reverse().find((own) => isThere(own.getBoundingClientRect()))
      ?.textContent;
  }, point);

async function waitForRefreshes(desk) {
  const polls = () => desk.evaluate(() => window.polls);
  const before = await polls();
  await eventually(async () => (await polls()) >= before + 3, "two whole refreshes");
}

test("the choice to move votes to stays selected while people vote, and the new choice comes first", async (t) => {
  const host = await poll(t);
  const desk = await openDesk(t, host);
  await voter(t, host, "Piza");
  const waverer = await voter(t, host, "Piza");
  host.write("poll.toml", LUNCH.replace("Piza", "Flatbread"));
  await desk.waitForText('2 votes for "Piza" no longer count');
  const choice = desk.getByLabel("Choice");
  assert.equal(await choice.evaluate((select) => select.value), "Flatbread");

  await choice.evaluate((select) => {
    select.focus();
    select.value = "Salad";
  });
  await waverer.button("Soup").tap();
  await desk.waitForText('1 vote for "Piza" no longer counts');
  assert.equal(await choice.evaluate((select) => select === document.activeElement && select.value), "Salad");
  await desk.button("Move them to").click();
  await host.waitForFrame((frame) => lunchTally(frame) === "1,0,1");
});

test("typed values, selections, the focus and open lists outlast a change of scene and an edit", async (t) => {
  const scenes = Array.from({ length: 30 }, (_, index) => `{ label = "Part ${index + 1}" }`);
  const file = `scene = [${scenes}, { leaderboard = true }]${GAME_APP}`;
  const host = await sage(t, "host game.toml", { "game.toml": file });
  const desk = await openDesk(t, host);
  await desk.getByText("Nicknames (0)").click();
  await desk.getByLabel("Text").fill("Hello");
  await desk.getByLabel("Who").evaluate((select) => (select.value = "blue"));
  await desk
    .getByLabel("red move")
    .getByLabel("Value")
    .evaluate((select) => (select.value = "right"));
  await desk.getByLabel("red tilt").getByLabel("Value").fill("12.5");
  await desk
    .getByLabel("red tilt")
    .getByLabel("Value")
    .evaluate((input) => input.setSelectionRange(1, 3));

  await order(host, "next");
  await desk.waitForText("Scene 2 of 31");
  await desk.getByLabel("Scenes").evaluate((list) => (list.scrollTop = 300));
  const edited = file
    .replace('["left", "middle", "right"]', '["right", "up", "middle", "left"]')
    .replace('{ name = "red" }, { name = "blue" }', '{ name = "blue" }, { name = "green" }, { name = "red" }')
    .replace("Part 30", "The end");
  host.write("game.toml", edited);
  await desk.getByLabel("green move").waitFor();
  const valueOf = (field) => field.evaluate((field) => field.value);
  assert.deepEqual(
    {
      text: await valueOf(desk.getByLabel("Text")),
      who: await valueOf(desk.getByLabel("Who")),
      move: await valueOf(desk.getByLabel("red move").getByLabel("Value")),
      tilt: await valueOf(desk.getByLabel("red tilt").getByLabel("Value")),
      selected: await desk.evaluate(() => [document.activeElement.selectionStart, document.activeElement.selectionEnd]),
      scrolled: await desk.getByLabel("Scenes").evaluate((list) => list.scrollTop),
      openLists: await desk.locator("details[open]").count(),
    },
    { text: "Hello", who: "blue", move: "right", tilt: "12.5", selected: [1, 3], scrolled: 300, openLists: 1 },
  );
});

test("the address stays selected while people join", async (t) => {
  const host = await poll(t);
  const desk = await openDesk(t, host);
  const address = await desk.locator("#summary").evaluate(({ lastChild }) => {
    getSelection().setBaseAndExtent(lastChild, lastChild.data.indexOf("http"), lastChild, lastChild.length);
    return String(getSelection());
  });
  await voter(t, host, "Soup");
  await desk.waitForText("1 playing · 1 node");
  assert.match(address, /^http/);
  assert.equal(await desk.evaluate(() => String(getSelection())), address);
});

test("a late answer to an earlier poll does not take the desk back", async (t) => {
  const host = await quiz(t);
  const desk = await openDesk(t, host);
  await desk.evaluate(() => {
    const realFetch = fetch;
    window.fetch = async (url, request) => {
      window.fetch = realFetch;
      const state = await (await realFetch(url, request)).json();
      await new Promise((resolve) => (window.deliver = resolve));
      return { ok: true, status: 200, json: async () => state };
    };
  });
  await eventually(() => desk.evaluate(() => Boolean(window.deliver)));
  await desk.button("Next").click();
  await desk.waitForText("Scene 2 of 5");
  const shown = await desk.evaluate(async () => {
    window.deliver();
    await new Promise((resolve) => setTimeout(resolve));
    return document.body.innerText.match(/Scene \d of 5/)[0];
  });
  assert.equal(shown, "Scene 2 of 5");
});

test("a double tap on Dismiss does not reach the notice that takes its place", async (t) => {
  const host = await poll(t);
  const desk = await openDesk(t, host, ON_A_PHONE);
  await voter(t, host, "Piza");
  await voter(t, host, "Soup");
  host.write("poll.toml", LUNCH.replace("Piza", "Pizza").replace("Lunch?", "Dinner?"));
  await desk.button("Reset them").waitFor();
  const stranded = desk.locator("li", { hasText: "no longer counts, since" });
  const point = await pressTwice(desk, "tap", buttonIn(stranded, "Dismiss"), () => stranded.waitUntilGone());
  assert.deepEqual(await desk.commands(), ["dismiss"]);
  assert.match(await buttonAt(desk, point), /Reset them|Keep them/);

  await desk.button("Reset them").tap();
  await host.waitForFrame((frame) => weight(frame, "lunch") === 0);
});

test("a double click on Next is one step, and a later click is another", async (t) => {
  const host = await quiz(t);
  const desk = await openDesk(t, host);
  await pressTwice(desk, "click", desk.button("Next"), () => desk.waitForText("Scene 2 of 5"));
  assert.deepEqual(await desk.commands(), ["next"]);
  await desk.button("Next").click();
  await desk.waitForText("Scene 3 of 5");
});

test("a double tap does not turn a switch back, and each of two quick presses counts", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": GAME_APP });
  const desk = await openDesk(t, host, ON_A_PHONE);
  await pressTwice(desk, "tap", desk.button("Close voting"), async () => {
    await desk.button("Open voting").waitFor();
    // The browser then counts the second tap as a first, as some phones always do.
    await waitForRefreshes(desk);
  });
  assert.deepEqual(await desk.commands(), ["close"]);
  await pressTwice(desk, "tap", buttonIn(desk.getByLabel("red fire"), "Press"), () => {});
  assert.deepEqual(await desk.commands(), ["close", "press", "press"]);
  await desk.button("Open voting").tap();
  await desk.waitForText("Open, and shown to the room");
});

test("a notice that comes up under a finger does not take its tap", async (t) => {
  const host = await poll(t);
  const desk = await openDesk(t, host, ON_A_PHONE);
  await voter(t, host, "Soup");
  // The finger is on its way to a button at the foot of the screen.
  await desk.button("Start afresh").evaluate((button) => button.scrollIntoView({ block: "end" }));
  await desk.evaluate(() => scrollBy(0, 12));
  const point = await aimAt(desk.button("Start afresh"));
  await inAnInstant(desk, async () => {
    host.write("poll.toml", LUNCH.replace("Lunch?", "Dinner?"));
    await desk.button("Reset them").waitFor();
    await pressAt(desk, "tap", point);
  });
  assert.deepEqual(await desk.commands(), []);
  assert.match(await buttonAt(desk, point), /Reset them|Keep them/);
});

test("a double tap on Undo in the history takes back one order", async (t) => {
  const host = await poll(t);
  const desk = await openDesk(t, host, ON_A_PHONE);
  for (const choice of ["Soup", "Piza", "Salad"]) {
    await voter(t, host, choice);
    await order(host, "reset");
  }
  await desk.getByText("History (3)").tap();
  const newest = buttonIn(desk.getByLabel("History"), "Undo").nth(0);
  await newest.evaluate((button) => button.scrollIntoView({ block: "center" }));
  const point = await pressTwice(desk, "tap", newest, () => desk.waitForText("History (2)"));
  assert.deepEqual(await desk.commands(), ["undo"]);
  assert.equal(await buttonAt(desk, point), "Undo");
  await host.waitForFrame((frame) => lunchTally(frame) === "0,0,1");
});

test("a held key is one press", async (t) => {
  const host = await quiz(t);
  const desk = await openDesk(t, host);
  await desk.button("Next").evaluate((button) => button.focus());
  for (const key of ["Enter", "PageDown"]) {
    await desk.keyboard.down(key);
    await waitForRefreshes(desk);
    await desk.keyboard.down(key);
    await desk.keyboard.up(key);
  }
  await desk.waitForText("Scene 3 of 5");
  assert.deepEqual(await desk.commands(), ["next", "next"]);
});

test("a clicker's quick presses all count, and its reveal is for the scene that they lead to", async (t) => {
  const host = await quiz(t);
  const desk = await openDesk(t, host);
  await desk.evaluate(() => {
    for (const key of ["PageDown", "PageDown", "b", "PageDown"]) dispatchEvent(new KeyboardEvent("keydown", { key }));
  });
  await desk.waitForText("Scene 4 of 5");
  const [, query] = await host.waitForLog(/desk(\?token=\S+)/);
  const state = await (await fetch(`${host.url}/desk/state${query}`)).json();
  const revealed = state.apps[0].host.scenes.filter((scene) => scene.correct && scene.is_revealed);
  assert.deepEqual(
    revealed.map(({ name }) => name),
    ["Two?"],
  );
});

test("a clicker reveals with Caps Lock on", async (t) => {
  const desk = await openDesk(t, await quiz(t));
  for (const key of ["PageDown", "B"]) await desk.keyboard.press(key);
  await eventually(async () => String(await desk.commands()) === "next,reveal", "both orders");
});

test("while keys are armed no key works a control, whichever has the focus", async (t) => {
  const keys = `output = [{ type = "keys", key = [{ group = "red", action = "fire", key = "Space" }] }]`;
  const host = await sage(t, "host game.toml", { "game.toml": `${GAME_APP}\n${keys}` });
  const desk = await openDesk(t, host);
  await order(host, "lock");
  await desk.button("Unlock joins").waitFor();
  await desk.button("Arm keys").click();
  await desk.button("Disarm keys").waitFor();
  await waitForRefreshes(desk);
  const buttons = ["Unlock joins", "Disarm keys", "Start afresh"].map((name) => desk.button(name));
  const field = desk.getByLabel("red tilt").getByLabel("Value");
  await field.fill("5");
  for (const control of [...buttons, desk.getByLabel("Details"), field])
    for (const key of ["Space", "Enter"]) await control.press(key);
  await desk.button("Disarm keys").click();
  await desk.button("Arm keys").waitFor();
  assert.deepEqual(await desk.commands(), ["arm", "disarm"]);
  assert.equal(await desk.getByLabel("Details").evaluate((box) => box.checked), false);
});

test("a node's death is in view on a desk that is scrolled down, once, until the node is back", async (t) => {
  const host = await sage(t, "host poll.toml quiz.toml", { "poll.toml": LUNCH, "quiz.toml": QUIZ });
  const helper = await sage(t, `serve --name helper --peer ${host.listen}`);
  const desk = await openDesk(t, host, ON_A_PHONE);
  await desk.waitForText("2 nodes");
  await desk.evaluate(() => scrollTo(0, 600));
  await helper.kill();
  const warning = desk.getByLabel("Notices").locator("li", { hasText: "helper" });
  await warning.waitFor();
  await waitForRefreshes(desk);
  await desk.saveScreenshot("desk-phone-lost-node");
  const { top, bottom } = await warning.boundingBox();
  assert.ok(top >= 0 && bottom <= 640, `the warning is at ${top}`);
  assert.ok((await desk.evaluate(() => scrollY)) > 0);
  const texts = await desk.getByLabel("Notices").locator("li").allTextContents();
  assert.deepEqual(texts, [...new Set(texts)]);
  await helper.start();
  await warning.waitUntilGone();
});

test("controls do not jump back and forth with a text that wraps", async (t) => {
  const host = await poll(t);
  const desk = await openDesk(t, host, ON_A_PHONE);
  const place = () => desk.button("Send cue").evaluate((button) => button.offsetTop);
  const underShortText = await place();
  await order(host, `cue?text=${"Hold up your phone. ".repeat(5)}`);
  await desk.waitForText("Hold up your phone");
  const underLongText = await place();
  await order(host, "cue");
  await desk.waitForText("No cue");
  assert.ok(underLongText > underShortText);
  assert.equal(await place(), underLongText);
});

/** What is too small to touch, sticks out of the screen, has its text cut off, or lies over another control. */
const layoutFaults = (desk) =>
  desk.evaluate(() => {
    const faults = document.documentElement.scrollWidth > 360 ? ["the page scrolls sideways"] : [];
    const controls = [...document.querySelectorAll("a, button, select, summary, label, input:not([type=checkbox])")];
    const layerOf = (control) => control.closest(".scrolls, #page");
    for (const control of controls.filter((control) => control.offsetWidth)) {
      const name = control.ariaLabel ?? control.textContent;
      const box = control.getBoundingClientRect();
      if (box.width < 43.5 || box.height < 43.5) faults.push(`${name} is small`);
      if (box.left < 0 || box.right > 360) faults.push(`${name} sticks out`);
      if (control.matches("a, button") && control.scrollWidth > control.clientWidth) faults.push(`${name} is cut off`);
      const overlaps = ({ left, right, top, bottom }) =>
        left < box.right - 1 && right > box.left + 1 && top < box.bottom - 1 && bottom > box.top + 1;
      const neighbours = controls.filter((other) => other !== control && layerOf(other) === layerOf(control));
      if (neighbours.some((other) => overlaps(other.getBoundingClientRect()))) faults.push(`${name} overlaps`);
    }
    return faults;
  });

test("a question's first frame moves no control", async (t) => {
  const choices = JSON.stringify([
    "Because a slow link cannot be told from a dead peer",
    "Because it is polite to wait",
  ]);
  const host = await sage(t, "host quiz.toml", {
    "quiz.toml": QUIZ.replace('["Yes", "No"], correct = "Yes"', choices),
  });
  const desk = await openDesk(t, host, ON_A_PHONE);
  await desk.evaluate(() => {
    const realFetch = fetch;
    window.isFrameLate = true;
    window.fetch = async (url, request) => {
      const answer = await realFetch(url, request);
      if (!window.isFrameLate || !url.includes("/desk/state")) return answer;
      const state = await answer.json();
      state.apps[0].host.frame.groups.all.actions = {};
      return { ok: true, status: 200, json: async () => state };
    };
  });
  await waitForRefreshes(desk);
  await order(host, "next");
  await desk.waitForText("Scene 2 of 5");
  const place = () => desk.button("Close voting").evaluate((button) => button.offsetTop);
  const beforeTheFrame = await place();
  await desk.evaluate(() => (window.isFrameLate = false));
  await waitForRefreshes(desk);
  assert.equal(await place(), beforeTheFrame);
});

test("on a phone every control fits and can be touched, and a notice is seen from anywhere", async (t) => {
  const example = (name) =>
    readFileSync(new URL(`../../node/apps/${name}.toml`, import.meta.url), "utf8").replace(/^screen.*/m, "");
  const files = { "quiz.toml": example("quiz"), "pong.toml": example("pong"), "lights.toml": example("lights") };
  const host = await sage(t, "host quiz.toml pong.toml lights.toml", files);
  const desk = await openDesk(t, host, ON_A_PHONE);
  await order(host, "show?app=quiz");
  const page = await player(t, host, "W".repeat(24));
  await order(host, "next?app=quiz");
  await page.button("Earth").tap();
  await page.waitForText("Your vote is counted");
  await order(host, "close?app=quiz");
  await desk.getByText("Nicknames (1)").tap();
  await desk.saveScreenshot("desk-phone-nicknames");
  host.write("quiz.toml", files["quiz.toml"].replace('"Earth"', '"The planet on which this quiz is being played"'));
  await desk.button("Move them to").waitFor();
  assert.deepEqual(await layoutFaults(desk), []);

  await order(host, "afresh?app=quiz");
  await desk.getByLabel("quiz", { exact: true }).getByText("History (1)").tap();
  await desk.getByLabel("quiz", { exact: true }).getByText("Archives").tap();
  await desk.getByLabel("Archives").getByText("Players CSV").waitFor();
  assert.deepEqual(await layoutFaults(desk), []);
  await desk.getByLabel("Archives").evaluate((list) => list.scrollIntoView({ block: "nearest" }));
  await desk.saveScreenshot("desk-phone-archives");
  for (const top of [0, 1000, 100_000]) {
    await desk.evaluate((top) => scrollTo(0, top), top);
    const box = await buttonIn(desk.getByLabel("Notices"), "Undo").boundingBox();
    assert.ok(box.top >= 0 && box.bottom <= 640, `scrolled to ${top}, Undo is at ${box.top}`);
  }
});
