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

/** @param {any} thrown an error, or whatever else was thrown */
export function reasonOf(thrown) {
  const text = String((typeof thrown === "object" ? thrown?.message : thrown) ?? "");
  const bytes = new TextEncoder().encode(text).subarray(0, MAX_REASON_BYTES);
  return new TextDecoder().decode(bytes, { stream: true }); // holds back a character that was cut in two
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
