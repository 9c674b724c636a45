// Numbers as people type them into the controller, and as the pages show them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { formatAnswer, formatValue, voterShares } from "../../node/web/common/dom.js";
import { addPhrases, formatNumber, say, setLanguage } from "../../node/web/common/language.js";
import { readingsOf } from "../../node/web/controller/read-number.js";

for (const code of ["de", "pt", "es", "ar"]) {
  const module = await import(`../../node/web/languages/${code}.js`);
  addPhrases(code, module[code.toUpperCase()]);
}

const READINGS = {
  "plain numbers": [
    ["42", 42],
    [" -3.5 ", -3.5],
    ["+7", 7],
    ["007", 7],
    ["-0", 0],
    [".5", 0.5],
    [",5", 0.5],
    ["5.", 5],
    ["299792458", 299792458],
    ["999999999999.999", 999999999999.999],
    ["0.000000123", 1.23e-7],
  ],
  "a mark that can only begin a fraction": [
    ["3,5", 3.5],
    ["3,14", 3.14],
    ["3,1416", 3.1416],
    ["0,125", 0.125],
    ["0.125", 0.125],
    ["1234,567", 1234.567],
    ["٣٫١٤٢", 3.142],
    ["1.234,567", 1234.567],
    ["1,234.567", 1234.567],
    ["1 234,567", 1234.567],
    ["3.141 592 6", 3.1415926],
  ],
  "marks that can only group": [
    ["1.000.000", 1e6],
    ["1,234,567.5", 1234567.5],
    ["1,00,000", 1e5],
    ["12,34,56,789.5", 123456789.5],
    ["1,0000,0000", 1e8],
    ["1'000", 1000],
    ["1’234’567.5", 1234567.5],
    ["1 000", 1000],
    ["1\u00a0000\u202f000", 1e6],
    ["٢٥٬٠٠٠", 25000],
  ],
  "a mark that can do either": [
    ["42,195", 42.195, 42195],
    ["300.000", 300, 300000],
    ["-1,000", -1000, -1],
    ["１，５００", 1.5, 1500],
    ["١،٥٠٠", 1.5, 1500],
  ],
  "other scripts": [
    ["२५०००", 25000],
    ["১,০০,০০০", 1e5],
    ["๔๒", 42],
    ["٨٨", 88],
    ["۱۲", 12],
    ["４２．５", 42.5],
    ["３。５", 3.5],
    ["二〇二五", 2025],
    ["𝟡𝟘𝟿", 909],
  ],
  "minus signs": [
    ["−7", -7],
    ["–7", -7],
    ["－７", -7],
    ["ー７", -7],
    ["- 7", -7],
    ["\u061c-٧", -7],
  ],
};

for (const [kind, rows] of Object.entries(READINGS)) {
  test(`typed numbers: ${kind}`, () => {
    for (const [typed, ...readings] of rows) assert.deepEqual(readingsOf(typed), readings, typed);
  });
}

test("a text that is no number has no reading, and is not made into one", () => {
  const words = ["", " ", "-", ".", "abc", "12 km", "1e3", "0x10", "Infinity", "3万", "50%"];
  const marks = ["1,2,3", "1 2", "3'5", "1,23,4", "1..2", "1.234.5", "1,234.567,8", "0,000,001", "1_000", "1;5"];
  const signs = ["--5", "5-", "1-2", "〜5", "10²", "1½", "①"];
  for (const typed of [...words, ...marks, ...signs]) assert.deepEqual(readingsOf(typed), [], typed);
});

/** Numbers of up to 15 digits, the same in every run. */
function* seededNumbers(count) {
  let state = 24;
  const below = (limit) => (state = (state * 48271) % 2147483647) % limit;
  const digits = (length) => Array.from({ length }, () => below(10)).join("");
  for (let made = 0; made < count; made++)
    yield Number(`${below(3) ? "" : "-"}${digits(1 + below(9))}.${digits(below(7))}`) + 0;
}

