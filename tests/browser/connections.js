// A phone stays in the game, whatever happens to its page, its socket or its server.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  chromiumOnly,
  eventually,
  GAME_APP,
  phone,
  population,
  red,
  sage,
  secure,
  setHidden,
  weight,
} from "./harness.js";

const game = (t, top = "") => sage(t, "host game.toml", { "game.toml": top + GAME_APP });
// Three seconds, by the host's own count of frames.
const THREE_SECONDS = 30;

async function holdLeft(host, page) {
  await page.waitForText("Connected");
  await page.touch(page.button("left"));
  await host.waitForFrame((frame) => red(frame, "move") === "left");
}

/** The most frames in a row without the phone's vote, from now until it has counted for longer than a TTL. */
async function longestGap(host) {
  const from = host.frames.length;
  const votes = () =>
    host.frames
      .slice(from)
      .map((frame) => weight(frame, "move"))
      .join("");
  await eventually(() => votes().length > 2 * THREE_SECONDS && votes().endsWith("1".repeat(15)));
  assert.match(votes(), /^[01]+$/);
  return Math.max(
    ...votes()
      .split("1")
      .map((gap) => gap.length),
  );
}

for (const signal of ["SIGKILL", "SIGSTOP"]) {
  test(`a phone with one link counts again within 3 s of its server's ${signal}`, async (t) => {
    const host = await game(t, "qos = { availability = 1 }");
    const server = await sage(t, `serve --capacity 0 --peer ${host.listen}`);
    await server.waitForLog(/serving/);
    await host.waitForLog(/found node/);
    const page = await phone(t, server.url);
    await holdLeft(host, page);
    assert.equal((await server.status()).clients, 1);
    server.signal(signal);
    assert.ok((await longestGap(host)) <= THREE_SECONDS);
    assert.equal((await host.status()).clients, 1);
  });
}

test("a replicated app gets a second link, and a death costs no frame", async (t) => {
  const host = await game(t);
  const server = await sage(t, `serve --peer ${host.listen}`);
  await holdLeft(host, await phone(t, server.url));
  await eventually(async () => (await host.status()).clients === 1);
  await server.kill();
  assert.equal(await longestGap(host), 0);
});

test("a full server sends a phone to another", async (t) => {
  const host = await game(t, "max_clients = 1\nqos = { availability = 1 }");
  const server = await sage(t, `serve --peer ${host.listen}`);
  await server.waitForLog(/serving/);
  await (await phone(t, host.url)).waitForText("Connected");
  await (await phone(t, host.url)).waitForText("Connected");
  assert.equal((await server.status()).clients, 1);
});

test("a phone moves off a crowded server", async (t) => {
  const host = await game(t, "qos = { availability = 1 }");
  const page = await phone(t, host.url, { before: (page) => page.addInitScript(() => (Math.random = () => 0.01)) });
  await holdLeft(host, page);
  const crowd = () => {
    for (const id of "abcdef") {
      const socket = new WebSocket(`ws://${location.host}/play`);
      socket.onopen = () => socket.send(JSON.stringify({ join: "game", id }));
    }
  };
  await page.evaluate(crowd);
  const server = await sage(t, `serve --capacity 0 --peer ${host.listen}`);
  await eventually(async () => (await server.status()).clients === 1 && (await host.status()).clients === 6);
  await host.waitForFrame((frame) => red(frame, "move") === "left");
});

for (const [fault, script] of [
  [
    "hangs",
    () =>
      (window.WebSocket = class {
        static OPEN = 1;
        close() {}
      }),
  ],
  [
    "is refused",
    () =>
      (window.WebSocket = class {
        static OPEN = 1;
        constructor() {
          setTimeout(() => this.onclose());
        }
        close() {}
      }),
  ],
]) {
  test(`if the secure WebSocket ${fault}, the page plays over requests within 3 s`, async (t) => {
    const host = await game(t);
    const page = await phone(t, secure(host), {
      ignoreHTTPSErrors: true,
      before: (page) => page.addInitScript(script),
    });
    const loaded = host.frames.at(-1)?.tick ?? 0;
    assert.ok((await host.waitForFrame((frame) => population(frame) === 1)).tick - loaded <= THREE_SECONDS);
    await holdLeft(host, page);
    await page.lift();
    await page.button("yes").tap();
    await page.waitForText("Your vote is counted");
  });
}

