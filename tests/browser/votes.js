// A phone shows as counted only what the host holds, and casts only what its person taps.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, GAME_APP, open, phone, population, sage, secure, setHidden, weight } from "./harness.js";

const POLL = `name = "poll"
period_ms = 50
[[action]]
name = "lunch"
kind = "ballot"
label = "Lunch?"
choices = ["Soup", "Piza"]`;

const poll = (t, top = "") => sage(t, "host poll.toml", { "poll.toml": `${top}\n${POLL}` });
const tally = (frame) => Object.values(frame.groups.all.actions.lunch.tally).join();
const marked = (page, name) => page.getByRole("button", { name, pressed: true }).waitFor();

async function vote(page, name) {
  await page.button(name).tap();
  await page.waitForText("Your vote is counted");
}

async function deskOf(t, host) {
  const [, link] = await host.waitForLog(/desk is at (\S+)/);
  return open(t, link, { viewport: { width: 1280, height: 720 } });
}

/** Holds if the next 30 frames are all as wanted. */
async function stays(host, wanted) {
  await host.waitForFrame(wanted);
  const from = host.frames.length;
  await eventually(() => host.frames.length > from + 30);
  assert.deepEqual(
    host.frames.slice(from).filter((frame) => !wanted(frame)),
    [],
  );
}

test("a reload of an older tab changes neither the vote nor the team", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": GAME_APP });
  const first = await phone(t, `${host.url}/?group=red`, { ignoreHTTPSErrors: true });
  await vote(first, "yes");
  const stored = await first.evaluate(() => localStorage.sage);
  const second = await phone(t, `${secure(host)}/#sage=${encodeURIComponent(stored)}`, { ignoreHTTPSErrors: true });
  await second.button("blue").tap();
  await marked(second, "blue");
  await vote(second, "no");
  await marked(first, "no");
  await marked(first, "blue");
  await first.evaluate((stored) => (localStorage.sage = stored), stored);
  await first.reload();
  await marked(first, "no");
  await stays(host, ({ groups }) => groups.blue.actions.poll.value === "no" && groups.red.population === 0);
});

test("opening other people's tickets casts nothing, and shows their votes", async (t) => {
  const host = await poll(t, "tickets = 3");
  const links = host
    .run(`tickets poll.toml --http ${host.http}`)
    .trim()
    .split("\n")
    .slice(1)
    .map((row) => row.split(",")[2]);
  await vote(await phone(t, links[1]), "Soup");
  const page = await phone(t, links[0]);
  await vote(page, "Piza");
  await page.goto(links[1]);
  await marked(page, "Soup");
  await page.goto(links[2]);
  await page.waitForText("2 voted · a tie");
  await stays(host, (frame) => tally(frame) === "1,1");
  assert.equal(await page.locator(".receipt").textContent(), "");

  const stranger = await phone(t, host.url);
  await stranger.waitForText("Enter your ticket");
  for (const answer of ["The ticket “nope” was not accepted.", "That is 2 tries."]) {
    await stranger.getByLabel("Ticket").fill("nope");
    await stranger.button("Join").tap();
    await stranger.waitForText(answer);
  }
  await stranger.saveScreenshot("ticket-refused");
});

test("taking a poll's kind out and putting it back costs no vote", async (t) => {
  const host = await poll(t);
  const page = await phone(t, host.url);
  await vote(page, "Soup");
  host.write("poll.toml", POLL.replace('kind = "ballot"', ""));
  await page.locator(".continuous").waitFor();
  await page.button("Piza").tap();
  await host.waitForFrame((frame) => tally(frame) === "0,1");
  host.write("poll.toml", POLL);
  await page.waitForText("Your vote is counted");
  await marked(page, "Soup");
  await stays(host, (frame) => tally(frame) === "1,0");
});

test("an answer that is changed offline while voting closes leaves the first one marked", async (t) => {
  const host = await poll(t);
  const [page, desk] = [await phone(t, host.url), await deskOf(t, host)];
  await vote(page, "Soup");
  await page.evaluate(() => (WebSocket.prototype.send = () => {}));
  await page.button("Piza").tap();
  await page.waitForText("Sending your vote");
  await desk.button("Close voting").click();
  await page.waitForText("Your vote is counted. Your change came too late. Voting is closed");
  await marked(page, "Soup");
  await page.saveScreenshot("too-late");
});

test("a person is the same at another server's address, whichever they open first", async (t) => {
  const host = await poll(t);
  const server = await sage(t, `serve --peer ${host.listen}`, {}, "127.0.0.1");
  await eventually(async () => (await server.status()).apps[0]?.live);
  for (const [count, [first, second]] of [
    [host, server],
    [server, host],
  ].entries()) {
    const page = await phone(t, first.url);
    await vote(page, "Soup");
    await page.goto(second.url);
    await marked(page, "Soup");
    assert.equal(await page.evaluate(() => location.href), `${second.url}/`);
    await vote(page, "Piza");
    await host.waitForFrame((frame) => tally(frame) === `0,${count + 1}`);
  }
  const elsewhere = await fetch(`${host.url}/id?to=http://127.0.0.1:9/`, { redirect: "manual" });
  assert.equal(elsewhere.headers.get("location"), "/");
});

