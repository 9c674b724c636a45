// Sends a source's messages to the parents that each is for.

/** @import { Inputs } from "./inputs.js" */
/** @import { Parent, Parents } from "./parents.js" */
/** @import { Joined } from "./protocol" */

/**
 * Sends all that is due.
 * @param {{ inputs: Inputs, parents: Parents, primary?: Parent, terms?: Joined }} source
 * @param {number} now
 */
export function sendDue({ inputs, parents, primary, terms }, now) {
  if (!primary) return;
  inputs.epoch = primary.terms?.epoch ?? inputs.epoch;
  inputs.pace = parents.controller.pace(now);
  const joined = parents.joined();
  /** @type {(parent: Parent) => number} How much longer than the source's period a parent's is. */
  const slower = (parent) => Math.max(0, (parent.terms?.period_ms ?? 0) - (terms?.period_ms ?? 0));
  inputs.hasTwoParents = joined.length === 2 && joined.every((parent) => !slower(parent) && parents.isWorking(parent));
  for (let outgoing; (outgoing = inputs.next(now));) {
    const { to, hasChange, message } = outgoing;
    if (to !== "primary") inputs.renewalShare = parents.controller.renewalShare();
    if (hasChange) parents.controller.changes += 1;
    if (to === "primary") {
      parents.send(primary, message);
      continue;
    }
    const withdraws = Object.values(message.values ?? [message.value]).includes(null);
    const takes = (/** @type {Parent} */ parent) =>
      withdraws || now === parent.renewedAt || now - parent.renewedAt >= slower(parent);
    const longestWaiting = [...joined].sort((a, b) => a.renewedAt - b.renewedAt).slice(0, 1);
    for (const parent of to === "next" ? longestWaiting : joined.filter(takes)) {
      if (!withdraws || !slower(parent)) parent.renewedAt = now;
      parents.sendValues(parent, message);
    }
  }
  for (const parent of joined) if (!parent.link.hasBacklog()) parents.sendWaiting(parent);
}
