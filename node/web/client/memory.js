// What makes a browser the same person after a reload, a lock, or the move to https.

/** @import { Value } from "./protocol" */
/** @typedef {{ action: string, value: Value, round: number, confirmed: boolean }} Ballot */
/** @typedef {{ app: string, group?: string, code?: string, ballots: Ballot[] }} Seat */
/** @typedef {{ version: number, id: string, seats: Seat[] }} Stored */

const STORAGE_KEY = "sage";
const STORAGE_VERSION = 1;
const CARRIED = "#sage=";
const MOST_SEATS = 16;

/** `crypto.randomUUID` is absent on plain http. */
export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * @param {() => string | null} read
 * @returns {Stored | undefined}
 */
function recall(read) {
  try {
    const stored = JSON.parse(read() ?? "");
    const whole = stored.seats.every((/** @type {Seat} */ seat) => Array.isArray(seat.ballots));
    return stored.version === STORAGE_VERSION && typeof stored.id === "string" && whole ? stored : undefined;
  } catch {
    return undefined;
  }
}

export class Memory {
  /** @param {string} [id] With an id of the caller's own, nothing is stored. */
  constructor(id) {
    this.lasting = id === undefined;
    const carried = location.hash.startsWith(CARRIED) ? location.hash.slice(CARRIED.length) : "";
    const known =
      recall(() => decodeURIComponent(carried)) ??
      recall(() => localStorage.getItem(STORAGE_KEY)) ??
      recall(() => history.state?.sage);
    /** @type {Stored} */
    this.stored = (this.lasting && known) || { version: STORAGE_VERSION, id: id ?? randomId(), seats: [] };
    // The id is a secret, and people share links.
    if (carried) history.replaceState(null, "", location.pathname + location.search);
    this.save();
  }

  /** @param {string} app */
  seat(app) {
    const seat = this.stored.seats.find((known) => known.app === app) ?? { app, ballots: [] };
    this.stored.seats = [seat, ...this.stored.seats.filter((known) => known !== seat)].slice(0, MOST_SEATS);
    return seat;
  }

  save() {
    if (!this.lasting) return;
    const text = JSON.stringify(this.stored);
    try {
      localStorage.setItem(STORAGE_KEY, text);
    } catch {
      // Storage is blocked or full. The history at least lasts through a reload.
      history.replaceState({ sage: text }, "");
    }
  }

  /** Storage belongs to one origin, so a page that moves takes it along. A fragment is never sent to a server. */
  fragment() {
    return CARRIED + encodeURIComponent(JSON.stringify(this.stored));
  }
}
