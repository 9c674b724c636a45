// Sends a cue from a game.

import { appOfPage } from "./address.js";
import { cueToken } from "./cue-token.js";

/** @import { Cue } from "./protocol" */

/**
 * Shows a cue on the phones. It fails with the host's reason if that refuses.
 * @param {Cue & { group?: string }} cue
 * @param {{ app?: string, server?: string, token?: string }} [options] The app, by default the page's; an origin other
 * than the page's; and the desk's token, if the page was not opened by the host's link for the projector.
 */
export async function sendCue(cue, { app = appOfPage(), server = location.origin, token = cueToken() } = {}) {
  if (!token) throw new Error("this page has no token for cues; open the projector link that the host prints");
  const headers = { Authorization: `Bearer ${token}` };
  const answer = await fetch(`${server}/desk/cue`, { method: "POST", headers, body: JSON.stringify({ ...cue, app }) });
  if (!answer.ok) throw new Error((await answer.text()).trim());
}
