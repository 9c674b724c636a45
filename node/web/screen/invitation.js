// How to join: the Wi-Fi, the address and the code, and the settings that say what is shown of them.

import { byId, element, setText } from "../common/dom.js";
import { formatNumber, say } from "../common/language.js";
import { wifiCodeText } from "../common/wifi.js";

/** @import { Listing, Outline } from "../client/protocol" */

export const settings = new URLSearchParams(location.search);
const form = /** @type {HTMLFormElement} */ (byId("settings"));
const addressField = /** @type {HTMLSelectElement} */ (byId("addresses"));
let offeredAddresses = "";

/** @type {(id: string, text: string) => void} */
function setQr(id, text) {
  const source = `/qr.svg?text=${encodeURIComponent(text)}`;
  if (byId(id).getAttribute("src") !== source) byId(id).setAttribute("src", source);
}

/** @type {(listing: Listing, app: Outline | undefined) => void} */
export function showInvitation(listing, app) {
  offerAddresses(listing.addresses);
  const chosen = listing.addresses.find((address) => address === settings.get("address"));
  const url = new URL(chosen ? `http://${chosen}` : listing.url);
  const [code, wifi, password] = ["code", "wifi", "password"].map((key) => settings.get(key) ?? "");
  setText(byId("address"), url.href.replace(/^http:\/\/|\/$/g, ""));
  for (const key of ["app", "code"]) if (settings.get(key)) url.searchParams.set(key, settings.get(key) ?? "");
  if (listing.needs_show && app) url.searchParams.set("show", app.show);
  setQr("qr", url.href);
  const need = app?.needs_ticket ? say("needsTicket") : app?.needs_code ? say("needsCode") : "";
  setText(byId("code"), code ? say("code", code) : need);
  const offline = listing.offline && !chosen;
  setText(byId("hint"), say(offline ? "offline" : "wifiHint"));
  byId("hint").classList.toggle("urgent", offline);

  byId("wifi").hidden = !wifi;
  byId("wifi").parentElement?.classList.toggle("two", Boolean(wifi));
  setText(byId("join-wifi"), `${formatNumber(1)}. ${say("joinWifi")}`);
  setText(byId("scan"), wifi ? `${formatNumber(2)}. ${say("scan")}` : say("scan"));
  setText(byId("wifi-name"), wifi);
  setText(byId("wifi-password"), password && settings.has("show_password") ? say("password", password) : "");
  if (wifi) setQr("wifi-qr", wifiCodeText(wifi, password));
}

/** @param {string[]} addresses */
function offerAddresses(addresses) {
  // The chosen address stays a choice while its network is down.
  const all = [...new Set([...addresses, settings.get("address") ?? ""])].filter(Boolean);
  if (offeredAddresses === (offeredAddresses = JSON.stringify([all, say("automatic")]))) return;
  const options = all.map((address) => element("option", {}, address));
  addressField.replaceChildren(element("option", { value: "" }, say("automatic")), ...options);
  addressField.value = settings.get("address") ?? "";
}

/** @param {() => void} onChange */
export function followSettings(onChange) {
  for (const input of form.querySelectorAll("input")) {
    if (input.type === "checkbox") input.checked = settings.has(input.name);
    else input.value = settings.get(input.name) ?? "";
  }
  form.oninput = ({ target }) => {
    const { name, value, type, checked } = /** @type {HTMLInputElement} */ (target);
    if (type === "checkbox" ? checked : value) settings.set(name, value);
    else settings.delete(name);
    history.replaceState(null, "", `?${settings}`);
    onChange();
  };
  byId("fullscreen").onclick = () => document.documentElement.requestFullscreen?.();
}
