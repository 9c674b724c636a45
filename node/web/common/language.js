// The language of a page: the app's if it names one, or else the browser's.

import { EN } from "../languages/en.js";

/** @import { EN_SCREEN } from "../languages/screen/en.js" */
/** @typedef {keyof typeof EN | keyof typeof EN_SCREEN} Phrase */

const CODES = ["en", "pt", "ja", "es", "fr", "de", "ar"];
/** @type {Map<string, Record<string, string>>} The languages that the page has so far. */
const LANGUAGES = new Map([["en", EN]]);
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
/** @type {Record<string, string>} */
let phrases = EN;
let fetches = 0;
let numberFormats = numberFormatsFor("en");

/**
 * Adds a language, or phrases that only one page has.
 * @param {string} code
 * @param {Record<string, string>} added
 */
export function addPhrases(code, added) {
  LANGUAGES.set(code, Object.assign(LANGUAGES.get(code) ?? {}, added));
}

/** @type {(tag: string) => string} */
const codeOf = (tag) => tag.split("-")[0].toLowerCase();

/** @type {(wanted?: string) => string[]} The languages that would do, best first. */
const preferredCodes = (wanted = "") =>
  [wanted, ...navigator.languages].map(codeOf).filter((code) => CODES.includes(code));

/**
 * Fetches the language that `setLanguage` should have, if the page came without it. It says whether it has fetched one.
 * @param {string} [wanted] The app's language.
 */
export async function fetchLanguage(wanted) {
  const [code = "en"] = preferredCodes(wanted);
  if (LANGUAGES.has(code)) return false;
  // A browser remembers that a module has failed to load, so each try has an address of its own.
  const module = await import(`/languages/${code}?${fetches++}`).catch(() => undefined);
  if (module) addPhrases(code, module[code.toUpperCase()]);
  return Boolean(module);
}

/**
 * Changes the language, and with it the text of each element that has `data-say`.
 * @param {string} [wanted] The app's language.
 */
export function setLanguage(wanted) {
  const code = preferredCodes(wanted).find((code) => LANGUAGES.has(code)) ?? "en";
  phrases = LANGUAGES.get(code) ?? EN;
  try {
    // The browser's region counts too: Mexico and Spain write numbers differently.
    numberFormats = numberFormatsFor(navigator.languages.find((tag) => codeOf(tag) === code) ?? code);
  } catch {
    // A browser may give a tag that is not valid, such as "en-US@posix".
    numberFormats = numberFormatsFor(code);
  }
  Object.assign(document.documentElement, { lang: code, dir: code === "ar" ? "rtl" : "ltr" });
  for (const target of document.querySelectorAll("[data-say]")) {
    const text = say(/** @type {Phrase} */ (target.getAttribute("data-say")));
    if (target.matches("input, nav")) target.setAttribute("aria-label", text);
    else if (target.textContent !== text) target.textContent = text;
  }
}

/** @param {string} locale */
function numberFormatsFor(locale) {
  // The most that `Intl` allows. It writes only as many digits as the number has.
  const maximumSignificantDigits = 21;
  return {
    grouped: new Intl.NumberFormat(locale, { maximumSignificantDigits }),
    ungrouped: new Intl.NumberFormat(locale, { maximumSignificantDigits, useGrouping: false }),
  };
}

/**
 * A number in the page's language, with all its digits.
 * @param {number} number
 * @param {boolean} [isGrouped] By default from five digits on, so that a year looks like one.
 */
export function formatNumber(number, isGrouped = Math.abs(number) >= 10_000) {
  // Adding zero turns -0 into 0.
  return (isGrouped ? numberFormats.grouped : numberFormats.ungrouped).format(number + 0);
}

/**
 * A phrase in the page's language.
 * @param {Phrase} phrase
 * @param {(string | number)[]} values
 */
export function say(phrase, ...values) {
  const [one, other = one] = phrases[phrase].split("|");
  const texts = values.map((value) => (typeof value === "number" ? formatNumber(value) : value));
  return (values[0] === 1 ? one : other).replace(/\{(\d)\}/g, (_, index) => isolate(texts[index]));
}

/**
 * Users' text that keeps its own direction among other text.
 * @param {string} text
 */
export function isolate(text) {
  return phrases === LANGUAGES.get("ar") || RIGHT_TO_LEFT.test(text) ? `\u2068${text}\u2069` : text;
}
