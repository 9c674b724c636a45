// The page for the projector.

import { frames, queryOf } from "../client/frames.js";
import { timeoutSignal } from "../client/link.js";
import { ShowChoice } from "../client/show.js";
import { cueFragment } from "../client/cue-token.js";
import { clickerChannel, clickerOrder } from "../common/clicker.js";
import { Countdown } from "../common/countdown.js";
import { byId, element, setText } from "../common/dom.js";
import { Failover } from "../common/failover.js";
import { formatNumber, say, setLanguage } from "../common/language.js";
import { gauges } from "./gauges.js";
import { followSettings, settings, showInvitation } from "./invitation.js";
import { Layout } from "./layout.js";
import { leaderboard } from "./leaderboard.js";
import { OwnScreen } from "./own-screen.js";
import { addScreenPhrases } from "./phrases.js";

/** @import { Frame, Listing, Outline, Show } from "../client/protocol" */
/** @import { Board } from "./gauges.js" */

addScreenPhrases();
setLanguage();
const [layout, countdown] = [new Layout(showResults), new Countdown(byId("countdown"))];
const ownScreen = new OwnScreen();
const failover = new Failover(
  () => ownScreen.token,
  (url, token) => {
    url.hash = cueFragment(token);
    // The other node may serve several shows.
    if (ownShow.id) url.searchParams.set("show", ownShow.id);
    return true;
  },
);
const ownShow = new ShowChoice();
/** @type {{ show: string, close(): void } | undefined} */
let reader;
/** @type {Show[]} */
let offeredShows = [];
/** @type {Listing | undefined} */
let listing;
/** @type {{ app: Outline, boards: Board[], look: string } | undefined} */
let showing;
/** @type {Frame | undefined} */
let latestFrame;
let lastFrameAt = performance.now();
let isRefreshing = false;

/**
 * The latest frame, if it is of the app's scene.
 * @param {Outline} app
 */
function frameOf(app) {
  return latestFrame?.app === app.name && latestFrame.scene === app.scene?.name ? latestFrame : undefined;
}

function showResults() {
  const frame = showing && frameOf(showing.app);
  showing?.boards.forEach((board) => frame && board.show(frame));
}

/**
 * Shows the app's scene, with the latest frame if that is of the same.
 * @param {Outline} app
 */
function showApp(app) {
  const frame = frameOf(app);
  const look = JSON.stringify([{ ...app, live: 0, locked: 0 }, frame?.leaderboard]);
  const isNew = look !== showing?.look;
  if (isNew) build(app, look, frame);
  showResults();
  countdown.show(frame?.remaining_ms === undefined ? undefined : lastFrameAt + frame.remaining_ms);
  if (isNew) layout.start();
  else layout.check();
}

/** @type {(app: Outline, look: string, frame: Frame | undefined) => void} */
function build(app, look, frame) {
  if (!showing) lastFrameAt = performance.now();
  setLanguage(app.language);
  const { scene } = app;
  showing = { app, look, boards: [...(frame?.leaderboard ? [leaderboard(frame.leaderboard)] : []), gauges(app)] };
  const cards = showing.boards.flatMap(({ cards }) => cards);
  const heading = scene?.question ?? scene?.label ?? (scene?.leaderboard ? say("leaderboard") : undefined);
  document.title = app.title ?? app.name;
  setText(byId("title"), heading ?? document.title);
  byId("title").className = !cards.length ? "alone" : heading === undefined ? "app" : "";
  setText(byId("place"), scene && heading !== undefined ? document.title : "");
  setText(byId("scene-number"), scene ? `${formatNumber(scene.number)} / ${formatNumber(scene.of)}` : "");
  byId("footer").classList.toggle("scenes", Boolean(scene));
  byId("gauges").replaceChildren(...cards);
  ownScreen.hasScenes = Boolean(scene);
  ownScreen.show(settings.has("gauges") ? null : app.screen, scene?.own_screen !== false);
}

