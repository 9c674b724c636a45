// One link to one server, over a WebSocket or over plain requests.

/** @import { Reply } from "./protocol" */
/** @typedef {{ send(message: object): void, close(): void }} Link */
/** @typedef {{ onReply(reply: Reply): void, onClose(): void }} Listener */

/**
 * Messages may be sent at once: they wait until the socket is open.
 * @param {string} url
 * @param {Listener} listener
 * @returns {Link}
 */
export function openSocket(url, listener) {
  /** @type {string[]} */
  const waiting = [];
  /** @type {WebSocket | undefined} */
  let socket;
  try {
    socket = new WebSocket(url);
    socket.onopen = () => waiting.splice(0).forEach((text) => socket?.send(text));
    socket.onmessage = (event) => listener.onReply(JSON.parse(event.data));
    socket.onclose = listener.onClose;
  } catch {
    // Most browsers refuse ws:// from an https page.
    setTimeout(listener.onClose);
  }
  return {
    send(message) {
      if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
      else waiting.push(JSON.stringify(message));
    },
    close: () => socket?.close(),
  };
}

/**
 * For browsers whose secure WebSocket hangs on a self-signed certificate.
 * @param {string} url
 * @param {Listener} listener
 * @returns {Link}
 */
export function openPolling(url, listener) {
  /** @type {string[]} */
  const waiting = [];
  const polling = new AbortController();
  let session = "";
  let sending = false;

  /** @type {(target: string, options: RequestInit) => Promise<string>} */
  const request = async (target, options) => {
    const response = await fetch(target, options);
    if (!response.ok) throw new Error(response.statusText);
    return response.text();
  };

  // One request at a time keeps the messages in order.
  const flush = async () => {
    if (sending || !session) return;
    sending = true;
    while (waiting.length)
      await request(session, { method: "POST", body: waiting.splice(0).join("\n"), keepalive: true });
    sending = false;
    if (polling.signal.aborted) await request(session, { method: "DELETE", keepalive: true });
  };

  const poll = async () => {
    session = new URL(await request(url, { method: "POST", signal: polling.signal }), url).href;
    flush().catch(listener.onClose);
    for (;;) {
      const lines = (await request(session, { signal: polling.signal })).split("\n");
      for (const line of lines) if (line) listener.onReply(JSON.parse(line));
    }
  };
  poll().catch(listener.onClose);

  return {
    send(message) {
      waiting.push(JSON.stringify(message));
      flush().catch(listener.onClose);
    },
    close() {
      polling.abort();
      flush().catch(listener.onClose);
    },
  };
}
