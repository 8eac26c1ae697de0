// JSON that keeps a payload's text. JSON.parse rounds large numbers and JSON.stringify cannot write them, so
// payloads are cut out of answers, and pasted into bodies, as text.

import { kindOf } from "./bytes.js";
import { BusqError, textOf } from "./errors.js";

class Raw {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }

  toJSON() {
    throw new Error("raw() marks a whole payload, not a part of one");
  }
}

/** @type {typeof import("./busq.js").raw} */
export function raw(json) {
  try {
    if (typeof json !== "string") throw new Error("it is not a string");
    JSON.parse(json); // it is pasted into envelopes, so it must be exactly one value
  } catch (cause) {
    throw new BusqError("invalid_payload", `the payload is not JSON text: ${textOf(cause)}`, { cause });
  }
  return new Raw(json.trim());
}

/** What JSON.stringify makes of NaN, of a Map or a Blob, and of a typed array. */
const SIGNS_OF_LOSS = /null|\{\}|\{"0":/;

/**
 * @this {any} the object that holds the value
 * @param {string} key
 * @param {unknown} value
 */
function refuseLosses(key, value) {
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`JSON has no ${value}`);
  if (typeof value !== "object") return value;
  const kind = kindOf(value ?? this[key]);
  if (value === null && kind === "Date") throw new Error("JSON has no invalid Date");
  if (value === null || ["Object", "Array", "Number", "String", "Boolean"].includes(kind)) return value;
  if (ArrayBuffer.isView(value) || Object.keys(value).length === 0) {
    throw new Error(`it would lose what its ${kind} holds; convert that to text, an array or a plain object. Bytes can only be a push's whole payload`);
  }
  return value;
}

/** @param {unknown} payload */
export function encode(payload = null) {
  if (payload instanceof Raw) return payload.text;
  try {
    const text = JSON.stringify(payload);
    if (text === undefined) throw new Error(`it is a ${typeof payload}`);
    // A replacer is slow, so only a text that may have lost something pays for one.
    return SIGNS_OF_LOSS.test(text) ? JSON.stringify(payload, refuseLosses) : text;
  } catch (cause) {
    throw new BusqError("invalid_payload", `the payload cannot be written as JSON: ${textOf(cause)}`, { cause });
  }
}

/**
 * Writes an object whose fields may be raw, leaving out those that are undefined.
 * @param {Record<string, unknown>} fields
 */
export function encodeFields(fields) {
  let text = "";
  for (const name in fields) {
    if (fields[name] !== undefined) text += `${text && ","}"${name}":${encode(fields[name])}`;
  }
  return `{${text}}`;
}

/**
 * @param {string} text
 * @param {number} start at an opening quote
 */
function endOfString(text, start) {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

/**
 * @param {string} text
 * @param {number} start where a field's value begins
 */
function endOfValue(text, start) {
  let at = start;
  for (let depth = 0; at < text.length; ) {
    const character = text[at];
    if (depth === 0 && (character === "," || character === "}")) break;
    if (character === "{" || character === "[") depth++;
    if (character === "}" || character === "]") depth--;
    at = character === '"' ? endOfString(text, at) : at + 1;
  }
  return at;
}

/** @type {Record<string, string | undefined>} */
const RAW_NAMES = { payload: "raw", result: "raw", progress: "rawProgress" };

/**
 * Parses an answer. Beside each payload, result and progress it puts that field's text, under the name in RAW_NAMES.
 * @param {string} text
 */
export function decode(text) {
  // Within these fields the keys are the user's, so they are stepped over whole.
  const usersField = /[{,]\s*"(payload|result|progress|value|meta|details|copies)"\s*:/g;
  let marked = "";
  let copied = 0;
  for (let found; (found = usersField.exec(text)); ) {
    const start = usersField.lastIndex;
    const end = (usersField.lastIndex = endOfValue(text, start));
    const rawName = RAW_NAMES[found[1]];
    if (!rawName) continue;
    marked += `${text.slice(copied, end)},"${rawName}":${JSON.stringify(text.slice(start, end).trim())}`;
    copied = end;
  }
  return JSON.parse(marked + text.slice(copied));
}
