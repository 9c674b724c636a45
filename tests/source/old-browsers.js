// Holds the pages to the oldest browsers that the manual names, by MDN's table of what each browser has.
//
// The type checker says which standard interface a name belongs to, so `signal.throwIfAborted()` is found as surely as
// `AbortSignal.timeout()`. Syntax is held to the same browsers in `eslint.config.js`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { relative } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import * as css from "css-tree";
import ts from "typescript";

const OLDEST = { chrome_android: "87", safari_ios: "14.5" };
/** What a page may use though an old browser lacks it, and what happens there. */
const OPTIONAL = {
  "api.BroadcastChannel": "a clicker works on the desk, and not on the projector page",
  "api.Element.requestFullscreen": "the projector page stays in its window",
  "api.Navigator.vibrate": "a cue does not shake the phone",
  "api.Navigator.wakeLock": "the phone may lock",
  "api.WakeLock": "the phone may lock",
  "api.WakeLockSentinel": "the phone may lock",
  "api.Screen.orientation": "`window.orientation` is read first",
  "api.ScreenOrientation": "`window.orientation` is read first",
  "css.properties.accent-color": "a slider has the system's colour",
  "css.properties.align-content.start": "a grid has it, and only a flex box does not",
  "css.properties.cursor": "a phone has no pointer",
  "css.properties.font-family": "the next family is used",
  "css.properties.overscroll-behavior": "the page bounces at its ends",
  "css.properties.resize": "a field keeps its size",
  "css.selectors.focus-visible": "the browser draws its own outline",
};

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const compat = createRequire(import.meta.url)("@mdn/browser-compat-data");
const config = ts.parseJsonConfigFileContent(JSON.parse(readFileSync(`${ROOT}tsconfig.json`, "utf8")), ts.sys, ROOT);

/** @param {string} feature A path in MDN's table, such as "api.AbortSignal.timeout_static". */
const entryOf = (feature) => feature.split(".").reduce((entry, key) => entry?.[key], compat)?.__compat;

/** The oldest browsers that lack a feature. */
function lacking(feature, hasPrefix = () => false) {
  const isBy = (version, oldest) =>
    version && version.replace("≤", "").localeCompare(oldest, "en", { numeric: true }) <= 0;
  const has = (oldest) => (support) =>
    isBy(support.version_added, oldest) &&
    !isBy(support.version_removed, oldest) &&
    !support.flags &&
    !support.alternative_name &&
    (!support.prefix || hasPrefix(support.prefix));
  const { support } = entryOf(feature) ?? {};
  const isOptional = Object.keys(OPTIONAL).some((optional) => `${feature}.`.startsWith(`${optional}.`));
  // A prefixed name is meant for one browser.
  if (!support || isOptional || feature.includes(".-")) return [];
  return Object.entries(OLDEST).filter(([browser, oldest]) => ![support[browser]].flat().some(has(oldest)));
}

function finding(file, line, feature, hasPrefix) {
  const browsers = lacking(feature, hasPrefix).map((browser) => browser.join(" "));
  return browsers.length ? [`${relative(ROOT, file)}:${line}: ${feature} is not in ${browsers.join(" or ")}`] : [];
}

/** The feature that a name in a script stands for, if it is a standard one. */
function featureOf(program, name) {
  const checker = program.getTypeChecker();
  const { parent, text } = name;
  const isMember = ts.isPropertyAccessExpression(parent) && parent.name === name;
  const isUnpacked = ts.isBindingElement(parent) && (parent.propertyName ?? parent.name) === name;
  const owner = (isMember && parent.expression) || (isUnpacked && parent.parent);
  const type = owner && checker.getApparentType(checker.getTypeAtLocation(owner).getNonNullableType());
  const symbol = type ? type.getProperty(text) : checker.getSymbolAtLocation(name);
  if (!symbol?.declarations?.some((own) => program.isSourceFileDefaultLibrary(own.getSourceFile()))) return undefined;
  // MDN lists a member under the class that has it, which may be any base of its owner's.
  const lineage = (own) => [own, ...((own.target ?? own).getBaseTypes?.() ?? []).flatMap(lineage)];
  const classes = type ? (type.types ?? [type]).flatMap(lineage).map((own) => own.symbol?.name ?? "") : [];
  const members = [...classes, ...symbol.declarations.map((own) => own.parent.name?.text ?? "")]
    .map((own) => own.replace(/^Readonly|Constructor$/g, "").replace(/^\w+\d+\w*Array$/, "TypedArray"))
    .map((own) => `${own}.${text}`);
  const paths = [
    ...(isMember ? [`${owner.getText()}.${text}_static`, `${owner.getText()}.${text}`] : []),
    ...members.flatMap((member) => [member, member.replace(/\.on(\w+)$/, ".$1_event")]),
    ...(type && !classes.includes("Window") ? [] : [text, `Window.${text}`]),
  ];
  return paths.flatMap((path) => [`api.${path}`, `javascript.builtins.${path}`]).find(entryOf);
}

