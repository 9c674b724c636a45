// Which of the codes that a browser has stored an app is offered.

import assert from "node:assert/strict";
import { test } from "node:test";
import { codesToTry, isTicket } from "../../node/web/client/codes.js";
import { SourceStorage } from "../../node/web/client/storage.js";

const EARLIER = "ZGV2-GKSQ-RN55";
const LATER = "MXW3-GZM9-TX4M";

/** A browser whose local storage has this. */
function browserWith(stored) {
  let text = JSON.stringify(stored);
  Object.assign(globalThis, {
    location: new URL("http://a"),
    history: {},
    document: { cookie: "" },
    localStorage: { getItem: () => text, setItem: (_, value) => (text = value) },
  });
}

test("a ticket is known by its form, however it is typed", () => {
  for (const code of [EARLIER, " zgv2 gksq–rn55", "zgv2gksqrn55", "ＺＧＶ２-GKSQ-RN٥٥"])
    assert.ok(isTicket(code), code);
  for (const code of [undefined, "", "4711", "ZGV2-GKSQ-RN5"]) assert.ok(!isTicket(code), code);
});

test("an app is offered its join code first, and the last ticket in place of the one that it had", () => {
  const given = ["4", "3", "2", "1", LATER, EARLIER].map((code) => ({ code, at: 0 }));
  assert.deepEqual(codesToTry("1", given, LATER), ["1", "4", "3", "2", LATER]);
  assert.deepEqual(codesToTry(EARLIER, given, LATER), [LATER, "4", "3", "2"]);
  assert.deepEqual(codesToTry(undefined, [], undefined), []);
});

test("a stored code that is too long to send is not offered", () => {
  assert.deepEqual(codesToTry("x".repeat(4096), [{ code: "1", at: 0 }], undefined), ["1"]);
});

test("what an earlier release stored keeps its id, its groups and its tickets", () => {
  const seats = [
    { app: "b", group: "red", code: LATER },
    { app: "a", code: EARLIER },
  ];
  browserWith({ version: 1, id: "me", seats });
  const storage = new SourceStorage();
  assert.equal(storage.stored.id, "me");
  assert.equal(storage.storedApp("b").group, "red");
  assert.equal(storage.ticket(), LATER);
});

test("an older tab does not store its ticket over a later one, though the clock was set back", (t) => {
  browserWith(null);
  const older = new SourceStorage();
  older.addCode(EARLIER);
  t.mock.method(Date, "now", () => 1000);
  new SourceStorage().addCode(LATER);
  older.save();
  assert.equal(new SourceStorage().ticket(), LATER);
});
