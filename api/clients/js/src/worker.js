// A worker: it locks no more than it can start on, keeps those leases alive, and settles each message by how its
// handler ended. It outlasts outages, and ends only when it is closed, busq refuses to lock, or its handlers are stuck.
//
// Nothing can stop a handler that ignores its signal. After a grace the worker gives up on it: the lock goes, but the
// handler keeps its slot until it ends, so no more handlers run than `concurrency`.

/** @import * as api from "./busq.js" */
/** @import { Job } from "./job.js" */
/** @import { Transport } from "./transport.js" */
import { BusqError, codeOf, isTransient, notify, reasonOf, textOf } from "./errors.js";
import { Feed } from "./feed.js";
import { withHops } from "./hops.js";
import { DEFAULT_GRACE_MS, Jobs } from "./jobs.js";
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
const SHUTDOWN_GRACE_MS = 1000;
/** A handler that is still running this many graces after it was told to stop is stuck. */
const GRACES_UNTIL_STUCK = 6;

export class Worker {
  #transport;
  #handler;
  #feed;
  #jobs;
  #options;
  #stop = new AbortController();
  /** Each job takes a slot until its handler has ended and its message is settled. @type {Set<Job>} */
  #slots = new Set();
  /** The jobs in slots that a shutdown does not wait for, each with what ends the wait for it to be stuck. @type {Map<Job, AbortController>} */
  #givenUp = new Map();
  /** @type {Set<Job>} */
  #stuck = new Set();
  /** Why the worker has stopped itself. @type {api.BusqError | undefined} */
  #failure;
  #onChange = () => {};
  /** Aborted once running handlers have had their time to finish. */
  #cut = new AbortController();

