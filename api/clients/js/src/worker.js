// A worker: it locks no more than it can start on, keeps those leases alive, and settles each message by how its
// handler ended. It outlasts outages, and ends only when it is closed or busq itself refuses to lock.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { BusqError, codeOf, isTransient, notify, reasonOf, textOf } from "./errors.js";
import { Feed } from "./feed.js";
import { withHops } from "./hops.js";
import { LockedMessage } from "./message.js";
import { checkConcurrency } from "./options.js";
import { extendLocked } from "./settle.js";
import { onAbort, pause } from "./signals.js";
import { checkPattern } from "./subject.js";
import { traceHandling } from "./tracing.js";
import { LONG_POLL_MS, MAX_BACKOFF_MS, MAX_BATCH } from "./transport.js";

/** Short because it is extended: it is how long the messages of a dead worker stay hidden. */
const DEFAULT_LEASE_MS = 60_000;
const DEFAULT_DRAIN_MS = 30_000;
/** Leaves time for an election between a renewal that fails and the lease's end. */
const RENEWALS_PER_LEASE = 3;
const LAST_LOCK_TIMEOUT_MS = 2000;
/** How long a handler has to end once a shutdown has aborted its signal. Its message is then given back without it. */
const ABORT_GRACE_MS = 1000;

/** A running handler's hold on its message. */
class Lease {
  /** Most handlers never look at their signal, which is dear to make. @type {AbortController | undefined} */
  #controller;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #lapse;

  /** Stops waiting for the handler. @type {(reason: unknown) => void} */
  abandon = () => {};

