// What a question shows is what the host holds: on a slider, in a share, in long texts and under a nickname.

import assert from "node:assert/strict";
import { test } from "node:test";
import { chromiumOnly, eventually, open, order, phone, sage, setHidden } from "./harness.js";

const hostOf = (t, file) => sage(t, "host app.toml", { "app.toml": `name = "app"\n${file}` });
const counted = (page) => page.waitForText("Your vote is counted");

test("a slider ballot whose drag is cancelled returns to the vote", chromiumOnly("cancelled touch"), async (t) => {
  const host = await hostOf(t, 'action = [{ name = "mood", kind = "ballot", range = [0, 10] }]');
  const page = await phone(t, host.url);
  const slider = page.getByRole("slider");
  const shows = (text) =>
    eventually(async () => (await slider.evaluate((input) => input.getAttribute("aria-valuetext"))) === text, text);
  const cancel = () => page.cdp.send("Input.dispatchTouchEvent", { type: "touchCancel", touchPoints: [] });
  const dragToZero = async () => {
    const { x, y, height } = await slider.boundingBox();
    const touchPoints = [{ x: x + 4, y: y + height / 2 }];
    await page.cdp.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints });
    await shows("0");
  };
  await dragToZero();
  await cancel();
  await shows("not set");

  await page.touch(slider, 0.99);
  await page.lift();
  await counted(page);
  await dragToZero();
  assert.equal(await page.locator(".receipt").evaluate((receipt) => getComputedStyle(receipt).visibility), "hidden");
  await cancel();
  await shows("10");
  await counted(page);

  await dragToZero();
  await setHidden(page, true);
  await shows("10");
  await host.waitForFrame((frame) => frame.groups.all.actions.mood.value === 10);
});

test("a bar is the share of the voters, on the phone and on the projector", async (t) => {
  const host = await hostOf(t, '[[scene]]\nquestion = "When?"\nchoices = ["Mon", "Tue", "Wed", "Thu"]\npick = 3');
  const screen = await open(t, `${host.url}/screen`);
  const pages = [await phone(t, host.url), await phone(t, host.url), await phone(t, host.url)];
  const assertShares = async (expected) => {
    const widths = () => [...document.querySelectorAll(".key i, .bar i")].map((bar) => parseInt(bar.style.width));
    for (const view of [pages[0], screen])
      await eventually(async () => String(await view.evaluate(widths)) === String(expected), `shares of ${expected}`);
  };
  for (const [index, day] of ["Tue", "Tue", "Wed"].entries()) await pages[index].button(day).tap();
  await assertShares([0, 66, 33, 0]);
  for (const page of pages) await page.button("Mon").tap();
  await assertShares([100, 66, 33, 0]);
});

test("a wrong choice does not look right, even if its colour is green", async (t) => {
  const question = 'question = "Which?"\nchoices = ["A", "B"]\ncolors = ["#4ade80", "#ff0000"]\ncorrect = "B"';
  const host = await hostOf(t, `[[scene]]\n${question}`);
  const screen = await open(t, `${host.url}/screen`);
  const page = await phone(t, host.url);
  await page.button("A").tap();
  await counted(page);
  await order(host, "reveal");
  await page.waitForText("Wrong");
  for (const wrong of [page.button("A"), screen.locator(".incorrect i")])
    assert.notEqual(await wrong.evaluate((part) => getComputedStyle(part).backgroundColor), "rgb(74, 222, 128)");
});

/** The texts that are cut off by their own box, or that reach past the side of the window. */
function cutOff() {
  const isCut = (part) =>
    part.scrollWidth > part.clientWidth + 1 ||
    (part.matches(".key, .bar") && part.scrollHeight > part.clientHeight + 1) ||
    part.getBoundingClientRect().right > innerWidth;
  return [...document.querySelectorAll("main :is(h1, h2, .key, .bar)")].filter(isCut).map((part) => part.textContent);
}

/** An element's text, as the browser has broken it into lines. */
function linesOf({ firstChild: text }) {
  const lines = new Map();
  for (const { 0: word, index } of text.data.matchAll(/\S+/g)) {
    const range = new Range();
    range.setStart(text, index);
    range.setEnd(text, index + word.length);
    const { bottom } = range.getBoundingClientRect();
    lines.set(bottom, [...(lines.get(bottom) ?? []), word]);
  }
  return [...lines.values()].map((words) => words.join(" "));
}

