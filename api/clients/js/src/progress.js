// A job's progress. A handler may report it as often as it likes, and only the latest value is stored, at intervals.

import { byteLength } from "./bytes.js";
import { BusqError } from "./errors.js";
import { encode } from "./json.js";
import { pause } from "./signals.js";

const MAX_PROGRESS_BYTES = 1024;

/** @param {unknown} value */
export function encodeProgress(value) {
  const text = encode(value);
  if (byteLength(text) > MAX_PROGRESS_BYTES) {
    throw new BusqError("invalid_request", `progress is JSON of at most ${MAX_PROGRESS_BYTES} bytes, and this has ${byteLength(text)}`);
  }
  return text;
}

/** Stores one job's progress, with one call at a time, so that an older value never follows a newer one. */
export class Reporter {
  /** @type {string | undefined} */
  #unsent;
  /** @type {Promise<void> | undefined} */
  #sending;
  /** Aborted to end the intervals. */
  #hurry = new AbortController();
  #store;
  #intervalMs;

  /**
   * @param {(progress: string) => Promise<void>} store it does not fail
   * @param {() => number} intervalMs
   */
  constructor(store, intervalMs) {
    this.#store = store;
    this.#intervalMs = intervalMs;
  }

  /** @param {string} progress as JSON */
  report(progress) {
    this.#unsent = progress;
    this.#sending ??= this.#send();
  }

  /** Stores the latest value now, for the next attempt to resume from. */
  async flush() {
    this.#hurry.abort();
    await this.#sending;
  }

  /** Forgets what has not been sent, for a job that is done. */
  drop() {
    this.#unsent = undefined;
    this.#hurry.abort();
  }

  async #send() {
    this.#hurry = new AbortController();
    while (this.#unsent !== undefined) {
      const progress = this.#unsent;
      this.#unsent = undefined;
      await this.#store(progress);
      await pause(this.#intervalMs(), this.#hurry.signal);
    }
    this.#sending = undefined;
  }
}
