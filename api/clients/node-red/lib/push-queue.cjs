// The inputs of a Queue Push that busq has not yet stored. They go in order, in batches, one call at a time.
//
// Whatever sent an input, such as an MQTT broker, has usually forgotten it. So inputs wait through an outage of any length,
// and a node that is redeployed takes over those of its predecessor. No input is stored twice: a batch whose answer was
// lost is repeated only while its idempotency key protects it, and after that its inputs fail with outcome_unknown.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { MAX_WAITING, finishOnClose, tooManyWaiting } = require("./backlog.cjs");

/** @import { Draft } from "busq" */
/** @import { Key } from "../../js/src/keys.js" */
/** @import { Connection } from "./connection.cjs" */
/** @import { Node } from "./red" */

const MAX_BATCH = 200;
const RETRY_PAUSE_MS = 1000;
const OUTAGE_CODES = ["unavailable", "outcome_unknown", "overloaded", "bad_answer"];

/** @typedef {{pushedId: string, kept: boolean}} Pushed */
/** @typedef {{draft: Draft, resolve: (pushed: Pushed) => void, reject: (error: unknown) => void}} Input */
/** @typedef {{inputs: Input[], key: Key}} Batch A batch keeps its key through every attempt, so that it is stored once. */

/** What stopped nodes have left unstored, by the node's id. @type {Map<string, {batches: Batch[], waiting: Input[]}>} */
const leftovers = new Map();

/** @param {unknown} refusal */
function perhapsStored(refusal) {
  const message = `a batch of pushes got no answer, and its repeat was refused: ${Object(refusal).message}`;
  return Object.assign(new Error(message, { cause: refusal }), { code: "outcome_unknown" });
}

class PushQueue {
  /** The first of these is being tried. @type {Batch[]} */
  #batches = [];
  /** The inputs that are in no batch yet. @type {Input[]} */
  #waiting = [];
  /** @type {Promise<void> | undefined} */
  #working;
  #stop = new AbortController();
  #inOutage = false;
  #node;
  #connection;
  #newKey;

  /**
   * @param {Node} node
   * @param {Connection} connection
   * @param {() => Key} newKey
   */
  constructor(node, connection, newKey) {
    this.#newKey = newKey;
    this.#node = node;
    this.#connection = connection;
    finishOnClose(node, () => this.#working, (removed) => this.#leave(removed));
    this.#takeOver();
  }

  /** @param {Draft} draft @returns {Promise<Pushed>} */
  add(draft) {
    return new Promise((resolve, reject) => {
      if (this.#waiting.length >= MAX_WAITING) throw tooManyWaiting();
      this.#waiting.push({ draft, resolve, reject });
      this.#working ??= this.#work();
    });
  }

  #unstored() {
    return [...this.#batches.flatMap((batch) => batch.inputs), ...this.#waiting];
  }

  #takeOver() {
    const left = leftovers.get(this.#node.id);
    if (!left) return;
    leftovers.delete(this.#node.id);
    this.#batches = left.batches;
    this.#waiting = left.waiting;
    // The runs of these inputs ended with the old node, so only a failure is told, and to this node's Catch.
    for (const input of this.#unstored()) {
      input.resolve = () => {};
      input.reject = (error) => this.#node.error(error, { topic: input.draft.subject, payload: input.draft.payload });
    }
    if (this.#unstored().length > 0) this.#working = this.#work();
  }

  /** @param {boolean} removed whether the node is gone from the flows */
  #leave(removed) {
    this.#stop.abort();
    const count = this.#unstored().length;
    if (count === 0) return;
    if (removed) return this.#node.error(`removed with ${count} messages that busq had not yet stored`);
    leftovers.set(this.#node.id, { batches: this.#batches, waiting: this.#waiting });
    this.#node.error(`stopped with ${count} messages that busq had not yet stored; they outlast a deployment, but not Node-RED's exit`);
  }

  async #work() {
    while (!this.#stop.signal.aborted && this.#batches.length + this.#waiting.length > 0) {
      if (this.#batches.length === 0) this.#batches.push({ inputs: this.#waiting.splice(0, MAX_BATCH), key: this.#newKey() });
      await this.#tryFirstBatch();
    }
    this.#working = undefined;
  }

  async #tryFirstBatch() {
    const [{ inputs, key }] = this.#batches;
    const { signal } = this.#stop;
    try {
      const options = { key: /** @type {any} */ (key), signal }; // the client's public types know a key only as text
      const { ids, kept } = await this.#connection.client.pushBatchReport(inputs.map(({ draft }) => draft), options);
      this.#batches.shift();
      this.#inOutage = false;
      inputs.forEach(({ resolve }, at) => resolve({ pushedId: ids[at], kept: kept.includes(at) }));
    } catch (error) {
      if (signal.aborted) return;
      if (OUTAGE_CODES.includes(Object(error).code) && !key.spent) return this.#waitOut(error);
      this.#batches.shift();
      if (key.doubted) {
        // New keys might store the messages twice.
        for (const { reject } of inputs) reject(key.spent ? error : perhapsStored(error));
      } else if (inputs.length > 1) {
        // One bad message must not fail those that happened to travel with it.
        this.#batches.unshift(...inputs.map((input) => ({ inputs: [input], key: this.#newKey() })));
      } else {
        inputs[0].reject(error);
      }
    }
  }

  /** @param {unknown} error */
  async #waitOut(error) {
    if (!this.#inOutage) this.#node.warn(`messages wait in memory until busq is back: ${Object(error).message}`);
    this.#inOutage = true;
    await sleep(RETRY_PAUSE_MS, undefined, { ref: false });
  }
}

module.exports = { PushQueue };