test("a question keeps its two lines, and choices that are sentences can be read and reached", async (t) => {
  const sentence =
    "because the two replicas cannot tell a slow link from a dead peer, and so each of them has to choose between answering now and answering correctly later on";
  const choices = Array.from("ABCDEFG", (letter) => `${letter}: ${sentence}`);
  const question = `question = "A link fails.\\nWhy wait?"\nchoices = ${JSON.stringify(choices)}`;
  const host = await hostOf(t, `[[scene]]\n${question}\ncorrect = ${JSON.stringify(choices[6])}`);
  const screen = await open(t, `${host.url}/screen`);
  const upright = await phone(t, host.url, { viewport: { width: 320, height: 454 } });
  const sideways = await phone(t, host.url, { viewport: { width: 568, height: 270 } });
  for (const [name, view] of Object.entries({ screen, upright, sideways })) {
    const heading = view.locator("main :is(h1, h2)", { hasText: "Why wait?" });
    assert.deepEqual(await heading.evaluate(linesOf), ["A link fails.", "Why wait?"], name);
    await view.saveScreenshot(`sentences-${name}`);
    assert.deepEqual(await view.evaluate(cutOff), [], name);
  }
  for (const page of [upright, sideways]) {
    assert.ok((await page.button(choices[6]).boundingBox()).width > 250);
    await page.button(choices[6]).tap();
    await counted(page);
  }
  await order(host, "reveal");
  await upright.waitForText("Right!");
  await upright.saveScreenshot("sentences-revealed");
  const verdictTop = (await upright.locator(".verdict").boundingBox()).top;
  assert.ok(verdictTop > 0 && verdictTop < 300, `the verdict is at ${verdictTop}`);
});

const NAMED_QUIZ = `[[scene]]\nlabel = "Welcome"\n[[scene]]\nname = "q"\nquestion = "Which?"\nchoices = ["A", "B"]
[[scene]]\nleaderboard = true`;

async function saveNickname(page, nickname) {
  await page.getByLabel("Your nickname").fill(nickname);
  await page.button("Save").tap();
}

test("a nickname that shows nothing is refused with the reason", async (t) => {
  const page = await phone(t, (await hostOf(t, NAMED_QUIZ)).url);
  await saveNickname(page, "\u3164");
  await page.waitForText("A nickname has 1 to 24 visible characters.");
  await saveNickname(page, "Kim");
  await page.locator("#standing", { hasText: "Kim" }).waitFor();
  assert.equal(await page.locator("#note").textContent(), "");
});

test("a new session leaves nothing of the rehearsal on a phone", async (t) => {
  const host = await hostOf(t, NAMED_QUIZ);
  const page = await phone(t, host.url);
  await saveNickname(page, "Kim");
  await order(host, "next");
  await page.button("A").tap();
  await counted(page);
  await order(host, "afresh");
  await page.locator("#standing", { hasText: "Kim" }).waitUntilGone();
  assert.equal(await page.getByLabel("Your nickname").evaluate((field) => field.value), "");
  await order(host, "next");
  await page.waitForText("0 voted");
  assert.equal(await page.getByRole("button", { pressed: true }).count(), 0);
});

test("after an undo a phone shows what the host holds again", async (t) => {
  const host = await hostOf(t, NAMED_QUIZ);
  const page = await phone(t, host.url);
  const named = page.locator("#standing", { hasText: "Kim" });
  const voted = page.getByRole("button", { name: "A", pressed: true });
  await saveNickname(page, "Kim");
  await named.waitFor();
  await order(host, "next");
  await page.button("A").tap();
  await counted(page);
  for (const [words, lost] of [
    ["unname?value=Kim", named],
    ["reset?action=q", voted],
    ["afresh", named],
  ]) {
    await order(host, words);
    await lost.waitUntilGone();
    await order(host, "undo");
    await named.waitFor();
    await voted.waitFor();
    assert.equal(await page.locator(".receipt").textContent(), "✓ Your vote is counted", words);
  }
});
