// Takes a phone to the controller that its app has of its own.

/** @import { Joined } from "../client/protocol" */
/** @import { Source } from "../client/source.js" */

/**
 * A phone that cannot reach the page keeps the built-in one, and so does one that has asked for it by `/controller`.
 * @param {Source} source
 * @param {Joined} terms
 */
export async function followOwnPage(source, { app, controller }) {
  if (!controller || location.pathname !== "/") return;
  const url = new URL(controller + location.search, location.href);
  const answer = await fetch(url, { method: "HEAD" }).catch(() => undefined);
  if (!answer?.ok || source.terms?.app !== app) return;
  source.leavePage(url.href + (url.origin === location.origin ? "" : source.storage.fragment()));
}
