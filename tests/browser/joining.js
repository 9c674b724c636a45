// Each built-in page means what its sources do, by a parser that shares nothing with the node's joiner.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import * as css from "css-tree";
import { analyze } from "eslint-scope";
import { parse } from "espree";
import { eventually, sage } from "./harness.js";
import { LUNCH } from "./operator.js";

const WEB = fileURLToPath(new URL("../../node/web", import.meta.url));
const SYNTAX = { ecmaVersion: 2022, sourceType: "module", range: true };

const sourcesOf = (extension) =>
  readdirSync(WEB, { recursive: true })
    .filter((name) => name.endsWith(extension))
    .map((name) => ({ name, text: readFileSync(join(WEB, name), "utf8") }));

/** A script's statements without their positions, its imports and the word `export`. */
function statementsOf(program) {
  const isPosition = (key) => ["start", "end", "range"].includes(key);
  const describe = (node) => JSON.stringify(node, (key, value) => (isPosition(key) ? undefined : value));
  const bare = program.body.map((node) => (node.type === "ExportNamedDeclaration" ? node.declaration : node));
  return bare.filter((node) => node && node.type !== "ImportDeclaration").map(describe);
}

const rulesOf = (text) =>
  css
    .parse(text, { parseCustomProperty: true })
    .children.toArray()
    .map((rule) => css.generate(rule));

function moduleOf({ name, text }) {
  const program = parse(text, SYNTAX);
  const { globalScope } = analyze(program, SYNTAX);
  const own = globalScope.childScopes[0].variables.filter(({ defs }) => defs[0].type !== "ImportBinding");
  return {
    name,
    parts: statementsOf(program),
    imports: program.body.filter(({ type }) => type === "ImportDeclaration"),
    declared: own.map((variable) => variable.name),
    globals: new Set(globalScope.through.map(({ identifier }) => identifier.name)),
  };
}

/** The sources that `parts` are made of, in order. It fails at the first part that is no source's. */
function takeApart(parts, sources, isExtra = () => false) {
  const found = [];
  for (let at = 0; at < parts.length;) {
    const source = sources.find((own) => own.parts.length && own.parts.every((part, i) => part === parts[at + i]));
    const nearest = sources.find((own) => own.parts[0] === parts[at])?.name ?? `what follows ${found.at(-1)?.name}`;
    assert.ok(source || isExtra(parts[at]), `the joining has changed ${nearest}`);
    if (source) found.push(source);
    at += source?.parts.length ?? 1;
  }
  return found;
}

/** Each name that would mean something else, or nothing, once these modules share a scope. */
function scopeFaults(modules) {
  const faults = [];
  const declarer = (name) => modules.find(({ declared }) => declared.includes(name));
  for (const module of modules) {
    for (const name of [...module.declared, ...module.globals]) {
      const other = declarer(name);
      if (other && other !== module) faults.push(`${name} in ${module.name} would be that of ${other.name}`);
    }
    for (const { source, specifiers } of module.imports) {
      const path = join(dirname(module.name), source.value);
      const earlier = modules.slice(0, modules.indexOf(module));
      if (!earlier.some(({ name }) => name === path)) faults.push(`${path} must be listed before ${module.name}`);
      for (const { imported, local } of specifiers)
        if (imported?.name !== local.name) faults.push(`${module.name} imports ${local.name} under another name`);
    }
  }
  return faults;
}

const MODULES = sourcesOf(".js").map(moduleOf);
const STYLES = sourcesOf(".css").map(({ name, text }) => ({ name, parts: rulesOf(text) }));

/** The node itself writes the call that gives a controller its second language. */
const addsPhrases = (statement) => JSON.parse(statement).expression?.callee?.name === "addPhrases";

test("every script and style that a node serves is its sources, and no name in it means two things", async (t) => {
  const host = await sage(t, "host poll.toml", { "poll.toml": LUNCH });
  const plain = await sage(t, `serve --peer ${host.listen}`);
  const idPage = `${host.url}/id?to=${plain.url}/`;
  await eventually(async () => !(await fetch(idPage)).redirected, "the other node to be crew");
  const [, desk] = await host.waitForLog(/desk is at (\S+)/);
  const [, start] = await plain.waitForLog(/start page is at (\S+)/);
  const languages = readdirSync(join(WEB, "languages")).flatMap((name) => /^(\w+)\.js$/.exec(name)?.[1] ?? []);
  const pages = [
    ...[desk, start, `${host.url}/screen`, idPage, `${host.url}/sage.js`].map((url) => [url]),
    ...languages.map((code) => [`${host.url}/controller`, code]),
  ];
  const served = new Set();
  for (const [url, language = "en"] of pages) {
    const text = await (await fetch(url, { headers: { "Accept-Language": language } })).text();
    const script = url.endsWith(".js") ? text : /<script type="module">(.*?)<\/script/is.exec(text)[1];
    assert.ok(!script.includes("<!--"), `${url}: HTML would not find the end of the script`);
    const modules = takeApart(statementsOf(parse(script, SYNTAX)), MODULES, addsPhrases);
    assert.deepEqual(scopeFaults(modules), [], url);
    const styles = takeApart(rulesOf(/<style>(.*?)<\/style/is.exec(text)?.[1] ?? ""), STYLES);
    [...modules, ...styles].forEach(({ name }) => served.add(name));
  }
  const unserved = [...MODULES, ...STYLES].filter(({ name, parts }) => parts.length && !served.has(name));
  assert.deepEqual(
    unserved.map(({ name }) => name),
    [],
  );
});

test("a name that two modules declare is a fault, and so is one that hides the browser's", () => {
  const texts = ["var size, name;", 'import { size as s } from "./0.js"; var size = name;', 'import "./3.js";'];
  assert.deepEqual(scopeFaults(texts.map((text, index) => moduleOf({ name: `${index}.js`, text }))), [
    "size in 1.js would be that of 0.js",
    "name in 1.js would be that of 0.js",
    "1.js imports s under another name",
    "3.js must be listed before 2.js",
  ]);
});
