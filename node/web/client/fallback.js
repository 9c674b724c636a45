// Decides whether a source may use plain requests. They cost four times the packets of a WebSocket, so a node that
// is down and a channel that is full are no reason: a request must work where a WebSocket, given its time, does not.

import { timeRequest } from "./link.js";

// How long a WebSocket may hang before a request is tried. It is a self-signed certificate that makes it hang.
const HANG_MS = { https: 700, http: 15_000 };
// A WebSocket takes a few round trips to open, so it is given this many times as long as a request took.
const SOCKET_ROUND_TRIPS = 5;
// The wait after a request that failed.
const RECHECK_MS = 3000;

export class Fallback {
  /** @param {string} origin */
  constructor(origin) {
    this.origin = origin;
    this.socketWorks = false;
    /** When a WebSocket has had its time, once a request has worked. */
    this.neededAt = Infinity;
    this.nextCheck = performance.now() + (origin.startsWith("https") ? HANG_MS.https : HANG_MS.http);
    this.hasFailed = false;
  }

  /** A WebSocket has opened. From now on nothing else is tried. */
  onSocketOpen() {
    this.socketWorks = true;
  }

  /** A WebSocket has been refused. */
  onSocketFailed() {
    if (!this.hasFailed && this.nextCheck < Infinity) this.nextCheck = performance.now();
    this.hasFailed = true;
  }

  /** Whether to use plain requests. It starts a check if one is due. */
  isNeeded() {
    if (!this.socketWorks && performance.now() >= this.nextCheck) {
      this.nextCheck = Infinity;
      timeRequest(this.origin).then(
        (took) => (this.neededAt = performance.now() + (this.hasFailed ? 0 : SOCKET_ROUND_TRIPS * took)),
        () => (this.nextCheck = performance.now() + RECHECK_MS),
      );
    }
    return !this.socketWorks && performance.now() >= this.neededAt;
  }
}
