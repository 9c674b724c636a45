// Reads a node's frames.

/** @import { Frame } from "./protocol" */

/**
 * Calls `onFrame` with every frame, and connects again by itself.
 * @param {(frame: Frame) => void} onFrame
 * @param {{ app?: string, server?: string }} [options] One app only; an origin other than the page's.
 * @returns {{ send(message: object): void, close(): void }}
 */
export function frames(onFrame, { app, server = location.origin } = {}) {
  const SILENCE_MS = 5000;
  const url = `${server.replace(/^http/, "ws")}/frames${app === undefined ? "" : `?app=${encodeURIComponent(app)}`}`;
  /** @type {WebSocket | undefined} */
  let socket;
  let timer = 0;
  // The timeout grows for an app whose period is longer.
  let timeout = SILENCE_MS;

  const close = () => {
    clearTimeout(timer);
    if (socket) Object.assign(socket, { onmessage: null, onclose: null }).close();
  };
  /** @type {(delay: number, nextTimeout: number) => void} */
  const reconnectIn = (delay, nextTimeout) => {
    clearTimeout(timer);
    timer = setTimeout(() => connect(nextTimeout), delay);
  };
  /** @param {number} nextTimeout */
  const connect = (nextTimeout) => {
    close();
    timeout = Math.min(nextTimeout, 16 * SILENCE_MS);
    socket = new WebSocket(url);
    socket.onclose = () => reconnectIn(500, timeout);
    socket.onmessage = (event) => {
      // A socket whose network has gone does not close.
      reconnectIn(timeout, 2 * timeout);
      onFrame(JSON.parse(event.data));
    };
    reconnectIn(timeout, 2 * timeout);
  };
  connect(timeout);

  return {
    send(message) {
      if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
    },
    close,
  };
}
