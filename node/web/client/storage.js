// Stores the id, groups and ballots that make a browser the same person after a reload, a lock, or the move to https.

/** @import { Value } from "./protocol" */
/** @typedef {{ action: string, value: Value, round?: number, confirmed: boolean }} Ballot */
/** @typedef {{ app: string, group?: string, code?: string, ballots: Ballot[] }} StoredApp */
/** @typedef {{ version: number, id: string, seats: StoredApp[] }} Stored */

const STORAGE_KEY = "sage";
const STORAGE_VERSION = 1;
const FRAGMENT_PREFIX = "#sage=";
const MAX_MEMBERSHIPS = 16;

/** 128 random bits in hex. `crypto.randomUUID` is absent on plain http. */
export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * @param {() => string | null} read
 * @returns {Stored | undefined}
 */
function parseStored(read) {
  try {
    const stored = JSON.parse(read() ?? "");
    const valid = stored.seats.every((/** @type {StoredApp} */ storedApp) => Array.isArray(storedApp.ballots));
    return stored.version === STORAGE_VERSION && typeof stored.id === "string" && valid ? stored : undefined;
  } catch {
    return undefined;
  }
}

export class SourceStorage {
  /** @param {string} [id] With an id of the caller's own, nothing is stored. */
  constructor(id) {
    this.persistent = id === undefined;
    const fragment = location.hash.startsWith(FRAGMENT_PREFIX) ? location.hash.slice(FRAGMENT_PREFIX.length) : "";
    const known =
      parseStored(() => decodeURIComponent(fragment)) ??
      parseStored(() => localStorage.getItem(STORAGE_KEY)) ??
      parseStored(() => history.state?.sage);
    /** @type {Stored} */
    this.stored = (this.persistent && known) || { version: STORAGE_VERSION, id: id ?? randomId(), seats: [] };
    // The id is a secret, and people share links.
    if (fragment) history.replaceState(null, "", location.pathname + location.search);
    this.save();
  }

  /**
   * The stored group, code and ballots for an app, which becomes the most recently used.
   * @param {string} app
   */
  storedApp(app) {
    const storedApp = this.stored.seats.find((known) => known.app === app) ?? { app, ballots: [] };
    this.stored.seats = [storedApp, ...this.stored.seats.filter((known) => known !== storedApp)].slice(
      0,
      MAX_MEMBERSHIPS,
    );
    return storedApp;
  }

  save() {
    if (!this.persistent) return;
    const text = JSON.stringify(this.stored);
    try {
      localStorage.setItem(STORAGE_KEY, text);
    } catch {
      // Storage is blocked or full. The history at least lasts through a reload.
      history.replaceState({ sage: text }, "");
    }
  }

  /** The stored state as a URL fragment, for a move to another origin. A fragment is never sent to a server. */
  fragment() {
    return FRAGMENT_PREFIX + encodeURIComponent(JSON.stringify(this.stored));
  }
}
