// Chromium and Firefox. `../page.js` says what an engine does.

import puppeteer from "puppeteer-core";
import { program, TIMEOUT_MS } from "../support.js";

const OPTIONS = {
  chromium: () => ({
    browser: "chrome",
    executablePath: process.env.CHROMIUM ?? program("chromium"),
    pipe: true,
    args: ["--disable-gpu", "--disable-quic", "--no-proxy-server", ...(process.getuid() ? [] : ["--no-sandbox"])],
  }),
  firefox: () => ({
    browser: "firefox",
    executablePath: process.env.FIREFOX ?? program("firefox-esr", "firefox"),
    // Puppeteer can set this only for the whole of Firefox.
    acceptInsecureCerts: true,
    // Scroll bars take no room, as in the other engines.
    extraPrefsFirefox: { "network.proxy.type": 0, "ui.useOverlayScrollbars": 1 },
  }),
};

// Puppeteer knows "Space" only in Chromium.
const keyName = (key) => (key === "Space" ? " " : key);

export async function launch(name) {
  const browser = await puppeteer.launch({ ...OPTIONS[name](), defaultViewport: null });
  return {
    close: () => browser.close(),
    async newProfile(settings) {
      const downloadBehavior = { policy: "allow", downloadPath: settings.downloads };
      const context = await browser.createBrowserContext({ downloadBehavior });
      return { close: () => context.close(), newTab: () => newTab(name, context, settings) };
    },
  };
}

/** Firefox's own `pageerror` also comes for what is no exception, such as a refused frame or a dropped socket. */
async function watchExceptions(page, onError) {
  const MARK = "uncaught: ";
  page.on("console", (message) => message.text().startsWith(MARK) && onError(new Error(message.text())));
  await page.evaluateOnNewDocument((mark) => {
    const send = (error) => console.error(`${mark}${error}\n${error?.stack ?? ""}`);
    addEventListener("error", (event) => send(event.error ?? event.message));
    addEventListener("unhandledrejection", (event) => send(event.reason));
  }, MARK);
}

async function newTab(name, context, { phone, ignoreHTTPSErrors, onError, onRequest }) {
  // A tab behind another would be hidden.
  const page = await context.newPage({ type: "window" });
  page.setDefaultTimeout(TIMEOUT_MS);
  if (name === "chromium") page.on("pageerror", onError);
  else await watchExceptions(page, onError);
  page.on("request", (request) => onRequest(request.url()));
  page.on("dialog", (dialog) => dialog.accept());
  const cdp = name === "chromium" ? await page.createCDPSession() : undefined;
  if (ignoreHTTPSErrors) await cdp?.send("Security.setIgnoreCertificateErrors", { ignore: true });
  return {
    cdp,
    // A page's visit to `/id/keep` cancels a navigation that begins in the same instant. A person would scan again.
    goto: (url) =>
      page.goto(url).catch((error) => (error.message.includes("ERR_ABORTED") ? page.goto(url) : Promise.reject(error))),
    reload: () => page.reload(),
    close: () => page.close(),
    addScript: (source) => page.evaluateOnNewDocument(source),
    async evaluate(source, frame) {
      return (frame ? await (await page.$(frame)).contentFrame() : page).evaluate(source);
    },
    resize: (size) => page.setViewport({ ...size, hasTouch: phone, isMobile: phone }),
    screenshot: async () => Buffer.from(await page.screenshot()),
    click: ({ x, y }) => page.mouse.click(x, y),
    tap: ({ x, y }) => page.touchscreen.tap(x, y),
    touch: ({ x, y }) => page.touchscreen.touchStart(x, y),
    lift: () => page.touchscreen.touchEnd(),
    keyDown: (key) => page.keyboard.down(keyName(key)),
    keyUp: (key) => page.keyboard.up(keyName(key)),
    type: (text) => page.keyboard.type(text),
  };
}
