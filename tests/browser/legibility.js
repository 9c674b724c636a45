// The projector page at 720p, from the back row, with as much as an app can put on it. `layout.js` has other sizes.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { layoutFaults } from "./faults.js";
import { eventually, GAME_APP, open, order, phone, readQr, sage } from "./harness.js";

const choices = (count, text = "Choice") => JSON.stringify(Array.from({ length: count }, (_, n) => `${text} ${n + 1}`));
const LONG = "Which of these would you say has done the most to change how you think about distributed systems? ";

const faultsOf = (screen) => screen.evaluate(layoutFaults, { leastFontSize: 16 });

/** Has the page turn its pages only when the test calls `turnPage`, and count how often it sets its board anew. */
function takeCharge() {
  const repeat = setInterval;
  window.setInterval = (work, delay) => (delay === 7000 ? void (window.turnPage = work) : repeat(work, delay));
  window.trials = 0;
  const count = (changes) => (window.trials += changes.filter(({ target }) => target.id === "board").length);
  new MutationObserver(count).observe(document, { subtree: true, attributeFilter: ["style"] });
}

/** What `read` finds on each of the projector's pages, none of which may have a fault. */
async function readPages(screen, read) {
  await screen.waitForText("Page 1 of");
  const count = Number((await screen.locator("#page-number").textContent()).split(" ").at(-1));
  const pages = [];
  for (let number = 1; number <= count; number++) {
    await screen.waitForText(`Page ${number} of ${count}`);
    assert.deepEqual(await faultsOf(screen), []);
    pages.push(await read(screen));
    await screen.evaluate(() => window.turnPage());
  }
  await screen.waitForText("Page 1 of");
  return pages;
}

const shownChoices = (screen) => screen.locator(".bar span", { visible: true }).allTextContents();

const APPS = {
  "three groups with two questions": [
    24,
    `group = [{ name = "Red" }, { name = "Green" }, { name = "Blue" }]
    action = [{ name = "First question?", kind = "ballot", choices = ${choices(4)} }, { name = "Second?", kind = "ballot", choices = ${choices(4)} }]`,
  ],
  "26 choices": [26, `[[scene]]\nquestion = "Pick a letter"\nchoices = ${choices(26)}`],
  "64 choices": [64, `[[scene]]\nquestion = "${LONG}"\nchoices = ${choices(64)}`],
  "long texts": [4, `[[scene]]\nquestion = "${LONG.repeat(5)}"\nchoices = ${choices(4, LONG)}\nseconds = 600`],
  "one long word": [2, `[[scene]]\nquestion = "${"W".repeat(200)}"\nchoices = ${choices(2, "M".repeat(100))}`],
};

for (const [name, [count, app]] of Object.entries(APPS)) {
  test(`nothing is cut off or small with ${name}`, async (t) => {
    const host = await sage(t, "host app.toml", { "app.toml": `name = "show"\n${app}` });
    const screen = await open(t, `${host.url}/screen`);
    await screen.waitForText("playing");
    await screen.saveScreenshot(`legible-${name.replaceAll(" ", "-")}`);
    assert.deepEqual([await faultsOf(screen), (await shownChoices(screen)).length], [[], count]);
  });
}

test("what cannot fit goes on further pages, and says so", async (t) => {
  const app = `name = "show"\n[[scene]]\nquestion = "Which?"\nchoices = ${choices(64, LONG.slice(0, 60))}`;
  const host = await sage(t, "host app.toml", { "app.toml": app });
  const screen = await open(t, `${host.url}/screen`, { before: (page) => page.addInitScript(takeCharge) });
  await screen.waitForText("playing");
  assert.deepEqual((await readPages(screen, shownChoices)).flat(), JSON.parse(choices(64, LONG.slice(0, 60))));
  await screen.saveScreenshot("legible-pages");
});

test("pages break between groups, and fitting them takes few trials", async (t) => {
  const names = Array.from({ length: 12 }, (_, index) => `Boat ${index + 1}`);
  const init = readFileSync(new URL("../../node/src/cli/init.toml", import.meta.url), "utf8");
  const groups = names.map((name) => `\n[[group]]\nname = "${name}"`).join("");
  const host = await sage(t, "host app.toml", { "app.toml": init + groups });
  const screen = await open(t, `${host.url}/screen`, { before: (page) => page.addInitScript(takeCharge) });
  await screen.waitForText("playing");
  // The page fits its board before the first frame, and again if that frame's numbers outgrow it.
  const trials = await screen.evaluate(() => window.trials);
  assert.ok(trials > 0 && trials <= 15, `${trials} trials`);
  const cardsOf = async () => {
    const cards = await screen.locator(".group", { visible: true }).all();
    const partsOf = (card) => card.locator("h2 > span, h3, .bar span", { visible: true }).allTextContents();
    return Promise.all(cards.map(partsOf));
  };
  const whole = names.map((name) => [name, "move", "left", "middle", "right", "level", "cheer"]);
  assert.deepEqual((await readPages(screen, cardsOf)).flat(), whole);
  await screen.saveScreenshot("legible-groups");
});

