// The page for phones. It is made from the app's settings.

import { Source } from "../client/source.js";
import { byId, element, outcomeOf, PALETTE, spoken, tint, write } from "../common/dom.js";
import { hasDirections, list, pad, presses } from "./choices.js";
import { joystick, sliders } from "./ranges.js";
import { Steering } from "./steering.js";
import { Tilt } from "./tilt.js";

/** @import { Ballot } from "../client/memory.js" */
/** @import { Action, GroupFrame, Joined, Refusal } from "../client/protocol" */
/** @import { State } from "../client/source.js" */
/** @import { Control } from "./choices.js" */

document.body.dataset.started = "";

const STATES = {
  connecting: "Connecting…",
  waiting: "Waiting",
  refused: "Not joined",
  connected: "Connected",
  reconnecting: "Reconnecting…",
};
// Before a page that cannot reach any server offers to move to another.
const STRANDED_MS = 4000;

const query = new URLSearchParams(location.search);
const steering = new Steering();
const tilt = new Tilt((lean) => steering.tilt(lean));
/** @type {{ action: Action, control: Control, section: HTMLElement, result: HTMLElement, receipt: HTMLElement }[]} */
let mounted = [];
let layout = "";
let stranded = 0;
let warned = false;

const source = new Source({
  app: query.get("app") ?? undefined,
  group: query.get("group") ?? undefined,
  code: query.get("code") ?? undefined,
  onJoined,
  onState,
  onResult,
  onBallot,
  onError,
});

/** @param {Action} action */
function controlFor(action) {
  if (action.kind === "discrete") return presses;
  const held = action.kind === "continuous";
  if (action.range)
    return action.control === "joystick" || (!action.control && held && action.axes === 2) ? joystick : sliders;
  const steered = hasDirections(action) || (action.tilt ?? "none") !== "none";
  return action.control === "pad" || (!action.control && held && steered) ? pad : list;
}

/** @param {Action} action */
function mount(action) {
  const control = controlFor(action)(action, source);
  const label = action.label ?? action.name;
  const result = element("span", { class: "result" });
  const receipt = element("p", { class: "receipt", role: "status" });
  const caption = element("div", { class: "caption" }, result);
  // A lone button carries its own label.
  if (action.kind === "discrete" && !action.choices)
    caption.classList.add("bare", action.aggregate === "count" ? "counted" : "bare");
  else caption.prepend(element("h2", {}, label));
  const section = element(
    "section",
    { class: `control ${control.style}`, "aria-label": label },
    caption,
    ...control.parts,
  );
  if (action.kind === "ballot") section.append(receipt);
  if (action.aggregate === "quorum") write(result, `Takes ${Math.round(100 * (action.quorum ?? 0))}% of you at once`);
  control.mark(null);
  return { action, control, section, result, receipt };
}

/** @param {Joined} terms */
function onJoined(terms) {
  document.title = terms.title ?? terms.app;
  // They are remembered now, and on a reload they would undo later choices.
  const address = new URL(location.href);
  for (const key of ["group", "code"]) address.searchParams.delete(key);
  history.replaceState(history.state, "", address);
  write(byId("title"), document.title);
  const teams = terms.groups.map(({ name, label, color }, index) => {
    const own = name === terms.group;
    const button = tint(
      element("button", { "aria-pressed": String(own) }, label ?? name),
      color ?? PALETTE[index % PALETTE.length],
    );
    if (own) tint(document.body, button.style.getPropertyValue("--color"));
    button.onclick = () => source.join({ group: name });
    return button;
  });
  byId("teams").replaceChildren(...teams);
  byId("teams").toggleAttribute("data-single", teams.length === 1 && terms.group === "all");

  // Controls are kept if they can be, since a thumb may be on one.
  const wanted = JSON.stringify([terms.app, terms.actions.map((action) => ({ ...action, ttl_ms: 0 }))]);
  if (wanted !== layout) {
    layout = wanted;
    mounted.forEach(({ action }) => action.kind === "continuous" && source.set(action.name, null));
    mounted = terms.actions.map(mount);
    byId("controls").replaceChildren(...mounted.map(({ section }) => section));
  }
  for (const { action, control, section, receipt } of mounted) {
    const closed = Boolean(terms.closed?.includes(action.name));
    section.classList.toggle("closed", closed);
    for (const input of section.querySelectorAll("button, input")) input.toggleAttribute("disabled", closed);
    if (action.kind !== "ballot") continue;
    control.mark(null);
    receipt.classList.remove("done");
    write(receipt, closed ? "Voting is closed" : "");
  }
  steering.mounted = mounted.filter(({ action }) => !terms.closed?.includes(action.name));
  offerTilt(query.has("tilt") && !tilt.active ? "Tap “Use tilt” once more to start." : undefined);
}

