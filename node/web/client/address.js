// What a page's own address says.

/** The app that the page's address names: by `?app=`, or by being one of that app's own pages. */
export function appOfPage() {
  const [, folder] = /^\/apps\/([^/]+)\/(?:screen|controller)\//.exec(location.pathname) ?? [];
  return new URLSearchParams(location.search).get("app") ?? (folder && decodeURIComponent(folder));
}

/** The show that the page's address names. Without one, a host's address means its own show. */
export const showOfPage = () => new URLSearchParams(location.search).get("show") ?? undefined;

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
