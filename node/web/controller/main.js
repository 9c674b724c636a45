// The page for phones. It is made from the app's settings.

import { Source } from "../client/source.js";
import { byId, element, outcomeOf, PALETTE, quorumOf, setColor, setText, userText } from "../common/dom.js";
import { fetchLanguage, say, setLanguage } from "../common/language.js";
import { hasDirections, list, pad, picks, presses } from "./choices.js";
import { CueBanner } from "./cue.js";
import { noteRefusal, showLobby } from "./lobby.js";
import { numberField } from "./number.js";
import { followOwnPage } from "./own-page.js";
import { Quiz } from "./quiz.js";
import { Receipt } from "./receipts.js";
import { joystick, sliders } from "./ranges.js";
import { resultLine } from "./result-line.js";
import { StayAwake } from "./stay-awake.js";
import { Steering } from "./steering.js";
import { Tilt } from "./tilt.js";

/** @import { Ballot } from "../client/ballots.js" */
/** @import { Action, GroupFrame, Joined, Refusal } from "../client/protocol" */
/** @import { State } from "../client/source.js" */
/** @import { Control } from "./choices.js" */

document.body.dataset.started = "";

followLanguage();

// How long a page can reach no node before it offers a link to another.
const OFFER_OTHER_NODE_MS = 4000;
// On a phone that is held sideways, this many controls at most stand beside a pad or a joystick.
const ROWS_BESIDE_A_PAD = 3;

const query = new URLSearchParams(location.search);
const cueBanner = new CueBanner();
const stayAwake = new StayAwake();
const steering = new Steering();
const tilt = new Tilt((lean) => steering.tilt(lean));
/** @type {ReturnType<typeof mount>[]} */
let mounted = [];
let layout = "";
/** @type {Joined | undefined} The terms that the page shows. */
let shownTerms;
/** @type {GroupFrame | undefined} It may come just before the scene that it is of. */
let lastResult;
/** @type {Map<string, Receipt>} By action. They outlast the controls, which an edit replaces. */
const receipts = new Map();
/** @type {State} */
let currentState = "connecting";
let otherNodeTimer = 0;
let certificateExplained = false;

const source = new Source({
  group: query.get("group") ?? undefined,
  sharedId: true,
  onJoined,
  onState,
  onResult,
  onBallot,
  onError,
  onCue: (cue, ageMs) => cueBanner.onCue(cue, ageMs),
  onColor: (color) => cueBanner.show({ color }),
  onStanding(standing) {
    quiz.onStanding(standing);
    showQuiz();
  },
});
const quiz = new Quiz(source);

/** @param {Action} action */
function controlFor(action) {
  if (action.kind === "discrete") return presses;
  if (action.pick) return picks;
  if (action.control === "number") return numberField;
  const held = action.kind === "continuous";
  if (action.range)
    return action.control === "joystick" || (!action.control && held && action.axes === 2) ? joystick : sliders;
  const steered = hasDirections(action) || (action.tilt ?? "none") !== "none";
  return action.control === "pad" || (!action.control && held && steered) ? pad : list;
}

/** @type {(terms: Joined | undefined) => boolean} */
const hasGroups = (terms) => Boolean(terms && (terms.groups.length > 1 || terms.group !== "all"));

/** @param {Action} action */
function mount(action) {
  // A thumb may still be on a control when an edit makes its action a ballot. Letting go is then no vote.
  /** @type {Control} */
  const control = controlFor(action)(action, {
    set: (name, value) => mounted.some((own) => own.control === control) && source.set(name, value),
    press: (name, choice) => mounted.some((own) => own.control === control) && source.press(name, choice),
  });
  const label = action.label ?? action.name;
  const result = resultLine(action, hasGroups(shownTerms));
  const receipt = element("p", { class: "receipt", role: "status" });
  const caption = element("div", { class: "caption" }, result.box);
  // A lone button carries its own label.
  const isLone = action.kind === "discrete" && !action.choices;
  if (!isLone) caption.prepend(userText("h2", label));
  const section = element(
    "section",
    { class: `control ${control.style}${isLone ? " lone" : ""}`, "aria-label": label },
    caption,
    ...control.parts,
  );
  if (action.kind === "ballot") section.append(receipt);
  control.showOwn(null);
  return { action, control, section, result, receipt };
}

/**
 * Uses the best language that the page has, and draws the page again if a better one has to be fetched.
 * @param {string} [wanted] The app's language.
 */
async function followLanguage(wanted) {
  setLanguage(wanted);
  if (!(await fetchLanguage(wanted))) return;
  setLanguage(shownTerms?.language);
  if (shownTerms) onJoined(shownTerms);
  onState(currentState);
}

