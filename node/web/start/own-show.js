// The show that this node hosts, and its hotspot.

import { view } from "../common/view.js";
import { wifiCodeText } from "../common/wifi.js";
import { act, button, openDesk, qrFigure } from "./connection.js";

/** @import { Hotspot, OwnShow, StartState } from "./state" */

/**
 * @param {OwnShow} show
 * @param {StartState} state
 */
export function ownShowSection({ title, file, join_url, screen_url, people, offers }, state) {
  const screen = new URL(screen_url);
  if (state.hotspot?.ssid) {
    screen.searchParams.set("wifi", state.hotspot.ssid);
    screen.searchParams.set("password", state.hotspot.password ?? "");
  }
  const keeps = file ? " Its file and its votes are kept." : "";
  const end = () => confirm(`End the show?${keeps}`) && act("/end", { node: state.status?.id ?? "" });
  const waiting = offers > 0 && ` · ${offers === 1 ? "a node offers" : `${offers} nodes offer`} to help, on the desk`;
  const cure = state.hotspot ? "start the hotspot below" : "start a hotspot";
  return view(
    "section",
    { key: "own", class: "featured", "aria-label": "Your show" },
    view("h2", {}, view("bdi", {}, title)),
    view(
      "div",
      { class: "buttons" },
      button("Open the desk", () => openDesk({}), { class: "primary" }),
      file !== null && button("Edit", () => openDesk({}, "edit")),
      view("a", { href: screen.href, target: "_blank" }, "Projector page"),
      view("a", { href: state.local_url + new URL(join_url).search, target: "_blank" }, "Play"),
      button("End the show", end),
    ),
    state.is_offline
      ? view("p", { class: "short" }, `No phone can reach this node. Join a Wi-Fi, or ${cure}.`)
      : qrFigure(join_url, "Scan to play, or open ", view("b", {}, join_url)),
    view("p", {}, `${people} playing`, waiting),
    file !== null && view("small", {}, file),
  );
}

/** @param {Hotspot} hotspot */
export function hotspotSection({ ssid, password = "", security, error }) {
  const toggle = () =>
    (!ssid || confirm("Stop the hotspot? All who are on it drop out.")) && act("/hotspot", { on: String(!ssid) });
  return view(
    "section",
    { key: "hotspot", "aria-label": "Hotspot" },
    view("h2", {}, "No Wi-Fi here?"),
    view("div", { class: "buttons" }, button(ssid ? "Stop the hotspot" : "Start a hotspot", toggle)),
    ssid && qrFigure(wifiCodeText(ssid, password, security), "Scan to join ", view("b", {}, ssid), ` · ${password}`),
    error && view("p", { class: "short" }, error),
  );
}
