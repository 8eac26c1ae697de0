/** @import * as api from "./busq.js" */

/** @implements {api.BusqError} */
export class BusqError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {{details?: unknown, status?: number, id?: string, moved?: number, cause?: unknown}} [more]
   */
  constructor(code, message, { details, status = 0, id, moved, cause } = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.name = "BusqError";
    this.code = code;
    this.details = details;
    this.status = status;
    this.id = id;
    if (moved !== undefined) this.moved = moved;
  }
}

/** @param {unknown} error */
export const codeOf = (error) => (error instanceof BusqError ? error.code : undefined);

/**
 * Whether the same call could succeed later with nothing changed.
 * @param {unknown} error
 */
export const isTransient = (error) => ["unavailable", "outcome_unknown", "overloaded", "bad_answer"].includes(codeOf(error) ?? "");

/** As much of an error's text as the server keeps. */
const MAX_REASON_BYTES = 1024;

/** @param {string} text */
function shorten(text) {
  const bytes = new TextEncoder().encode(text).subarray(0, MAX_REASON_BYTES);
  return new TextDecoder().decode(bytes, { stream: true }); // holds back a character that was cut in two
}

/** @param {any} thrown an error, or whatever else was thrown */
export const textOf = (thrown) => shorten(String((typeof thrown === "object" ? thrown?.message : thrown) ?? ""));

/**
 * An error's name, or that of its class if it has set none.
 * @param {any} thrown
 * @returns {string}
 */
export function typeOf(thrown) {
  const isError = thrown instanceof Error || typeof thrown?.stack === "string";
  const names = isError ? [thrown.name, thrown.constructor?.name] : [];
  return names.find((name) => typeof name === "string" && name !== "" && name !== "Error") ?? "Error";
}

/**
 * Why an attempt failed, as in "TypeError: x is not a function". The type of a plain Error says nothing, and is left out.
 * @param {unknown} thrown
 */
export function reasonOf(thrown) {
  const type = typeOf(thrown);
  const text = textOf(thrown);
  if (text === "") return type;
  return type === "Error" ? text : shorten(`${type}: ${text}`);
}

/**
 * Tells a user's callback, whose own failure must not end the loop that calls it.
 * @template T
 * @param {((news: T) => unknown) | undefined} callback
 * @param {T} news
 */
export async function notify(callback, news) {
  try {
    await callback?.(news);
  } catch (error) {
    logError(error);
  }
}

/** @param {unknown} error */
export const logError = (error) => console.error("busq:", error);
