// The page for phones. It is made from the app's settings.

import { Source } from "../client/source.js";
import { byId, element, outcomeOf, PALETTE, formatValue, setColor, setText } from "../common/dom.js";
import { hasDirections, list, pad, presses } from "./choices.js";
import { joystick, sliders } from "./ranges.js";
import { Steering } from "./steering.js";
import { Tilt } from "./tilt.js";

/** @import { Ballot } from "../client/storage.js" */
/** @import { Action, GroupFrame, Joined, Refusal } from "../client/protocol" */
/** @import { State } from "../client/source.js" */
/** @import { Control } from "./choices.js" */

document.body.dataset.started = "";

const STATE_LABELS = {
  connecting: "Connecting…",
  waiting: "Waiting",
  refused: "Not joined",
  connected: "Connected",
  reconnecting: "Reconnecting…",
};
// How long a page can reach no server before it offers a link to another.
const OFFER_OTHER_SERVER_MS = 4000;

const query = new URLSearchParams(location.search);
const steering = new Steering();
const tilt = new Tilt((lean) => steering.tilt(lean));
/** @type {{ action: Action, control: Control, section: HTMLElement, result: HTMLElement, receipt: HTMLElement }[]} */
let mounted = [];
let layout = "";
let otherServerTimer = 0;
let certificateExplained = false;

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
  if (action.aggregate === "quorum") setText(result, `Takes ${Math.round(100 * (action.quorum ?? 0))}% of you at once`);
  control.showOwn(null);
  return { action, control, section, result, receipt };
}

/** @param {Joined} terms */
function onJoined(terms) {
  document.title = terms.title ?? terms.app;
  // The group and the code are stored now. Left in the address, they would undo later choices on a reload.
  const address = new URL(location.href);
  for (const key of ["group", "code"]) address.searchParams.delete(key);
  history.replaceState(history.state, "", address);
  setText(byId("title"), document.title);
  const teams = terms.groups.map(({ name, label, color }, index) => {
    const own = name === terms.group;
    const button = setColor(
      element("button", { "aria-pressed": String(own) }, label ?? name),
      color ?? PALETTE[index % PALETTE.length],
    );
    if (own) setColor(document.body, button.style.getPropertyValue("--color"));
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
    control.showOwn(null);
    receipt.classList.remove("done");
    setText(receipt, closed ? "Voting is closed" : "");
  }
  steering.mounted = mounted.filter(({ action }) => !terms.closed?.includes(action.name));
  offerTilt(query.has("tilt") && !tilt.active ? "Tap “Use tilt” once more to start." : undefined);
}

/** @type {(state: State, apps: string[]) => void} */
function onState(state, apps) {
  const playing = state === "connected" || state === "reconnecting";
  byId("state").dataset.state = state;
  setText(byId("state"), STATE_LABELS[state]);
  byId("lobby").hidden = playing;
  byId("controls").hidden = byId("crowd").hidden = !playing;
  byId("teams").hidden = !playing || byId("teams").hasAttribute("data-single");
  byId("controls").classList.toggle("away", state !== "connected");
  if (state !== "refused") byId("code-form").hidden = true;
  if (state === "connected") setText(byId("refusal"), "");

  const choosing =
    state === "waiting" && apps.length > 1 && !query.has("app") && !apps.includes(source.storedApp?.app ?? "");
  const buttons = apps.map((app) =>
    Object.assign(element("button", { class: "plain" }, app), { onclick: () => source.join({ app }) }),
  );
  byId("apps").replaceChildren(...(choosing ? buttons : []));
  if (state !== "refused")
    setText(
      byId("headline"),
      choosing ? "Choose one" : state === "waiting" ? "Waiting for the show to start…" : "Joining the show…",
    );

  // An https page may be forbidden every server but its own.
  clearTimeout(otherServerTimer);
  byId("elsewhere").hidden = true;
  if (state === "reconnecting" && location.protocol === "https:")
    otherServerTimer = setTimeout(offerOtherServer, OFFER_OTHER_SERVER_MS);
}

function offerOtherServer() {
  const other = source.terms?.servers[0];
  if (!other || source.parents.all.some((parent) => source.parents.isResponsive(parent))) return;
  byId("elsewhere").setAttribute("href", source.linkTo(`http://${other}`));
  byId("elsewhere").hidden = false;
}

/** @param {GroupFrame} group */
function onResult(group) {
  const team = !byId("teams").hasAttribute("data-single");
  setText(byId("crowd"), `${group.population} ${team ? "in your team" : "playing"}`);
  for (const { action, control, result } of mounted) {
    const outcome = outcomeOf(group, action);
    control.show(outcome);
    if (!outcome || action.aggregate === "quorum") continue;
    const summary =
      action.kind === "ballot"
        ? `${outcome.weight} voted`
        : `${team ? "Team" : "Crowd"}: ${formatValue(action, outcome.value)}`;
    setText(result, action.kind === "discrete" ? `${outcome.weight} just pressed` : summary);
  }
  for (const { action, result } of mounted)
    if (action.aggregate === "count" && !outcomeOf(group, action)) setText(result, "\u00a0");
}

/** @param {Ballot} ballot */
function onBallot({ action: name, value, confirmed }) {
  for (const { control, section, receipt } of mounted.filter(({ action }) => action.name === name)) {
    const closed = section.classList.contains("closed");
    if (closed && !confirmed) continue;
    control.showOwn(value);
    receipt.classList.toggle("done", confirmed);
    setText(receipt, confirmed ? `✓ Your vote is counted${closed ? ". Voting is closed" : ""}` : "Sending your vote…");
  }
}

/** @param {Refusal} error */
function onError({ code, message }) {
  if (code === "bad_code") {
    byId("code-form").hidden = false;
    setText(byId("headline"), "Enter the join code");
    setText(byId("refusal"), source.wrongCode ? "That code was not accepted." : "");
  } else if (code === "full") {
    setText(byId("refusal"), "It is full just now. This page keeps trying.");
  } else if (!source.terms && code !== "unknown_app" && code !== "unknown_group") {
    setText(byId("refusal"), `${message[0].toUpperCase()}${message.slice(1)}.`);
  }
}

/** @param {string} [note] */
function offerTilt(note) {
  const wanted = steering.tilted().length > 0;
  if (!wanted && tilt.active) tilt.stop();
  byId("tilt").hidden = !wanted;
  byId("level").hidden = !tilt.active;
  setText(byId("tilt"), tilt.active ? "Stop tilt" : certificateExplained ? "Continue" : "Use tilt");
  const defaultNote = isSecureContext ? "" : "Tilt needs a secure page.";
  if (note !== undefined || !wanted || !isSecureContext) setText(byId("note"), wanted ? (note ?? defaultNote) : "");
}

byId("tilt").onclick = async () => {
  query.delete("tilt");
  if (tilt.active) {
    offerTilt(tilt.stop());
  } else if (isSecureContext) {
    const failure = await tilt.start();
    offerTilt(failure && `${failure} Touch and keys work.`);
  } else if (certificateExplained) {
    const secure = new URL(source.linkTo(`https://${location.host}${location.port ? "" : ":80"}`));
    secure.searchParams.set("tilt", "");
    location.href = secure.href;
  } else {
    certificateExplained = true;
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
  for (const { action, control } of mounted) if (action.kind === "continuous") control.showOwn(null);
  // The sensor reports only changes.
  if (!document.hidden) tilt.report();
});
// A long press and a pinch are accidents here.
for (const gesture of ["contextmenu", "gesturestart"])
  byId("controls").addEventListener(gesture, (event) => event.preventDefault());
