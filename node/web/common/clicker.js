// The keys that a presenter's clicker sends.

const CLICKER_ORDERS = new Map([
  ["ArrowRight", "next"],
  ["ArrowDown", "next"],
  ["PageDown", "next"],
  ["ArrowLeft", "back"],
  ["ArrowUp", "back"],
  ["PageUp", "back"],
  // The button that blanks a slide sends one of these two.
  ["b", "reveal"],
  [".", "reveal"],
  ["r", "reveal"],
]);

/** Carries keys from a projector page to a desk in the same browser, which has the token. */
export const clickerChannel = window.BroadcastChannel ? new BroadcastChannel("sage-clicker") : undefined;

/**
 * The desk's order for a key, unless the key is held down or somebody is typing.
 * @param {KeyboardEvent} event
 */
export function clickerOrder({ key, repeat, ctrlKey, metaKey, altKey, target }) {
  // In a one-line field the page keys do nothing, so a clicker still works there.
  const isClickersKey = key.startsWith("Page") && !(target instanceof HTMLTextAreaElement);
  const isTyping = target instanceof Element && target.matches("input, select, textarea") && !isClickersKey;
  // Caps Lock makes capitals of a clicker's letters too.
  const plainKey = key.length === 1 ? key.toLowerCase() : key;
  return repeat || ctrlKey || metaKey || altKey || isTyping ? undefined : CLICKER_ORDERS.get(plainKey);
}
