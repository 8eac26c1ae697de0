import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { test } from "node:test";
import { countOf, durationOf } from "../lib/fields.cjs";

test("a duration is read in milliseconds", () => {
  const texts = ["", " 0 ", "250ms", "1.5s", "1h30m", "7d"];
  assert.deepEqual(texts.map((text) => durationOf("delay", text)), [undefined, 0, 250, 1500, 5_400_000, 604_800_000]);
});

test("random text is a duration exactly when it fits the grammar", () => {
  const alphabet = "015.smhdx- ";
  for (let round = 0; round < 5000; round++) {
    const text = Array.from({ length: randomInt(1, 7) }, () => alphabet[randomInt(alphabet.length)]).join("").trim() || "0";
    if (/^(0|(\d+(\.\d+)?(ms|s|m|h|d))+)$/.test(text)) assert.ok(durationOf("delay", text) >= 0, text);
    else assert.throws(() => durationOf("delay", text), /with its unit/, text);
  }
});

test("a count is a whole number from 1", () => {
  assert.deepEqual([countOf("limit", "", 10), countOf("limit", "3", 10), countOf("limit", 4, 10)], [10, 3, 4]);
  for (const text of ["0", "-1", "1.5", "many"]) assert.throws(() => countOf("limit", text, 10), /whole number/);
});
