// Where neither a policy nor its push sets a retry delay, a message that keeps failing would come back at once for
// ever, ahead of all behind it. So its worker puts it off.

/** @import { Transport } from "./transport.js" */
import { codeOf } from "./errors.js";
import { RUN_LIMIT_MARGIN_MS } from "./job.js";
import { extendLocked, releaseLocked } from "./settle.js";
import { pause } from "./signals.js";
import { matches } from "./subject.js";

const FIRST_PUT_OFF_ATTEMPT = 3;
const FIRST_PUT_OFF_MS = 1000;
const MAX_PUT_OFF_MS = 60_000;
/** How long a worker goes by the policies that it has read. */
const POLICIES_LIFE_MS = 5000;
/** How long a lock that is kept for a delay outlasts it, should its release be held up. */
const SPARE_LEASE_MS = 60_000;

/** @typedef {{pattern: string, retry_delay?: string}} Policy */

export class Retries {
  #transport;
  #onError;
  /** @type {Promise<Policy[] | undefined> | undefined} */
  #policies;
  #staleAt = -Infinity;
  /** The locks that are being kept, each with what ends its wait. @type {Map<Promise<unknown>, AbortController>} */
  #kept = new Map();
  #stopped = false;

  /**
   * @param {Transport} transport
   * @param {(error: unknown) => void} onError
   */
  constructor(transport, onError) {
    this.#transport = transport;
    this.#onError = onError;
  }

  /**
   * Gives back a message that failed.
   * @param {{receipt: string, subject: string, attempts: number, retryDelayMs?: number, runUntil?: Date}} message
   * @param {string} reason
   */
  async release({ receipt, subject, attempts, retryDelayMs, runUntil }, reason) {
    let delayMs;
    if (attempts >= FIRST_PUT_OFF_ATTEMPT && retryDelayMs === undefined) {
      delayMs = Math.min(FIRST_PUT_OFF_MS * 2 ** (attempts - FIRST_PUT_OFF_ATTEMPT), MAX_PUT_OFF_MS);
      const policies = await this.#read();
      if (!policies) {
        // A lock that was kept until runUntil would end with max_run as its reason, and not the handler's.
        const leftMs = runUntil ? this.#transport.timeUntil(runUntil) - RUN_LIMIT_MARGIN_MS : Infinity;
        return this.#releaseLater(receipt, reason, Math.max(0, Math.min(delayMs, leftMs)));
      }
      if (policies.some((policy) => policy.retry_delay !== undefined && matches(policy.pattern, subject))) delayMs = undefined;
    }
    await releaseLocked(this.#transport, [receipt], { reason, delayMs });
  }

  /** A worker that stops keeps nothing. */
  async stop() {
    this.#stopped = true;
    for (const waiting of this.#kept.values()) waiting.abort();
    await Promise.all(this.#kept.keys());
  }

  /** @returns {Promise<Policy[] | undefined> | undefined} */
  #read() {
    if (performance.now() < this.#staleAt) return this.#policies;
    this.#staleAt = performance.now() + POLICIES_LIFE_MS;
    return (this.#policies = this.#transport.call({ method: "GET", path: "/v1/policies", expect: "policies" }).then(
      ({ policies }) => policies,
      (error) => {
        if (codeOf(error) === "forbidden") this.#staleAt = Infinity;
      },
    ));
  }

  /**
   * For a worker that cannot read the policies, as a device's cannot. A release with a delay could cut a policy's
   * short, so it keeps the lock for that long, and then leaves the rest to the policy.
   * @param {string} receipt
   * @param {string} reason
   * @param {number} delayMs
   */
  async #releaseLater(receipt, reason, delayMs) {
    await extendLocked(this.#transport, [receipt], { leaseMs: delayMs + SPARE_LEASE_MS });
    const waiting = new AbortController();
    if (this.#stopped) waiting.abort();
    const released = pause(delayMs, waiting.signal)
      .then(() => releaseLocked(this.#transport, [receipt], { reason }))
      .catch(this.#onError)
      .finally(() => this.#kept.delete(released));
    this.#kept.set(released, waiting);
  }
}
