import { BusqError } from "./errors.js";

/**
 * Refuses an option that is not known: a typo in `expiryMs` must not mean "keep for ever".
 * @param {object} options
 * @param {string} known the names, with spaces between
 */
export function checkOptions(options, known) {
  const names = known.split(" ");
  if (typeof options !== "object" || options === null) {
    throw new BusqError("invalid_request", `options are an object, with any of ${names.join(", ")}`);
  }
  const stray = Object.keys(options).find((name) => !names.includes(name));
  if (stray !== undefined) {
    throw new BusqError("invalid_request", `unknown option "${stray}"; the options are ${names.join(", ")}`);
  }
}

/**
 * Writes milliseconds as the API's duration.
 * @param {string} name
 * @param {number | undefined} milliseconds
 */
export function duration(name, milliseconds) {
  if (milliseconds === undefined) return undefined;
  if (typeof milliseconds !== "number" || !(milliseconds >= 0)) {
    throw new BusqError("invalid_request", `${name} is a number of milliseconds, 0 or more`);
  }
  return milliseconds === Infinity ? "never" : `${Math.ceil(milliseconds)}ms`;
}

/** @param {number} concurrency */
export function checkConcurrency(concurrency) {
  if (!Number.isInteger(concurrency) || concurrency < 1) {
    throw new BusqError("invalid_request", "concurrency is a whole number, 1 or more");
  }
}

/** @param {unknown} handler */
export function checkHandler(handler) {
  if (typeof handler !== "function") throw new BusqError("invalid_request", "the second argument is the handler, a function");
}

/** @param {string} id a message's id or a reply_to, which becomes part of a path */
export function checkId(id) {
  if (typeof id !== "string" || /^\.*$/.test(id)) throw new BusqError("invalid_request", "an id or a replyTo is a string that busq gave out");
  return encodeURIComponent(id);
}

/** @param {[string, unknown]} entry */
const fitsHeader = ([name, value]) => /^[a-z0-9_.-]+$/.test(name) && typeof value === "string" && !/\p{Cc}|^ | $/u.test(value);

/**
 * A Map is no object of entries, and would pass for an empty one.
 * @param {Record<string, string>} [meta]
 */
export const fitsHeaders = (meta = {}) => !(Symbol.iterator in Object(meta)) && Object.entries(meta).every(fitsHeader);

/** @param {string} name of a meta entry. nginx drops a header that has these in its name. */
export const mayBeDropped = (name) => /[_.]/.test(name);

/**
 * Meta as headers, for the routes whose body is the payload. Each entry has a header of its name, which any node reads.
 * One that a proxy may drop is also in Busq-Meta, which the first release's nodes ignore.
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
  const headers = entries.map(([name, value]) => [`Busq-Meta-${name}`, value]);
  // No more is escaped than must be, since proxies limit a header's size.
  const form = entries.filter(([name]) => mayBeDropped(name)).map(([name, value]) => `${name}=${value.replace(/[%&+]/g, encodeURIComponent).replaceAll(" ", "+")}`);
  if (form.length > 0) headers.push(["Busq-Meta", form.join("&")]);
  // A header's characters are its bytes.
  const bytesOf = (/** @type {string} */ text) => Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
  return Object.fromEntries(headers.map(([name, value]) => [name, bytesOf(value)]));
}
