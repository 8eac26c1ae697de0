import { kindOf } from "./bytes.js";
import { BusqError } from "./errors.js";

/** Each list of known options, split once. @type {Map<string, string[]>} */
const namesByList = new Map();

/**
 * Refuses an option that is not known: a typo in `expiryMs` must not mean "keep for ever".
 * @param {object} options
 * @param {string} known the names, with spaces between
 */
export function checkOptions(options, known) {
  let names = namesByList.get(known);
  if (!names) {
    names = known.split(" ");
    namesByList.set(known, names);
  }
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

/**
 * Writes a date as the API's time. Text is left for the node to judge.
 * @param {string} name
 * @param {Date | string | undefined} value
 */
export function time(name, value) {
  if (value === undefined || typeof value === "string") return value;
  if (kindOf(value) !== "Date" || Number.isNaN(value.getTime())) {
    throw new BusqError("invalid_request", `${name} is a valid Date, or text such as 2030-01-31T09:00:00+01:00`);
  }
  return value.toISOString();
}

/**
 * An empty one would pass for none, and so widen a purge. Half a surrogate pair would be changed on its way.
 * @param {string | undefined} entity
 */
export function checkEntity(entity) {
  if (entity !== undefined && (typeof entity !== "string" || entity === "" || /\p{Cs}/u.test(entity))) {
    throw new BusqError("invalid_request", "entity is a string of 1 to 256 bytes of text");
  }
  return entity;
}