test("a scanned code outlasts a change of app while the phone sleeps, though its page is loaded anew", async (t) => {
  const named = (name) => `join_code = "2580"\n${POLL.replace('"poll"', `"${name}"`)}`;
  const host = await sage(t, "host a.toml b.toml", { "a.toml": named("a"), "b.toml": named("b") });
  const desk = await deskOf(t, host);
  const show = (app) => desk.getByLabel(app, { exact: true }).getByRole("button", { name: "Show on phones" }).click();
  await show("a");
  const page = await phone(t, `${host.url}/?code=2580`);
  await page.waitForText("Connected");
  await setHidden(page, true);
  await desk.button("Lock joins").click();
  await show("b");
  await eventually(async () => (await (await fetch(`${host.url}/apps`)).json()).apps[0].name === "b");
  await page.reload();
  await host.waitForFrame((frame) => frame.app === "b" && population(frame) === 1);
});

test("pages name a lock, a mistyped app and a dead host", async (t) => {
  const host = await poll(t);
  const server = await sage(t, `serve --no-standby --peer ${host.listen}`);
  await eventually(async () => (await server.status()).apps[0]?.live);
  await (
    await open(t, `${host.url}/screen?app=pol`)
  ).waitForText("There is no app named “pol”. These are running: poll");
  const page = await phone(t, `${host.url}/?app=pol`);
  await page.waitForText("There is no app named “pol”");
  await page.saveScreenshot("mistyped");
  await page.button("poll").tap();
  await page.waitForText("Connected");

  const screen = await open(t, `${server.url}/screen`);
  await (await deskOf(t, host)).button("Lock joins").click();
  await screen.waitForText("Joining is locked");
  await (await phone(t, host.url)).waitForText("The show is locked");
  await host.kill();
  await (await phone(t, server.url)).waitForText("The host has stopped answering");
  await screen.waitForText("The host has stopped answering");
  assert.equal(await screen.locator("#head-count").evaluate((count) => count.hidden), true);
  await screen.saveScreenshot("screen-host-gone");
});

test("the desk says what an edit did to the votes, and mends it", async (t) => {
  const host = await poll(t, 'screen = "gone.html"');
  const [desk, screen] = [await deskOf(t, host), await open(t, `${host.url}/screen`)];
  const [ada, bob] = [await phone(t, host.url), await phone(t, host.url)];
  await desk.waitForText("there is no page");
  await vote(ada, "Piza");
  await vote(bob, "Soup");
  await desk.waitForText("Tie: Soup / Piza");
  await desk.waitForText("from 2 · Soup 1 · Piza 1");
  await screen.waitForText("A tie");
  assert.equal(await screen.locator(".leads").count(), 2);
  await desk.getByText("Download CSV").click();
  assert.match(await desk.waitForDownload(".csv"), /poll,all,lunch,tie: Soup \/ Piza,2,Soup,1/);

  host.write("poll.toml", POLL.replace("Piza", "Pizza").replace("Lunch?", "Dinner?"));
  await ada.waitForText("Your vote no longer counts. Please vote again");
  await desk.waitForText('1 vote for "Piza" no longer counts');
  await desk.waitForText("has changed, and has kept 1 vote");
  await desk.saveScreenshot("desk-edit");
  await desk.button("Move them to").click();
  await marked(ada, "Pizza");
  await desk.getByText("no longer counts, since").waitUntilGone();
  await desk.button("Reset them").click();
  await host.waitForFrame((frame) => weight(frame, "lunch") === 0);
});

test("a double click does not undo itself, and any hidden result can be revealed", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": GAME_APP });
  const desk = await deskOf(t, host);
  await desk.button("Close voting").click();
  await desk.button("Open voting").evaluate((button) => button.dispatchEvent(new MouseEvent("click", { detail: 2 })));
  const [, token] = await host.waitForLog(/token=(\S+)/);
  await fetch(`${host.url}/desk/hide?action=move`, { method: "POST", headers: { Authorization: `Bearer ${token}` } });
  await desk.getByLabel("red move").getByText("Hidden from the room").waitFor();
  await desk.waitForText("Closed, and shown to the room");
  await desk.getByLabel("red move").getByRole("button", { name: "Reveal" }).click();
  await host.waitForFrame((frame) => !frame.groups.red.actions.move.hidden);
});

test("a frozen poll's shares add up after a reset, and a closed demo gives up its simulated votes", async (t) => {
  const demo = await sage(t, "demo poll");
  const [, token] = await demo.waitForLog(/token=(\S+)/);
  const order = (name) =>
    fetch(`${demo.url}/desk/${name}`, { method: "POST", headers: { Authorization: `Bearer ${token}` } });
  await demo.waitForFrame((frame) => weight(frame, "encore") >= 6);
  await order("close");
  await order("freeze");
  await (await phone(t, demo.url)).waitForText("Voting is closed");
  await demo.waitForFrame((frame) => weight(frame, "encore") === 0 && population(frame) === 1);
  const screen = await open(t, `${demo.url}/screen`);
  await screen.locator(".leads").nth(0).waitFor();
  const shares = await screen.evaluate(() =>
    [...document.querySelectorAll(".bar i")].map(({ style }) => parseFloat(style.width)),
  );
  assert.equal(Math.round(shares.reduce((sum, share) => sum + share)), 100, String(shares));
});
