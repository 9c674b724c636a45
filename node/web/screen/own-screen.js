// The frame in which an app's own projector page runs, whichever node has it.

import { cueFragment, cueToken } from "../client/cue-token.js";
import { timeoutSignal } from "../client/link.js";
import { byId } from "../common/dom.js";

const CHECK_MS = 2000;

/**
 * Gives this page a clicker's key that has gone to the frame. A game keeps its arrows and letters.
 * @param {KeyboardEvent} event
 */
function passOnPageKey(event) {
  if (event.key === "PageDown" || event.key === "PageUp") dispatchEvent(new KeyboardEvent("keydown", event));
}

export class OwnScreen {
  constructor() {
    this.token = cueToken();
    /** @type {string | null} Where the app's page is. */
    this.url = null;
    /** @type {string | undefined} The page, the version of its code and its token, as it was loaded. */
    this.loaded = undefined;
    this.isWanted = false;
    this.hasFailed = false;
    /** Whether the app has scenes, for which a clicker is needed. */
    this.hasScenes = false;
    // The frame has the focus only once this event is over.
    addEventListener("blur", () => setTimeout(() => this.reclaimKeys()));
  }

  /**
   * A game that is hidden for a question goes on where it was.
   * @param {string | null} url
   * @param {boolean} isWanted Whether the scene is one for the page.
   */
  show(url, isWanted) {
    const isNew = url !== this.url;
    [this.url, this.isWanted] = [url, isWanted];
    if (isNew) [this.loaded, this.hasFailed] = [undefined, false];
    if (isNew && !url) this.load("about:blank");
    if (isNew) this.check();
    this.update();
  }

  /** Loads the page if it is new or has been saved. One that is running outlasts its node's silence. */
  async check() {
    const { url } = this;
    if (!url) return;
    const answer = await fetch(url, { method: "HEAD", signal: timeoutSignal(CHECK_MS) }).catch(() => undefined);
    if (url !== this.url) return;
    const version = answer?.ok ? `${url} ${answer.headers.get("sage-saves")} ${this.token}` : this.loaded;
    if (version !== this.loaded) this.load(url + cueFragment(this.token));
    [this.loaded, this.hasFailed] = [version, !version];
    this.update();
  }

  /**
   * A frame that is given the address that it has, with a fragment, does not load it again.
   * @private
   * @param {string} address
   */
  load(address) {
    const frame = /** @type {HTMLIFrameElement} */ (byId("own").cloneNode());
    frame.setAttribute("src", address);
    frame.onload = () => frame.contentDocument?.addEventListener("keydown", passOnPageKey, { capture: true });
    byId("own").replaceWith(frame);
  }

  /**
   * A click gives the frame the keyboard. The clicker needs it back if the frame is hidden, or is another node's, whose
   * keys this page cannot hear.
   * @private
   */
  reclaimKeys() {
    const frame = /** @type {HTMLIFrameElement} */ (byId("own"));
    if (!this.hasScenes || document.activeElement !== frame || (!frame.hidden && frame.contentDocument)) return;
    frame.blur();
    // WebKit goes on giving keys to a frame that has been blurred.
    window.focus();
  }

  /** @private */
  update() {
    byId("own").hidden = !this.isWanted || !this.loaded;
    byId("own-away").hidden = !this.isWanted || !this.hasFailed;
    this.reclaimKeys();
  }
}