function scriptFindings(files, host) {
  // The newest library, so that a name which is too new is still known.
  const options = { ...config.options, lib: ["lib.esnext.full.d.ts"] };
  const program = ts.createProgram(files, options, host);
  const findings = [];
  const visit = (node) => {
    const feature = ts.isIdentifier(node) && featureOf(program, node);
    const source = node.getSourceFile();
    if (feature)
      findings.push(
        ...finding(source.fileName, source.getLineAndCharacterOfPosition(node.getStart()).line + 1, feature),
      );
    ts.forEachChild(node, visit);
  };
  files.filter((file) => file.endsWith(".js")).forEach((file) => visit(program.getSourceFile(file)));
  return findings;
}

/** The features that a part of a style sheet may stand for. */
function styleFeaturesOf(node, declaration) {
  const { type, name } = node;
  if (type === "Declaration") return [`css.properties.${node.property}`];
  if (type === "Identifier" && declaration) return [`css.properties.${declaration.property}.${name}`];
  if (type === "Function")
    return ["", "color.", "gradient.", "transform-function."].map((kind) => `css.types.${kind}${name}`);
  if (type.startsWith("Pseudo")) return [`css.selectors.${name}`];
  if (type === "NestingSelector") return ["css.selectors.nesting"];
  if (type === "Atrule") return [`css.at-rules.${name}`];
  if (type === "Feature") return [`css.at-rules.media.${name}`];
  if (type === "FeatureRange") return ["css.at-rules.media.range_syntax"];
  if (type !== "Dimension") return [];
  if (/^[dsl]v/.test(node.unit)) return ["css.types.length.viewport_percentage_units_dynamic"];
  return [`css.types.length.${node.unit.startsWith("cq") ? "container_query_length_units" : node.unit}`];
}

function styleFindings(file, text) {
  const findings = [];
  css.walk(css.parse(text, { positions: true, parseCustomProperty: true }), function (node) {
    const { block } = this;
    const declaration = node.type === "Declaration" ? node : this.declaration;
    if (node.type === "Atrule" && node.name === "supports") return css.walk.skip;
    const siblings = block?.children.toArray() ?? [];
    // A browser skips a value that it cannot read, and keeps the same property's earlier one.
    const first = siblings.find(({ property }) => property === declaration?.property);
    if (declaration && declaration !== node && first && first !== declaration) return undefined;
    const hasPrefix = (prefix) => siblings.some(({ property }) => property === prefix + declaration?.property);
    for (const feature of styleFeaturesOf(node, declaration))
      findings.push(...finding(file, node.loc.start.line, feature, hasPrefix));
  });
  return findings;
}

test("the pages' scripts use nothing that the oldest browsers lack", () => {
  const sample = `${ROOT}sample.js`;
  const text = `new AbortController().signal.throwIfAborted(); AbortSignal.timeout(1); [1].at(0); Object.hasOwn({}, "a");
    structuredClone(1); const { inert } = document.body; ({ at: 1 }).at; "a".replaceAll("a", "b");`;
  const host = ts.createCompilerHost(config.options);
  host.readFile = (file) => (file === sample ? text : ts.sys.readFile(file));
  const findings = scriptFindings([sample, ...config.fileNames], host);
  const isSample = (line) => line.startsWith("sample.js");
  assert.deepEqual(
    findings.filter(isSample).map((line) => line.match(/(\w+) is not/)[1]),
    ["throwIfAborted", "timeout_static", "at", "hasOwn", "structuredClone", "inert"],
  );
  assert.deepEqual(
    findings.filter((line) => !isSample(line)),
    [],
  );
});

test("the pages' styles use nothing that the oldest browsers lack, or have a fallback", () => {
  const sample =
    "a:has(b) { aspect-ratio: 1; top: 1dvh; height: 1vh; height: 1dvh; user-select: none } c { -webkit-user-select: none; user-select: none }";
  assert.equal(styleFindings("sample.css", sample).length, 4);
  const files = ts.sys.readDirectory(ROOT, [".css"], [], config.raw.include);
  assert.ok(files.length > 0);
  assert.deepEqual(
    files.flatMap((file) => styleFindings(file, readFileSync(file, "utf8"))),
    [],
  );
});