/** @param {Joined} terms */
function onJoined(terms) {
  document.title = terms.title ?? terms.app;
  const isNewApp = terms.app !== shownTerms?.app || terms.show !== shownTerms.show;
  const isNewScene = terms.scene !== shownTerms?.scene;
  shownTerms = terms;
  if (isNewApp) quiz.standing = lastResult = undefined;
  if (isNewScene) setText(byId("note"), "");
  if (!source.ballots.reported.size) receipts.clear();
  for (const name of receipts.keys())
    if (isNewScene && terms.actions.every((own) => own.name !== name)) receipts.delete(name);
  followLanguage(terms.language);
  setText(byId("state"), say(currentState));
  // The group is stored now. Left in the address, it would undo later choices on a reload.
  const address = new URL(location.href);
  address.searchParams.delete("group");
  if (address.searchParams.has("app")) address.searchParams.set("app", terms.app);
  history.replaceState(history.state, "", address);
  followOwnPage(source, terms);
  cueBanner.show({ terms });
  showGroups(terms);

  // Controls are kept if they can be, since a thumb may be on one.
  const actions = terms.actions.map((action) => ({ ...action, ttl_ms: 0 }));
  const language = document.documentElement.lang;
  const wanted = JSON.stringify([
    terms.app,
    language,
    hasGroups(terms),
    terms.scene,
    terms.label,
    terms.leaderboard,
    actions,
  ]);
  if (wanted !== layout) {
    layout = wanted;
    mounted.forEach(({ action }) => source.release(action.name));
    mounted = terms.actions.map(mount);
    mounted.find(({ action }) => action.name === terms.scene)?.section.firstChild?.after(quiz.verdict);
    // Somebody may be typing a nickname.
    for (const section of byId("controls").querySelectorAll("section")) section.remove();
    byId("controls").prepend(...quiz.heading(terms), ...mounted.map(({ section }) => section));
    byId("controls").classList.toggle("several", mounted.length > 1);
    byId("controls").style.setProperty("--rows", String(Math.min(ROWS_BESIDE_A_PAD, mounted.length - 1)));
    if (lastResult) onResult(lastResult);
    if (isNewScene) announceScene();
  }
  for (const { action, section } of mounted) {
    const closed = Boolean(terms.closed?.includes(action.name));
    section.classList.toggle("closed", closed);
    for (const input of section.querySelectorAll("button, input")) input.toggleAttribute("disabled", closed);
    const correct = action.name === terms.scene ? [terms.correct ?? []].flat() : [];
    section.classList.toggle("revealed", correct.length > 0);
    for (const [index, key] of section.querySelectorAll(".keys .key").entries())
      key.classList.toggle("correct", correct.includes(action.choices?.[index] ?? ""));
    showBallot(action.name);
  }
  showQuiz();
  steering.mounted = mounted.filter(({ action }) => !terms.closed?.includes(action.name));
  offerTilt(query.has("tilt") && !tilt.active ? say("tiltAgain") : undefined);
}

/** @param {Joined} terms */
function showGroups(terms) {
  const buttons = terms.groups.map(({ name, label, color }, index) => {
    const isOwn = name === terms.group;
    const button = element("button", { "aria-pressed": String(isOwn), dir: "auto" }, label ?? name);
    for (const target of isOwn ? [button, document.body] : [button])
      setColor(target, color ?? PALETTE[index % PALETTE.length]);
    button.onclick = () => source.join({ group: name });
    return button;
  });
  byId("groups").replaceChildren(...buttons);
  byId("groups").hidden = !hasGroups(terms) || byId("controls").hidden;
}

/** Takes a screen reader, and the scroll position, to the top of a new scene. */
function announceScene() {
  const heading = byId("controls").querySelector("h2");
  byId("controls").scrollTop = 0;
  heading?.setAttribute("tabindex", "-1");
  if (document.activeElement !== byId("nickname")) heading?.focus({ preventScroll: true });
}

function showQuiz() {
  quiz.show(receipts.get(shownTerms?.scene ?? "")?.isCounted ?? false);
}

/** @type {(state: State) => void} */
function onState(state) {
  currentState = state;
  const playing = state === "connected" || state === "reconnecting";
  byId("state").dataset.state = state;
  setText(byId("state"), say(state));
  byId("lobby").hidden = playing;
  byId("controls").hidden = byId("crowd").hidden = !playing;
  byId("groups").hidden = !playing || !hasGroups(shownTerms);
  // The source's own group may be one of many.
  if (state === "connected") byId("groups").querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
  byId("controls").classList.toggle("away", state !== "connected");
  cueBanner.show({ isPlaying: playing });
  stayAwake.follow(state === "connected");
  showLobby(source, state);
  showQuiz();

  // An https page may be forbidden every node but its own.
  clearTimeout(otherNodeTimer);
  byId("elsewhere").hidden = true;
  if (state === "reconnecting" && location.protocol === "https:")
    otherNodeTimer = setTimeout(offerOtherNode, OFFER_OTHER_NODE_MS);
}

