// Learns from busq which of a worker's jobs have been cancelled or lost. One call covers up to 1,000 jobs, and is replaced
// when it has been answered or there is another job to cover.

/** @import { Job } from "./job.js" */
/** @import { Transport } from "./transport.js" */
import { codeOf } from "./errors.js";
import { inBrowser } from "./tab.js";
import { LONG_POLL_MS, MAX_BACKOFF_MS, MAX_BATCH } from "./transport.js";

/** A round that has been replaced is cut only at this age. Otherwise none would be answered on a slow link. */
const MIN_ROUND_LIFE_MS = 2000;

/**
 * The calls that together cover the jobs of one moment.
 * @typedef {{jobs: Map<string, Job>, startedAt: number, answered: boolean, cut: AbortController}} Round
 */

export class Watch {
  #transport;
  #onError;
  /** A browser has six connections to a host for all its tabs, so there a watch is answered at once and holds none. */
  #waitMs = inBrowser() ? 0 : LONG_POLL_MS;
  /** @type {Round | undefined} */
  #current;
  /** Oldest first. @type {Round[]} */
  #replaced = [];
  #failedAt = -Infinity;
  #failing = false;

  /**
   * @param {Transport} transport
   * @param {(error: unknown) => void} onError
   */
  constructor(transport, onError) {
    this.#transport = transport;
    this.#onError = onError;
  }

  /**
   * Is called at intervals.
   * @param {Job[]} jobs all that need watching
   */
  cover(jobs) {
    const now = performance.now();
    while (this.#replaced.length > 0 && now - this.#replaced[0].startedAt >= MIN_ROUND_LIFE_MS) this.#replaced.shift()?.cut.abort();
    if (now - this.#failedAt < MAX_BACKOFF_MS || this.#isCovering(jobs)) return;
    if (this.#current) this.#replaced.push(this.#current);
    this.#current = jobs.length > 0 ? this.#start(jobs, now) : undefined;
  }

  /** Cuts every call. A later `cover` starts again. */
  close() {
    for (const round of [this.#current, ...this.#replaced.splice(0)]) round?.cut.abort();
    this.#current = undefined;
  }

  /** @param {Job[]} jobs */
  #isCovering(jobs) {
    const round = this.#current;
    if (!round || round.answered) return false;
    return this.#waitMs === 0 || jobs.every((job) => round.jobs.has(job.message.receipt));
  }

  /**
   * @param {Job[]} jobs
   * @param {number} startedAt
   */
  #start(jobs, startedAt) {
    const round = { jobs: new Map(jobs.map((job) => [job.message.receipt, job])), startedAt, answered: false, cut: new AbortController() };
    const receipts = [...round.jobs.keys()];
    for (let at = 0; at < receipts.length; at += MAX_BATCH) void this.#ask(round, receipts.slice(at, at + MAX_BATCH));
    return round;
  }

  /**
   * @param {Round} round
   * @param {string[]} receipts
   */
  async #ask(round, receipts) {
    const { signal } = round.cut;
    try {
      const call = { method: "POST", path: "/v1/locks/watch", body: JSON.stringify({ receipts }), expect: "lost" };
      const { cancelled, lost } = await this.#transport.call({ ...call, waitMs: this.#waitMs, signal });
      this.#failing = false;
      for (const receipt of cancelled) this.#stillRunning(round, receipt)?.stop("cancelled");
      for (const receipt of lost) this.#stillRunning(round, receipt)?.lose();
    } catch (error) {
      if (signal.aborted) return;
      // Until a cluster's upgrade is complete it has no watch, and no job can be cancelled.
      if (!this.#failing && codeOf(error) !== "upgrade_needed") this.#onError(error);
      this.#failing = true;
      this.#failedAt = performance.now();
    } finally {
      round.answered = true;
    }
  }

  /**
   * A job that has ended since the round began is reported as lost, and its signal must stay as it is.
   * @param {Round} round
   * @param {string} receipt
   */
  #stillRunning(round, receipt) {
    const job = round.jobs.get(receipt);
    return job && !job.settled && this.#transport.jobs.has(receipt) ? job : undefined;
  }
}
