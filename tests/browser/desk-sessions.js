// Sessions from the desk: undo, nicknames, archives, and a quiz that waits for its operator.

import assert from "node:assert/strict";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { order, phone, sage, weight } from "./harness.js";
import { buttonIn, LUNCH, lunchTally, openDesk, player, QUIZ, voter } from "./operator.js";

const poll = (t) => sage(t, "host poll.toml", { "poll.toml": LUNCH });
const quiz = (t, file = QUIZ) => sage(t, "host quiz.toml", { "quiz.toml": file });
const pressInNotice = (desk, name) => buttonIn(desk.getByLabel("Notices"), name).click();

/** Has the desk note each question that it asks, and get this answer. */
const answerDialogs = (desk, answer) =>
  desk.evaluate((answer) => {
    window.questions = [];
    window.confirm = (question) => window.questions.push(question) && answer;
  }, answer);
const questionsOf = (desk) => desk.evaluate(() => window.questions);

async function download(desk, link) {
  for (const name of readdirSync(desk.downloads)) rmSync(join(desk.downloads, name));
  await link.click();
  return desk.waitForDownload(".csv");
}

test("a reset asks nothing, and is undone from its notice or later from the history", async (t) => {
  const host = await poll(t);
  const desk = await openDesk(t, host);
  await answerDialogs(desk, false);
  await voter(t, host, "Soup");
  await desk.button("Reset").click();
  await host.waitForFrame((frame) => weight(frame, "lunch") === 0);
  await pressInNotice(desk, "Undo");
  await host.waitForFrame((frame) => lunchTally(frame) === "1,0,0");

  await desk.button("Reset").click();
  await desk.waitForText("History (1)");
  await pressInNotice(desk, "Dismiss");
  await desk.getByLabel("Notices").locator("li").waitUntilGone();
  await voter(t, host, "Salad");
  await desk.getByText("History (1)").click();
  await buttonIn(desk.getByLabel("History"), "Undo").click();
  await host.waitForFrame((frame) => lunchTally(frame) === "1,0,1");
  await desk.waitForText("There is nothing to undo");
  assert.deepEqual(await questionsOf(desk), []);
});

test("Reset them reaches only the votes from before the edit", async (t) => {
  const host = await poll(t);
  const desk = await openDesk(t, host);
  await voter(t, host, "Soup");
  host.write("poll.toml", LUNCH.replace("Lunch?", "Dinner?"));
  await desk.button("Reset them").waitFor();
  await voter(t, host, "Salad");
  await desk.button("Reset them").click();
  await host.waitForFrame((frame) => lunchTally(frame) === "0,0,1");
  await pressInNotice(desk, "Undo");
  await host.waitForFrame((frame) => lunchTally(frame) === "1,0,1");
});

test("the desk brings back the votes of a question that was reworded while the host was stopped", async (t) => {
  const host = await poll(t);
  const desk = await openDesk(t, host);
  await voter(t, host, "Soup");
  await host.kill();
  await desk.waitForText("The host does not answer");
  host.write("poll.toml", LUNCH.replace("Lunch?", "Dinner?"));
  await host.start();
  await desk.button("Bring them back").waitFor();
  await host.waitForFrame((frame) => weight(frame, "lunch") === 0);
  await desk.button("Bring them back").click();
  await host.waitForFrame((frame) => lunchTally(frame) === "1,0,0");
});

test("of two players with one nickname only one loses it, and Undo lets them back", async (t) => {
  const host = await quiz(t);
  const desk = await openDesk(t, host);
  const right = await player(t, host, "Kim");
  const wrong = await player(t, host, "Kim");
  await desk.getByText("Nicknames (2)").click();
  await order(host, "next");
  await right.button("Yes").tap();
  await wrong.button("No").tap();
  await host.waitForFrame((frame) => weight(frame, "One?") === 2);
  await order(host, "reveal");
  await order(host, "go?scene=leaderboard");
  const list = desk.getByLabel("Nicknames");
  await list.getByText("1 point").waitFor();
  const rows = () => list.locator("li > span").allTextContents();
  assert.deepEqual(await rows(), ["Kim0 points", "Kim1 point"], "an open list keeps its order");

  await buttonIn(list.locator("li", { hasText: "0 points" }), "Remove Kim").click();
  await wrong.waitForText("Your nickname was removed");
  await desk.waitForText("Nicknames (1)");
  assert.deepEqual(await rows(), ["Kim1 point"]);
  await pressInNotice(desk, "Undo");
  await desk.waitForText("Nicknames (2)");
  await wrong.waitForText("Kim");
});

