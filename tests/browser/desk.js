// An evening from the desk: a game, a poll, and lights.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { eventually, MARKUP, open, phone, sage, setHidden, weight } from "./harness.js";

const example = (name) =>
  readFileSync(new URL(`../../node/apps/${name}.toml`, import.meta.url), "utf8").replace(/^screen.*/m, "");
const EVENING = Object.fromEntries(["pong", "poll", "lights"].map((name) => [`${name}.toml`, example(name)]));

async function evening(t) {
  const host = await sage(t, "host pong.toml poll.toml lights.toml", EVENING);
  const [, link] = await host.waitForLog(/desk is at (\S+)/);
  const desk = await open(t, link, { viewport: { width: 1280, height: 1000 } });
  const press = (part, name) =>
    desk.getByLabel(part, { exact: true }).getByRole("button", { name, exact: true }).click();
  return { host, desk, link, press };
}

test("the phones follow the desk through a game, a secret poll and the lights", async (t) => {
  const { host, desk, press } = await evening(t);
  await sage(t, `serve --class low --peer ${host.listen}`);
  await press("pong", "Show on phones");
  const [page, screen] = [await phone(t, host.url), await open(t, `${host.url}/screen`)];
  await page.touch(page.button("Left"));
  await host.waitForFrame((frame) => frame.app === "pong" && weight(frame, "move") === 1);
  await page.lift();
  await desk.waitForText("1 playing · 2 nodes");

  await press("poll encore", "Hide results");
  await press("poll", "Show on phones");
  await page.button("A cover").tap();
  await page.waitForText("Your vote is counted");
  await screen.waitForText("from 1 · results hidden");
  await desk.waitForText("A cover 1");
  await press("poll encore", "Close voting");
  await page.waitForText("Voting is closed");
  await desk.saveScreenshot("desk");
  await page.saveScreenshot("desk-phone-closed");
  await press("poll encore", "Reveal results");
  await screen.locator(".leads", { hasText: "A cover1" }).waitFor();
  await desk.getByLabel("poll", { exact: true }).getByText("Download CSV").click();
  assert.match(
    await desk.waitForDownload(".csv"),
    /poll,all,encore,A cover,1,A cover,1,.*encore be\?,A cover,,,,,\r\n$/,
  );
  await press("poll encore", "Reset");
  await host.waitForFrame((frame) => frame.app === "poll" && weight(frame, "encore") === 0);

  await desk.button("Lock joins").click();
  await desk.button("Unlock joins").waitFor();
  await (await phone(t, host.url)).waitForText("Nobody new can join");
  await press("lights", "Show on phones");
  await page.waitForText("Brightness");
  await desk.getByLabel("all aim").getByLabel("Value").fill("up");
  await press("all aim", "Override");
  await desk.waitForText("takes a list of 2 numbers");
  await desk.getByLabel("all aim").getByLabel("Value").fill("0.5, -1");
  await press("all aim", "Override");
  await host.waitForFrame((frame) => String(frame.groups.all?.actions.aim?.value) === "0.5,-1");
  await desk.waitForText("Held at 0.5, -1");
  await desk.setViewportSize({ width: 390, height: 1400 });
  assert.equal(await desk.evaluate(() => document.documentElement.scrollWidth), 390);
  await desk.saveScreenshot("desk-narrow");
});

test("a phone that sleeps through the change to a poll wakes into it, and its input for the game is gone", async (t) => {
  const { host, press } = await evening(t);
  await press("pong", "Show on phones");
  const page = await phone(t, host.url);
  await page.touch(page.button("Left"));
  await host.waitForFrame((frame) => frame.app === "pong" && weight(frame, "move") === 1);
  await setHidden(page, true);
  await press("poll", "Show on phones");
  await host.waitForFrame((frame) => frame.app === "pong" && weight(frame, "move") === 0);
  await eventually(async () => (await (await fetch(`${host.url}/apps`)).json()).apps[0].name === "poll");
  const woken = host.frames.length;
  await setHidden(page, false);
  await page.waitForText("What should the encore be?");
  await host.waitForFrame((frame) => frame.app === "poll" && frame.groups.all.population === 1);
  assert.ok(host.frames.slice(woken).every((frame) => weight(frame, "move") === 0));
});

test("edits and their errors show as text, and a stopped host is noticed", async (t) => {
  const { host, desk } = await evening(t);
  host.write("poll.toml", EVENING["poll.toml"].replace('"A cover"', `'${MARKUP}'`));
  await desk.waitForText(`${MARKUP} 0`);
  host.write("pong.toml", `'${MARKUP}' = 1\n${EVENING["pong.toml"]}`);
  await desk.waitForText(`pong.toml:1:1: unknown key "${MARKUP}"`);
  await desk.saveScreenshot("desk-warning");
  await host.kill();
  await desk.waitForText("The host does not answer");
});

test("another site's page can neither frame the desk nor read it by its link, but can read frames and give orders with the token", async (t) => {
  const { host, link } = await evening(t);
  const read = `new WebSocket("ws://${host.http}/frames?app=lights").onmessage = ({ data }) =>
    (document.querySelector("p").textContent = "level: " + JSON.parse(data).groups.all.actions.level.value)`;
  host.write("elsewhere.html", `<!doctype html><p></p><script>${read}</script>`);
  const page = await open(t, `file://${host.folder}/elsewhere.html`);
  await page.waitForText("level: 70");
  const outcomes = await page.evaluate(async (link) => {
    const frame = Object.assign(document.createElement("iframe"), { src: link });
    await new Promise((loaded) => (document.body.appendChild(frame).onload = loaded));
    const order = { method: "POST", headers: { Authorization: `Bearer ${link.split("=")[1]}` } };
    const attempts = [fetch(link), fetch(link.replace("?", "/state?")), fetch(link.replace(/\?.*/, "/lock"), order)];
    return (await Promise.allSettled(attempts)).map(({ status }) => status);
  }, link);
  assert.deepEqual(outcomes, ["rejected", "rejected", "fulfilled"]);
  assert.equal(await page.frame("iframe").locator("#summary").count(), 0);
});
