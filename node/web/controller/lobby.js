// What a phone shows while it is not in an app, and why it is not.

import { byId, element, setText } from "../common/dom.js";
import { say } from "../common/language.js";

/** @import { Refusal } from "../client/protocol" */
/** @import { Source, State } from "../client/source.js" */

/** @type {Refusal | undefined} The last refusal of a join. */
let joinRefusal;
let wrongCodes = 0;
/** Whether the page has known of a host. A node soon forgets one that has gone. */
let hasHadHost = false;

/** @type {(source: Source, state: State) => [headline: string, detail: string]} */
function lobbyText(source, state) {
  const [pinned, { code, message = "", ticket, given } = { code: "" }] = [source.options.app, joinRefusal ?? undefined];
  const wanted = pinned ?? source.storedApp?.app;
  if (state === "refused" && code === "bad_code") {
    const again = wrongCodes > 1 ? ` ${say("tries", wrongCodes)}` : "";
    return [
      say(ticket ? "enterTicket" : "enterCode"),
      given ? say(ticket ? "ticketRefused" : "codeRefused", given) + again : "",
    ];
  }
  if (code === "locked") return [say("locked"), say("lockedDetail")];
  if (code === "full") return [say("full"), say("fullDetail")];
  if (state === "refused") return [say("refused"), message && `${message[0].toUpperCase()}${message.slice(1)}.`];
  if (state === "waiting" && source.shows.length && source.apps.length) return [say("chooseApp"), ""];
  if (state !== "waiting" || (wanted !== undefined && source.apps.includes(wanted))) return [say("joining"), ""];
  if (source.lostApps.some((app) => app === wanted || (!pinned && !source.apps.length)))
    return [say("hostLost"), say("hostLostDetail")];
  if (pinned !== undefined && source.apps.length) return [say("noApp", pinned), say("running")];
  if (source.apps.length) return [say(source.apps.length > 1 ? "chooseApp" : "joining"), ""];
  return hasHadHost ? [say("hostLost"), say("hostLostDetail")] : [say("noHost"), say("noHostDetail")];
}

/** @type {(source: Source, state: State) => void} */
export function showLobby(source, state) {
  if (state === "connected") [joinRefusal, wrongCodes] = [undefined, 0];
  hasHadHost ||= source.apps.length + source.lostApps.length > 0;
  const [headline, detail] = lobbyText(source, state);
  setText(byId("headline"), headline);
  setText(byId("refusal"), detail);
  byId("code-form").hidden = state !== "refused" || joinRefusal?.code !== "bad_code";
  byId("code").setAttribute("aria-label", say(joinRefusal?.ticket ? "ticket" : "joinCode"));

  const wanted = source.options.app ?? source.storedApp?.app;
  const isLost = wanted !== undefined && (source.apps.includes(wanted) || source.lostApps.includes(wanted));
  const isChoosing = state === "waiting" && !isLost && source.apps.length > (source.options.app ? 0 : 1);
  const choice = (/** @type {string} */ app) =>
    Object.assign(element("button", { class: "plain", dir: "auto" }, app), { onclick: () => source.join({ app }) });
  if (state === "waiting" && source.shows.length && source.apps.length) showShows(source);
  else byId("apps").replaceChildren(...(isChoosing ? source.apps.map(choice) : []));
}

/**
 * Offers each app of each show. The choice goes into the address, so that a reload keeps it.
 * @param {Source} source
 */
function showShows(source) {
  const choices = source.shows.flatMap(({ id, host, apps }) =>
    apps.map((app) => {
      const button = element("button", { class: "plain" }, element("bdi", {}, app), " · ", element("bdi", {}, host));
      button.onclick = () => {
        const address = new URL(location.href);
        address.searchParams.set("show", id);
        history.replaceState(history.state, "", address);
        source.join({ show: id, app });
      };
      return button;
    }),
  );
  byId("apps").replaceChildren(...choices);
}

/**
 * Notes why a join was refused.
 * @param {Refusal} refusal
 */
export function noteRefusal(refusal) {
  if (["unknown_app", "ambiguous_app", "unknown_group"].includes(refusal.code)) joinRefusal = undefined;
  else joinRefusal = refusal;
  if (refusal.given) wrongCodes += 1;
}
