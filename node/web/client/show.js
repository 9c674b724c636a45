// Which show a page belongs to. A node may serve several, and their apps may share a name.

import { showOfPage } from "./address.js";

// After this silence, a show that has begun since may take the place of the page's.
const SHOW_SILENCE_MS = 1500;

export class ShowChoice {
  /** @param {string} [id] A show that somebody has named is the page's for good. */
  constructor(id = showOfPage()) {
    this.id = id;
    this.isFixed = id !== undefined;
    /** When the show was last known to run. The wall clock goes on while a phone sleeps. */
    this.liveAt = Date.now();
  }

  /** @param {string | undefined} id */
  follow(id) {
    this.id = id;
    this.liveAt = Date.now();
  }

  /** For how long the show has been silent, if another may take its place. */
  silence() {
    const silence = Date.now() - this.liveAt;
    return this.id !== undefined && !this.isFixed && silence >= SHOW_SILENCE_MS ? silence : undefined;
  }

  /**
   * Whether the page may go by an answer about this show.
   * @param {string | undefined} id
   */
  admits(id) {
    return this.id === undefined || id === this.id || (id !== undefined && this.silence() !== undefined);
  }
}
