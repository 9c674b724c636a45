// The pages that a host has served go on with its standby.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, GAME_APP, open, phone, sage, weight } from "./harness.js";

const HOST = "host game.toml --key secret";
const FILES = { "game.toml": GAME_APP };

async function pair(t) {
  const first = await sage(t, `${HOST} --name stage-left`, FILES);
  await first.waitForFrame(() => true);
  const second = await sage(t, `${HOST} --name stage-right --peer ${first.listen}`, FILES);
  const [, link] = await first.waitForLog(/desk is at (\S+)/);
  const desk = await open(t, link);
  await desk.waitForText("stands by, in step");
  return { first, second, desk };
}

// A page cannot be asked anything while it loads.
const arrival = (page, node) =>
  eventually(async () => (await page.evaluate(() => location.host).catch(() => "")) === node.http, "the page to move");

for (const signal of ["SIGKILL", "SIGSTOP"]) {
  test(`a phone, the projector and the desk follow the show after ${signal}`, async (t) => {
    const { first, second, desk } = await pair(t);
    const screen = await open(t, `${first.url}/screen`);
    await screen.waitForText(first.http);
    const voter = await phone(t, `${first.url}/?group=red`);
    await voter.button("yes").tap();
    await voter.waitForText("Your vote is counted");
    await desk.saveScreenshot("standby-in-step");

    first.signal(signal);
    await second.waitForLog(/takes "game" over/);
    await second.waitForFrame((frame) => weight(frame, "poll") === 1);
    // A phone that had only one link puts its controls away until it has joined the standby.
    await voter.waitForText("Connected");
    await voter.button("no").tap();
    const frame = await second.waitForFrame((frame) => frame.groups.red.actions.poll.value === "no");
    assert.equal(weight(frame, "poll"), 1);

    await arrival(screen, second);
    await screen.waitForText(second.http);
    const qr = await screen.evaluate(() => decodeURIComponent(document.getElementById("qr").src));
    assert.ok(qr.includes(`text=${second.url}/`), qr);
    await arrival(desk, second);
    await desk.waitForText("The show stops if this node fails");
    await desk.saveScreenshot("standby-alone");
  });
}

test("Hand over moves the show, and the desk still gives orders", async (t) => {
  const { second, desk } = await pair(t);
  await desk.button("Hand over").click();
  await desk.waitForText("this one stands by, in step");
  await desk.saveScreenshot("standby-handed-over");
  await desk.button("Hide results").click();
  await second.waitForFrame((frame) => frame.groups.red.actions.poll.hidden);
});
