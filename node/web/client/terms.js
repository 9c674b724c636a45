// Which of its parents' terms a source follows, and which changes to them matter.

/** @import { Parent, Parents } from "./parents.js" */
/** @import { Joined } from "./protocol" */

/**
 * Where this page finds an app's controller. A path is on the parent that named it, which may not have served the page.
 * @param {Parent} parent
 * @param {string} controller
 */
export function controllerAddress(parent, controller) {
  const { origin } = new URL(parent.route.url.replace(/^ws/, "http"), location.href);
  return controller.startsWith("/") && origin !== location.origin ? origin + controller : controller;
}

/** @type {(terms?: Joined) => string} The terms that decide what a source sends. */
export const inputTerms = (terms) =>
  JSON.stringify([
    terms?.epoch,
    terms?.group,
    terms?.period_ms,
    terms?.actions,
    terms?.rounds,
    terms?.closed,
    terms?.scene,
  ]);

/** @type {(terms?: Joined) => string} The terms that a page is told of. */
export const pageTerms = (terms) =>
  JSON.stringify({
    ...terms,
    servers: 0,
    id_keepers: 0,
    live: 0,
    featured: 0,
    cued: 0,
    congested: 0,
    spare: 0,
    controller: Boolean(terms?.controller),
    remaining_ms: 0,
    closesAt: Boolean(terms?.closesAt),
  });

/**
 * The terms of the parent with the shortest period. An overloaded parent is sent only some of the values.
 * @param {Parents} parents
 * @returns {Joined | undefined}
 */
export function bestTerms(parents) {
  const joined = parents.joined();
  const working = joined.filter((parent) => parents.isWorking(parent));
  const offered = (working.length ? working : joined).flatMap((parent) => parent.terms ?? []).reverse();
  return offered.sort(
    (a, b) => b.epoch - a.epoch || (b.scene_since ?? 0) - (a.scene_since ?? 0) || a.period_ms - b.period_ms,
  )[0];
}
