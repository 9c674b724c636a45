// The desk's editor, and how the desk gets and keeps its token.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, MARKUP, open, readQr, sage } from "./harness.js";
import { LUNCH, ON_A_PHONE, openDesk, QUIZ } from "./operator.js";

async function edit(t, host) {
  const desk = await openDesk(t, host, ON_A_PHONE);
  await desk.getByText("Edit the app").tap();
  await desk.button("Save").waitFor();
  return desk;
}

const fileOf = (host) => readFileSync(join(host.folder, "app.toml"), "utf8");
const entry = (desk, title) => desk.locator(".entry > :first-child", { hasText: title });
const field = (desk, label) => desk.locator(".field", { hasText: label }).locator("input, select");

async function save(desk) {
  await desk.getByText("Not saved", { exact: true }).waitFor();
  await desk.button("Save").tap();
  await desk.getByText("Saved", { exact: true }).waitFor();
}

test("forms reorder scenes, keep a mark with its choice, add a group and an action, and set the weights", async (t) => {
  const host = await sage(t, "host app.toml", { "app.toml": `# Tonight.\n${QUIZ}\n` });
  const desk = await edit(t, host);
  await desk.button("Move up: Two?").tap();
  await eventually(async () => (await desk.locator(".entry > :first-child").allTextContents())[1] === "Two?");
  await entry(desk, "One?").tap();
  await desk.getByLabel("Choice 1", { exact: true }).fill(MARKUP);
  await desk.button("Add a group").tap();
  await field(desk, "Name").fill("Left side");
  await desk.button("Add a slider").tap();
  await field(desk, "Name").fill("mood");
  await field(desk, "Result").evaluate((select) => {
    select.value = "median";
    select.dispatchEvent(new Event("change"));
  });
  await field(desk, "Reliability").press("End");
  await desk.waitForText("Reliability: copies, 56 %");
  assert.equal(await desk.evaluate(() => document.documentElement.scrollWidth), 360);
  await desk.saveScreenshot("editor-action");
  await save(desk);

  const app = JSON.parse(host.run("check app.toml"));
  assert.deepEqual(
    app.scenes.slice(1, 3).map(({ name, correct }) => [name, [correct].flat()]),
    [
      ["Two?", ["No"]],
      ["One?", [MARKUP]],
    ],
  );
  assert.match(fileOf(host), /^# Tonight\.[^]*aggregate = "median"/);
  await host.waitForFrame((frame) => frame.groups["Left side"]?.actions.mood);
  await eventually(async () => (await host.status()).tasks[0].needed === 6);
  assert.ok(!(await desk.commands()).includes("next"));
});

test("a key that is cleared and typed anew keeps its place and its comment", async (t) => {
  const file = `name = "q"\n[[scene]]\nquestion = "Q"\ncorrect = "a" # Sure.\nchoices = ["a", "b"]\n`;
  const host = await sage(t, "host app.toml", { "app.toml": file });
  const desk = await edit(t, host);
  await entry(desk, "Q").tap();
  await desk.button("Choice 1: Correct").tap();
  await desk.button("Choice 2: Correct").tap();
  await save(desk);
  assert.equal(fileOf(host), file.replace('"a" #', '"b" #'));
});

test("an error shows at its line, changes nothing, and the draft outlasts a reload", async (t) => {
  const host = await sage(t, "host app.toml", { "app.toml": QUIZ });
  const desk = await edit(t, host);
  await desk.button("Text").tap();
  await desk.getByLabel("The app file").fill(`${LUNCH.replace("poll", "quiz")}\nbroken. r = 1`);
  await desk.button("Save").tap();
  await desk.getByRole("button", { name: "Line 8: broken" }).tap();
  const selected = (area) => area.value.slice(area.selectionStart, area.selectionEnd);
  assert.equal(await desk.getByLabel("The app file").evaluate(selected), "broken. r = 1");
  await desk.saveScreenshot("editor-text");
  assert.equal(fileOf(host), QUIZ);
  assert.ok(
    (await desk.commands()).every((name) => name === "draft"),
    "typing is no clicker",
  );

  await desk.reload();
  await desk.getByText("Edit the app").tap();
  await desk.waitForText("Line 8 has an error");
  await desk.button("Discard").tap();
  await entry(desk, "Three?").waitFor();
});

test("of two desks the second is told, and one without changes follows the file", async (t) => {
  const host = await sage(t, "host app.toml", { "app.toml": LUNCH });
  const [ada, bob] = [await edit(t, host), await edit(t, host)];
  await field(ada, "Title").fill("Ada's");
  await field(bob, "Title").fill("Bob's");
  await save(ada);
  await bob.button("Save").tap();
  await bob.waitForText("Somebody else has changed the file");
  await bob.saveScreenshot("editor-conflict");
  assert.match(fileOf(host), /Ada's/);
  await bob.button("Save mine over it").tap();
  await eventually(() => fileOf(host).includes("Bob's"));
  await eventually(async () => (await field(ada, "Title").evaluate((input) => input.value)) === "Bob's");
});

test("the desk keeps its token out of its address, and passes to another device by a code that works once", async (t) => {
  const host = await sage(t, "host app.toml", { "app.toml": LUNCH });
  const [, token] = await host.waitForLog(/token=(\S+)/);
  const desk = await openDesk(t, host);
  assert.equal(await desk.url(), `${host.url}/desk`);
  await desk.getByText("Open this desk on another device").click();
  const { data: link } = await readQr(desk.locator("#handoff img"));
  const other = await open(t, link, ON_A_PHONE);
  await other.waitForText("0 playing");
  await other.reload();
  await other.waitForText("0 playing");
  assert.ok(other.requests.length && other.requests.every((url) => !url.includes(token)));
  await (await open(t, link)).waitForText("This link is out of date");
});

test("after a change of weights the desk says what moved, and its history and the metrics have the times", async (t) => {
  const game = `name = "game"\nqos = { efficiency = 1 }\naction = [{ name = "move", choices = ["left", "right"] }]`;
  const host = await sage(t, "host app.toml --class high --name stage", { "app.toml": game });
  await sage(t, `serve --class low --name bar --peer ${host.listen}`);
  const desk = await edit(t, host);
  await desk.getByText("The last five minutes").tap();
  await desk.waitForText("bar");
  await desk.waitForText("game: input to frame");
  await field(desk, "Reliability").press("End");
  await save(desk);
  await desk.waitForText('"all" has moved to "bar". It has 2 copies on 2 nodes, and had 1 copy on 1 node.');
  await desk.waitForText("Copy 2");
  await desk.locator(".chart", { hasText: "time to fold" }).getByText("bar").waitFor();
  await desk.locator(".chart", { hasText: "input to frame" }).getByText("an edit").waitFor();
  assert.equal(await desk.evaluate(() => document.documentElement.scrollWidth), 360);
  await desk.evaluate(() => document.querySelector("#tasks").scrollIntoView());
  await desk.saveScreenshot("desk-timing");

  const metrics = await (await fetch(`${host.url}/metrics`)).text();
  assert.match(metrics, /^sage_edits_total\{app="game"\} 1$/m);
  assert.match(metrics, /^sage_input_to_frame_seconds\{app="game"\} \d/m);
  assert.match(metrics, /^sage_fold_seconds\{device="bar"\} \d/m);
});
