// What users hold of a worker, a responder or a subscription: the ways to end it, and to learn why it ended.

/** @import * as api from "./busq.js" */
/** @import { Subscription } from "./subscription.js" */

const STOP_SIGNALS = ["SIGTERM", "SIGINT"];
/** How long the program has for its own cleaning up, before it is ended in spite of a handler that hangs. */
const EXIT_DELAY_MS = 3000;

/**
 * @typedef {object} Task
 * @property {Promise<api.BusqError | undefined>} closed
 * @property {() => Promise<void>} close
 * @property {() => void} [cut] ends the time that running handlers have to finish
 * @property {() => boolean} [hasHandlers] whether any handler is still running
 */

const hasProcess = () => typeof globalThis.process?.on === "function";

/** The tasks that have failed while their program has not asked how they end. @type {Set<Running>} */
const unnoticed = new Set();

/** A program that ends because its worker failed has not succeeded. */
function failIfUnnoticed() {
  if (unnoticed.size > 0) process.exitCode ||= 1;
}

/** @implements {api.Running} */
export class Running {
  #task;
  #watched;

  /**
   * @param {Task} task
   * @param {boolean} watched whether the program has an `onError` of its own
   */
  constructor(task, watched) {
    this.#task = task;
    this.#watched = watched;
    void task.closed.then((failure) => {
      if (!failure || this.#watched || !hasProcess()) return;
      unnoticed.add(this);
      process.off("beforeExit", failIfUnnoticed).on("beforeExit", failIfUnnoticed);
    });
  }

  get closed() {
    this.#watched = true;
    unnoticed.delete(this);
    return this.#task.closed;
  }

  close() {
    return this.#task.close();
  }

  async run() {
    let signals = 0;
    const stop = () => {
      signals++;
      if (signals === 1) void this.#task.close();
      else this.#task.cut?.();
    };
    const names = hasProcess() ? STOP_SIGNALS : [];
    for (const name of names) process.on(name, stop);
    const failure = await this.closed;
    for (const name of names) process.off(name, stop);
    if (hasProcess() && (signals > 0 || failure)) setTimeout(() => this.#exitIfHandlersHang(), EXIT_DELAY_MS).unref();
    if (failure) throw failure;
  }

  /** Nothing can stop a handler that ignores its signal, and its timers and sockets would keep the process alive. */
  #exitIfHandlersHang() {
    if (this.#task.hasHandlers?.()) process.exit();
  }
}

/** @implements {api.Subscription} */
export class RunningSubscription extends Running {
  #subscription;

  /**
   * @param {Subscription} subscription
   * @param {boolean} watched
   */
  constructor(subscription, watched) {
    super(subscription, watched);
    this.#subscription = subscription;
  }

  /** @param {string | string[]} patterns */
  setPatterns(patterns) {
    return this.#subscription.setPatterns(patterns);
  }
}
