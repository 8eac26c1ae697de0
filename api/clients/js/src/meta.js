// Meta as headers, for the routes whose body is the payload.

import { toLatin1 } from "./bytes.js";
import { BusqError } from "./errors.js";

/** @param {[string, unknown]} entry */
const fitsHeader = ([name, value]) => /^[a-z0-9_.-]+$/.test(name) && typeof value === "string" && !/\p{Cc}|^ | $/u.test(value);

/**
 * A Map is no object of entries, and would pass for an empty one.
 * @param {unknown} meta
 */
const isPlain = (meta) => !(Symbol.iterator in Object(meta));

/**
 * What is not a plain object is left as it is, to be refused.
 * @param {Record<string, string>} [meta]
 */
export const copyMeta = (meta) => (typeof meta === "object" && meta !== null && isPlain(meta) ? { ...meta } : meta);

/** @param {Record<string, string>} [meta] */
export const fitsHeaders = (meta = {}) => isPlain(meta) && Object.entries(meta).every(fitsHeader);

/** @param {string} name of a meta entry. nginx drops a header that has these in its name. */
export const mayBeDropped = (name) => /[_.]/.test(name);

/** @param {string} text A header's characters are its bytes. */
const toHeader = (text) => toLatin1(new TextEncoder().encode(text));

/** @param {string} text No more is escaped than must be, since proxies limit a header's size. */
const escape = (text) => text.replace(/[%&+=\p{Cc}]/gu, encodeURIComponent).replaceAll(" ", "+");

/**
 * The header Busq-Meta, which holds any meta and passes any proxy, but which the first release's nodes ignore.
 * @param {Record<string, string>} [meta]
 * @returns {Record<string, string>}
 */
export function metaForm(meta = {}) {
  const entries = Object.entries(meta);
  if (!isPlain(meta) || entries.some(([, value]) => typeof value !== "string")) throw new BusqError("invalid_request", "meta is a plain object of strings");
  return entries.length === 0 ? {} : { "Busq-Meta": toHeader(entries.map((entry) => entry.map(escape).join("=")).join("&")) };
}

/**
 * Each entry has a header of its name, which any node reads. One that a proxy may drop is also in Busq-Meta.
 * @param {Record<string, string>} [meta]
 */
export function metaHeaders(meta = {}) {
  if (!fitsHeaders(meta)) {
    throw new BusqError(
      "invalid_request",
      "a request's meta travels in headers: use a plain object with lower-case names, and strings with no control characters or spaces at their ends",
    );
  }
  const entries = Object.entries(meta);
  const named = Object.fromEntries(entries.map(([name, value]) => [`Busq-Meta-${name}`, toHeader(value)]));
  return { ...named, ...metaForm(Object.fromEntries(entries.filter(([name]) => mayBeDropped(name)))) };
}
