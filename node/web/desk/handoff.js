// Opens this desk in another of the operator's browsers, by a QR code that works once.

import { view } from "../common/view.js";
import { askDesk, redraw } from "./connection.js";
import { Disclosure } from "./controls.js";

const HANDOFF_SHOWN_MS = 60_000;

let handoffLink = "";
let handoffTimer = 0;
const handoffPanel = new Disclosure(async () => {
  handoffLink = "";
  clearTimeout(handoffTimer);
  handoffTimer = setTimeout(() => {
    handoffPanel.isOpen = false;
    redraw();
  }, HANDOFF_SHOWN_MS);
  const answer = await askDesk("link", {}, { method: "POST" }).catch(() => undefined);
  if (answer?.ok) handoffLink = await answer.text();
  redraw();
});

export const handoffView = () =>
  handoffPanel.view("Open this desk on another device", () => [
    view("p", { class: "short" }, "Keep this from the room: whoever scans it first gets the desk."),
    handoffLink && view("img", { src: `/qr.svg?text=${encodeURIComponent(handoffLink)}`, alt: handoffLink }),
  ]);
