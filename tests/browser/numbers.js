// A typed number is the same on every phone, and every page shows it as it was meant.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, open, order, phone, sage, speaking } from "./harness.js";

function ask(t, keys, top = "") {
  const file = `name = "quiz"\n${top}\n[[scene]]\nname = "q"\nquestion = "How far is it?"\n${keys}`;
  return sage(t, "host quiz.toml", { "quiz.toml": file });
}

const field = (page) => page.locator(".number input");
const fieldText = (page) => field(page).evaluate((input) => input.value);
const tapSend = (page) => page.locator("form > .key").tap();
const counted = (page) => page.locator(".receipt.done").waitFor();
const result = (frame) => frame.groups.all.actions.q;

async function send(page, text) {
  await field(page).fill(text);
  await tapSend(page);
}

/** Notes the value of each ballot that a page sends from now on, in `sentValues`. */
const watchBallots = (page) =>
  page.evaluate(() => {
    window.sentValues = [];
    const { send } = WebSocket.prototype;
    WebSocket.prototype.send = function (text) {
      if (JSON.parse(text).action) window.sentValues.push(JSON.parse(text).value);
      send.call(this, text);
    };
  });

test("a German 42,195 stays that, however often it is sent", async (t) => {
  const host = await ask(t, "range = [0, 100000]");
  const page = await phone(t, host.url, { ...speaking("de"), viewport: { width: 320, height: 454 } });
  await field(page).fill("42,195");
  await watchBallots(page);
  await tapSend(page);
  await tapSend(page);
  assert.deepEqual(await page.evaluate(() => window.sentValues), []);
  await page.waitForText("Welche Zahl ist gemeint?");
  await page.saveScreenshot("number-which");
  await page.button("42,195").tap();
  await counted(page);
  await tapSend(page);
  assert.deepEqual(await page.evaluate(() => [...new Set(window.sentValues)]), [42.195]);

  await page.reload();
  await counted(page);
  assert.equal(await fieldText(page), "42,195");
  await watchBallots(page);
  await tapSend(page);
  await eventually(() => page.evaluate(() => window.sentValues.length));
  assert.equal(await page.evaluate(() => window.sentValues[0]), 42.195);
  await host.waitForFrame((frame) => result(frame).value === 42.195);
});

test("300.000 is asked about on every phone, and is not where the range decides", async (t) => {
  const host = await ask(t, "range = [0, 1000000]", 'language = "pt"');
  const pages = [];
  for (const language of ["pt-BR", "en-US", "fr"]) pages.push(await phone(t, host.url, speaking(language)));
  for (const page of pages) {
    await send(page, "300.000");
    await page.waitForText("Qual você quer dizer?");
    assert.deepEqual(await page.locator(".readings button").allTextContents(), ["300", "300000"]);
    await page.button("300000").tap();
  }
  await host.waitForFrame((frame) => result(frame).weight === 3 && result(frame).value === 300000);

  const narrow = await ask(t, "range = [1000, 1000000]");
  for (const page of pages) {
    await page.goto(narrow.url);
    await send(page, "300.000");
  }
  await narrow.waitForFrame((frame) => result(frame).weight === 3 && result(frame).value === 300000);
});

test("any script's digits and grouping are read", async (t) => {
  const host = await ask(t, "range = [-1000000, 1000000]");
  const page = await phone(t, host.url);
  for (const [typed, number] of [
    ["२५०००", 25000],
    ["1,00,000", 100000],
    ["−12’345.5", -12345.5],
    ["٣٫١٤٢", 3.142],
  ]) {
    await send(page, typed);
    await host.waitForFrame((frame) => result(frame).value === number);
    assert.equal(await fieldText(page), String(number));
  }
});

test("the phone and the projector show numbers whole, in the page's language", async (t) => {
  const host = await ask(t, "range = [0, 2000000000]\ncorrect = 299792458.1", 'language = "de"');
  const page = await phone(t, host.url);
  const screen = await open(t, `${host.url}/screen`);
  for (const view of [page, screen]) await view.waitForText("Eine Zahl von 0 bis 2.000.000.000");
  await send(page, "299.792.458,1");
  await counted(page);
  await order(host, "reveal");
  for (const view of [page, screen]) await view.waitForText("299.792.458,1");
  await page.locator('.verdict[data-right="true"]').waitFor();
  await page.reload();
  await eventually(async () => (await fieldText(page)) === "299792458,1");
  await page.saveScreenshot("number-exact-phone");
  await screen.saveScreenshot("number-exact-screen");
});

/** The counts of the bars that have the colour of a right answer. */
const greenCounts = (screen) =>
  screen.evaluate(() => {
    const color = (element) => getComputedStyle(element).backgroundColor;
    const green = color(document.querySelector(".answer"));
    const bars = [...document.querySelectorAll(".histogram i")].filter((bar) => color(bar) === green);
    return bars.map((bar) => Number(bar.previousElementSibling.textContent)).filter(Boolean);
  });

for (const [correct, answers, expected] of [
  ["88", ["85", "86", "120"], []],
  ["88", ["84", "88.5", "92"], []],
  ["[85, 91]", ["86", "87", "92", "120"], [2]],
]) {
  test(`with correct = ${correct} and the answers ${answers.join(", ")}, no wrong one looks right`, async (t) => {
    const host = await ask(
      t,
      `range = [0, 200]\ncorrect = ${correct}`,
      'group = [{ name = "all", color = "#4ade80" }]',
    );
    for (const answer of answers) {
      const page = await phone(t, host.url);
      await send(page, answer);
      await counted(page);
    }
    await order(host, "reveal");
    const screen = await open(t, `${host.url}/screen`);
    await screen.waitForText("The answer");
    await screen.saveScreenshot(`histogram-${answers.join("-")}`);
    assert.deepEqual(await greenCounts(screen), expected);
    await screen.locator(".histogram u").nth(0).waitFor();
  });
}