  get signal() {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  /** @param {number} leaseMs */
  renew(leaseMs) {
    this.end();
    this.#lapse = setTimeout(() => this.lose(), leaseMs);
  }

  lose(reason = new BusqError("lock_lost", "the lock no longer holds its message")) {
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
  }

  end() {
    clearTimeout(this.#lapse);
  }
}

export class Worker {
  #transport;
  #handler;
  #feed;
  #options;
  #stop = new AbortController();
  /** @type {Map<api.LockedMessage, Lease>} */
  #leases = new Map();
  /** @type {Set<Promise<void>>} */
  #running = new Set();
  #onFreed = () => {};
  /** Aborted once running handlers have had their time to finish. */
  #cut = new AbortController();
  /** How many handlers have not ended, including those that nothing waits for any more. */
  #handlers = 0;

  /**
   * @param {Transport} transport
   * @param {string} pattern
   * @param {(message: api.LockedMessage, context: api.HandlerContext) => unknown} handler
   * @param {api.WorkOptions} options
   */
  constructor(transport, pattern, handler, { concurrency = 1, leaseMs = DEFAULT_LEASE_MS, drainMs = DEFAULT_DRAIN_MS, onError }) {
    checkConcurrency(concurrency);
    if (!(leaseMs >= 1000)) throw new BusqError("invalid_request", "leaseMs is at least 1000");
    if (!(drainMs >= 0)) throw new BusqError("invalid_request", "drainMs is a number of milliseconds, 0 or more");
    this.#transport = transport;
    this.#handler = handler;
    this.#options = { concurrency, leaseMs, drainMs, onError };
    onAbort(this.#stop.signal, () => this.#onFreed());
    this.#feed = new Feed(transport, checkPattern(pattern), (error) => this.#report(error));
    this.closed = this.#run();
  }

  async close() {
    this.#stop.abort();
    await this.closed;
  }

  cut() {
    this.#cut.abort();
  }

  hasHandlers() {
    return this.#handlers > 0;
  }

  /** @returns {Promise<api.BusqError | undefined>} */
  async #run() {
    const drained = new AbortController();
    void this.#renew(drained.signal);
    const failure = await this.#fill().catch((error) => error);
    if (failure) this.#report(failure);
    void this.#limitDrain(drained.signal);
    await Promise.all([this.#feed.stop(), ...this.#running]);
    await this.#feed.stop();
    drained.abort();
    return failure;
  }

  /**
   * Aborts the signals of the handlers that outlast the drain, and then gives up on those that ignore that.
   * @param {AbortSignal} drained
   */
  async #limitDrain(drained) {
    await pause(this.#options.drainMs, drained, this.#cut.signal);
    if (drained.aborted) return;
    this.cut();
    const reason = new BusqError("closed", "the worker is shutting down");
    for (const lease of this.#leases.values()) lease.lose(reason);
    await pause(ABORT_GRACE_MS, drained);
    for (const [message, lease] of this.#leases) {
      this.#report(new BusqError("closed", `the handler of message ${message.id} ignored its signal, so the worker stops without it`));
      lease.abandon(reason);
    }
  }

  async #fill() {
    while (!this.#stop.signal.aborted) {
      const max = Math.min(this.#options.concurrency - this.#running.size, MAX_BATCH);
      if (max === 0) {
        await new Promise((resolve) => (this.#onFreed = () => resolve(undefined)));
        continue;
      }
      try {
        for (const message of await this.#lock({ max, leaseMs: this.#options.leaseMs })) this.#start(message);
      } catch (error) {
        if (!isTransient(error)) throw error;
        this.#report(error);
        await pause(MAX_BACKOFF_MS, this.#stop.signal);
      }
    }
  }

  /** @param {{max: number, leaseMs: number}} options */
  async #lock(options) {
    try {
      return await this.#feed.lock({ ...options, waitMs: LONG_POLL_MS, signal: this.#stop.signal });
    } catch (error) {
      if (!this.#stop.signal.aborted) throw error;
      // The call may have locked messages as it was cut. Repeating it fetches them, to be worked with the rest.
      return this.#feed.lock({ ...options, waitMs: 0, signal: AbortSignal.timeout(LAST_LOCK_TIMEOUT_MS) }).catch(() => []);
    }
  }

  /** @param {api.LockedMessage} message */
  #start(message) {
    // A queued message starts a new chain of hops, even if the worker was started by a bus handler.
    const processing = withHops(0, () => this.#process(message))
      .catch((error) => this.#report(error))
      .finally(() => {
        this.#running.delete(processing);
        this.#onFreed();
      });
    this.#running.add(processing);
  }

  /**
   * Settling is tried even after a lapse, since a receipt holds until someone else has been given the message.
   * @param {api.LockedMessage} message
   */
  async #process(message) {
    const isOpen = () => !LockedMessage.settled.has(message);
    try {
      const result = await this.#handle(message);
      if (isOpen() && message.replyTo && result !== undefined) await message.reply(result);
    } catch (error) {
      if (!isOpen()) throw error;
      if (error && error === LockedMessage.replyFailures.get(message)) return this.#finishUnanswered(message, error);
      if (this.#cut.signal.aborted) return message.release({ reason: reasonOf(error), delayMs: 0, count: false });
      return this.#feed.retries.release(message, reasonOf(error));
    }
    if (isOpen()) this.#feed.delete(message.receipt).catch((error) => this.#report(error));
  }

  /**
   * Ends a queued request whose job is done, but whose answer could not be sent. Running the job again would not mend
   * that, so the asker is told the cause.
   * @param {api.LockedMessage} message
   * @param {unknown} failure
   */
  async #finishUnanswered(message, failure) {
    this.#report(failure);
    if (isTransient(failure) || ["lock_lost", "request_gone", "closed"].includes(codeOf(failure) ?? "")) return;
    // A project that is full may have no room even for the cause.
    await message.reject(`the handler's reply was refused: ${textOf(failure)}`).catch(() => message.delete());
  }

  /** @param {api.LockedMessage} message */
  async #handle(message) {
    const lease = new Lease();
    lease.renew(this.#options.leaseMs);
    this.#leases.set(message, lease);
    try {
      return await new Promise((resolve, reject) => {
        lease.abandon = reject;
        this.#callHandler(message, lease).then(resolve, reject);
      });
    } finally {
      lease.end();
      this.#leases.delete(message);
    }
  }

  /**
   * @param {api.LockedMessage} message
   * @param {Lease} lease
   */
  async #callHandler(message, lease) {
    const context = {
      get signal() {
        return lease.signal;
      },
    };
    this.#handlers++;
    try {
      return await traceHandling(message, () => this.#handler(message, context));
    } finally {
      this.#handlers--;
    }
  }

  /** @param {AbortSignal} signal */
  async #renew(signal) {
    while (!signal.aborted) {
      await pause(this.#options.leaseMs / RENEWALS_PER_LEASE, signal);
      const held = [...this.#leases.keys()];
      for (let at = 0; at < held.length; at += MAX_BATCH) await this.#extend(held.slice(at, at + MAX_BATCH), signal);
    }
  }

  /**
   * @param {api.LockedMessage[]} messages
   * @param {AbortSignal} signal
   */
  async #extend(messages, signal) {
    let failed = messages.map((message) => message.receipt);
    try {
      ({ failed } = await extendLocked(this.#transport, failed, { leaseMs: this.#options.leaseMs, signal }));
    } catch (error) {
      if (signal.aborted) return;
      if (codeOf(error) !== "lock_lost") return this.#report(error);
    }
    for (const message of messages) {
      const lease = this.#leases.get(message);
      if (LockedMessage.settled.has(message)) lease?.end();
      else if (failed.includes(message.receipt)) lease?.lose();
      else lease?.renew(this.#options.leaseMs);
    }
  }

  /** @param {unknown} error */
  #report(error) {
    void notify(this.#options.onError, error);
  }
}
