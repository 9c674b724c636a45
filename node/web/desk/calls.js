// The desk's calls to its host.

import { byId, element, write } from "../common/dom.js";

const token = new URLSearchParams(location.search).get("token") ?? "";

/** @type {(path: string, query?: Record<string, string>) => string} */
export const linkTo = (path, query = {}) => `/desk/${path}?${new URLSearchParams({ ...query, token })}`;

/**
 * Gives an order, and shows why if it is refused.
 * @param {string} name
 * @param {Record<string, string>} target
 */
export async function order(name, target) {
  const request = { method: "POST", headers: { Authorization: `Bearer ${token}` } };
  const refusal = await fetch(`/desk/${name}?${new URLSearchParams(target)}`, request).then(
    (answer) => (answer.ok ? "" : answer.text()),
    () => "The host did not answer, so that may not have been done.",
  );
  write(byId("refusal"), refusal);
  dispatchEvent(new Event("ordered"));
}

/**
 * A button that gives one of two orders, by whether its switch is on.
 * @param {Record<string, string>} target
 * @param {[order: string, label: string][]} sides What it does while off, and while on.
 */
export function toggle(target, ...sides) {
  const button = element("button");
  /** @param {boolean} on */
  const set = (on) => {
    const [name, label] = sides[Number(on)];
    write(button, label);
    button.classList.toggle("on", on);
    button.onclick = () => order(name, target);
  };
  set(false);
  return { button, set };
}