/** Counts a page's polling requests in `window.polls`. WebSockets hang while `window.hangs` is set. */
function watchTransports() {
  const [Socket, request] = [WebSocket, fetch];
  Object.assign(window, { polls: 0, opened: 0 });
  window.fetch = (url, options) => {
    if (String(url).includes("/play")) window.polls += 1;
    return request(url, options);
  };
  window.WebSocket = function (url) {
    if (window.hangs) return { close() {} };
    const socket = new Socket(url);
    socket.addEventListener("open", () => (window.opened += 1));
    return socket;
  };
  window.WebSocket.OPEN = Socket.OPEN;
}

for (const signal of ["SIGKILL", "SIGSTOP"]) {
  test(`after its host's ${signal} a page comes back over a WebSocket, and never polls`, async (t) => {
    const host = await game(t);
    const page = await phone(t, host.url, { before: (page) => page.addInitScript(watchTransports) });
    await page.waitForText("Connected");
    await (signal === "SIGKILL" ? host.kill() : host.signal(signal));
    await page.waitForText("Reconnecting");
    const lost = await page.evaluate(() => performance.now());
    await eventually(async () => (await page.evaluate(() => performance.now())) > lost + 4000);
    await (signal === "SIGKILL" ? host.start() : host.signal("SIGCONT"));
    await holdLeft(host, page);
    assert.equal(await page.evaluate(() => window.polls), 0);
  });
}

test("a page that polls goes back to a WebSocket once one works", async (t) => {
  const host = await game(t);
  const before = async (page) => {
    await page.addInitScript(watchTransports);
    await page.addInitScript(() => (window.hangs = true));
  };
  const page = await phone(t, secure(host), { ignoreHTTPSErrors: true, before });
  await holdLeft(host, page);
  assert.ok((await page.evaluate(() => window.polls)) > 0);
  await page.evaluate(() => (window.hangs = false));
  await eventually(() => page.evaluate(() => window.opened));
  // A page that still polled would send its renewals by requests within ten frames.
  await eventually(async () => {
    const [polls, from] = [await page.evaluate(() => window.polls), host.frames.length];
    await eventually(() => host.frames.length > from + 10);
    return (await page.evaluate(() => window.polls)) === polls;
  });
  await host.waitForFrame((frame) => red(frame, "move") === "left");
});

test("a browser whose signals are the oldest kind plays over a WebSocket", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": GAME_APP });
  const before = (page) =>
    page.addInitScript(() => {
      delete AbortSignal.timeout;
      delete AbortSignal.prototype.throwIfAborted;
      const send = WebSocket.prototype.send;
      WebSocket.prototype.send = function (text) {
        window.hasUsedSocket = true;
        send.call(this, text);
      };
    });
  const page = await phone(t, host.url, { before });
  await page.button("yes").tap();
  await page.waitForText("Your vote is counted");
  assert.ok(await page.evaluate(() => window.hasUsedSocket));
});

test("a reload keeps the group, the ballot and the population, though the old socket is open", async (t) => {
  const host = await game(t, "assign = 'balance'");
  await (await phone(t, host.url)).waitForText("Connected");
  const page = await phone(t, host.url);
  await page.button("no").tap();
  await page.waitForText("Your vote is counted");
  await host.waitForFrame((frame) => population(frame) === 2 && weight(frame, "poll") === 1);
  const from = host.frames.length;

  // A second tab is a reload whose old socket lingers.
  const again = await page.newTab();
  await again.goto(host.url);
  await again.getByText("Your vote is counted").waitFor();
  await page.close();
  await again.reload();
  await again.getByRole("button", { name: "no", pressed: true }).waitFor();
  await eventually(() => host.frames.length > from + THREE_SECONDS);
  for (const { groups } of host.frames.slice(from)) {
    assert.deepEqual([groups.red.population, groups.blue.population, groups.blue.actions.poll.value], [1, 1, "no"]);
  }
});

test("a hidden page withdraws its input, and comes back as the same person", async (t) => {
  const host = await game(t, "");
  const page = await phone(t, host.url);
  await page.button("yes").tap();
  await holdLeft(host, page);
  await setHidden(page, true);
  await host.waitForFrame((frame) => weight(frame, "move") === 0 && population(frame) === 1);
  await host.waitForFrame((frame) => population(frame) === 0 && red(frame, "poll") === "yes");
  await page.lift();
  // Controls that went away while the page joins again would lose a tap.
  await page.evaluate(() => {
    const controls = document.getElementById("controls");
    new MutationObserver(() => (window.wentAway ||= controls.hidden)).observe(controls, { attributes: true });
  });
  await setHidden(page, false);
  await page.button("no").tap();
  await host.waitForFrame(
    (frame) => population(frame) === 1 && red(frame, "poll") === "no" && weight(frame, "poll") === 1,
  );
  assert.equal(await page.evaluate(() => window.wentAway), false);
});