test("a quiz whose first scene is timed waits until the operator starts the timer", async (t) => {
  const host = await quiz(t, 'name = "quiz"\nscene = [{ question = "One?", choices = ["Yes", "No"], seconds = 1 }]');
  const desk = await openDesk(t, host);
  const page = await phone(t, host.url);
  await page.waitForText("One?");
  const { tick } = host.frames.at(-1);
  await host.waitForFrame((frame) => frame.tick > tick + 20);
  await desk.saveScreenshot("desk-waiting");
  assert.equal(await page.getByText("Voting is closed").count(), 0);
  await desk.button("Start the timer").click();
  await page.waitForText("Voting is closed");
  await desk.button("Start the timer").waitUntilGone();
});

test("the desk lists the archives, downloads any of them, and resumes the last", async (t) => {
  const host = await quiz(t);
  const desk = await openDesk(t, host);
  await desk.getByText("Archives").click();
  await desk.waitForText("No session has been archived");
  assert.equal(await desk.getByText("Players CSV").count(), 0);
  const ada = await player(t, host, "Ada");
  await order(host, "next");
  await ada.button("Yes").tap();
  await ada.waitForText("Your vote is counted");
  assert.match(await download(desk, desk.getByText("Players CSV")), /Ada/);
  await desk.button("Start afresh").click();
  const archive = (number) => desk.getByLabel("Archives").locator("li", { hasText: `Archive ${number}:` });
  await archive(1).getByText("1 vote").waitFor();

  // The second class has no nicknames, and is ended from elsewhere.
  await order(host, "next");
  await ada.button("No").tap();
  await voter(t, host, "No");
  await host.waitForFrame((frame) => weight(frame, "One?") === 2);
  await order(host, "afresh");
  await archive(2).getByText("2 votes").waitFor();
  await archive(1).evaluate((item) => item.scrollIntoView({ block: "nearest" }));
  await desk.saveScreenshot("desk-archives");
  assert.match(await download(desk, archive(1).getByText("CSV", { exact: true })), /,Yes,1,/);
  assert.match(await download(desk, archive(1).getByText("Players CSV")), /Ada/);
  assert.match(await download(desk, archive(2).getByText("CSV", { exact: true })), /,No,2,/);
  assert.equal(await archive(2).getByText("Players CSV").count(), 0);
  assert.equal(await buttonIn(archive(1), "Resume").count(), 0);

  await buttonIn(archive(2), "Resume").click();
  await host.waitForFrame((frame) => weight(frame, "One?") === 2);
  await ada.getByRole("button", { name: "No", pressed: true }).waitFor();
});

test("once the new session has votes, only the history offers to undo Start afresh, and asks first", async (t) => {
  const host = await poll(t);
  const desk = await openDesk(t, host);
  await answerDialogs(desk, false);
  await voter(t, host, "Soup");
  await order(host, "afresh");
  await pressInNotice(desk, "Undo");
  await host.waitForFrame((frame) => lunchTally(frame) === "1,0,0");
  assert.deepEqual(await questionsOf(desk), []);

  await order(host, "afresh");
  await voter(t, host, "Salad");
  await desk.waitForText("Soup 0 · Piza 0 · Salad 1");
  await desk.getByLabel("Notices").locator("li").waitUntilGone();
  await desk.getByText("History (1)").click();
  const undo = buttonIn(desk.getByLabel("History"), "Undo");
  await undo.click();
  assert.match(String(await questionsOf(desk)), /add the 1 vote of this one/);
  assert.deepEqual(await desk.commands(), ["undo"]);
  await answerDialogs(desk, true);
  await undo.click();
  await host.waitForFrame((frame) => lunchTally(frame) === "1,0,1");
});
