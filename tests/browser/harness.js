// Nodes and browsers for the tests beside this file. `tests/real/browser.rs` runs them in a namespace.
// SAGE_BROWSER chooses the engine, and `page.js` has what a page can do. SAGE_LOGS prints each node's log.

import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import jsQR from "jsqr";
import * as puppeteer from "./engines/puppeteer.js";
import * as webkit from "./engines/webkit.js";
import { Page } from "./page.js";
import { eventually } from "./support.js";

export { eventually };

const { SAGE_NODE, SAGE_IP, SAGE_LOGS, SAGE_BROWSER = "chromium" } = process.env;
const ENGINES = { chromium: puppeteer, firefox: puppeteer, webkit };
if (!ENGINES[SAGE_BROWSER]) throw new Error(`SAGE_BROWSER must be one of ${Object.keys(ENGINES).join(", ")}`);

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

const USER_FILES = { ".local/state/sage/user": `sage user 1\n${"5a".repeat(32)}\n` };

const browser = await ENGINES[SAGE_BROWSER].launch(SAGE_BROWSER);
after(() => browser.close());

/** Options for a test that the other engines skip, since they lack this feature. */
export const chromiumOnly = (feature) => ({ skip: SAGE_BROWSER !== "chromium" && `needs Chromium's ${feature}` });

const endings = new WeakMap();

/** Like `t.after`, except that one failure does not skip the rest and leave their processes running. */
export function atEnd(t, work) {
  if (!endings.has(t)) {
    endings.set(t, []);
    t.after(async () => {
      const errors = [];
      for (const work of endings.get(t)) await work().catch((error) => errors.push(error));
      if (errors.length) throw errors[0];
    });
  }
  endings.get(t).push(work);
}

/**
 * Starts sage-node in a new folder with these files, and its pages on `ip`. It is killed when the test ends.
 * All such nodes are one user's, and so each other's crew.
 */
export function sage(t, words, files = {}, ip = SAGE_IP) {
  const command = ({ listen, http }) => [
    SAGE_NODE,
    ...words.split(" "),
    "--no-mdns",
    "--listen",
    listen,
    "--http",
    http,
  ];
  return startNode(t, command, { ...USER_FILES, ...files }, ip);
}

/** Like `sage`, but as another user, on one of the `devices` of `lan.js`, and with no flags but these. */
export async function sageOn(t, device, words, files = {}) {
  const node = await startNode(t, () => device.command(SAGE_NODE, ...words.split(" ")), files, device.ip);
  return Object.assign(node, { device });
}

async function startNode(t, command, files, ip) {
  const folder = mkdtempSync(join(tmpdir(), "sage-"));
  const write = (name, contents) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  };
  Object.entries(files).forEach(([name, contents]) => write(name, contents));
  const node = { folder, write, frames: [], log: "", listen: `${SAGE_IP}:0`, http: `${ip}:0` };
  let child;
  node.start = async () => {
    const [path, ...args] = command(node);
    child = spawn(path, args, { cwd: folder, env: { HOME: folder, TMPDIR: folder } });
    node.log = "";
    child.stderr.on("data", (text) => (node.log += text));
    createInterface(child.stdout).on("line", (line) => node.frames.push(JSON.parse(line)));
    [, node.listen, node.http] = await node.waitForLog(/listening on (\S+) .* http:\/\/(\S+)/);
    node.http = node.http.replace("0.0.0.0", ip);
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
  atEnd(t, async () => {
    await node.kill();
    if (SAGE_LOGS) console.log(`--- the log of ${node.http}:\n${node.log}`);
    rmSync(folder, { recursive: true });
  });
  await node.start();
  return node;
}

/**
 * Opens a page in a profile of its own. An exception in a page fails the test.
 * The options are `viewport`, `ignoreHTTPSErrors`, and `before`, which gets the page while it is still blank.
 */
export async function open(t, url, { before, ...options } = {}) {
  const [errors, requests] = [[], []];
  const settings = {
    viewport: { width: 1280, height: 720 },
    phone: false,
    downloads: mkdtempSync(join(tmpdir(), "sage-downloads-")),
    errors,
    requests,
    onError: (error) => errors.push(error),
    onRequest: (url) => requests.push(url),
    ...options,
  };
  const profile = await browser.newProfile(settings);
  atEnd(t, async () => {
    await profile.close();
    rmSync(settings.downloads, { recursive: true });
    if (errors.length) throw errors[0];
  });
  const page = await Page.open(profile, settings);
  await before?.(page);
  await page.goto(url);
  return page;
}

export const phone = (t, url, options = {}) =>
  open(t, url, { viewport: { width: 320, height: 568 }, phone: true, ...options });

/** Options for a page in a browser of this language. */
export function speaking(language) {
  const pretend = (language) => {
    Object.defineProperty(navigator, "languages", { value: [language] });
    const { toLocaleString } = Number.prototype;
    Number.prototype.toLocaleString = function (locale = language, options) {
      return toLocaleString.call(this, locale, options);
    };
  };
  return { before: (page) => page.addInitScript(pretend, language) };
}

/** Gives the desk's order, as a program would. */
export async function order(host, words) {
  const [, token] = await host.waitForLog(/token=(\S+)/);
  const answer = await fetch(`${host.url}/desk/${words}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}` },
  });
  if (!answer.ok) throw new Error(await answer.text());
}

/** What a camera would read from an image. */
export async function readQr(image) {
  await eventually(() => image.evaluate((image) => image.complete && image.naturalWidth));
  const { data, width, height } = await image.pixels();
  return jsQR(data, width, height);
}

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