test("a number as any language writes it is read back, and has a second reading only for a lone mark", () => {
  const languages = `en en-IN en-ZA de de-AT de-CH fr fr-CH es es-MX pt pt-PT it nl sv fi pl ru uk tr he ar ar-EG ar-MA
    fa ur ur-IN ps ckb hi mr ne bn as ta my dz th km ja zh ko vi id sw`.split(/\s+/);
  const scripts = Intl.supportedValuesOf("numberingSystem").map((name) => `en-u-nu-${name}`);
  for (const locale of [...languages, ...scripts]) {
    for (const useGrouping of [true, false]) {
      const format = new Intl.NumberFormat(locale, { maximumFractionDigits: 6, useGrouping });
      for (const number of seededNumbers(150)) {
        const text = format.format(number);
        const readings = readingsOf(text);
        const shape = text.replace(/[\p{Cf}−-]/gu, "").replace(/[\p{Nd}\p{L}〇]/gu, "0");
        const hasLoneMark = /^0{1,3}[.,，．،]000$/.test(shape);
        assert.ok(readings.includes(number), `${locale}: ${text} is ${number}, not ${readings}`);
        assert.ok(readings.length === 1 || hasLoneMark, `${locale}: ${text} has the readings ${readings}`);
      }
    }
  }
});

function speak(languages, appLanguage) {
  const value = { languages };
  Object.defineProperty(globalThis, "navigator", { value, configurable: true });
  globalThis.document = { documentElement: {}, querySelectorAll: () => [] };
  setLanguage(appLanguage);
}

test("numbers are shown in the page's language, as the browser's region writes it", () => {
  for (const [languages, appLanguage, expected] of [
    [["en-US"], undefined, "1,234,567.125"],
    [["en-IN"], undefined, "12,34,567.125"],
    [["de"], undefined, "1.234.567,125"],
    [["en-US"], "pt", "1.234.567,125"],
    [["nl", "es-MX"], undefined, "1,234,567.125"],
    [["nl"], undefined, "1,234,567.125"],
    [["ar-EG"], undefined, "١٬٢٣٤٬٥٦٧٫١٢٥"],
    [["de-DE@euro"], undefined, "1.234.567,125"],
  ]) {
    speak(languages, appLanguage);
    assert.equal(formatNumber(1234567.125), expected, String(languages));
  }
  assert.equal(say("number", 0.5, 20000), "Eine Zahl von 0,5 bis 20.000");
  assert.equal(formatValue({ range: [-1, 1] }, [0.5, -0.25]), "0,5; -0,25");
});

test("an answer is shown with all its digits, and a year as a year", () => {
  speak(["en"]);
  const action = { range: [0, 2e9], control: "number", aggregate: "median" };
  const answers = [299792458, 42.195, 1e-7, 1969, [0.1, 0.30000001]];
  assert.deepEqual(
    answers.map((correct) => formatAnswer(action, correct)),
    ["299,792,458", "42.195", "0.0000001", "1969", "0.1 to 0.30000001"],
  );
  assert.equal(formatValue(action, 42.195123), "42.195123");
  const means = [42.195, 200 / 3, 299792457.5].map((mean) => formatValue({ ...action, aggregate: "mean" }, mean));
  assert.deepEqual(means, ["42.195", "66.667", "299,792,457.5"]);
});

test("a share is of the voters", () => {
  const choices = ["Mon", "Tue"];
  assert.deepEqual(voterShares({ choices, pick: 2 }, { weight: 4, tally: { Mon: 4, Tue: 1 } }), [1, 0.25]);
  assert.deepEqual(voterShares({ choices }, { weight: 4, tally: { Mon: 3, Tue: 1 } }), [0.75, 0.25]);
  assert.deepEqual(voterShares({ choices, pick: 2 }, undefined), [0, 0]);
});
