// Turns a clicker's keys into orders, whether they come to the desk or to a projector page in the same browser.

import { clickerChannel, clickerOrder } from "../common/clicker.js";
import { areKeysArmed, latest, sendCommand } from "./connection.js";

/** The apps with scenes, the one that was last shown on phones first. */
function pacedApps() {
  const apps = latest.state?.apps.filter(({ host }) => host.scene !== null) ?? [];
  return apps.sort((a, b) => b.host.controls.featured - a.host.controls.featured);
}

// A speaker whose press has shown nothing for this long presses again.
const STALL_MS = 1500;

/** @type {{ order: string, app: string }[]} The first is being carried out. */
let clickerQueue = [];

/**
 * Carries out orders one at a time, so that a quick "next, reveal" reveals the scene that "next" has led to.
 * @type {(order: string, app: string) => Promise<void>}
 */
async function obeyClicker(order, app) {
  if (areKeysArmed()) return;
  clickerQueue.push({ order, app });
  if (clickerQueue.length > 1) return;
  while (clickerQueue.length) {
    const sentAt = performance.now();
    const isDone = await sendClickerOrder(clickerQueue[0]);
    const hasStalled = performance.now() - sentAt > STALL_MS;
    // The orders after one that failed were meant for another scene, and those during a stall were repeats.
    clickerQueue = isDone && !hasStalled && !latest.fault ? clickerQueue.slice(1) : [];
  }
}

/** @param {{ order: string, app: string }} press */
async function sendClickerOrder({ order, app }) {
  const scene = pacedApps().find(({ outline }) => outline.name === app)?.outline.scene;
  if (scene && (order === "next" || order === "back")) return sendCommand(order, { app });
  // Another ballot that is on may be meant to stay hidden.
  if (scene?.question && order === "reveal") return sendCommand(order, { app, action: scene.name });
  return true;
}

addEventListener("keydown", (event) => {
  const order = clickerOrder(event);
  const [hosted] = pacedApps();
  if (!order || !hosted) return;
  event.preventDefault();
  obeyClicker(order, hosted.outline.name);
});

// Of several desks in one browser, only the one that was used last obeys the projector page.
const CLICKER_KEY = "sage-clicker";
const deskId = String(Math.random());
const claimClicker = () => localStorage.setItem(CLICKER_KEY, deskId);
const hasClicker = () => (localStorage.getItem(CLICKER_KEY) ?? deskId) === deskId;
claimClicker();
addEventListener("focus", claimClicker);
addEventListener("pagehide", () => hasClicker() && localStorage.removeItem(CLICKER_KEY));
clickerChannel?.addEventListener("message", ({ data }) => hasClicker() && obeyClicker(data.order, data.app));
