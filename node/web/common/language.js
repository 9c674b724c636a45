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
  const codes = [wanted ?? "", ...navigator.languages].map((tag) => tag.split("-")[0].toLowerCase());
  const code = codes.find((code) => LANGUAGES.has(code)) ?? "en";
  phrases = LANGUAGES.get(code) ?? EN;
  Object.assign(document.documentElement, { lang: code, dir: code === "ar" ? "rtl" : "ltr" });
  for (const target of document.querySelectorAll("[data-say]")) {
    const text = say(/** @type {Phrase} */ (target.getAttribute("data-say")));
    if (target.matches("input, nav")) target.setAttribute("aria-label", text);
    else if (target.textContent !== text) target.textContent = text;
  }
}

/**
 * A phrase in the page's language.
 * @param {Phrase} phrase
 * @param {(string | number)[]} values
 */
export function say(phrase, ...values) {
  const [one, other = one] = phrases[phrase].split("|");
  return (values[0] === 1 ? one : other).replace(/\{(\d)\}/g, (_, index) => isolate(String(values[index])));
}

/**
 * Users' text that keeps its own direction among other text.
 * @param {string} text
 */
export function isolate(text) {
  return phrases === AR || RIGHT_TO_LEFT.test(text) ? `\u2068${text}\u2069` : text;
}
