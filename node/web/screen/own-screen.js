// The frame in which an app's own projector page runs, whichever server has it.

import { cueFragment, cueToken } from "../client/cue-token.js";
import { byId } from "../common/dom.js";

const CHECK_MS = 2000;

export class OwnScreen {
  constructor() {
    this.token = cueToken();
    /** @type {string | null} Where the app's page is. */
    this.url = null;
    /** @type {string | undefined} The page and its count of saves, as it was loaded. */
    this.loaded = undefined;
    this.isWanted = false;
    this.hasFailed = false;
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

  /** Loads the page if it is new or has been saved. One that is running outlasts its server's silence. */
  async check() {
    const { url } = this;
    if (!url) return;
    const answer = await fetch(url, { method: "HEAD", signal: AbortSignal.timeout(CHECK_MS) }).catch(() => undefined);
    if (url !== this.url) return;
    const version = answer?.ok ? `${url} ${answer.headers.get("sage-saves")}` : this.loaded;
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
    const frame = /** @type {HTMLElement} */ (byId("own").cloneNode());
    frame.setAttribute("src", address);
    byId("own").replaceWith(frame);
  }

  /** @private */
  update() {
    byId("own").hidden = !this.isWanted || !this.loaded;
    byId("own-away").hidden = !this.isWanted || !this.hasFailed;
  }
}
