// Meta as a header, for the routes whose body is the payload.

import { toLatin1 } from "./bytes.js";
import { BusqError } from "./errors.js";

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

/** @param {string} text A header's characters are its bytes. */
const toHeader = (text) => toLatin1(new TextEncoder().encode(text));

/** @param {string} text No more is escaped than must be, since proxies limit a header's size. */
const escape = (text) => text.replace(/[%&+=\p{Cc}]/gu, encodeURIComponent).replaceAll(" ", "+");

/**
 * @param {Record<string, string>} [meta]
 * @returns {Record<string, string>}
 */
export function metaHeader(meta = {}) {
  const entries = Object.entries(meta);
  if (!isPlain(meta) || entries.some(([, value]) => typeof value !== "string")) {
    throw new BusqError("invalid_request", "meta is a plain object of strings");
  }
  return entries.length === 0 ? {} : { "Busq-Meta": toHeader(entries.map((entry) => entry.map(escape).join("=")).join("&")) };
}
