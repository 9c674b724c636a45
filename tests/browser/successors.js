// Plain servers carry a show. Each node has an address and a home folder of its own, so they are guests to one another.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import { beforeEach, test } from "node:test";
import { eventually, open, phone, population, readQr, red, sageOn, weight } from "./harness.js";
import { devices } from "./lan.js";

const GAME = `
name = "game"
period_ms = 100
group = [{ name = "red" }]
action = [{ name = "move", choices = ["left", "middle", "right"], rest = "middle" }]
output = [{ type = "osc", to = "127.0.0.1:9000" }]`;
const quiz = (question) => `
name = "quiz"
period_ms = 100
group = [{ name = "red" }]
action = [{ name = "answer", kind = "ballot", label = "${question}", choices = ["yes", "no"] }]
output = [{ type = "osc", to = "127.0.0.1:9000" }]`;
const [ROME, LIGHT] = ["Was Rome built fast?", "Is light a wave?"];
const STOPPED = "runs no outputs or inputs";

beforeEach(() => devices.forEach((device) => device.plugIn()));

async function startHost(t, device, app, name = "laptop") {
  const host = await sageOn(t, device, `host app.toml --name ${name}`, { "app.toml": app });
  await host.waitForFrame(() => true);
  return host;
}

const startServers = (t, some) =>
  Promise.all(
    some.map(async (device, index) => {
      const name = `pi-${index + 1}`;
      return Object.assign(await sageOn(t, device, `serve --name ${name}`), { name });
    }),
  );

const openDesk = async (t, host) => open(t, `${host.url}/desk?token=${(await host.waitForLog(/token=(\S+)/))[1]}`);

/** Accepts a guest on the desk, by the code that the guest shows. */
async function accept(desk, guest) {
  const [, code] = await guest.waitForLog(/waits to be accepted .* its code is (.+)/);
  const offer = desk.locator("#notices li", { hasText: code });
  assert.match(await offer.textContent(), new RegExp(`${guest.name}.* offers to help`));
  await offer.button("Accept").click();
  await offer.waitUntilGone();
}

async function hasRole(node, role, inStep) {
  const app = (await node.status()).hosting?.[0];
  return app?.role === role && (inStep === undefined || app.in_step === inStep);
}

const withRole = (nodes, role, inStep) =>
  eventually(async () => {
    for (const node of nodes) if (await hasRole(node, role, inStep)) return node;
  }, `a node that is ${role}`);

/** Waits for a frame that a node makes or passes on. A plain server prints none. */
const frameAt = (node, wanted) =>
  eventually(async () => {
    const reader = (await fetch(`${node.url}/frames`, { signal: AbortSignal.timeout(30_000) })).body.getReader();
    let text = "";
    while (!text.includes("\n")) text += Buffer.from((await reader.read()).value);
    await reader.cancel();
    const frame = JSON.parse(text.split("\n")[0]);
    return wanted(frame) && frame;
  }, wanted);

// A page cannot be asked anything while it loads.
const arrival = (page, node) =>
  eventually(
    async () => (await page.evaluate(() => location.host).catch(() => "")) === node.http,
    `the page to move to ${node.http}`,
  );

/** Waits until a page has asked its server twice more, and so knows what that server knows now. */
async function refreshed(page) {
  const polls = () => page.requests.filter((url) => /\/(apps|desk\/state)\b/.test(url)).length;
  const before = polls();
  await eventually(() => polls() >= before + 2, "the page to poll");
}

/** Kills the active node when the next is ready, and returns the next once the pages have followed. */
async function succeed(active, servers, pages, { silently }) {
  const next = await withRole(servers, "standby", true);
  await Promise.all(pages.map(refreshed));
  if (silently) active.device.unplug();
  await active.kill();
  await withRole([next], "active");
  for (const page of pages) await arrival(page, next);
  return next;
}

const hasLeftId = (voter, node) => voter.requests.some((url) => url.startsWith(`${node.url}/id/keep`));

async function scan(screen) {
  return (await readQr(screen.locator("#qr"))).data;
}

async function vote(voter, choice) {
  await voter.button(choice).tap();
  await voter.waitForText("Your vote is counted");
}

async function steer(player, node, choice) {
  await player.waitForText("Connected");
  await player.touch(player.button(choice));
  await frameAt(node, (frame) => red(frame, "move") === choice && population(frame) === 1);
  await player.lift();
}

test("a game survives three deaths in a row with no step, and its host then takes it back", async (t) => {
  const host = await startHost(t, devices[0], GAME);
  let servers = await startServers(t, devices.slice(1));
  const [desk, screen] = [await openDesk(t, host), await open(t, `${host.url}/screen`)];
  const player = await phone(t, await scan(screen));
  await steer(player, host, "left");

  let active = host;
  for (const [death, choice] of ["right", "left", "right"].entries()) {
    active = await succeed(active, servers, [desk, screen], { silently: death === 1 });
    servers = servers.filter((server) => server !== active);
    await steer(player, active, choice);
    await screen.waitForText("1 playing");
    await desk.waitForText(STOPPED);
    await desk.saveScreenshot(`successors-game-${death + 1}`);
  }

  await host.start();
  await withRole([host], "active", true);
  await steer(player, host, "left");
  await arrival(desk, host);
  await desk.getByText(STOPPED).waitUntilGone();
  await screen.waitForText("1 playing");
});

