// The runs that Queue In nodes have open. A slot is only room for one more message: freeing it never
// changes the message in busq.
"use strict";

const { startRun } = require("./tracker.cjs");

/** @import { Lock, Msg, Node } from "./red" */

const MAX_TAKEN_RUN_MS = 600_000;

/** How to free each open run's slot, by the run's id. @type {Map<string, () => void>} */
const releasers = new Map();

/** @param {string} runId */
function freeSlot(runId) {
  releasers.get(runId)?.();
}

/** One Queue In's open runs. */
class Slots {
  /** Each run's receipt, if it holds a lock. @type {Map<string, string | undefined>} */
  #open = new Map();
  #node;
  #limit;
  #onRoom = () => {};

  /** @param {Node} node @param {number} limit */
  constructor(node, limit) {
    this.#node = node;
    this.#limit = limit;
  }

  /** Resolves, once there is room, with how many more runs fit. */
  async room() {
    while (this.#open.size >= this.#limit) await new Promise((resolve) => (this.#onRoom = () => resolve(undefined)));
    return this.#limit - this.#open.size;
  }

  /**
   * Gives a run a slot. The caller then begins that run.
   * @param {Msg} msg
   * @param {Lock | undefined} lock
   * @param {() => unknown} onFree
   */
  open(msg, lock, onFree) {
    const run = startRun(this.#node, msg, { origin: lock ? "lock" : "take", hops: 0, lock }, ({ ended }) => {
      // A lock has Queue Done to end it for certain; a taken message has only the flow falling quiet.
      if (ended || !lock) freeSlot(run.id);
    });
    this.#open.set(run.id, lock?.receipt);
    releasers.set(run.id, () => {
      releasers.delete(run.id);
      this.#open.delete(run.id);
      run.stop();
      onFree();
      this.#onRoom();
    });
    return run;
  }

  /** @param {Msg} msg a message that was taken */
  startTaken(msg) {
    const run = this.open(msg, undefined, () => clearTimeout(expiry));
    const expiry = setTimeout(freeSlot, MAX_TAKEN_RUN_MS, run.id).unref();
    run.begin();
  }

  /** Frees every slot, and returns the receipts that their runs hold. */
  close() {
    const receipts = [...this.#open.values()].filter((receipt) => receipt !== undefined);
    for (const runId of [...this.#open.keys()]) freeSlot(runId);
    return receipts;
  }
}

module.exports = { Slots, freeSlot };
