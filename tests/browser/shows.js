// Two rooms on one network, whose apps have one name, and a server that serves both.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, open, phone, population, readQr, sage, weight } from "./harness.js";

const poll = (question) => ({
  "poll.toml": `name = "poll"\naction = [{ name = "answer", kind = "ballot", label = "${question}", choices = ["yes", "no"] }]`,
});

async function campus(t) {
  const server = await sage(t, "serve --no-standby");
  const history = await sage(t, `host poll.toml --name history --peer ${server.listen}`, poll("Was Rome built fast?"));
  const physics = await sage(t, `host poll.toml --name physics --peer ${server.listen}`, poll("Is light a wave?"));
  for (const node of [server, history, physics])
    await eventually(async () => (await node.status()).apps.filter(({ live }) => live).length === 2);
  return { server, history, physics };
}

async function scan(t, screen) {
  return phone(t, (await readQr(screen.locator("#qr"))).data);
}

async function voteYes(voter) {
  await voter.button("yes").tap();
  await voter.waitForText("Your vote is counted");
}

test("each room's QR code leads to its own question, and a phone stays out of the other when its own ends", async (t) => {
  const { history, physics } = await campus(t);
  const screen = await open(t, `${physics.url}/screen`);
  await screen.waitForText("Is light a wave?");
  const voter = await scan(t, screen);
  await voter.waitForText("Is light a wave?");
  await voteYes(voter);
  await physics.waitForFrame((frame) => weight(frame, "answer") === 1);

  await physics.kill();
  await voter.waitForText("The host has stopped answering");
  const { tick } = await history.waitForFrame(() => true);
  await history.waitForFrame((frame) => frame.tick > tick + 25);
  assert.ok(history.frames.every((frame) => population(frame) === 0 && weight(frame, "answer") === 0));
  await physics.start();
  await voter.waitForText("Your vote is counted");
});

test("a server of both rooms asks which is meant, and its QR code then says", async (t) => {
  const { server, history, physics } = await campus(t);
  const undecided = await phone(t, server.url);
  await undecided.waitForText("Choose one");
  await undecided.saveScreenshot("shows-phone");
  await undecided.button("poll · history").tap();
  await undecided.waitForText("Was Rome built fast?");
  await undecided.reload();
  await undecided.waitForText("Was Rome built fast?");

  const screen = await open(t, `${server.url}/screen`);
  await screen.waitForText("poll · physics");
  await screen.saveScreenshot("shows-screen");
  const link = await screen.evaluate(() => [...document.links].find((link) => link.text.includes("physics")).href);
  await screen.goto(link);
  await screen.waitForText("Is light a wave?");
  await voteYes(await scan(t, screen));
  await physics.waitForFrame((frame) => weight(frame, "answer") === 1);
  assert.equal(weight(await history.waitForFrame(() => true), "answer"), 0);
});

test("a phone and a projector follow a new show at their own address", async (t) => {
  const host = await sage(t, "host poll.toml", poll("Was Rome built fast?"));
  const [voter, screen] = [await phone(t, host.url), await open(t, `${host.url}/screen`)];
  await voter.waitForText("Was Rome built fast?");
  await screen.waitForText("Was Rome built fast?");
  await host.kill();
  // Another name has another state folder, and so is another show.
  host.write("poll.toml", poll("Is light a wave?")["poll.toml"].replace('"poll"', '"waves"'));
  await host.start();
  await voter.waitForText("Is light a wave?");
  await voteYes(voter);
  await screen.waitForText("Is light a wave?");
  await screen.waitForText("1 playing");
});

test("a phone whose only link is to another server follows too, after that server has forgotten its show", async (t) => {
  const host = await sage(t, "host poll.toml", poll("Was Rome built fast?"));
  const server = await sage(t, `serve --no-standby --peer ${host.listen}`);
  const voter = await phone(t, host.url);
  await eventually(async () => (await server.status()).clients === 1);
  const neighbour = await phone(t, server.url);
  await neighbour.waitForText("Connected");
  await host.kill();
  await eventually(async () => !(await server.status()).apps.length, "the show to lapse", 60_000);
  // The node has forgotten the show, and neither a phone that was in it nor a new one may be told that it has yet to start.
  await neighbour.evaluate(() => {
    const { parse } = JSON;
    JSON.parse = (text) => ((window.hasNewOffer ||= text.startsWith('{"offer"')), parse(text));
  });
  await eventually(() => neighbour.evaluate(() => window.hasNewOffer), "an offer");
  await neighbour.waitForText("The host has stopped answering");
  await (await phone(t, server.url)).waitForText("No host is answering");
  host.write("poll.toml", poll("Is light a wave?")["poll.toml"].replace('"poll"', '"waves"'));
  await host.start();
  await voter.waitForText("Is light a wave?");
});
