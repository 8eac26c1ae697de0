// What needs no cluster: JSON, subjects, and the calls that are refused before they are made.

import assert from "node:assert/strict";
import { test } from "node:test";
import { FRAGILE_PAYLOADS } from "../testing/payloads.js";
import { Client, raw, toSubject } from "../src/index.js";
import { decode, encode } from "../src/json.js";
import { checkPattern, checkSubject, matches } from "../src/subject.js";

/** JSON made of the pieces most likely to mislead a scanner, the same for the same seed. */
function awkwardJson(seed) {
  const pick = (choices) => choices[(seed = (seed * 48271) % 2147483647) % choices.length];
  const space = () => pick(["", "", " ", "\n\t"]);
  const string = () => JSON.stringify(pick(["payload", "meta", "details", "raw", "\\", '"', '\\"}', ',"payload":', "]}", "{["]));
  const several = (make) => Array.from({ length: pick([0, 1, 2, 3]) }, make).join(`${space()},${space()}`);
  const value = (depth) => {
    const scalars = [string, () => pick(["1.10", "null", "true", "-1e400"])];
    const containers = [() => `[${several(() => value(depth - 1))}]`, () => `{${several(() => `${string()}${space()}:${space()}${value(depth - 1)}`)}}`];
    return pick(depth > 0 ? [...scalars, ...containers, ...containers] : scalars)();
  };
  return value(4);
}

test("decoding finds each payload's exact text, and changes nothing else", () => {
  const generated = Array.from({ length: 3000 }, (_, index) => awkwardJson(index + 1));
  for (const text of [...FRAGILE_PAYLOADS, ...generated]) {
    const answer = `{"messages":[{"meta":{"payload":"x"},"payload": ${text} ,"reason":${JSON.stringify(text)}},{"payload":${text}}],"details":${text}}`;
    const expected = JSON.parse(answer);
    for (const message of expected.messages) message.raw = text;
    assert.deepEqual(decode(answer), expected, text);
  }
});

test("an answer that is cut short anywhere is an error", () => {
  const answer = `{"payload":${FRAGILE_PAYLOADS[2]}}`;
  for (let length = 0; length < answer.length; length++) assert.throws(() => decode(answer.slice(0, length)), SyntaxError);
});

test("a payload that JSON would silently change is refused", () => {
  const circular = {};
  circular.self = circular;
  for (const payload of [NaN, { a: [Infinity] }, 1n, () => {}, circular, { part: raw("1") }]) {
    assert.throws(() => encode(payload), { code: "invalid_payload" });
  }
  for (const text of ['1,"subject":"other"', "", 5]) assert.throws(() => raw(text), { code: "invalid_payload" });
  assert.deepEqual([encode(undefined), encode({ a: null }), encode(raw(" 1.10\n"))], ["null", '{"a":null}', "1.10"]);
});

test("subjects and patterns follow the server's grammar", () => {
  for (const text of ["", "a..b", "a.>.b", "a.*x", "a b", "a/../b", "é", "x".repeat(201), `${"a.".repeat(16)}a`, undefined]) {
    assert.throws(() => checkPattern(text), { code: "invalid_subject" });
  }
  assert.throws(() => checkSubject("a.*"), /wildcards are for receivers/);
  const matching = (pattern) => ["a", "a.b", "a.bc", "a.b.c"].filter((subject) => matches(pattern, subject));
  assert.deepEqual(["a.>", "a.b", "*.*", "*"].map(matching), [["a.b", "a.bc", "a.b.c"], ["a.b"], ["a.b", "a.bc"], ["a"]]);
});

test("toSubject mends a free-form name", () => {
  assert.deepEqual(["Motor Start", " Line 1 . Temp (°C)", "a..b."].map(toSubject), ["Motor_Start", "Line_1.Temp_C_", "a.b"]);
  assert.throws(() => toSubject(" . "), { code: "invalid_subject" });
});

test("a mistaken call is refused with what to do instead", async () => {
  const client = new Client({ token: "unused" });
  await client.close(); // so that a call which passed its checks would fail differently
  await assert.rejects(client.push("a", 1, { expiry: "1h" }), /unknown option "expiry".*expiryMs/);
  await assert.rejects(client.push("a", 1, { expiryMs: "1h" }), /expiryMs is a number/);
  await assert.rejects(client.push("a", 1, { at: Date.now() }), /at is a valid Date/);
  await assert.rejects(client.push("a", 1, { entity: "\ud800" }), /entity is a string/);
  await assert.rejects(client.push("a", { file: new Uint8Array(1) }), /only be a push's whole payload/);
  await assert.rejects(client.send("a", new Uint8Array(1)), /only be a push's whole payload/);
  await assert.rejects(client.pushReport("a", 1, { meta: new Map([["a", "b"]]) }), /meta is a plain object/);
  await assert.rejects(client.pushBatch([{ subject: "a", dead: true }]), /unknown option "dead"/);
  for (const entity of ["", null, 7]) await assert.rejects(client.purge("a", { state: "all", entity }), /entity is a string/);
  await assert.rejects(client.setPolicy("a", { max_locked: 1 }), /unknown option "max_locked".*maxLocked/);
  await assert.rejects(client.send("a", 1, { scope: "user" }), /use "project" with the user in the subject/);
  await assert.rejects(client.send("a", 1, { scope: "session" }), /use "tab"/);
  await assert.rejects(client.send("a", 1, { scope: "page" }), /use "tab"/);
  await assert.rejects(client.send("a", 1, { scope: "tab" }), /only in a browser/);
  await assert.rejects(client.request("a", 1, { scope: "view" }), /screens do not answer requests/);
  await assert.rejects(client.call("GET", "v1/whoami"), /starts with \//);
  await assert.rejects(client.send("a"), { code: "closed" });
  assert.throws(() => new Client({ url: "127.0.0.1:7420" }), /each like http:/);
});

test("what JSON would empty or garble is refused, wherever it is", () => {
  const bytes = new Uint8Array([1, 2]);
  const odd = [new Blob(["a"]), bytes.buffer, bytes, new DataView(bytes.buffer), new Map([[1, 2]]), new Set([1]), /a/, new Error("a"), Promise.resolve(), new URLSearchParams("a=1"), new Date(NaN)];
  for (const value of odd) {
    for (const payload of [value, { deep: [value] }]) assert.throws(() => encode(payload), { code: "invalid_payload", message: new RegExp(value.constructor.name) });
  }
  class Order {
    lines = {};
  }
  assert.equal(encode([new Order(), Object.create(null), new Date(0), { 0: null }]), '[{"lines":{}},{},"1970-01-01T00:00:00.000Z",{"0":null}]');
});
