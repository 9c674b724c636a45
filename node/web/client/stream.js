// A link that reads one long response.

/** @import { Link, Listener } from "./link.js" */

/**
 * Reads JSON lines from one long response, for browsers whose secure WebSocket hangs. Messages are posted to `url`.
 * @param {string} url
 * @template Reply
 * @param {Listener<Reply>} listener
 * @returns {Link}
 */
export function openStream(url, listener) {
  const reading = new AbortController();
  let sending = false;
  const read = async () => {
    const { ok, body } = await fetch(url, { signal: reading.signal });
    if (!ok || !body) return;
    listener.onOpen?.();
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop() ?? "";
      // As with a socket, a listener that throws must not end the link.
      for (const line of lines) queueMicrotask(() => listener.onReply(JSON.parse(line)));
    }
  };
  read().then(listener.onClose, listener.onClose);
  return {
    send(message) {
      const done = () => (sending = false);
      sending = true;
      fetch(url, { method: "POST", body: JSON.stringify(message), signal: reading.signal }).then(done, done);
    },
    hasBacklog: () => sending,
    close: () => reading.abort(),
  };
}