test(
  "a phone that locks with its socket open stops counting, and its ballot stays",
  chromiumOnly("debugger"),
  async (t) => {
    const host = await game(t);
    const page = await phone(t, host.url);
    await page.button("yes").tap();
    await holdLeft(host, page);
    await page.cdp.send("Debugger.enable");
    await page.cdp.send("Debugger.pause");
    await host.waitForFrame(
      (frame) => weight(frame, "move") === 0 && population(frame) === 0 && red(frame, "poll") === "yes",
    );
    assert.equal((await host.status()).clients, 1);
    await page.cdp.send("Debugger.resume");
    await host.waitForFrame((frame) => population(frame) === 1 && weight(frame, "poll") === 1);
  },
);

test("when the host restarts during a poll, the phone says so, comes back, and the tally is whole", async (t) => {
  const host = await game(t);
  const [early, late] = [await phone(t, host.url), await phone(t, host.url)];
  await early.button("yes").tap();
  await early.waitForText("Your vote is counted");
  await late.waitForText("Connected");
  await host.kill();
  await late.waitForText("Reconnecting");
  await late.button("no").tap();
  await late.waitForText("Sending your vote");
  await late.saveScreenshot("reconnecting");
  await host.start();
  await late.waitForText("Your vote is counted");
  await host.waitForFrame((frame) => weight(frame, "poll") === 2 && population(frame) === 2);
});

test("a phone never shows a ballot that the host does not have", async (t) => {
  const host = await game(t);
  const page = await phone(t, `${host.url}/?group=red`);
  await page.button("blue").tap();
  await page.button("no").tap();
  await page.waitForText("Your vote is counted");
  await page.reload();
  await page.waitForText("Your vote is counted");
  await host.waitForFrame(({ groups }) => groups.blue.actions.poll.value === "no" && groups.blue.population === 1);

  host.run("reset game");
  await page.getByText("Your vote is counted").waitUntilGone();
  await page.reload();
  await page.waitForText("0 voted");
  assert.equal(await page.locator(".ballot [aria-pressed=true]").count(), 0);

  await host.kill();
  await page.button("yes").tap();
  host.write("game.toml", GAME_APP.replace('"yes"', '"aye"'));
  await host.start();
  await page.button("aye").waitFor();
  assert.equal(await page.locator(".receipt").textContent(), "");
});

test("a phone follows the show to the next app, even one that it chose or was refused by", async (t) => {
  const named = (name) => GAME_APP.replace('"game"', `"${name}"`);
  const host = await sage(t, "host a.toml b.toml", { "a.toml": `join_code = "1"${named("a")}`, "b.toml": named("b") });
  await eventually(async () => (await host.status()).apps.filter(({ live }) => live).length === 2);
  const page = await phone(t, host.url);
  await page.button("a").tap();
  await page.waitForText("Enter the join code");
  await host.kill();
  host.write("a.toml", named("a"));
  await host.start();
  await page.waitForText("Connected");

  await host.kill();
  host.write("a.toml", named("c"));
  await host.start();
  await page.button("c").tap();
  await host.waitForFrame((frame) => frame.app === "c" && population(frame) === 1);
});

test("a ticket lets one person in, on however many phones", async (t) => {
  const host = await game(t, "tickets = 3");
  const [, ticket, link] = host.run(`tickets game.toml --http ${host.http}`).split("\n")[2].split(",");
  await (await phone(t, link)).waitForText("Connected");
  const page = await phone(t, host.url);
  await page.getByLabel("Ticket").fill(ticket.toLowerCase().replaceAll("-", " "));
  await page.button("Join").tap();
  await holdLeft(host, page);
  assert.equal(population(host.frames.at(-1)), 1);

  host.write("tickets.html", host.run("tickets game.toml --html"));
  const sheet = await phone(t, `file://${host.folder}/tickets.html`, { viewport: { width: 800, height: 300 } });
  await sheet.waitForText(ticket);
  await sheet.saveScreenshot("tickets");
});
