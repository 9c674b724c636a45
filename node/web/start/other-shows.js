// The other shows on the network, and what this node does for them.

import { view } from "../common/view.js";
import { act, button, lineForm, openDesk } from "./connection.js";
import { mayLeaveCarriedShow } from "./saved-shows.js";

/** @import { StartState } from "./state" */

/** @param {StartState} state */
export function networkSection({ status, other_shows, own_show }) {
  const items = other_shows.map(({ id, host, apps, play_url, has_desk }) =>
    view(
      "li",
      { key: id, class: "item" },
      view("span", {}, view("bdi", {}, apps.join(", ")), view("small", {}, `on ${host}`)),
      has_desk && button("Open its desk", () => openDesk({ show: id })),
      view("a", { href: play_url, target: "_blank" }, "Play"),
    ),
  );
  const none = status ? "No other show has been found." : "This node does not look for shows while it does not help.";
  const helpAt = (/** @type {{ text: string }} */ keys) => mayLeaveCarriedShow() && act("/peer", keys);
  return view(
    "section",
    { key: "network", "aria-label": "On the network" },
    view("h2", {}, "On the network"),
    items.length ? view("ul", {}, items) : view("p", { class: "dim" }, none),
    !own_show &&
      view(
        "details",
        {},
        view("summary", {}, "A show is missing"),
        view(
          "small",
          {},
          "Some networks hide laptops and phones from each other. Give the address under the show's QR code.",
        ),
        lineForm("192.168.1.20:8400", "Find it", helpAt),
      ),
  );
}

/** @param {StartState} state */
export function dutiesSection({ status, duties, own_show }) {
  const items = duties.map((duty) => view("li", { key: duty }, duty));
  const idle = status ? "It is ready to help, and has nothing to do." : "It does not help any show.";
  const toggle = () => mayLeaveCarriedShow() && act("/helping", { on: String(!status) });
  return view(
    "section",
    { key: "duties", "aria-label": "This node" },
    view("h2", {}, "What this node does for others"),
    items.length ? view("ul", {}, items) : view("p", { class: "dim" }, idle),
    own_show !== null && items.length > 0 && view("small", {}, "To stop that, end your own show first."),
    !own_show && view("div", { class: "buttons" }, button(status ? "Stop helping" : "Help again", toggle)),
  );
}
