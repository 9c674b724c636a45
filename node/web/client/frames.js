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
  // It grows for an app whose period is longer.
  let patience = SILENCE_MS;

  const close = () => {
    clearTimeout(timer);
    if (socket) Object.assign(socket, { onmessage: null, onclose: null }).close();
  };
  /** @type {(delay: number, nextPatience: number) => void} */
  const reconnectIn = (delay, nextPatience) => {
    clearTimeout(timer);
    timer = setTimeout(() => connect(nextPatience), delay);
  };
  /** @param {number} nextPatience */
  const connect = (nextPatience) => {
    close();
    patience = Math.min(nextPatience, 16 * SILENCE_MS);
    socket = new WebSocket(url);
    socket.onclose = () => reconnectIn(500, patience);
    socket.onmessage = (event) => {
      // A socket whose network has gone does not close.
      reconnectIn(patience, 2 * patience);
      onFrame(JSON.parse(event.data));
    };
    reconnectIn(patience, 2 * patience);
  };
  connect(patience);

  return {
    send(message) {
      if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
    },
    close,
  };
}
