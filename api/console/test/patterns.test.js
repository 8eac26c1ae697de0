// Narrowing a pattern to a token's, against matching every short subject.

import assert from "node:assert/strict";
import { test } from "node:test";
import { matches } from "../../clients/js/src/subject.js";
import { intersect, narrow } from "../static/patterns.js";

const spell = (segments, length) => (length === 0 ? [] : [...segments, ...spell(segments, length - 1).flatMap((start) => segments.map((last) => `${start}.${last}`))]);
const SUBJECTS = spell(["a", "b", "c"], 4);
const PATTERNS = [">", ...spell(["a", "b", "*"], 3), ...spell(["a", "b", "*"], 2).map((start) => `${start}.>`)];
const matching = (patterns) => SUBJECTS.filter((subject) => patterns.some((pattern) => pattern && matches(pattern, subject)));

test("an intersection matches what both patterns do", () => {
  for (const first of PATTERNS) {
    const matched = matching([first]);
    for (const second of PATTERNS) assert.deepEqual(matching([intersect(first, second)]), matched.filter((subject) => matches(second, subject)), `${first} ${second}`);
  }
});

test("narrowing drops a pattern that lies inside another, and mends no malformed one", () => {
  assert.deepEqual(narrow(">", ["a.b", "a.>", "b.*", "a.>"]), ["a.>", "b.*"]);
  assert.deepEqual(narrow("*.x", ["a.>", "b", "c.y"]), ["a.x"]);
  assert.deepEqual(narrow(">.a", [">"]), [">.a"]);
  assert.deepEqual(narrow(">", []), []);
});
