// What the desk asks its host, and the commands that it sends.

import { Failover } from "../common/failover.js";

/** @import { State } from "./state" */

const STATE_TIMEOUT_MS = 2000;
const token = new URLSearchParams(location.search).get("token") ?? "";
const failover = new Failover(
  () => token,
  (url, next) => {
    if (next) url.searchParams.set("token", next);
    return Boolean(next);
  },
);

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

/** Draws the desk again, after a change to anything that it shows. */
export const redraw = () => void dispatchEvent(new Event("redraw"));

/** @type {(path: string, query?: Record<string, string>) => string} */
export const deskUrl = (path, query = {}) => `/desk/${path}?${new URLSearchParams({ ...query, token })}`;

let pollsSent = 0;
let newestPollAnswered = 0;

/** Fetches the state, and draws it unless a later request has been answered first. */
export async function refresh() {
  const number = ++pollsSent;
  const signal = AbortSignal.timeout(STATE_TIMEOUT_MS);
  const answer = await fetch(deskUrl("state"), { signal }).catch(() => undefined);
  const state = await answer?.json().catch(() => undefined);
  if (number < newestPollAnswered) return;
  newestPollAnswered = number;
  if (state) {
    Object.assign(latest, { state, receivedAt: performance.now(), fault: "" });
    failover.onAnswer(state.other_hosts);
  } else if (answer?.status === 401) {
    latest.fault = "This link is out of date. Open the one that the host has printed.";
  } else {
    latest.fault = "The host does not answer. The desk shows the last that it said.";
  }
  redraw();
  // A plain server that is no longer the standby has no desk.
  if (!state) await failover.onFailure();
}

/**
 * Sends a command, and shows what it did or why it was refused.
 * @param {string} name
 * @param {Record<string, string>} keys
 * @returns {Promise<boolean>} Whether it was carried out.
 */
export async function sendCommand(name, keys) {
  const request = { method: "POST", headers: { Authorization: `Bearer ${token}` } };
  const refusal = await fetch(`/desk/${name}?${new URLSearchParams(keys)}`, request)
    .then((answer) => (answer.ok ? "" : answer.text()))
    .catch(() => "The host did not answer, so that may not have been done.");
  latest.refusal = refusal.trim();
  await refresh();
  return !refusal;
}
