// One locked message while its handler runs, and how that handler is told to stop.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { BusqError } from "./errors.js";

/** How late a worker's idea of `runUntil` can be, since a Date header has only whole seconds. */
export const RUN_LIMIT_MARGIN_MS = 1000;
/** A lock that is lost this close to `runUntil` was lost to that limit. It leaves time for the lock's answer to have been slow. */
const LOST_TO_LIMIT_MS = 2 * RUN_LIMIT_MARGIN_MS;

/** @type {Record<api.StopCause, string>} */
const STOP_TEXTS = {
  cancelled: "the job was cancelled",
  lock_lost: "the lock no longer holds its message",
  max_run: "the job has run past its max_run",
  closed: "the worker is shutting down",
};

/** @param {api.StopCause} cause */
export const stopError = (cause) => new BusqError(cause, STOP_TEXTS[cause]);

/** Its times are those of `performance.now()`. */
export class Job {
  /** Why the handler must stop. A lease that ran out during an outage is no cause yet. @type {api.StopCause | undefined} */
  cause;
  /** When the job got its cause. */
  stoppedAt = Infinity;
  /** Whether the handler has finished the message itself, or is making a call to do so. */
  settled = false;
  /** Made by the handler's first report. @type {import("./progress.js").Reporter | undefined} */
  reporter;
  /** Most handlers never look at their signal, which is dear to make. @type {AbortController | undefined} */
  #controller;

  /**
   * @param {api.LockedMessage} message
   * @param {number} leaseMs
   * @param {number} runMs how long it is until `runUntil`
   */
  constructor(message, leaseMs, runMs) {
    this.message = message;
    this.startedAt = performance.now();
    this.leaseEndsAt = this.startedAt + leaseMs;
    this.runEndsAt = this.startedAt + runMs;
  }

  get signal() {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  /** Aborts the handler's signal. The first reason stays. @param {api.StopCause} cause */
  tell(cause) {
    this.#controller ??= new AbortController();
    if (!this.#controller.signal.aborted) this.#controller.abort(stopError(cause));
  }

  /** @param {api.StopCause} cause */
  stop(cause) {
    if (this.cause === undefined) {
      this.cause = cause;
      this.stoppedAt = performance.now();
    }
    this.tell(cause);
  }

  /** Notes that the receipt no longer holds, which is no news if the handler has finished the message. */
  lose() {
    if (!this.settled) this.stop(performance.now() >= this.runEndsAt - LOST_TO_LIMIT_MS ? "max_run" : "lock_lost");
  }
}

/**
 * Makes a call that finishes locked messages. Those that are running as jobs count as settled from the start: a watch may
 * report them lost before the call is answered, and a handler need not wait for the call.
 * @template Result
 * @param {Transport} transport
 * @param {string[]} names receipts, or the replyTo of a queued request
 * @param {(jobs: Job[]) => Promise<Result>} call
 */
export function settling(transport, names, call) {
  const jobs = [];
  for (const name of names) {
    const job = transport.jobs.get(name);
    if (job && !job.settled) jobs.push(job);
  }
  return jobs.length === 0 ? call(jobs) : settleJobs(jobs, call);
}

/**
 * @template Result
 * @param {Job[]} jobs
 * @param {(jobs: Job[]) => Promise<Result>} call
 */
async function settleJobs(jobs, call) {
  for (const job of jobs) job.settled = true;
  try {
    return await call(jobs);
  } catch (error) {
    for (const job of jobs) job.settled = false;
    throw error;
  }
}
