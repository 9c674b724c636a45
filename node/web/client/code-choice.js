// Which code a source offers its app, and which it tries next when that is refused.

import { codesToTry, isTicket, sendableCode } from "./codes.js";

/** @import { SourceStorage, StoredApp } from "./storage.js" */

export class CodeChoice {
  /** @param {SourceStorage} storage */
  constructor(storage) {
    this.storage = storage;
    /** @type {string | undefined} The code that the person has given, until it is accepted or refused. */
    this.given = undefined;
    /** @type {string[]} Earlier codes that the app has yet to refuse. */
    this.untried = [];
    /** The last ticket that this tab knows of. */
    this.ticket = storage.ticket();
  }

  /** @param {string} code One that the person has just scanned or typed. */
  give(code) {
    this.given = sendableCode(code);
    this.storage.addCode(this.given);
    this.ticket = this.storage.ticket();
    this.untried = [];
  }

  /** Takes up a ticket that another tab has been given since this one last looked, and says whether there was one. */
  takeNewTicket() {
    this.storage.refresh();
    if (this.storage.ticket() === this.ticket) return false;
    this.ticket = this.storage.ticket();
    this.given = undefined;
    return true;
  }

  /** @param {StoredApp} storedApp It gets the first code to try. */
  chooseFor(storedApp) {
    this.untried = codesToTry(storedApp.code, this.storage.codes, this.ticket);
    storedApp.code = this.untried[0];
  }

  /**
   * Gives the app the next code, if there is one. A wrong code is not tried again: guesses slow down everybody at
   * this address.
   * @param {StoredApp} storedApp
   * @param {boolean | undefined} wantsTicket
   */
  onRefused(storedApp, wantsTicket) {
    this.untried = this.untried.filter((code) => code !== storedApp.code);
    // An earlier ticket is somebody else's, unless no app has taken the last one. Whoever has just given that is told.
    const isTaken = this.storage.stored.seats.some((other) => other !== storedApp && other.code === this.ticket);
    if (wantsTicket && (isTaken || isTicket(this.given)))
      this.untried = this.untried.filter((code) => code === this.ticket);
    storedApp.code = this.untried[0];
  }
}