function offerOtherNode() {
  const other = source.terms?.servers[0];
  if (!other || source.parents.all.some((parent) => source.parents.isResponsive(parent))) return;
  byId("elsewhere").setAttribute("href", source.linkTo(`http://${other}`));
  byId("elsewhere").hidden = false;
}

/** @type {(name: string) => boolean} */
const isPress = (name) => mounted.some(({ action }) => action.name === name && action.kind === "discrete");

/** @param {GroupFrame} group */
function onResult(group) {
  lastResult = {
    ...group,
    actions: Object.fromEntries(Object.entries(group.actions).filter(([name]) => !isPress(name))),
  };
  setText(byId("crowd"), say(hasGroups(shownTerms) ? "inGroup" : "playing", group.population));
  for (const { action, control, result } of mounted) {
    control.show(outcomeOf(group, action), quorumOf(group, action));
    result.show(group);
  }
}

/** @param {string} name */
function receiptOf(name) {
  const receipt = receipts.get(name) ?? new Receipt();
  receipts.set(name, receipt);
  return receipt;
}

/** @param {string} name */
function showBallot(name) {
  const own = mounted.find(({ action }) => action.name === name && action.kind === "ballot");
  if (!own) return;
  const receipt = receiptOf(name);
  own.control.showOwn(receipt.value);
  own.receipt.classList.toggle("done", receipt.isCounted);
  setText(own.receipt, receipt.text(own.section.classList.contains("closed")));
}

/** @param {Ballot} ballot */
function onBallot(ballot) {
  receiptOf(ballot.action).onBallot(ballot);
  showBallot(ballot.action);
  showQuiz();
}

/** @param {Refusal} error */
function onError(error) {
  if (error.nickname !== undefined) {
    if (error.code === "bad_value") quiz.refuseNickname();
  } else if (error.action !== undefined && mounted.every(({ action }) => action.name !== error.action)) {
    if (error.code === "closed" && error.value !== undefined) setText(byId("note"), say("voteLate"));
  } else if (error.action !== undefined) {
    receiptOf(error.action).refusal = error;
    showBallot(error.action);
  } else if (error.seq === undefined) {
    noteRefusal(error);
    if (currentState !== "connected") showLobby(source, currentState);
  }
}

/** @param {string} [note] */
function offerTilt(note) {
  const wanted = steering.tilted().length > 0;
  if (!wanted && tilt.active) tilt.stop();
  const wasOffered = !byId("tilt").hidden;
  byId("tilt").hidden = !wanted;
  byId("level").hidden = !tilt.active;
  setText(byId("tilt"), say(tilt.active ? "stopTilt" : certificateExplained ? "goOn" : "useTilt"));
  const defaultNote = isSecureContext ? "" : say("tiltInsecure");
  if (wanted ? note !== undefined || !isSecureContext : wasOffered)
    setText(byId("note"), wanted ? (note ?? defaultNote) : "");
}

byId("tilt").onclick = async () => {
  query.delete("tilt");
  if (tilt.active) {
    offerTilt(tilt.stop());
  } else if (isSecureContext) {
    const failure = await tilt.start();
    offerTilt(failure && `${failure} ${say("touchWorks")}`);
  } else if (certificateExplained) {
    const secure = new URL(source.linkTo(`https://${location.host}${location.port ? "" : ":80"}`));
    secure.searchParams.set("tilt", "");
    source.idKeepers.onLeaving();
    location.href = secure.href;
  } else {
    certificateExplained = true;
    offerTilt(say("certificate"));
  }
};
byId("level").onclick = () => tilt.level();
byId("code-form").onsubmit = (event) => {
  event.preventDefault();
  source.join({ code: /** @type {HTMLInputElement} */ (byId("code")).value.trim() });
};
document.addEventListener("visibilitychange", () => {
  for (const { action, control } of mounted) {
    if (action.kind === "continuous") control.showOwn(null);
    else showBallot(action.name);
  }
  // The sensor reports only changes.
  if (!document.hidden) tilt.report();
});
new ResizeObserver(() => {
  byId("controls").style.setProperty("--view-height", `${byId("controls").clientHeight}px`);
}).observe(byId("controls"));
// A long press and a pinch are accidents here.
for (const gesture of ["contextmenu", "gesturestart"])
  byId("controls").addEventListener(gesture, (event) => event.preventDefault());