/** @type {(state: State, apps: string[]) => void} */
function onState(state, apps) {
  const playing = state === "connected" || state === "reconnecting";
  byId("state").dataset.state = state;
  write(byId("state"), STATES[state]);
  byId("lobby").hidden = playing;
  byId("controls").hidden = byId("crowd").hidden = !playing;
  byId("teams").hidden = !playing || byId("teams").hasAttribute("data-single");
  byId("controls").classList.toggle("away", state !== "connected");
  if (state !== "refused") byId("code-form").hidden = true;
  if (state === "connected") write(byId("refusal"), "");

  const choosing =
    state === "waiting" && apps.length > 1 && !query.has("app") && !apps.includes(source.seat?.app ?? "");
  const buttons = apps.map((app) =>
    Object.assign(element("button", { class: "plain" }, app), { onclick: () => source.join({ app }) }),
  );
  byId("apps").replaceChildren(...(choosing ? buttons : []));
  if (state !== "refused")
    write(
      byId("headline"),
      choosing ? "Choose one" : state === "waiting" ? "Waiting for the show to start…" : "Joining the show…",
    );

  // An https page may be forbidden every server but its own.
  clearTimeout(stranded);
  byId("elsewhere").hidden = true;
  if (state === "reconnecting" && location.protocol === "https:") stranded = setTimeout(offerElsewhere, STRANDED_MS);
}

function offerElsewhere() {
  const other = source.terms?.servers[0];
  if (!other || source.parents.all.some((parent) => source.parents.answers(parent))) return;
  byId("elsewhere").setAttribute("href", source.linkTo(`http://${other}`));
  byId("elsewhere").hidden = false;
}

/** @param {GroupFrame} group */
function onResult(group) {
  const team = !byId("teams").hasAttribute("data-single");
  write(byId("crowd"), `${group.population} ${team ? "in your team" : "playing"}`);
  for (const { action, control, result } of mounted) {
    const outcome = outcomeOf(group, action);
    control.show(outcome);
    if (!outcome || action.aggregate === "quorum") continue;
    const said =
      action.kind === "ballot"
        ? `${outcome.weight} voted`
        : `${team ? "Team" : "Crowd"}: ${spoken(action, outcome.value)}`;
    write(result, action.kind === "discrete" ? `${outcome.weight} just pressed` : said);
  }
  for (const { action, result } of mounted)
    if (action.aggregate === "count" && !outcomeOf(group, action)) write(result, "\u00a0");
}

/** @param {Ballot} ballot */
function onBallot({ action: name, value, confirmed }) {
  for (const { control, section, receipt } of mounted.filter(({ action }) => action.name === name)) {
    const closed = section.classList.contains("closed");
    if (closed && !confirmed) continue;
    control.mark(value);
    receipt.classList.toggle("done", confirmed);
    write(receipt, confirmed ? `✓ Your vote is counted${closed ? ". Voting is closed" : ""}` : "Sending your vote…");
  }
}

/** @param {Refusal} error */
function onError({ code, message }) {
  if (code === "bad_code") {
    byId("code-form").hidden = false;
    write(byId("headline"), "Enter the join code");
    write(byId("refusal"), source.wrongCode ? "That code was not accepted." : "");
  } else if (code === "full") {
    write(byId("refusal"), "It is full just now. This page keeps trying.");
  } else if (!source.terms && code !== "unknown_app" && code !== "unknown_group") {
    write(byId("refusal"), `${message[0].toUpperCase()}${message.slice(1)}.`);
  }
}

/** @param {string} [note] */
function offerTilt(note) {
  const wanted = steering.tilted().length > 0;
  if (!wanted && tilt.active) tilt.stop();
  byId("tilt").hidden = !wanted;
  byId("level").hidden = !tilt.active;
  write(byId("tilt"), tilt.active ? "Stop tilt" : warned ? "Continue" : "Use tilt");
  const standing = isSecureContext ? "" : "Tilt needs a secure page.";
  if (note !== undefined || !wanted || !isSecureContext) write(byId("note"), wanted ? (note ?? standing) : "");
}

byId("tilt").onclick = async () => {
  query.delete("tilt");
  if (tilt.active) {
    offerTilt(tilt.stop());
  } else if (isSecureContext) {
    const failure = await tilt.start();
    offerTilt(failure && `${failure} Touch and keys work.`);
  } else if (warned) {
    const secure = new URL(source.linkTo(`https://${location.host}${location.port ? "" : ":80"}`));
    secure.searchParams.set("tilt", "");
    location.href = secure.href;
  } else {
    warned = true;
    offerTilt(
      "Your browser will warn that it does not know this page. Choose “Advanced” or “Show details”, then go on to it.",
    );
  }
};
byId("level").onclick = () => tilt.level();
byId("code-form").onsubmit = (event) => {
  event.preventDefault();
  source.join({ code: /** @type {HTMLInputElement} */ (byId("code")).value.trim() });
};
document.addEventListener("visibilitychange", () => {
  for (const { action, control } of mounted) if (action.kind === "continuous") control.mark(null);
  // The sensor reports only changes.
  if (!document.hidden) tilt.report();
});
// A long press and a pinch are accidents here.
for (const accident of ["contextmenu", "gesturestart"])
  byId("controls").addEventListener(accident, (event) => event.preventDefault());
