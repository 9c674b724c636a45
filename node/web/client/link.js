// One link to one node, over a WebSocket or over plain requests.

/** @typedef {{ send(message: object): void, hasBacklog(): boolean, close(): void }} Link */
/**
 * @template Reply
 * @typedef {{ onReply(reply: Reply): void, onClose(): void, onOpen?(): void }} Listener
 */

const BACKLOG_BYTES = 256;

/** @type {Map<string, number>} How many WebSockets to each address have failed in a row. */
const failures = new Map();

/**
 * `AbortSignal.timeout`, which the oldest browsers lack.
 * @param {number} ms
 */
export function timeoutSignal(ms) {
  const waiting = new AbortController();
  setTimeout(() => waiting.abort(), ms);
  return waiting.signal;
}

/**
 * How long the node at `url` takes to answer a plain request. It fails if the node cannot be reached.
 * @param {string} url
 * @param {AbortSignal} [signal]
 */
export async function timeRequest(url, signal) {
  const start = performance.now();
  await fetch(new URL("/sage.js", url), { method: "HEAD", mode: "no-cors", cache: "no-store", signal });
  return performance.now() - start;
}

/**
 * Messages may be sent at once: they wait until the socket is open.
 * @param {string} url
 * @template Reply
 * @param {Listener<Reply>} listener
 * @returns {Link}
 */
export function openSocket(url, listener) {
  /** @type {string[]} */
  const waiting = [];
  /** @type {WebSocket | undefined} */
  let socket;
  const check = new AbortController();
  const connect = () => {
    if (check.signal.aborted) throw new Error("the link has been closed");
    socket = new WebSocket(url);
    let hasOpened = false;
    socket.onopen = () => {
      hasOpened = true;
      failures.delete(url);
      listener.onOpen?.();
      waiting.splice(0).forEach((text) => socket?.send(text));
    };
    socket.onmessage = (event) => listener.onReply(JSON.parse(event.data));
    socket.onclose = () => {
      if (!hasOpened && !check.signal.aborted) failures.set(url, (failures.get(url) ?? 0) + 1);
      listener.onClose();
    };
  };
  // Firefox delays a WebSocket longer after each failure, by up to a minute. A plain request has no such penalty, so
  // it finds out whether the node is back.
  const page = url.replace(/^ws/, "http");
  const needsCheck = (failures.get(url) ?? 0) >= 2 && page.startsWith(location.protocol);
  const dial = async () => {
    if (needsCheck) await timeRequest(page, check.signal);
    connect();
  };
  // Most browsers refuse ws:// from an https page.
  dial().catch(listener.onClose);
  return {
    send(message) {
      if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
      else waiting.push(JSON.stringify(message));
    },
    // A browser counts what was sent in this very task too, so a few messages are no backlog yet.
    hasBacklog: () => (socket?.bufferedAmount ?? 0) > BACKLOG_BYTES,
    close() {
      check.abort();
      socket?.close();
    },
  };
}

/**
 * For browsers whose secure WebSocket hangs on a self-signed certificate.
 * @param {string} url
 * @template Reply
 * @param {Listener<Reply>} listener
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
    hasBacklog: () => waiting.length > 0,
    close() {
      polling.abort();
      flush().catch(listener.onClose);
    },
  };
}
