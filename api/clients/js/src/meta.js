// Meta as a header, for the routes whose body is the payload.

import { toLatin1 } from "./bytes.js";
import { BusqError } from "./errors.js";

/**
 * Checks meta, and copies it before the caller can change it.
 * @param {Record<string, string> | undefined} meta
 */
export function copyMeta(meta) {
  if (meta === undefined) return undefined;
  // A Map is no object of entries, and would pass for an empty one.
  const isPlain = typeof meta === "object" && meta !== null && !(Symbol.iterator in meta);
  if (!isPlain || Object.values(meta).some((value) => typeof value !== "string")) {
    throw new BusqError("invalid_request", "meta is a plain object of strings");
  }
  return { ...meta };
}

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
  return entries.length === 0 ? {} : { "Busq-Meta": toHeader(entries.map((entry) => entry.map(escape).join("=")).join("&")) };
}
