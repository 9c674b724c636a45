// What the desk asks its host, and the commands that it sends.

import { timeoutSignal } from "../client/link.js";
import { Failover } from "../common/failover.js";
import { bearer, takeToken } from "../common/token.js";

/** @import { State } from "./state" */

const STATE_TIMEOUT_MS = 2000;
let token = "";
const tokenTaken = takeToken("sage-desk", new URLSearchParams(location.search).get("token")).then(
  (own) => (token = own),
);
const failover = new Failover(() => token, addPass);

export const latest = {
  /** @type {State | undefined} It stays while the host does not answer. */
  state: undefined,
  /** When the state came, by `performance.now()`. */
  receivedAt: 0,
  /** Why the state is out of date, if it is. */
  fault: "",
  /** Why the last command was refused, if it was. */
  refusal: "",
};

/** Whether a key that comes to the desk may be the crowd's. */
export const areKeysArmed = () => latest.state?.apps.some(({ armed }) => armed);

/** Draws the desk again, after a change to anything that it shows. */
export const redraw = () => void dispatchEvent(new Event("redraw"));

/** @type {(path: string, query?: Record<string, string>, request?: RequestInit) => Promise<Response>} */
export const askDesk = async (path, query = {}, request = {}) =>
  fetch(`/desk/${path}?${new URLSearchParams(query)}`, {
    ...request,
    headers: { ...request.headers, ...bearer(await tokenTaken) },
  });

let pollsSent = 0;
let newestPollAnswered = 0;

/** Fetches the state, and draws it unless a later request has been answered first. */
export async function refresh() {
  await tokenTaken;
  const number = ++pollsSent;
  const signal = timeoutSignal(STATE_TIMEOUT_MS);
  const answer = await askDesk("state", {}, { signal }).catch(() => undefined);
  const state = await answer?.json().catch(() => undefined);
  if (number < newestPollAnswered) return;
  newestPollAnswered = number;
  if (state) {
    Object.assign(latest, { state, receivedAt: performance.now(), fault: "" });
    failover.onAnswer(state.other_hosts);
  } else if (answer?.status === 401) {
    latest.fault = "This link is out of date. Open the desk from the start page, or press D in the host's terminal.";
  } else {
    latest.fault = "The host does not answer. The desk shows the last that it said.";
  }
  redraw();
  // A plain node that is no longer the standby has no desk.
  if (!state) await failover.onFailure();
}

/**
 * Sends a command, and shows what it did or why it was refused.
 * @param {string} name
 * @param {Record<string, string>} keys
 * @returns {Promise<boolean>} Whether it was carried out.
 */
export async function sendCommand(name, keys) {
  const refusal = await askDesk(name, keys, { method: "POST" })
    .then((answer) => (answer.ok ? "" : answer.text()))
    .catch(() => "The host did not answer, so that may not have been done.");
  latest.refusal = refusal.trim();
  await refresh();
  return !refusal;
}

/**
 * Gives the address of another node's desk a pass, so that its token stays out of the browser's history.
 * @type {(url: URL, theirToken: string | undefined) => Promise<boolean>}
 */
async function addPass(url, theirToken) {
  if (!theirToken) return false;
  const request = { method: "POST", headers: bearer(theirToken), signal: timeoutSignal(STATE_TIMEOUT_MS) };
  url.hash = await fetch(`${url.origin}/desk/link`, request)
    .then(async (answer) => (answer.ok ? new URL(await answer.text()).hash : ""))
    .catch(() => "");
  return Boolean(url.hash);
}
