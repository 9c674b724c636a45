// The ticket that was scanned last is the person: in every app, in every tab and at every server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, order, phone, sage, secure, setHidden } from "./harness.js";

const pollFile = (name, admission) => `name = "${name}"\ntitle = "Poll ${name}"\nperiod_ms = 50\n${admission}
action = [{ name = "lunch", kind = "ballot", choices = ["Soup", "Pie"] }]`;
const marked = (page, name) => page.getByRole("button", { name, pressed: true }).waitFor();

/** Hosts the polls `a` and `b`, with `a` on the phones. The owner of ticket 3 has voted for soup there. */
async function evening(t, admissionOfA = "tickets = 4", admissionOfB = "tickets = 4") {
  const files = {
    "a.toml": pollFile("a", admissionOfA),
    "b.toml": pollFile("b", admissionOfB),
    "printed.toml": pollFile("a", "tickets = 4"),
  };
  const host = await sage(t, "host a.toml b.toml", files);
  const rows = host.run(`tickets printed.toml --http ${host.http}`).trim().split("\n");
  const link = (number, origin = host.url) => `${origin}/?code=${rows[number].split(",")[1]}`;
  await order(host, "show?app=a");
  await vote(await phone(t, link(3)), "Soup");
  return { host, link };
}

async function vote(page, name) {
  await page.button(name).tap();
  await marked(page, name);
  await page.waitForText("Your vote is counted");
}

/** Votes for pie once the page no longer shows the vote of ticket 3, and checks that both votes count. */
async function assertIsAnotherPerson(host, page) {
  await page.getByRole("button", { name: "Soup", pressed: false }).waitFor();
  await vote(page, "Pie");
  await host.waitForFrame(({ app, groups }) => app === "a" && groups.all.actions.lunch.tally.Pie === 1);
  assert.deepEqual(host.frames.findLast(({ app }) => app === "a").groups.all.actions.lunch.tally, { Soup: 1, Pie: 1 });
}

async function showApp(host, page, app) {
  await order(host, `show?app=${app}`);
  await page.waitForText(`Poll ${app}`);
}

for (const [kind, admission] of [
  ["tickets", "tickets = 4"],
  ["no code", ""],
]) {
  test(`a ticket that is scanned in an app with ${kind} is the person when the show goes back`, async (t) => {
    const { host, link } = await evening(t, "tickets = 4", admission);
    const page = await phone(t, link(3));
    await marked(page, "Soup");
    await showApp(host, page, "b");
    await page.goto(link(4));
    await page.waitForText("Poll b");
    await showApp(host, page, "a");
    await assertIsAnotherPerson(host, page);
  });
}

test("an app that refuses the last ticket is not offered an earlier one", async (t) => {
  const { host, link } = await evening(t, "tickets = 3");
  const page = await phone(t, link(3));
  await marked(page, "Soup");
  await showApp(host, page, "b");
  await page.goto(link(4));
  await page.waitForText("Poll b");
  await order(host, "show?app=a");
  await page.waitForText("Enter your ticket");
  await page.reload();
  await page.waitForText("Enter your ticket");
});

test("a join code and a ticket do not cost each other their place", async (t) => {
  const { host, link } = await evening(t, "tickets = 4", 'join_code = "2580"');
  const page = await phone(t, link(3));
  await marked(page, "Soup");
  await order(host, "show?app=b");
  await page.getByLabel("Join code").fill("2580");
  await page.button("Join").tap();
  await page.waitForText("Poll b");
  await page.goto(link(4));
  await page.waitForText("Poll b");
  await showApp(host, page, "a");
  await assertIsAnotherPerson(host, page);
});

test("an open tab follows a ticket that is scanned in another", async (t) => {
  const { host, link } = await evening(t);
  const older = await phone(t, link(3));
  await marked(older, "Soup");
  const newer = await older.newTab();
  await newer.goto(link(4));
  await newer.waitForText("Connected");
  await assertIsAnotherPerson(host, older);
  await marked(newer, "Pie");
  await older.reload();
  await marked(older, "Pie");
});

test("a ticket that is scanned over http is the person over https", async (t) => {
  const { host, link } = await evening(t);
  const page = await phone(t, link(3, secure(host)), { ignoreHTTPSErrors: true });
  await marked(page, "Soup");
  await page.goto(link(4));
  await page.waitForText("Connected");
  await page.goto(secure(host));
  await assertIsAnotherPerson(host, page);
});

test("a ticket is the person at every server, wherever it was scanned", async (t) => {
  const { host, link } = await evening(t);
  const server = await sage(t, `serve --peer ${host.listen}`, {}, "127.0.0.1");
  await eventually(async () => (await server.status()).apps.filter(({ live }) => live).length === 2);
  const atServer = await phone(t, link(3, server.url));
  await marked(atServer, "Soup");
  await setHidden(atServer, true);
  const atHost = await atServer.newTab();
  await atHost.goto(link(4));
  await assertIsAnotherPerson(host, atHost);
  await setHidden(atServer, false);
  await marked(atServer, "Pie");

  await atServer.goto(link(3, server.url));
  await marked(atServer, "Soup");
  await marked(atHost, "Soup");
});

test("4 kB as a code is refused like any wrong code, and the right one then works", async (t) => {
  const host = await sage(t, "host a.toml", { "a.toml": pollFile("a", 'join_code = "2580"') });
  const page = await phone(t, host.url);
  await page.getByLabel("Join code").waitFor();
  await page.getByLabel("Join code").evaluate((input) => (input.value = "🎮x".repeat(1000)));
  await page.button("Join").tap();
  await page.locator("#refusal", { hasText: "🎮x" }).waitFor();
  await page.goto(`${host.url}/?code=${"y".repeat(4096)}`);
  await page.locator("#refusal", { hasText: "yyy" }).waitFor();
  await page.getByLabel("Join code").fill("2580");
  await page.button("Join").tap();
  await vote(page, "Soup");
});

test("an old link does not cost a phone its join code", async (t) => {
  const host = await sage(t, "host a.toml", { "a.toml": pollFile("a", 'join_code = "2580"') });
  const page = await phone(t, `${host.url}/?code=2580`);
  await vote(page, "Soup");
  await page.goto(`${host.url}/?code=1111`);
  await marked(page, "Soup");
  await page.reload();
  await marked(page, "Soup");
});

test("a ticket that no app takes is refused, and the phone keeps its own", async (t) => {
  const { host, link } = await evening(t);
  const page = await phone(t, link(3));
  await marked(page, "Soup");
  await page.goto(`${host.url}/?code=ZGV2-GKSQ-RN55`);
  await page.locator("#refusal", { hasText: "ZGV2-GKSQ-RN55" }).waitFor();
  await page.reload();
  await marked(page, "Soup");
  await showApp(host, page, "b");
  await vote(page, "Pie");
});