async function refresh() {
  const query = queryOf({ app: settings.get("app"), show: ownShow.id, silent_ms: ownShow.silence() });
  /** @type {Listing} */
  const latest = await (await fetch(`/apps${query}`, { signal: timeoutSignal(2000) })).json();
  latest.apps = latest.apps.filter(({ show }) => latest.shows.some(({ id }) => id === show));
  listing = latest;
  ownScreen.token = latest.cue_token ?? ownScreen.token;
  failover.onAnswer(latest.other_hosts);
  const app = latest.apps.find(({ name }) => name === (settings.get("app") ?? name));
  if (app && latest.shows.length === 1 && ownShow.admits(app.show)) {
    followShow(app);
    showApp(app);
  }
  if (!showing) offerShows(app ? latest.shows : []);
  showInvitation(latest, showing?.app);
}

/** @param {Outline} app */
function followShow({ show, live }) {
  if (live || show !== ownShow.id) ownShow.follow(show);
  if (reader?.show === show) return;
  reader?.close();
  latestFrame = undefined;
  reader = { show, close: frames(onFrame, { app: null, show }).close };
}

/**
 * Links to this page for each of several shows.
 * @param {Show[]} shows
 */
function offerShows(shows) {
  // A link that is replaced under the pointer loses its click.
  if (JSON.stringify(shows) === JSON.stringify(offeredShows)) return;
  offeredShows = shows;
  const links = shows.map(({ id, host, apps }) => {
    const href = `?${new URLSearchParams([...settings, ["show", id]])}`;
    return element("a", { href, class: "show" }, element("bdi", {}, apps.join(", ")), " · ", element("bdi", {}, host));
  });
  byId("gauges").replaceChildren(...links);
}

/** Says why nothing moves, or why nobody joins. */
function showTrouble() {
  const [wanted, apps] = [settings.get("app"), listing?.apps ?? []];
  const isStill = Boolean(showing && performance.now() - lastFrameAt >= 2000 + showing.app.period_ms);
  byId("paused").hidden = !isStill;
  byId("head-count").hidden = isStill || !showing;
  byId("locked").hidden = !apps.some(({ name, locked }) => locked && name === showing?.app.name);
  const running = `${say("running")} ${apps.map(({ name }) => name).join(", ")}`;
  if (showing) return;
  if (offeredShows.length) setText(byId("title"), say("chooseApp"));
  else if (wanted !== null && apps.length) setText(byId("title"), `${say("noApp", wanted)}. ${running}`);
  else setText(byId("title"), say("noHost"));
}

function poll() {
  refresh()
    .catch(() => failover.onFailure())
    .then(() => {
      showTrouble();
      layout.check();
      ownScreen.check();
      setTimeout(poll, 1000);
    });
}

/** @param {number} count */
function showHeadCount(count) {
  if (byId("head-count").textContent === say("playing", count)) return;
  const [before, after] = say("playing", count).split(formatNumber(count));
  byId("head-count").replaceChildren(before, element("b", { id: "count" }, formatNumber(count)), after);
}

/** @param {Frame} frame */
function onFrame(frame) {
  if (frame.app !== showing?.app.name) return;
  [latestFrame, lastFrameAt] = [frame, performance.now()];
  if (frame.scene === showing.app.scene?.name) showApp(showing.app);
  else if (!isRefreshing) {
    isRefreshing = true;
    const done = () => (isRefreshing = false);
    refresh().then(done, done);
  }
  const count = Object.values(frame.groups).reduce((sum, { population }) => sum + population, 0);
  const simulated = Math.min(listing?.simulated ?? 0, count);
  showHeadCount(count);
  byId("simulated").hidden = !simulated;
  setText(byId("simulated"), say("simulated", simulated));
}

followSettings(() => listing && showInvitation(listing, showing?.app));
addEventListener("keydown", (event) => {
  const order = clickerOrder(event);
  if (order && showing?.app.scene) clickerChannel?.postMessage({ order, app: showing.app.name });
});

let pointerTimer = 0;
addEventListener("pointermove", () => {
  document.body.classList.add("pointing");
  clearTimeout(pointerTimer);
  pointerTimer = setTimeout(() => document.body.classList.remove("pointing"), 3000);
});
poll();
