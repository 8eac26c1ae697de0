// Locks messages for a worker, and finishes them without holding it up. A delete travels with the next lock, in one
// commit, if that is about to leave; otherwise it goes at once by itself.

/** @import { Transport } from "./transport.js" */
import { newKey } from "./keys.js";
import { deleteAndLock } from "./queue.js";
import { Retries } from "./retries.js";
import { deleteLocked, lockLost } from "./settle.js";
import { MAX_BATCH, transports } from "./transport.js";

/** How long a finished message waits for a lock to carry its delete. */
const MAX_DELETE_DELAY_MS = 50;

/** @typedef {{receipt: string, resolve: () => void, reject: (error: unknown) => void}} Finished */

/**
 * @param {Finished[]} messages
 * @param {string[]} failed
 */
function conclude(messages, failed) {
  for (const { receipt, resolve, reject } of messages) {
    if (failed.includes(receipt)) reject(lockLost());
    else resolve();
  }
}

export class Feed {
  #transport;
  #pattern;
  /** It stays after a failure, to fetch whatever that call may have locked. */
  #key = newKey();
  /** @type {Finished[]} */
  #waiting = [];
  /** @type {Set<Promise<unknown>>} */
  #unconfirmed = new Set();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #polling = false;
  #stopped = false;

  /**
   * @param {Transport} transport
   * @param {string} pattern
   * @param {(error: unknown) => void} onError
   */
  constructor(transport, pattern, onError) {
    this.#transport = transport;
    this.#pattern = pattern;
    this.retries = new Retries(transport, onError);
  }

  /**
   * For the Node-RED nodes, which have a client and not its parts.
   * @param {object} client
   * @param {string} pattern
   * @param {(error: unknown) => void} onError
   */
  static of(client, pattern, onError) {
    return new Feed(/** @type {Transport} */ (transports.get(client)), pattern, onError);
  }

  /**
   * One at a time.
   * @param {{max: number, leaseMs: number, waitMs: number, signal: AbortSignal}} options
   * @returns {Promise<import("./busq.js").LockedMessage[]>}
   */
  async lock(options) {
    const carried = this.#drain();
    // A lock that deletes does not wait, so that its deletes are soon known to be done.
    this.#polling = carried.length === 0;
    const terms = { ...options, key: this.#key, waitMs: this.#polling ? options.waitMs : 0 };
    try {
      const { messages, failed } = await deleteAndLock(this.#transport, this.#pattern, terms, carried.map(({ receipt }) => receipt));
      conclude(carried, failed);
      this.#key = newKey();
      return messages;
    } catch (error) {
      this.#send(carried);
      throw error;
    } finally {
      this.#polling = false;
    }
  }

  /** @param {string} receipt */
  delete(receipt) {
    /** @type {Promise<void>} */
    const deleted = new Promise((resolve, reject) => this.#waiting.push({ receipt, resolve, reject }));
    const flush = () => this.#send(this.#drain());
    if (this.#polling || this.#stopped || this.#waiting.length === MAX_BATCH) flush();
    else this.#timer ??= setTimeout(flush, MAX_DELETE_DELAY_MS);
    /** @type {Promise<unknown>} */
    const ended = deleted.catch(() => {}).then(() => this.#unconfirmed.delete(ended)); // its caller hears of a failure
    this.#unconfirmed.add(ended);
    return deleted;
  }

  /** From now on nothing waits for a lock. Resolves once what has been finished so far is settled. */
  async stop() {
    this.#stopped = true;
    this.#send(this.#drain());
    await Promise.all([...this.#unconfirmed, this.retries.stop()]);
  }

  #drain() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    return this.#waiting.splice(0);
  }

  /** @param {Finished[]} messages */
  #send(messages) {
    if (messages.length === 0) return;
    deleteLocked(this.#transport, messages.map(({ receipt }) => receipt)).then(
      ({ failed }) => conclude(messages, failed),
      (error) => messages.forEach(({ reject }) => reject(error)),
    );
  }
}
