// A client's onMessage handlers, and the one subscription that follows their patterns.

/** @import * as api from "./busq.js" */
/** @import { Handler } from "./tab.js" */
/** @import { Transport } from "./transport.js" */
import { isTransient, notify } from "./errors.js";
import { pause } from "./signals.js";
import { checkPattern, matches } from "./subject.js";
import { Subscription } from "./subscription.js";
import { deliver, tabHandlers } from "./tab.js";
import { MAX_BACKOFF_MS } from "./transport.js";

export class Handlers {
  #transport;
  #options;
  /** @type {Set<Handler>} */
  #all = new Set();
  /** @type {Subscription | undefined} */
  #subscription;
  /** The patterns that the cluster has accepted. @type {string[]} */
  #accepted = [];
  /** The patterns that it has refused, with why. @type {Map<string, unknown>} */
  #refused = new Map();
  /** A subscription gets the values of each pattern only once, so each handler that wants them has its own. @type {Set<Handlers>} */
  #retaining = new Set();
  #syncing = Promise.resolve();
  #stop = new AbortController();

  /**
   * @param {Transport} transport
   * @param {Pick<api.ClientOptions, "onGap" | "onStatus"> & Pick<Handler, "onError"> & {retained?: boolean}} options
   */
  constructor(transport, options) {
    this.#transport = transport;
    this.#options = options;
  }

  /** @type {api.Client["onMessage"]} */
  add(pattern, callback, options = {}) {
    if (options.retained && !options.local && !this.#options.retained) return this.#addRetaining(checkPattern(pattern), callback, options);
    const handler = { pattern: checkPattern(pattern), callback, options, onError: this.#options.onError };
    this.#all.add(handler);
    tabHandlers.add(handler);
    this.#refused.delete(pattern);
    const ready = options.local ? Promise.resolve() : this.#confirm(pattern);
    ready.catch((error) => notify(this.#options.onError, error));
    const off = () => {
      tabHandlers.delete(handler);
      if (this.#all.delete(handler)) void this.#sync();
    };
    return Object.assign(off, { ready });
  }

  async close() {
    this.#stop.abort();
    for (const handler of this.#all) tabHandlers.delete(handler);
    this.#all.clear();
    await Promise.all([this.#subscription, ...this.#retaining].map((running) => running?.close()));
  }

  /** @type {api.Client["onMessage"]} */
  #addRetaining(pattern, callback, options) {
    const own = new Handlers(this.#transport, { ...this.#options, retained: true });
    this.#retaining.add(own);
    const remove = own.add(pattern, callback, options);
    const off = () => {
      remove();
      void own.#syncing.then(() => this.#retaining.delete(own));
    };
    return Object.assign(off, { ready: remove.ready });
  }

  /** @param {string} pattern */
  async #confirm(pattern) {
    await this.#sync();
    if (this.#refused.has(pattern)) throw this.#refused.get(pattern);
  }

  /** Changes made together cost one call, since the first turn finds them all and the rest find nothing to do. */
  #sync() {
    return (this.#syncing = this.#syncing.then(async () => {
      const heard = [...this.#all].filter((handler) => !handler.options.local).map((handler) => handler.pattern);
      const wanted = [...new Set(heard)].filter((pattern) => !this.#refused.has(pattern));
      if (await this.#propose(wanted).then(() => true, () => false)) return;
      // One pattern that the token may not hear must not silence the others.
      for (const pattern of wanted.filter((each) => !this.#accepted.includes(each))) {
        const kept = this.#accepted.filter((each) => wanted.includes(each));
        await this.#propose([...kept, pattern]).catch((error) => this.#refused.set(pattern, error));
      }
    }));
  }

  /**
   * Outlasts an outage, so that a screen opened during one comes alive after it.
   * @param {string[]} patterns
   */
  async #propose(patterns) {
    const isInForce = () => patterns.length === this.#accepted.length && patterns.every((each) => this.#accepted.includes(each));
    while (!this.#stop.signal.aborted && !isInForce()) {
      try {
        await this.#apply(patterns);
        this.#accepted = patterns;
      } catch (error) {
        if (this.#stop.signal.aborted) return;
        if (!isTransient(error)) throw error;
        void notify(this.#options.onStatus, "reconnecting");
        await pause(MAX_BACKOFF_MS, this.#stop.signal);
      }
    }
  }

  /** @param {string[]} patterns */
  async #apply(patterns) {
    if (this.#subscription) return patterns.length > 0 ? this.#subscription.setPatterns(patterns) : this.#subscription.close();
    const subscription = (this.#subscription = new Subscription(this.#transport, patterns, (message) => this.#dispatch(message), this.#options));
    const forget = () => {
      this.#subscription = undefined;
      this.#accepted = [];
    };
    try {
      await subscription.open();
      void subscription.closed.then(forget);
    } catch (error) {
      forget();
      throw error;
    }
  }

  /** @param {api.BusMessage} message */
  #dispatch(message) {
    for (const handler of [...this.#all]) {
      if (!handler.options.local && matches(handler.pattern, message.subject)) void deliver(handler, message);
    }
  }
}
