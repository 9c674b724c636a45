// Which show and which app a source goes to, of those that its parents offer.

/** @import { Parent } from "./parents.js" */
/** @import { Offer, Show } from "./protocol" */
/** @import { Source } from "./source.js" */

// How long a source waits for an app whose host is gone, while another app runs.
const APP_GRACE_MS = 3000;

/**
 * Chooses the show and the app by a node's answer to a look, and joins if that node has them.
 * @param {Source} source
 * @param {Parent} parent
 * @param {Offer} offer
 */
export function followOffer(source, parent, offer) {
  const current = source.storedApp?.app;
  parent.lookedAt = undefined;
  if (!source.show.admits(offer.show)) return;
  // A link that leads nowhere would keep the page from dialling its own node, which may have another show by now.
  const isIdle = parent.state === "open" && !offer.apps.length && source.show.silence() !== undefined;
  if (isIdle && !source.parents.all.some(({ route }) => route.home)) return source.parents.drop(parent);
  // Two nodes may disagree for a moment, so only the primary decides.
  if (parent === source.primary || !source.primary || !source.parents.isWorking(source.primary)) {
    [source.apps, source.lostApps] = [offer.apps, offer.lost ?? []];
    const stays =
      current !== undefined &&
      (offer.apps.includes(current) || performance.now() - source.reporter.connectedAt < APP_GRACE_MS);
    const only = offer.apps.length === 1 ? offer.apps[0] : undefined;
    const app = source.options.app ?? offer.featured ?? (stays ? current : only);
    if (app !== undefined && offer.apps.includes(app) && offer.show) source.enterShow(offer.show);
    if (app !== undefined && app !== current) source.enterApp(app);
    offerShows(source, offer.shows ?? [], app);
  }
  if (offer.shows || offer.show !== source.show.id) return;
  if (offer.app) source.admission.followOpenness(parent, offer.open);
  if (offer.id_at && source.options.sharedId) source.admission.fetchId(offer.id_at, offer);
  if (offer.app === source.storedApp?.app) source.parents.onOffer(parent, offer.servers);
  if (parent.state !== "open" || !source.storedApp || !offer.apps.includes(source.storedApp.app)) return;
  // An offer about another app says nothing of the nodes for this one.
  if (offer.app === source.storedApp.app) source.admission.sendJoin(parent);
  else source.parents.look(parent);
}

/**
 * Notes the shows that a look may mean, and tells the page once if that keeps it out of `app`.
 * @param {Source} source
 * @param {Show[]} shows
 * @param {string | undefined} app
 */
function offerShows(source, shows, app) {
  const isNews = !source.shows.length && shows.filter(({ apps }) => app !== undefined && apps.includes(app)).length > 1;
  source.shows = shows;
  if (!isNews) return;
  const list = shows.map(({ id, host }) => `${id} on "${host}"`).join(", ");
  source.options.onError?.({ code: "ambiguous_app", message: `several shows have an app "${app}": ${list}`, shows });
}
