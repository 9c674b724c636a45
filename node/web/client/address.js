// What a page's own address says.

const CUE_FRAGMENT = "#cue=";
const CUE_KEY = "sage-cue";

/** The app that the page's address names: by `?app=`, or by being one of that app's own pages. */
export function appOfPage() {
  const [, folder] = /^\/apps\/([^/]+)\/(?:screen|controller)\//.exec(location.pathname) ?? [];
  return new URLSearchParams(location.search).get("app") ?? (folder && decodeURIComponent(folder));
}

/** The show that the page's address names. Without one, a host's address means its own show. */
export const showOfPage = () => new URLSearchParams(location.search).get("show") ?? undefined;

/**
 * A URL's query, of those values that are given.
 * @param {Record<string, string | number | null | undefined>} values
 */
export function queryOf(values) {
  const given = Object.entries(values).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/** Whether this is an app's own controller, and its address leaves it free to follow the desk. */
export const isFreeController = () =>
  /^\/apps\/[^/]+\/controller\//.test(location.pathname) && !new URLSearchParams(location.search).has("app");

/**
 * The join code or ticket that the page was opened with.
 * @param {boolean} isStored If so, it is taken out of the address, where a reload would pass for another scan.
 */
export function codeOfPage(isStored) {
  const address = new URL(location.href);
  const code = address.searchParams.get("code") ?? undefined;
  address.searchParams.delete("code");
  if (code !== undefined && isStored) history.replaceState(history.state, "", address);
  return code;
}

/** The token for cues that this tab was opened with. It is taken out of the address, which a projector shows the room. */
export function cueToken() {
  const given = location.hash.startsWith(CUE_FRAGMENT) ? location.hash.slice(CUE_FRAGMENT.length) : undefined;
  try {
    if (given === undefined) return sessionStorage.getItem(CUE_KEY) ?? undefined;
    sessionStorage.setItem(CUE_KEY, given);
    history.replaceState(history.state, "", location.pathname + location.search);
  } catch {
    // Storage is blocked, so the address keeps the token.
  }
  return given;
}

/** @type {(token: string | undefined) => string} What passes the token on to another page. */
export const cueFragment = (token) => (token ? CUE_FRAGMENT + token : "");
