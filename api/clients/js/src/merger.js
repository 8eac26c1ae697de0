// Joins concurrent calls of one kind into shared ones, with no timer: a call leaves as soon as the code that is running
// has finished, with whatever else that code asked for. Each caller gets what its call would have got alone.
//
// A refusal changes nothing, and may be the fault of just one item. So a refused call is made again in halves, in order,
// until each refusal belongs to a single item.

/** @import { Call, Transport } from "./transport.js" */
import { BusqError, isTransient } from "./errors.js";
import { hasNodeHttp } from "./node-http.js";
import { onAbort } from "./signals.js";
import { MAX_BATCH } from "./transport.js";

/** Keeps a shared call, envelope and all, within nginx's default limit on a body. */
const MAX_SHARED_BYTES = 1000 << 10;

/** In Node.js this waits for all the promises that are settling, and so for the callers who were just answered. */
const afterRunningCode = hasNodeHttp() ? process.nextTick : queueMicrotask.bind(globalThis);

/** @typedef {Pick<Call, "signal" | "retryForMs">} Terms */

/**
 * @template Item, Result
 * @typedef {object} Kind
 * @property {(items: Item[], terms: Terms) => Promise<(Result | Promise<Result>)[]>} send makes one call, and gives each item's result
 * @property {(item: Item) => number} sizeOf in bytes
 * @property {boolean} [overlaps] a call does not wait for the one before it, so items keep no order
 * @property {(item: Item) => string} [targetOf] two items with the same target never share a call
 * @property {() => void} [onIdle]
 */

/**
 * @template Item, Result
 * @typedef {object} Caller
 * @property {Item} item
 * @property {AbortSignal | undefined} signal
 * @property {number} calledAt
 * @property {(result: Result) => void} resolve
 * @property {(error: unknown) => void} reject
 */

/** @param {unknown} error */
const isRefusal = (error) => error instanceof BusqError && error.status >= 400 && !isTransient(error);

/** @template Item, Result */
export class Merger {
  #transport;
  #kind;
  /** @type {Caller<Item, Result>[]} */
  #waiting = [];
  #busy = false;
  /** When the calls that have been failing for an outage began to. */
  #failingSince = Infinity;

  /**
   * @param {Transport} transport
   * @param {Kind<Item, Result>} kind
   */
  constructor(transport, kind) {
    this.#transport = transport;
    this.#kind = kind;
  }

  /**
   * @param {Item} item already encoded, so that it cannot fail a shared call
   * @param {AbortSignal} [signal]
   * @returns {Promise<Result>}
   */
  add(item, signal) {
    /** @type {(() => void) | undefined} */
    let stopListening;
    const result = new Promise((resolve, reject) => {
      if (signal) stopListening = onAbort(signal, reject);
      this.#waiting.push({ item, signal, calledAt: performance.now(), resolve, reject });
      if (!this.#busy) afterRunningCode(this.#sendNext);
      this.#busy = true;
    });
    return stopListening ? result.finally(stopListening) : result;
  }

  #sendNext = () => {
    if (this.#waiting.length === 0) {
      this.#busy = false;
      this.#kind.onIdle?.();
      return;
    }
    const sending = this.#send(this.#takeBatch());
    if (this.#kind.overlaps) afterRunningCode(this.#sendNext);
    else void sending.then(() => afterRunningCode(this.#sendNext));
  };

  #takeBatch() {
    if (this.#waiting.length === 1) return this.#waiting.splice(0);
    const { sizeOf, targetOf } = this.#kind;
    const targets = new Set();
    let count = 0;
    let bytes = 0;
    for (const { item } of this.#waiting) {
      bytes += sizeOf(item);
      const target = targetOf ? targetOf(item) : count;
      if (count === MAX_BATCH || targets.has(target) || (count > 0 && bytes > MAX_SHARED_BYTES)) break;
      targets.add(target);
      count++;
    }
    return this.#waiting.splice(0, count);
  }

  /** @param {Caller<Item, Result>[]} batch */
  async #send(batch) {
    const callers = batch.filter(({ signal }) => !signal?.aborted);
    if (callers.length === 0) return;
    const startedAt = performance.now();
    // Time spent waiting behind a call that an outage failed counts as time spent trying.
    const triedMs = Math.max(0, startedAt - Math.max(this.#failingSince, callers[callers.length - 1].calledAt));
    const retryForMs = Math.max(0, this.#transport.retryForMs - triedMs);
    const abandoned = whenAllAbort(callers);
    try {
      const results = await this.#kind.send(callers.map(({ item }) => item), { signal: abandoned?.signal, retryForMs });
      this.#failingSince = Infinity;
      callers.forEach(({ resolve, reject }, index) => {
        const result = results[index];
        // A caller who has given up would leave a rejection unhandled.
        if (result instanceof Promise) result.then(resolve, reject);
        else resolve(result);
      });
    } catch (error) {
      this.#failingSince = isTransient(error) ? Math.min(this.#failingSince, startedAt) : Infinity;
      if (callers.length > 1 && isRefusal(error)) {
        const half = Math.ceil(callers.length / 2);
        await this.#send(callers.slice(0, half));
        await this.#send(callers.slice(half));
      } else {
        for (const { reject } of callers) reject(error);
      }
    } finally {
      abandoned?.stopListening();
    }
  }
}

/**
 * Gives a signal that aborts once every caller has given up, or nothing if one of them cannot give up.
 * @param {{signal?: AbortSignal}[]} callers
 */
function whenAllAbort(callers) {
  if (callers.some(({ signal }) => !signal)) return undefined;
  const controller = new AbortController();
  let remaining = callers.length;
  const listeners = callers.map(({ signal }) =>
    onAbort(signal, (reason) => {
      remaining--;
      if (remaining === 0) controller.abort(reason);
    }),
  );
  return { signal: controller.signal, stopListening: () => listeners.forEach((stop) => stop()) };
}

/**
 * Returns a client's merger of some name, which is made on first use and forgotten while it has nothing to do.
 * @template Item, Result
 * @param {Transport} transport
 * @param {string} name
 * @param {Kind<Item, Result>} kind
 * @returns {Merger<Item, Result>}
 */
export function mergerOf(transport, name, kind) {
  let merger = transport.mergers.get(name);
  if (!merger) {
    merger = new Merger(transport, { ...kind, onIdle: () => transport.mergers.delete(name) });
    transport.mergers.set(name, merger);
  }
  return merger;
}
