// The language of a page: the app's if it names one, or else the browser's.

import { AR } from "../languages/ar.js";
import { DE } from "../languages/de.js";
import { EN } from "../languages/en.js";
import { ES } from "../languages/es.js";
import { FR } from "../languages/fr.js";
import { JA } from "../languages/ja.js";
import { PT } from "../languages/pt.js";

/** @import { EN_SCREEN } from "../languages/screen/en.js" */
/** @typedef {keyof typeof EN | keyof typeof EN_SCREEN} Phrase */

/** @type {Map<string, Record<string, string>>} */
const LANGUAGES = new Map(Object.entries({ en: EN, pt: PT, ja: JA, es: ES, fr: FR, de: DE, ar: AR }));
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
/** @type {Record<string, string>} */
let phrases = EN;
let numberFormats = numberFormatsFor("en");

/**
 * Adds the phrases that only one page has to a language.
 * @param {string} code
 * @param {Record<string, string>} added
 */
export function addPhrases(code, added) {
  Object.assign(LANGUAGES.get(code) ?? {}, added);
}

/**
 * Changes the language, and with it the text of each element that has `data-say`.
 * @param {string} [wanted] The app's language.
 */
export function setLanguage(wanted) {
  const codeOf = (/** @type {string} */ tag) => tag.split("-")[0].toLowerCase();
  const code = [wanted ?? "", ...navigator.languages].map(codeOf).find((code) => LANGUAGES.has(code)) ?? "en";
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
  return phrases === AR || RIGHT_TO_LEFT.test(text) ? `\u2068${text}\u2069` : text;
}
