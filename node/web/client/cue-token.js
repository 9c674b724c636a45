// The token with which a projector's page may send cues.

const CUE_FRAGMENT = "#cue=";
const CUE_KEY = "sage-cue";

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
