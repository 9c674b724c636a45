// Stores the id, groups and codes that make a browser the same person after a reload, a lock, or the move to https.

import { isTicket, mergeCodes } from "./codes.js";

/** @import { GivenCode } from "./codes.js" */
/** @typedef {{ app: string, group?: string, code?: string }} StoredApp */
/** @typedef {{ version: number, id: string, seats: StoredApp[], codes?: GivenCode[] }} Stored */

const STORAGE_KEY = "sage";
const STORAGE_VERSION = 1;
const FRAGMENT_PREFIX = "#sage=";
const COOKIE = /(?:^|; )sage=([0-9a-f]{32})/;
const TICKET_COOKIE = /(?:^|; )sage_ticket=([^;]*)/;
const COOKIE_SECONDS = 30 * 24 * 3600;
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
    const valid = stored.seats.every((/** @type {StoredApp} */ storedApp) => typeof storedApp.app === "string");
    return stored.version === STORAGE_VERSION && typeof stored.id === "string" && valid ? stored : undefined;
  } catch {
    return undefined;
  }
}

/**
 * The codes in a stored state. They are read apart from the rest, since they also travel without an id.
 * @param {() => string | null} read
 * @returns {GivenCode[]}
 */
function parseCodes(read) {
  try {
    /** @type {Partial<Stored>} */
    const { codes = [], seats = [] } = JSON.parse(read() ?? "");
    // What an earlier release stored has its codes only in the seats, the most recently used first.
    const all = [...codes, ...seats.map(({ code = "" }) => ({ code, at: 0 }))];
    return all.filter(({ code, at }) => code && typeof code === "string" && Number.isFinite(at));
  } catch {
    return [];
  }
}

/** @type {(name: string, value: string) => void} */
function setCookie(name, value) {
  document.cookie = `${name}=${value}; path=/; max-age=${COOKIE_SECONDS}; samesite=lax`;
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
    // Unlike local storage, a cookie is the same for http and https, and for every port of a machine.
    const shared = this.persistent ? COOKIE.exec(document.cookie)?.[1] : undefined;
    /** Whether the browser has never been here. */
    this.isNew = this.persistent && !known && !shared;
    /** @type {Stored} */
    this.stored = (this.persistent && known) || { version: STORAGE_VERSION, id: id ?? shared ?? randomId(), seats: [] };
    // An id that is carried here must not cost the browser the codes that it has.
    const local = parseStored(() => localStorage.getItem(STORAGE_KEY));
    if (fragment && this.persistent && !this.stored.seats.length) this.stored.seats = local?.seats ?? [];
    /** Whether the page was opened with what the browser has stored at another address. */
    this.isCarried = Boolean(fragment);
    const carried = [() => decodeURIComponent(fragment), () => history.state?.sage];
    /** The codes and tickets that the browser has been given, the latest first. */
    this.codes = this.persistent ? mergeCodes(carried.flatMap(parseCodes)) : [];
    // The id is a secret, and people share links.
    if (fragment) history.replaceState(null, "", location.pathname + location.search);
    this.save();
  }

  /**
   * The stored group and code for an app, which becomes the most recently used.
   * @param {string} app
   */
  storedApp(app) {
    const storedApp = this.stored.seats.find((known) => known.app === app) ?? { app };
    this.stored.seats = [storedApp, ...this.stored.seats.filter((known) => known !== storedApp)].slice(
      0,
      MAX_MEMBERSHIPS,
    );
    return storedApp;
  }

  /** @param {string} code One that the person has just scanned or typed. */
  addCode(code) {
    this.refresh();
    // The phone's clock may have been set back.
    const at = Math.max(Date.now(), (this.codes[0]?.at ?? 0) + 1);
    this.codes = mergeCodes([{ code, at }, ...this.codes]);
    this.save();
  }

  /** The ticket that was given last, which is the person. */
  ticket() {
    return this.codes.find(({ code }) => isTicket(code))?.code;
  }

  /** The ticket as its cookie has it. */
  ticketCookie() {
    return JSON.stringify({ codes: this.codes.filter(({ code }) => code === this.ticket()) });
  }

  /** Takes in the codes that other tabs have been given. */
  refresh() {
    if (!this.persistent) return;
    const local = parseCodes(() => localStorage.getItem(STORAGE_KEY));
    const shared = parseCodes(() => decodeURIComponent(TICKET_COOKIE.exec(document.cookie)?.[1] ?? ""));
    this.codes = mergeCodes([...this.codes, ...local, ...shared]);
  }

  save() {
    if (!this.persistent) return;
    this.refresh();
    setCookie("sage", this.stored.id);
    if (this.ticket()) setCookie("sage_ticket", encodeURIComponent(this.ticketCookie()));
    const text = JSON.stringify({ ...this.stored, codes: this.codes });
    try {
      localStorage.setItem(STORAGE_KEY, text);
    } catch {
      // Storage is blocked or full. The history at least lasts through a reload.
      history.replaceState({ sage: text }, "");
    }
  }

  /** The stored state as a URL fragment, for a move to another origin. A fragment is never sent to a node. */
  fragment() {
    return FRAGMENT_PREFIX + encodeURIComponent(JSON.stringify({ ...this.stored, codes: this.codes }));
  }

  /** Like `fragment`, for an origin that is to keep its own id. */
  codesFragment() {
    return FRAGMENT_PREFIX + encodeURIComponent(JSON.stringify({ codes: this.codes }));
  }
}
