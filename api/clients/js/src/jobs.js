// The jobs that one worker is running. One timer looks after them all, so a short job costs no timer and no call.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { codeOf } from "./errors.js";
import { Job, RUN_LIMIT_MARGIN_MS } from "./job.js";
import { LockedMessage } from "./message.js";
import { Reporter } from "./progress.js";
import { extendLocked } from "./settle.js";
import { transports } from "./transport.js";
import { Watch } from "./watch.js";

export const DEFAULT_GRACE_MS = 10_000;
const CHECK_INTERVAL_MS = 250;
/** How long a job runs before it is watched. */
const WATCHED_AFTER_MS = 250;
/** A job's progress is stored no more often than this, and less often if there are many jobs. */
const MIN_PROGRESS_INTERVAL_MS = 500;
const PROGRESS_INTERVAL_PER_JOB_MS = 5;

/**
 * @typedef {object} Options
 * @property {number} leaseMs
 * @property {number} graceMs how long a handler has to end once its job has a cause to stop
 * @property {(job: Job) => void} onOverdue called once for a job that outlasts its grace, which is then removed
 * @property {(error: unknown) => void} onError
 */

export class Jobs {
  /** @type {Set<Job>} */
  #all = new Set();
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #timer;
  #transport;
  #options;
  #watch;

  /**
   * @param {Transport} transport
   * @param {Options} options
   */
  constructor(transport, options) {
    this.#transport = transport;
    this.#options = options;
    this.#watch = new Watch(transport, options.onError);
  }

  /**
   * For the Node-RED nodes, which have a client and not its parts.
   * @param {object} client
   * @param {Options} options
   */
  static of(client, options) {
    return new Jobs(/** @type {Transport} */ (transports.get(client)), options);
  }

  /** @param {Job} job */
  has(job) {
    return this.#all.has(job);
  }

  list() {
    return [...this.#all];
  }

  /** @param {api.LockedMessage} message one that has just been locked */
  add(message) {
    const runMs = message.runUntil ? this.#transport.timeUntil(message.runUntil) : Infinity;
    const job = new Job(message, this.#options.leaseMs, runMs);
    this.#all.add(job);
    this.#transport.jobs.set(message.receipt, job);
    if (message.replyTo) this.#transport.jobs.set(message.replyTo, job);
    LockedMessage.reportThrough(message, (progress) => this.#report(job, progress));
    if (this.#timer === undefined) {
      this.#timer = setInterval(() => this.#check(), CHECK_INTERVAL_MS);
      this.#timer.unref?.();
    }
    return job;
  }

  /** @param {Job} job */
  remove(job) {
    if (!this.#all.delete(job)) return;
    const { receipt, replyTo } = job.message;
    this.#transport.jobs.delete(receipt);
    // A later attempt of the same request may have taken this name over.
    if (replyTo && this.#transport.jobs.get(replyTo) === job) this.#transport.jobs.delete(replyTo);
  }

  close() {
    for (const job of this.#all) this.remove(job);
    this.#rest();
  }

  #rest() {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#watch.close();
  }

  #check() {
    if (this.#all.size === 0) return this.#rest();
    const now = performance.now();
    const watched = [];
    for (const job of this.#all) {
      if (now - job.stoppedAt >= this.#options.graceMs) {
        this.remove(job);
        this.#options.onOverdue(job);
      } else if (!job.settled && job.cause === undefined) {
        if (now >= job.runEndsAt) job.stop("max_run");
        else if (now >= job.leaseEndsAt) job.tell("lock_lost");
        if (job.cause === undefined && now - job.startedAt >= WATCHED_AFTER_MS) watched.push(job);
      }
    }
    this.#watch.cover(watched);
  }

  /**
   * @param {Job} job
   * @param {string} progress as JSON
   */
  #report(job, progress) {
    if (!this.#all.has(job)) return;
    job.reporter ??= new Reporter((latest) => this.#store(job, latest), () => this.#progressInterval(job));
    job.reporter.report(progress);
  }

  /**
   * @param {Job} job
   * @param {string} progress
   */
  async #store(job, progress) {
    const { leaseMs, onError } = this.#options;
    try {
      await extendLocked(this.#transport, [job.message.receipt], { leaseMs }, progress);
      job.leaseEndsAt = performance.now() + leaseMs;
    } catch (error) {
      if (codeOf(error) !== "lock_lost") onError(error);
      else if (this.#all.has(job)) job.lose();
    }
  }

  /**
   * No release will store the last progress of a job that reaches `runUntil`, so just before then nothing is held back.
   * @param {Job} job
   */
  #progressInterval(job) {
    const usualMs = Math.max(MIN_PROGRESS_INTERVAL_MS, PROGRESS_INTERVAL_PER_JOB_MS * this.#all.size);
    if (job.cause === "max_run") return usualMs;
    return Math.max(0, Math.min(usualMs, job.runEndsAt - RUN_LIMIT_MARGIN_MS - performance.now()));
  }
}
