// Nodes and browsers for the tests beside this file. `tests/real/browser.rs` runs them in a namespace.

import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { chromium } from "playwright-core";

const { SAGE_NODE, SAGE_IP, SAGE_PICTURES } = process.env;
// The timeout only turns a hang into a failure.
const TIMEOUT_MS = 30_000;

export const MARKUP = '<b>"Zoë" & 🎮</b>';
export const GAME_APP = `
name = "game"
period_ms = 100
presence_ms = 2000
group = [{ name = "red" }, { name = "blue" }]
action = [
  { name = "move", choices = ["left", "middle", "right"], rest = "middle" },
  { name = "tilt", range = [-45, 45], granularity = 5 },
  { name = "fire" },
  { name = "poll", kind = "ballot", choices = ["yes", "no"] },
]`;

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
  args: ["--disable-gpu", "--disable-quic", "--no-proxy-server"],
});
after(() => browser.close());

export async function eventually(check, what = check) {
  for (const start = Date.now(); Date.now() - start < TIMEOUT_MS; await pause(15)) {
    const seen = await check();
    if (seen) return seen;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** Starts sage-node in a new folder with these files. It is killed when the test ends. */
export async function sage(t, words, files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "sage-"));
  const write = (name, contents) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  };
  Object.entries(files).forEach(([name, contents]) => write(name, contents));
  const node = { folder, write, frames: [], log: "", listen: `${SAGE_IP}:0`, http: `${SAGE_IP}:0` };
  let child;
  node.start = async () => {
    const args = [...words.split(" "), "--no-mdns", "--listen", node.listen, "--http", node.http];
    child = spawn(SAGE_NODE, args, { cwd: folder, env: { HOME: folder, TMPDIR: folder } });
    node.log = "";
    child.stderr.on("data", (text) => (node.log += text));
    createInterface(child.stdout).on("line", (line) => node.frames.push(JSON.parse(line)));
    [, node.listen, node.http] = await node.waitForLog(/listening on (\S+) .* http:\/\/(\S+)/);
    node.url = `http://${node.http}`;
  };
  node.run = (words) =>
    execFileSync(SAGE_NODE, words.split(" "), { cwd: folder, env: { HOME: folder }, stdio: "pipe" }).toString();
  node.waitForLog = (pattern) => eventually(() => pattern.exec(node.log), `${pattern} in the log`);
  node.signal = (signal) => child.kill(signal);
  node.kill = async () => {
    child.kill("SIGKILL");
    await eventually(() => child.signalCode ?? child.exitCode !== null);
  };
  node.status = async () => (await fetch(`${node.url}/status`)).json();
  /** Waits for a frame from now on. */
  node.waitForFrame = (wanted) => {
    const from = node.frames.length;
    return eventually(() => node.frames.slice(from).find(wanted), wanted);
  };
  t.after(async () => {
    await node.kill();
    rmSync(folder, { recursive: true });
  });
  await node.start();
  return node;
}

/** Opens a page in a browser context of its own. An exception in a page fails the test. */
export async function open(t, url, { before, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 720 }, ...options });
  context.setDefaultTimeout(TIMEOUT_MS);
  const page = await context.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  t.after(async () => {
    await context.close();
    if (errors.length) throw errors[0];
  });
  page.cdp = await context.newCDPSession(page);
  page.lean = (beta, gamma) =>
    page.cdp.send("DeviceOrientation.setDeviceOrientationOverride", { alpha: 0, beta, gamma });
  page.touch = async (target, across = 0.5, down = 0.5) => {
    await target.scrollIntoViewIfNeeded();
    const { x, y, width, height } = await target.boundingBox();
    const touchPoints = [{ x: x + across * width, y: y + down * height }];
    await page.cdp.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints });
  };
  page.lift = () => page.cdp.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  page.button = (name) => page.getByRole("button", { name, exact: true });
  page.waitForText = (words) => page.getByText(words).first().waitFor();
  // With SAGE_PICTURES set to a folder, the tests leave screenshots there for a person to look at.
  page.saveScreenshot = (name) => SAGE_PICTURES && page.screenshot({ path: join(SAGE_PICTURES, `${name}.png`) });
  await before?.(page);
  await page.goto(url);
  return page;
}

export const phone = (t, url, options = {}) =>
  open(t, url, { viewport: { width: 320, height: 568 }, hasTouch: true, isMobile: true, ...options });

export const secure = (node) => `https://${node.http}`;

/** An action's weight, summed over all groups. */
export const weight = (frame, action) =>
  Object.values(frame.groups).reduce((sum, { actions }) => sum + (actions[action]?.weight ?? 0), 0);
export const population = (frame) => Object.values(frame.groups).reduce((sum, group) => sum + group.population, 0);
export const red = (frame, action) => frame.groups.red.actions[action]?.value;

/** Headless pages are never hidden, so this does to the page what a browser would. */
export const setHidden = (page, hidden) =>
  page.evaluate((hidden) => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);
