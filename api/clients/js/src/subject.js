// The grammar of subjects and patterns, as the server has it.

import { BusqError } from "./errors.js";

const MAX_LENGTH = 200;
const MAX_SEGMENTS = 16;
const STRAY = "a segment may only contain letters, digits, '_' and '-'";

/**
 * @param {unknown} text
 * @param {boolean} wildcards
 */
function faultOf(text, wildcards) {
  if (typeof text !== "string") return "it is not a string";
  if (text === "") return "it is empty";
  if (text.length > MAX_LENGTH) return `it is ${text.length} characters long and the most is ${MAX_LENGTH}`;
  const segments = text.split(".");
  if (segments.length > MAX_SEGMENTS) return `it has more than ${MAX_SEGMENTS} segments`;
  for (const [index, segment] of segments.entries()) {
    const wild = segment === "*" || segment === ">";
    if (segment === "") return "a segment is empty; look for a dot too many";
    if (wild && !wildcards) return `${STRAY}; wildcards are for receivers' patterns`;
    if (segment === ">" && index < segments.length - 1) return "'>' may only be the last segment";
    if (!wild && /[^\w-]/.test(segment)) return STRAY;
  }
  return undefined;
}

/**
 * @param {"subject" | "pattern"} kind
 * @param {string} text
 */
function check(kind, text) {
  const fault = faultOf(text, kind === "pattern");
  if (fault) throw new BusqError("invalid_subject", `${kind} ${JSON.stringify(String(text).slice(0, MAX_LENGTH))}: ${fault}`);
  return text;
}

/** @param {string} text */
export const checkSubject = (text) => check("subject", text);

/** @param {string} text */
export const checkPattern = (text) => check("pattern", text);

/**
 * @param {string} pattern
 * @param {string} subject
 */
export function matches(pattern, subject) {
  const wanted = pattern.split(".");
  const given = subject.split(".");
  const fits = wanted.at(-1) === ">" ? given.length >= wanted.length : given.length === wanted.length;
  return fits && wanted.every((segment, index) => segment === "*" || segment === ">" || segment === given[index]);
}

/** @type {typeof import("./busq.js").toSubject} */
export function toSubject(name) {
  const segments = name.split(".").map((segment) => segment.trim().replace(/[^\w-]+/g, "_"));
  return checkSubject(segments.filter(Boolean).join("."));
}
