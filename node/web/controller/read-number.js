// Reads a number as any keyboard types it. No language is consulted, so a text means the same on every phone.

// Chinese digits are the only ones in use that Unicode does not class as decimal digits.
const HAN_DIGITS = "〇一二三四五六七八九";
const DIGIT = /\p{Nd}/u;

/**
 * What keyboards type, and the mark that stands for it here. `_` can only group, and `;` can only begin a fraction.
 * @type {[RegExp, string][]}
 */
const MARKS = [
  [/[_;]/g, "?"],
  [/^[-\u2010-\u2015\u2212\ufe63\uff0d\u30fc\uff70]\s*/, "-"],
  [/^[+\uff0b]\s*/, ""],
  [/[\uff0e\u3002]/g, "."],
  [/[\uff0c\u3001\u060c]/g, ","],
  [/\s+|['\u2018\u2019\u02bc\uff07\u066c]/g, "_"],
  [/\u066b/g, ";"],
];

// Groups of three; Indian groups; or several groups of four, as in China.
const GROUPED = /^(?!0)(\d{1,3}(_\d{3})+|\d\d?(_\d\d)+_\d{3}|\d{1,4}(_\d{4}){2,})$/;
const FRACTION = /^(\d*|(\d{3}_)+\d{1,3})$/;

/**
 * The numbers that a text can mean, in rising order: none, one, or two as for "300.000".
 * @param {string} typed
 */
export function readingsOf(typed) {
  const visible = typed.replace(/\p{Cf}/gu, "").trim();
  let text = Array.from(visible, plainDigit).join("");
  for (const [pattern, mark] of MARKS) text = text.replace(pattern, mark);
  const sign = text.startsWith("-") ? -1 : 1;
  const unsigned = text.replace(/^-/, "");
  const readings = [".", ",", ";"].flatMap((decimalMark) => readWith(decimalMark, unsigned) ?? []);
  // Adding zero turns -0 into 0.
  return [...new Set(readings)].map((number) => sign * number + 0).sort((a, b) => a - b);
}

/**
 * The ASCII digit for a digit of any script. Any other character stays.
 * @param {string} character
 */
function plainDigit(character) {
  if (HAN_DIGITS.includes(character)) return String(HAN_DIGITS.indexOf(character));
  if (!DIGIT.test(character)) return character;
  // Unicode puts each script's digits in a run from 0 to 9, and some runs follow each other.
  const point = character.codePointAt(0) ?? 0;
  let before = 0;
  while (DIGIT.test(String.fromCodePoint(point - before - 1))) before += 1;
  return String(before % 10);
}

/**
 * The number that a text is if `decimalMark` begins its fraction, and one other mark groups its digits.
 * @param {string} decimalMark
 * @param {string} text
 */
function readWith(decimalMark, text) {
  const [whole, fraction = "", ...further] = text.split(decimalMark);
  const groupMarks = new Set(whole.match(/\D/g));
  const isWhole = !groupMarks.size || (groupMarks.size === 1 && GROUPED.test(whole.replace(/[.,]/g, "_")));
  if (!isWhole || !FRACTION.test(fraction) || further.length || !(whole || fraction)) return undefined;
  return Number(`${whole.replace(/\D/g, "")}.${fraction.replace(/\D/g, "")}`);
}