/** The contrast between a panel and the middle pixel of this element, as the browser drew it. */
async function contrastOf(locator) {
  const { data, width, height } = await locator.pixels();
  const luminanceOf = (channels) =>
    [0.2126, 0.7152, 0.0722].reduce((sum, share, index) => sum + share * (channels[index] / 255) ** 2.2, 0);
  const middle = data.subarray(4 * (width * (height >> 1) + (width >> 1)));
  return (luminanceOf(middle) + 0.05) / (luminanceOf([0x18, 0x1d, 0x2c]) + 0.05);
}

test("a dark choice or group shows on the dark page", async (t) => {
  const app = `name = "a"
    group = [{ name = "all", color = "black" }]
    action = [
      { name = "own", kind = "ballot", choices = ["Coal", "Sea"], colors = ["black", "navy"] },
      { name = "inherited", kind = "ballot", choices = ["Night", "Day"] },
    ]`;
  const host = await sage(t, "host app.toml", { "app.toml": app });
  const [screen, page, voter] = [
    await open(t, `${host.url}/screen`),
    await phone(t, host.url),
    await phone(t, host.url),
  ];
  for (const choice of ["Coal", "Sea", "Night"]) {
    await voter.button(choice).tap();
    for (const row of [screen.locator(".bar", { hasText: choice }), page.button(choice)]) {
      await eventually(() => row.locator("i").evaluate((bar) => bar.offsetWidth >= bar.parentElement.clientWidth));
      const contrast = await contrastOf(row.locator("i"));
      assert.ok(contrast >= 3, `${choice} has a contrast of ${contrast}`);
    }
  }
});

test("a script's result has its own precision, whatever the range of its input", async (t) => {
  const action = (name, result, keys = "") =>
    `[[action]]\nname = "${name}"\nrange = [-45, 45]\n${keys}\nscript = "fn decide(summary, crowd) { ${result} }"\n`;
  const app = `name = "a"\n${action("lean", "[-0.35, 0.49]", "axes = 2")}${action("third", "1.0 / 3.0")}`;
  const host = await sage(t, "host app.toml", { "app.toml": app });
  for (const page of [await open(t, `${host.url}/screen`), await phone(t, host.url)]) {
    await page.waitForText("-0.35, 0.49");
    await page.waitForText("0.333333");
    assert.equal(await page.getByText("0.3333333").count(), 0);
    await page.saveScreenshot(`script-${await page.evaluate(() => innerWidth)}`);
    assert.deepEqual(await page.evaluate(layoutFaults), []);
  }
});

test("totals of presses survive a reload and obey hide and reset, and a sum is not on a track", async (t) => {
  const app =
    'name = "a"\naction = [{ name = "fire" }, { name = "pledge", kind = "ballot", range = [0, 10], aggregate = "sum" }]';
  const host = await sage(t, "host app.toml", { "app.toml": app });
  const [screen, ...pages] = [await open(t, `${host.url}/screen`), await phone(t, host.url), await phone(t, host.url)];
  for (const page of pages) {
    await page.button("fire").tap();
    await page.touch(page.getByRole("slider"), 0.95);
    await page.lift();
  }
  await screen.waitForText("2 presses");
  await screen.reload();
  await screen.waitForText("2 presses");
  await screen.locator(".value", { hasText: "20" }).waitFor();
  assert.equal(await screen.locator(".track").count(), 0);
  await order(host, "hide?action=fire");
  await screen.getByText("2 presses").waitUntilGone();
  await order(host, "reset");
  await screen.waitForText("Not yet");
});

test("the Wi-Fi and the code are there to read, and the settings keep the address and cover no code", async (t) => {
  const host = await sage(t, "host game.toml", { "game.toml": `join_code = "4711"${GAME_APP}` });
  const query = new URLSearchParams({ wifi: "Café 会場", password: "correct horse battery", address: host.http });
  const screen = await open(t, `${host.url}/screen?${query}`);
  await screen.waitForText("You need the join code");
  const { data, chunks } = await readQr(screen.locator("#wifi-qr"));
  assert.deepEqual([data.includes("S:Café 会場;"), chunks[0].assignmentNumber], [true, 26]);
  assert.equal(await screen.getByText("correct horse").count(), 0);

  await screen.getByText("Settings").click();
  await screen.getByLabel("Show it as text").click();
  await screen.getByLabel("Join code").fill("4711");
  await screen.waitForText("Password: correct horse battery");
  await screen.waitForText("Code: 4711");
  await screen.saveScreenshot("legible-settings");
  assert.equal(new URL(await screen.url()).searchParams.get("address"), host.http);
  assert.equal((await readQr(screen.locator("#qr"))).data, `${host.url}/?code=4711`);
  await screen.getByText("Settings").click();
  assert.deepEqual(await faultsOf(screen), []);
});
