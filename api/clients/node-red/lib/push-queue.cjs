// Node-RED hands a node its next input without waiting for the last, and calls made side by side may
// overtake each other. A CallQueue keeps a node's messages in order by making one call at a time.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { onClose } = require("./closing.cjs");

/** @import { Node } from "./red" */

/** Past this, an input fails: during an outage the queue must not take all memory. */
const MAX_WAITING = 10_000;
/** How long a closing node goes on making its queued calls. */
const DRAIN_MS = 5000;

/**
 * Whether busq, or the client before asking it, turned a call down and so changed nothing.
 * @param {unknown} error
 */
const wasRefused = (error) => !["unavailable", "outcome_unknown", "overloaded", "bad_answer", "closed"].includes(Object(error).code);

/** @template Item, Result */
class CallQueue {
  /** @type {{item: Item, resolve: (result: Result) => void, reject: (error: unknown) => void}[]} */
  #waiting = [];
  /** @type {Promise<void> | undefined} */
  #working;
  #call;
  #maxBatch;

  /**
   * @param {Node} node
   * @param {number} maxBatch
   * @param {(items: Item[]) => Promise<Result[]>} call Handles all of the items or none.
   */
  constructor(node, maxBatch, call) {
    this.#maxBatch = maxBatch;
    this.#call = call;
    onClose(node, async () => {
      await Promise.race([this.#working, sleep(DRAIN_MS, undefined, { ref: false })]);
      const abandoned = this.#waiting.splice(0);
      if (abandoned.length > 0) node.error(`stopped with ${abandoned.length} messages that busq had not yet been given`);
    });
  }

  /** @param {Item} item @returns {Promise<Result>} */
  add(item) {
    return new Promise((resolve, reject) => {
      if (this.#waiting.length >= MAX_WAITING) {
        throw Object.assign(new Error(`${MAX_WAITING} messages are already waiting for busq: slow the flow down`), { code: "overloaded" });
      }
      this.#waiting.push({ item, resolve, reject });
      this.#working ??= this.#work();
    });
  }

  async #work() {
    while (this.#waiting.length > 0) await this.#settle(this.#waiting.splice(0, this.#maxBatch));
    this.#working = undefined;
  }

  /** @param {{item: Item, resolve: (result: Result) => void, reject: (error: unknown) => void}[]} batch */
  async #settle(batch) {
    try {
      const results = await this.#call(batch.map(({ item }) => item));
      batch.forEach(({ resolve }, at) => resolve(results[at]));
    } catch (error) {
      // One bad message must not fail those that happened to travel with it.
      if (batch.length > 1 && wasRefused(error)) for (const one of batch) await this.#settle([one]);
      else for (const { reject } of batch) reject(error);
    }
  }
}

module.exports = { CallQueue };
