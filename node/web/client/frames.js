// Reads a node's frames.

import { appOfPage, showOfPage } from "./address.js";
import { openSocket } from "./link.js";
import { ShowChoice } from "./show.js";
import { openStream } from "./stream.js";

/** @import { Link } from "./link.js" */
/** @import { Frame } from "./protocol" */

// A socket whose network has gone does not close, so silence ends it too.
const FRAME_SILENCE_MS = 5000;
const REDIAL_MS = 500;
// How long a WebSocket that has never worked may hang before a plain request is tried.
const SOCKET_HANG_MS = 1500;

/**
 * A URL's query, of those values that are given.
 * @param {Record<string, string | number | null | undefined>} values
 */
export function queryOf(values) {
  const given = Object.entries(values).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/**
 * Calls `onFrame` with every frame, and connects again by itself.
 * @param {(frame: Frame) => void} onFrame
 * @param {{ app?: string | null, show?: string, server?: string, onLost?: (last: Frame) => void }} [options] The app, by
 * default the page's, or `null` for all; its show, by default the page's; an origin other than the page's; and what to
 * call when an app has no host.
 * @returns {{ send(message: object): void, close(): void }}
 */
export function frames(onFrame, { app = appOfPage(), show = showOfPage(), server = location.origin, onLost } = {}) {
  const ownShow = new ShowChoice(show);
  /** @type {Link | undefined} */
  let link;
  let timer = 0;
  let lastFrameAt = -Infinity;
  // The time-out grows for an app whose period is longer.
  let timeout = FRAME_SILENCE_MS;
  /** Until a WebSocket has opened, every other attempt is a plain request. */
  let socketWorks = false;
  let attempts = 0;

  const close = () => {
    clearTimeout(timer);
    link?.close();
    link = undefined;
  };
  /** @param {number} delay */
  const connectIn = (delay) => {
    clearTimeout(timer);
    timer = setTimeout(connect, delay);
  };
  const connect = () => {
    close();
    const url = `${server}/frames${queryOf({ app, show: ownShow.id, silent_ms: ownShow.silence() })}`;
    const overSocket = socketWorks || attempts++ % 2 === 0;
    let hasFrame = false;
    const own = (overSocket ? openSocket : openStream)(overSocket ? url.replace(/^http/, "ws") : url, {
      onOpen() {
        socketWorks ||= overSocket;
        connectIn(timeout);
        // A node that answers and then says nothing may have an app with a long period.
        timeout = Math.min(2 * timeout, 16 * FRAME_SILENCE_MS);
      },
      onReply(/** @type {Frame} */ frame) {
        if (link !== own) return;
        if (frame.live === false) return onLost?.(frame);
        const now = performance.now();
        if (hasFrame) timeout = Math.max(FRAME_SILENCE_MS, 2 * (now - lastFrameAt));
        [hasFrame, lastFrameAt] = [true, now];
        connectIn(timeout);
        // A frame names its show while another has an app of that name. The next link must not lead to that one.
        if (!ownShow.isFixed && (app || frame.show)) ownShow.follow(frame.show);
        onFrame(frame);
      },
      onClose: () => link === own && connectIn(REDIAL_MS * (0.75 + Math.random() / 2)),
    });
    link = own;
    connectIn(overSocket && !socketWorks && url.startsWith("https") ? SOCKET_HANG_MS : FRAME_SILENCE_MS);
  };
  connect();

  return {
    send(message) {
      if (performance.now() - lastFrameAt < timeout && !link?.hasBacklog()) link?.send(message);
    },
    close,
  };
}
