// What the operator can do with each node: accept it, expel it, or hand it the show.

import { view } from "../common/view.js";
import { commandButton } from "./controls.js";

/** @import { Crew, CrewNode } from "./state" */

/**
 * A node's place in the show, in a few words.
 * @type {(node: CrewNode, crew: Crew) => string}
 */
export function standingOf({ is_crew, offer, hosts_namesake }, { is_guarded }) {
  if (hosts_namesake) return "hosts another show";
  if (is_crew) return "crew";
  return is_guarded ? `a guest, which waits${offer ? ` with the code ${offer}` : ""}` : "a guest";
}

/** @param {CrewNode} node */
export function crewButtons({ id, label, offer, hosts_namesake, can_be_expelled, can_take_over }) {
  const keys = { value: id };
  const buttons = [
    offer !== null && commandButton(hosts_namesake ? "Accept as standby" : "Accept", "accept", keys),
    can_take_over && commandButton("Move the show here", "handover", keys, { question: `Move the show to ${label}?` }),
    can_be_expelled && commandButton("Expel", "expel", keys, { question: `Make ${label} a guest again?` }),
  ];
  return buttons.some(Boolean) && view("div", { class: "buttons" }, buttons);
}

/** @param {Crew} crew */
export function absentCrew({ devices }) {
  return devices
    .filter((node) => !node.is_present && node.can_be_expelled)
    .map((node) =>
      view(
        "div",
        { key: node.id, class: "node" },
        view("b", {}, node.label),
        view("small", { class: "dim" }, "crew · not here now"),
        crewButtons(node),
      ),
    );
}