test("a quiz survives three deaths in a row on guests that the desk has accepted, and its host then takes it back", async (t) => {
  const host = await startHost(t, devices[0], quiz(ROME));
  let servers = await startServers(t, devices.slice(1));
  const [desk, screen] = [await openDesk(t, host), await open(t, `${host.url}/screen`)];
  const ada = await phone(t, await scan(screen));
  await vote(ada, "yes");
  for (const server of servers) {
    await desk.locator("#notices li", { hasText: server.name }).waitFor();
    const { apps, hosting = [], clients } = await server.status();
    assert.deepEqual([apps, hosting, clients], [[], [], 0]);
  }
  await desk.saveScreenshot("successors-offers");
  for (const server of servers) await accept(desk, server);

  let active = host;
  for (const [death, choice] of ["no", "yes", "no"].entries()) {
    const standby = await withRole(servers, "standby", true);
    await eventually(() => hasLeftId(ada, standby), "the id to be left");
    active = await succeed(active, servers, [desk, screen], { silently: death === 1 });
    servers = servers.filter((server) => server !== active);
    await frameAt(active, (frame) => weight(frame, "answer") === death + 1);
    await desk.waitForText(STOPPED);
    await desk.saveScreenshot(`successors-quiz-${death + 1}`);

    const link = await scan(screen);
    assert.ok(link.startsWith(active.url), link);
    await ada.goto(link);
    await ada.waitForText("Your vote is counted");
    await vote(ada, choice);
    await frameAt(active, (frame) => red(frame, "answer") === choice && weight(frame, "answer") === death + 1);
    const newcomer = await phone(t, link);
    await vote(newcomer, death % 2 ? "yes" : "no");
    await newcomer.goto("about:blank");
  }

  await host.start();
  await withRole([host], "active", true);
  await host.waitForFrame((frame) => weight(frame, "answer") === 4);
  await desk.getByText(STOPPED).waitUntilGone();
  await desk.button("Hide results").click();
  await host.waitForFrame((frame) => frame.groups.red.actions.answer.hidden);
});

test("leaving an id at a new standby does not cancel a phone's move to another page", async (t) => {
  const host = await startHost(t, devices[0], quiz(ROME));
  const [server] = await startServers(t, [devices[1]]);
  const [desk, voter] = [await openDesk(t, host), await phone(t, host.url)];
  await vote(voter, "yes");
  let response;
  const slowSite = createServer((_, own) => (response ??= own));
  t.after(() => slowSite.close().closeAllConnections());
  await new Promise((resolve) => slowSite.listen(0, "127.0.0.1", resolve));
  await voter.evaluate((port) => void location.assign(`http://127.0.0.1:${port}`), slowSite.address().port);
  await eventually(() => response, "the phone to set out");

  await accept(desk, server);
  const other = await phone(t, host.url);
  await eventually(() => hasLeftId(other, server), "the id to be left");
  assert.equal(hasLeftId(voter, server), false);
  response.setHeader("Content-Type", "text/html").end("another site");
  await voter.waitForText("another site");
});

test("the ballots of both sides of a partition count once it heals", async (t) => {
  const host = await startHost(t, devices[0], quiz(ROME));
  const [server] = await startServers(t, [devices[1]]);
  const [desk, screen] = [await openDesk(t, host), await open(t, `${host.url}/screen`)];
  await accept(desk, server);
  await withRole([server], "standby", true);
  await vote(await phone(t, host.url), "yes");

  host.device.ignore([server.device]);
  server.device.ignore([host.device]);
  for (const side of [server, host]) {
    await withRole([side], "active", false);
    await vote(await phone(t, side.url), "no");
  }
  for (const side of [server, host]) side.device.plugIn();

  await withRole([server], "standby", true);
  await withRole([host], "active", true);
  await host.waitForFrame((frame) => weight(frame, "answer") === 3 && red(frame, "answer") === "no");
  await desk.waitForText("stands by, in step");
  await screen.waitForText("3 playing");
});

test("two rooms with one app name keep their own people, while one server stands by for both and carries one", async (t) => {
  const history = await startHost(t, devices[0], quiz(ROME), "history");
  const physics = await startHost(t, devices[1], quiz(LIGHT), "physics");
  const [server] = await startServers(t, [devices[2]]);
  const rooms = [];
  for (const [host, question] of [
    [history, ROME],
    [physics, LIGHT],
  ]) {
    const [desk, screen] = [await openDesk(t, host), await open(t, `${host.url}/screen`)];
    await desk.waitForText("That is another show");
    await desk.locator("#notices li", { hasText: server.name }).button("Accept").click();
    await withRole([host], "active", true);
    const voter = await phone(t, await scan(screen));
    await voter.waitForText(question);
    await vote(voter, "yes");
    rooms.push({ desk, screen });
  }

  const { desk, screen } = rooms[1];
  await Promise.all([desk, screen].map(refreshed));
  await physics.kill();
  for (const page of [desk, screen]) await arrival(page, server);
  await screen.waitForText(LIGHT);
  const newcomer = await phone(t, await scan(screen));
  await newcomer.waitForText(LIGHT);
  await vote(newcomer, "no");
  await screen.waitForText("2 playing");
  await desk.waitForText(STOPPED);
  assert.equal(await desk.getByText(ROME).count(), 0);
  const frame = await history.waitForFrame(() => true);
  assert.deepEqual([population(frame), weight(frame, "answer")], [1, 1]);
  await arrival(rooms[0].screen, history);
});
