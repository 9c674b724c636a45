// A teacher with one phone, from a bare `sage-node` to the results of a quiz of their own.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, MARKUP, open, phone, readQr, sage, sageOn } from "./harness.js";
import { devices } from "./lan.js";
import { LUNCH, ON_A_PHONE, player } from "./operator.js";

const openStartPage = async (t, node) => open(t, (await node.waitForLog(/start page is at (\S+)/))[1], ON_A_PHONE);
const fitsItsWidth = async (page) => assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);

test("a quiz is written, helped by a second device, played and downloaded, with no terminal", async (t) => {
  const teacher = await sage(t, "serve --name teacher");
  const page = await openStartPage(t, teacher);
  await page.waitForText("It is ready to help");
  await fitsItsWidth(page);
  await page.saveScreenshot("start");
  await page.getByLabel("Title").fill("Rivers");
  await page.button("New quiz").tap();
  await page.waitForText("0 playing");
  assert.equal((await readQr(page.getByLabel("Your show").locator("img"))).data, teacher.url);
  await page.saveScreenshot("start-hosting");
  assert.doesNotMatch(await page.url(), /#/);

  await page.button("Edit").tap();
  const scenes = page.locator(".editor");
  for (const sample of ["Which planet", "Which two", "How many keys", "How hard"]) {
    await scenes.locator(".entry > :first-child", { hasText: sample }).tap();
    await page.button("Remove this scene").tap();
    await scenes.getByText(sample).waitUntilGone();
  }
  await page.button("Add a question").tap();
  await page.locator(".fields textarea").fill("Which river is the longest?");
  await page.getByLabel("Choice 1", { exact: true }).fill("Tagus");
  await page.getByLabel("Choice 2", { exact: true }).fill("Nile");
  await page.button("Choice 2: Correct").tap();
  await page.waitForText("Not saved");
  await fitsItsWidth(page);
  await page.saveScreenshot("editor-question");
  await page.button("Save").tap();
  await page.waitForText("Edit 1 of");
  const file = readFileSync(join(teacher.folder, "Sage/Rivers.toml"), "utf8");
  assert.match(file, /^# A quiz\./);
  assert.match(file, /longest\?"\nchoices = \["Tagus", "Nile"\]\ncorrect = "Nile"\n\n\[\[scene\]\]\nleaderboard/);

  const helper = await sageOn(t, devices[0], `--name tablet --peer ${teacher.listen}`);
  await page.waitForText("tablet");
  await page.getByLabel("Notices").button("Accept").tap();
  await page.waitForText("survives the loss of any one node");
  assert.equal((await helper.status()).hosting[0].role, "standby");

  const ada = await player(t, teacher, "Ada");
  await page.button("Next").tap();
  await ada.button("Nile").tap();
  await ada.waitForText("counted");
  await page.getByRole("button", { name: "Reveal" }).nth(0).tap();
  await ada.waitForText("Right");
  await page.reload();
  assert.equal(await page.url(), `${teacher.url}/desk`);
  await page.button("Players CSV").tap();
  assert.match(await page.waitForDownload(".csv"), /Ada,1,Nile/);

  await page.evaluate(() => history.back());
  await page.button("End the show").tap();
  await page.button("Host Rivers").waitFor();
  await eventually(async () => !(await helper.status()).hosting);
});

test("a device lists the shows on its network, says what it does for them, and its user plays in one", async (t) => {
  const files = { "lunch.toml": `title = '${MARKUP}'\n${LUNCH}` };
  const host = await sageOn(t, devices[1], "lunch.toml --name canteen", files);
  const node = await sage(t, "serve");
  const page = await openStartPage(t, node);
  await page.getByText("A show is missing").tap();
  await page.getByLabel("192.168.1.20:8400").fill(host.http);
  await page.button("Find it").tap();
  await page.waitForText("Waiting for canteen to accept this node");
  await page.saveScreenshot("start-guest");
  const link = await page
    .getByLabel("On the network")
    .getByText("Play")
    .evaluate((link) => link.href);
  await (await phone(t, link)).button("Soup").tap();
  await host.waitForFrame((frame) => frame.groups.all.actions.lunch.value === "Soup");

  await page.button("Stop helping").tap();
  await page.waitForText("It does not help any show");
  await eventually(async () => (await host.status()).nodes.length === 1);
});

test("a picked file is kept as a saved show, and a broken one is refused by its line", async (t) => {
  const node = await sage(t, "serve");
  const page = await openStartPage(t, node);
  await page.button("Open a file…").waitFor();
  const pick = (text) =>
    page.evaluate((text) => {
      const picked = new DataTransfer();
      picked.items.add(new File([text], "lunch.toml"));
      const input = Object.assign(document.getElementById("file"), { files: picked.files });
      input.dispatchEvent(new Event("change"));
    }, text);
  await pick(`${LUNCH}\nspeed = 1`);
  await page.waitForText("lunch.toml:8:1");
  await page.locator("main:not([inert])").waitFor();
  await pick(`title = '${MARKUP}'\n${LUNCH}`);
  await page.getByLabel("Your show").waitForText(MARKUP);
  await page.button("End the show").tap();
  await page.getByLabel("Saved shows").waitForText(MARKUP);

  await page.reload();
  await page.button("Pong").tap();
  await page.waitForText("12 playing");
  await node.kill();
  await page.waitForText("Sage has stopped");
});