  /**
   * @param {Transport} transport
   * @param {string} pattern
   * @param {(message: api.LockedMessage, context: api.HandlerContext) => unknown} handler
   * @param {api.WorkOptions} options
   */
  constructor(transport, pattern, handler, options) {
    const { concurrency = 1, leaseMs = DEFAULT_LEASE_MS, drainMs = DEFAULT_DRAIN_MS, graceMs = DEFAULT_GRACE_MS, onError } = options;
    checkConcurrency(concurrency);
    if (!(leaseMs >= 1000)) throw new BusqError("invalid_request", "leaseMs is at least 1000");
    if (!(drainMs >= 0)) throw new BusqError("invalid_request", "drainMs is a number of milliseconds, 0 or more");
    if (!(graceMs > 0)) throw new BusqError("invalid_request", "graceMs is a number of milliseconds, more than 0");
    this.#transport = transport;
    this.#handler = handler;
    this.#options = { concurrency, leaseMs, drainMs, graceMs, onError };
    onAbort(this.#stop.signal, () => this.#onChange());
    const report = (/** @type {unknown} */ error) => this.#report(error);
    this.#feed = new Feed(transport, checkPattern(pattern), report);
    this.#jobs = new Jobs(transport, { leaseMs, graceMs, onOverdue: (job) => void this.#giveUp(job), onError: report });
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
    return this.#slots.size > 0;
  }

  /** @returns {Promise<api.BusqError | undefined>} */
  async #run() {
    const drained = new AbortController();
    void this.#renew(drained.signal);
    const failure = await this.#fill().then(() => this.#failure, (error) => error);
    if (failure) this.#report(failure);
    void this.#limitDrain(drained.signal);
    void this.#feed.stop();
    while (this.#slots.size > this.#givenUp.size) await this.#nextChange();
    await this.#feed.stop();
    drained.abort();
    this.#jobs.close();
    for (const waiting of this.#givenUp.values()) waiting.abort();
    return failure;
  }

  #nextChange() {
    return new Promise((resolve) => (this.#onChange = () => resolve(undefined)));
  }

  /**
   * Aborts the signals of the handlers that outlast the drain, and then gives up on those that ignore that.
   * @param {AbortSignal} drained
   */
  async #limitDrain(drained) {
    await pause(this.#options.drainMs, drained, this.#cut.signal);
    if (drained.aborted) return;
    this.cut();
    for (const job of this.#jobs.list()) job.stop("closed");
    await pause(SHUTDOWN_GRACE_MS, drained);
    for (const job of this.#jobs.list()) void this.#giveUp(job);
  }

  /** @param {Job} job its handler has ignored its signal */
  async #giveUp(job) {
    const { message, cause = "closed" } = job;
    this.#jobs.remove(job);
    this.#report(new BusqError(cause, `the handler of message ${message.id} ignored its signal, so the worker goes on without it`));
    if (!job.settled && (cause === "cancelled" || cause === "closed")) {
      job.settled = true;
      await this.#release(job, job.signal.reason).catch((error) => this.#report(error));
    }
    if (!this.#slots.has(job)) return;
    const waiting = new AbortController();
    this.#givenUp.set(job, waiting);
    this.#onChange();
    await pause((GRACES_UNTIL_STUCK - 1) * this.#options.graceMs, waiting.signal);
    if (!waiting.signal.aborted) this.#noteStuck(job);
  }

  /**
   * Only a new process gets the slots of stuck handlers back, so a worker that has lost most of its slots ends.
   * @param {Job} job
   */
  #noteStuck(job) {
    const { concurrency } = this.#options;
    this.#stuck.add(job);
    if (this.#stuck.size <= concurrency / 2) return;
    const advice = "restart the program, and have its handler heed its signal";
    this.#failure = new BusqError("handlers_stuck", `${this.#stuck.size} of ${concurrency} handlers were told to stop, and are still running: ${advice}`);
    this.#stop.abort();
  }

  async #fill() {
    while (!this.#stop.signal.aborted) {
      const max = Math.min(this.#options.concurrency - this.#slots.size, MAX_BATCH);
      if (max === 0) {
        await this.#nextChange();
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
    const job = this.#jobs.add(message);
    this.#slots.add(job);
    // A queued message starts a new chain of hops, even if the worker was started by a bus handler.
    void withHops(0, () => this.#process(job))
      .catch((error) => this.#report(error))
      .then(() => this.#free(job));
  }

  /** @param {Job} job */
  #free(job) {
    job.reporter?.drop();
    this.#slots.delete(job);
    this.#givenUp.get(job)?.abort();
    this.#givenUp.delete(job);
    this.#stuck.delete(job);
    this.#onChange();
  }

  /**
   * Settling is tried even after a lapse, since a receipt holds until someone else has been given the message.
   * @param {Job} job
   */
  async #process(job) {
    const { message } = job;
    try {
      const result = await this.#handle(job);
      if (!job.settled && message.replyTo && result !== undefined) return await message.reply(result);
    } catch (error) {
      if (job.settled) throw error;
      if (error && error === LockedMessage.replyFailures.get(message)) return this.#finishUnanswered(message, error);
      return this.#release(job, error);
    }
    if (!job.settled) this.#feed.delete(message.receipt).catch((error) => this.#report(error));
  }

  /**
   * @param {Job} job
   * @param {unknown} failure
   */
  async #release({ message, cause, reporter }, failure) {
    await reporter?.flush();
    // busq itself ends an attempt at runUntil, and gives that as the reason.
    if (cause === "max_run") return;
    const reason = reasonOf(failure);
    if (cause === "cancelled") await message.release({ reason });
    else if (this.#cut.signal.aborted) await message.release({ reason, delayMs: 0, count: false });
    else await this.#feed.retries.release(message, reason);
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

  /** @param {Job} job */
  async #handle(job) {
    const context = {
      get signal() {
        return job.signal;
      },
    };
    try {
      return await traceHandling(job.message, () => this.#handler(job.message, context));
    } finally {
      this.#jobs.remove(job);
    }
  }

  /** @param {AbortSignal} signal */
  async #renew(signal) {
    while (!signal.aborted) {
      await pause(this.#options.leaseMs / RENEWALS_PER_LEASE, signal);
      const held = this.#jobs.list().filter((job) => !job.settled);
      for (let at = 0; at < held.length; at += MAX_BATCH) await this.#extend(held.slice(at, at + MAX_BATCH), signal);
    }
  }

  /**
   * @param {Job[]} jobs
   * @param {AbortSignal} signal
   */
  async #extend(jobs, signal) {
    const { leaseMs } = this.#options;
    let failed = jobs.map((job) => job.message.receipt);
    try {
      ({ failed } = await extendLocked(this.#transport, failed, { leaseMs, signal }));
    } catch (error) {
      if (signal.aborted) return;
      if (codeOf(error) !== "lock_lost") return this.#report(error);
    }
    for (const job of jobs) {
      if (!failed.includes(job.message.receipt)) job.leaseEndsAt = performance.now() + leaseMs;
      else if (this.#jobs.has(job)) job.lose();
    }
  }

  /** @param {unknown} error */
  #report(error) {
    void notify(this.#options.onError, error);
  }
}
