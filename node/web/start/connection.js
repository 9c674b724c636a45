// What the start page asks its node, and the controls that ask.

import { bearer, takeToken } from "../common/token.js";
import { view } from "../common/view.js";

/** @import { Property, View } from "../common/view.js" */
/** @import { Listing, StartState } from "./state" */

// The second tap of a double tap must not reach the control that has taken the first one's place.
const SETTLE_MS = 500;
const secret = takeToken("sage-start", new URLSearchParams(location.hash.slice(1)).get("start"));

export const page = {
  /** @type {StartState | undefined} */
  state: undefined,
  /** @type {Listing | undefined} */
  listing: undefined,
  /** Why there is no state, if there is none. */
  fault: "",
  /** Why the last request was refused, if it was. */
  refusal: "",
  isBusy: false,
};

export const drawAgain = () => void dispatchEvent(new Event("redraw"));

/** @param {string} path */
const fetchPrivate = async (path) => fetch(path, { headers: bearer(await secret) }).catch(() => undefined);

export async function fetchState() {
  const answer = await fetchPrivate("/state");
  page.state = answer?.ok ? await answer.json() : undefined;
  const cause = answer ? "This link is out of date." : "Sage has stopped.";
  page.fault = page.state ? "" : `${cause} Start Sage, and open the link that it gives.`;
  drawAgain();
}

export async function fetchListing() {
  const answer = await fetchPrivate("/shows");
  if (answer?.ok) page.listing = await answer.json();
  drawAgain();
}

/**
 * Sends a request, and takes no other until the page shows what came of it.
 * @param {string} path
 * @param {Record<string, string>} keys
 * @param {Blob} [body]
 * @returns {Promise<string | undefined>} The answer, unless the request was refused.
 */
export async function act(path, keys = {}, body) {
  if (page.isBusy) return undefined;
  page.isBusy = true;
  drawAgain();
  const request = { method: "POST", headers: bearer(await secret), body };
  const answer = await fetch(`${path}?${new URLSearchParams(keys)}`, request).catch(() => undefined);
  const text = (await answer?.text()) ?? "Sage did not answer.";
  page.refusal = answer?.ok ? "" : text.trim();
  await Promise.all([fetchState(), fetchListing()]);
  setTimeout(() => {
    page.isBusy = false;
    drawAgain();
  }, SETTLE_MS);
  return answer?.ok ? text : undefined;
}

/** @type {(label: string, onclick: () => unknown, more?: Record<string, Property>) => View} */
export const button = (label, onclick, more = {}) => view("button", { type: "button", onclick, ...more }, label);

/**
 * A field for one line, and the button that sends it as `text`.
 * @type {(label: string, buttonLabel: string, send: (keys: { text: string }) => unknown) => View}
 */
export function lineForm(label, buttonLabel, send) {
  const onsubmit = (/** @type {Event & { currentTarget: HTMLFormElement }} */ event) => {
    event.preventDefault();
    send({ text: String(new FormData(event.currentTarget).get("text")).trim() });
  };
  const field = { name: "text", "aria-label": label, placeholder: label, required: true, autocapitalize: "off" };
  return view("form", { class: "buttons", onsubmit }, view("input", field), view("button", {}, buttonLabel));
}

/** @type {(keys: Record<string, string>, search?: string) => Promise<void>} */
export async function openDesk(keys, search = "") {
  const link = await act("/desk", keys);
  if (link) location.assign(Object.assign(new URL(link), { search }));
}

/** @type {(text: string, ...caption: (string | View)[]) => View} */
export function qrFigure(text, ...caption) {
  const image = view("img", { src: `/qr.svg?text=${encodeURIComponent(text)}`, alt: "QR code" });
  return view("figure", {}, image, view("figcaption", {}, ...caption));
}
