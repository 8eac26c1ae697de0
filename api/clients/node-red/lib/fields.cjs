// Reads what was typed into a node's dialog. A flow can be written without the editor, and a field can
// come from an environment variable, so nothing here relies on the editor's checks.
"use strict";

/** @import { Msg } from "./red" */

/** @type {Record<string, number>} */
const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION_PART = /(\d+(?:\.\d+)?)(ms|s|m|h|d)/g;

/** @param {unknown} value */
const textOf = (value) => String(value ?? "").trim();

/**
 * @param {string} field
 * @param {unknown} value Such as `1h30m`.
 * @returns {number | undefined} Milliseconds, or nothing if the field is empty.
 */
function durationOf(field, value) {
  const text = textOf(value);
  if (text === "") return undefined;
  if (text !== "0" && text.replace(DURATION_PART, "") !== "") {
    throw new Error(`${field} "${text}": give a duration with its unit, such as 30s, 10m or 7d`);
  }
  return [...text.matchAll(DURATION_PART)].reduce((sum, [, count, unit]) => sum + Number(count) * UNIT_MS[unit], 0);
}

/** @param {string} field @param {unknown} value @param {number} usual */
function countOf(field, value, usual) {
  const text = textOf(value);
  if (text === "") return usual;
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${field} "${text}": give a whole number, 1 or more`);
  return Number(text);
}

/** @param {string} field @param {unknown} value @returns {number | undefined} Nothing if the field is empty. */
function wholeNumberOf(field, value) {
  const text = textOf(value);
  if (!/^\d*$/.test(text)) throw new Error(`${field} "${text}": give a whole number, 0 or more`);
  return text === "" ? undefined : Number(text);
}

/** As `durationOf`, with `never` for no limit. @param {string} field @param {unknown} value */
const limitOf = (field, value) => (textOf(value) === "never" ? Infinity : durationOf(field, value));

/** @param {unknown} value */
function priorityOf(value) {
  const text = textOf(value);
  if (!/^\d?$/.test(text)) throw new Error(`priority "${text}": give a whole number from 0 to 9`);
  return Number(text);
}

/** @param {unknown} typed The node's own subject. @param {Msg} msg */
function subjectOf(typed, msg) {
  const subject = textOf(typed) || msg.topic;
  if (typeof subject !== "string" || subject === "") throw new Error("no subject: type one into the node, or set msg.topic to a string");
  return subject;
}

module.exports = { countOf, durationOf, limitOf, priorityOf, subjectOf, textOf, wholeNumberOf };
