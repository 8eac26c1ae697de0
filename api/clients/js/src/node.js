// One node of the cluster, and one HTTP exchange with it.
//
// A node that is frozen or cut off closes no connection, so its calls would just hang. While it answers nothing it
// is asked for /healthz. If that goes unanswered too, calls that can be repeated move to another node. The rest
// would be lost by moving, and are given longer.

import { BusqError, reasonOf } from "./errors.js";
import { onAbort, pause } from "./signals.js";

/** The silence after which a node is probed: for a prompt call, and for one that it holds on purpose. */
const PATIENCE_MS = 1000;
const WAITING_PATIENCE_MS = 3000;
const PROBE_TIMEOUT_MS = 2000;
const MAX_SILENCE_MS = 10_000;
/** How long past its wait a call may take on a node that does answer probes. */
const ANSWER_TIMEOUT_MS = 20_000;

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
const UNTRUSTED = /CERT|^ERR_SSL|^UNABLE_TO_VERIFY/;

export class Node {
  failedAt = -Infinity;
  #heardAt = -Infinity;
  /** @type {Promise<boolean> | undefined} */
  #probing;

  /** @param {string} url */
  constructor(url) {
    this.url = url;
  }

  /** Whether the node has spoken lately, or does so now. */
  async answers() {
    if (this.#heardAt > this.failedAt && performance.now() - this.#heardAt < PATIENCE_MS) return true;
    return (this.#probing ??= this.#probe().finally(() => (this.#probing = undefined)));
  }

  async #probe() {
    try {
      const response = await fetch(`${this.url}/healthz`, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
      await response.text(); // only so that the connection is kept
      this.#heardAt = performance.now();
      return true;
    } catch {
      return false;
    }
  }

  /**
   * @param {string} target the path and query
   * @param {RequestInit} request
   * @param {{signal: AbortSignal, heldMs: number, movable: boolean}} terms
   */
  async exchange(target, request, { signal, heldMs, movable }) {
    const attempt = new AbortController();
    const stopListening = onAbort([signal], (reason) => attempt.abort(reason));
    void this.#watch(attempt, heldMs, movable);
    try {
      const response = await fetch(this.url + target, { ...request, signal: attempt.signal });
      const text = await response.text();
      this.#heardAt = performance.now();
      return { response, text };
    } catch (error) {
      throw this.#failure(error);
    } finally {
      stopListening();
      attempt.abort(null);
    }
  }

  /**
   * @param {AbortController} attempt
   * @param {number} heldMs
   * @param {boolean} movable
   */
  async #watch(attempt, heldMs, movable) {
    const startedAt = performance.now();
    for (;;) {
      await pause(heldMs > 0 ? WAITING_PATIENCE_MS : PATIENCE_MS, attempt.signal);
      if (attempt.signal.aborted) return;
      if (performance.now() - startedAt > heldMs + ANSWER_TIMEOUT_MS) return attempt.abort(new Error("it did not answer in time"));
      if (await this.answers()) continue;
      if (movable || performance.now() - Math.max(startedAt, this.#heardAt) > MAX_SILENCE_MS) {
        return attempt.abort(new Error("it has gone silent"));
      }
    }
  }

  /** @param {any} error */
  #failure(error) {
    const cause = error?.cause ?? error; // Node.js says what happened; a browser never does
    const why = reasonOf(cause) || cause?.code;
    if (UNTRUSTED.test(cause?.code)) return new BusqError("untrusted", `no secure connection to ${this.url}: ${why}`, { cause });
    if (NEVER_CONNECTED.test(cause?.code) || cause?.syscall === "connect") {
      return new BusqError("unavailable", `cannot reach ${this.url}: ${why}`, { cause });
    }
    return new BusqError("outcome_unknown", `no answer from ${this.url}: ${why}`, { cause });
  }
}
