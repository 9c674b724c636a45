// The start page, from which a node's own user begins a show.

import { byId, setText } from "../common/dom.js";
import { updateChildren, view } from "../common/view.js";
import { button, drawAgain, fetchListing, fetchState, page } from "./connection.js";
import { dutiesSection, networkSection } from "./other-shows.js";
import { hotspotSection, ownShowSection } from "./own-show.js";
import { beginSection, savedSection } from "./saved-shows.js";

const POLL_MS = 1000;

function drawPage() {
  const { state, listing, fault, refusal, isBusy } = page;
  const own = state?.own_show;
  const node = state?.status?.nodes.find(({ id }) => id === state.status?.id);
  const codes = (state?.status?.waiting ?? []).flatMap(({ code }) => code ?? []);
  setText(byId("node-name"), codes.length ? `offers help with ${codes.join(", ")}` : node ? `on ${node.name}` : "");
  byId("sections").toggleAttribute("inert", isBusy);
  updateChildren(
    byId("sections"),
    state && (own ? ownShowSection(own, state) : beginSection()),
    state?.hotspot ? hotspotSection(state.hotspot) : false,
    state && !own && listing && savedSection(listing),
    state && networkSection(state),
    state && dutiesSection(state),
  );
  const dismiss = () => {
    page.refusal = "";
    drawAgain();
  };
  const problem = fault || refusal;
  updateChildren(
    byId("problem"),
    problem && view("span", {}, problem),
    !fault && refusal && button("Dismiss", dismiss),
  );
}

async function pollState() {
  const hadShow = Boolean(page.state?.own_show);
  // A page that nobody sees does not wake the node.
  if (!document.hidden) await fetchState().catch(() => undefined);
  if (page.state && (!page.listing || (hadShow && !page.state.own_show))) fetchListing();
  setTimeout(pollState, POLL_MS);
}

addEventListener("redraw", drawPage);
addEventListener("focus", fetchListing);
pollState();
