// Queue Done: the receipt travels on the message, so it works even after its Queue In was redeployed.
"use strict";

const { durationOf } = require("../lib/fields.cjs");
const { fromCatch, onInput } = require("../lib/input.cjs");
const { clientOf } = require("../lib/link.cjs");
const { freeSlot } = require("../lib/slots.cjs");

/** @import { Node, Red } from "../lib/red" */

/** @param {Red} RED */
module.exports = (RED) => {
  /** @this {Node} @param {{action?: string, delay?: string}} config */
  function QueueDone(config) {
    RED.nodes.createNode(this, config);
    const releases = config.action === "release";
    onInput(this, async (msg) => {
      const { origin, lock, run = "" } = msg._busq ?? {};
      if (lock) {
        const client = clientOf(RED.nodes.getNode(lock.server));
        if (releases) await client.release(lock.receipt, { delayMs: durationOf("delay", config.delay), reason: fromCatch(msg.error).message });
        else await client.delete(lock.receipt);
      } else if (origin !== "take") {
        throw new Error("nothing to finish: no queue in node started this run");
      } else if (releases) {
        throw new Error("the message was taken, so it cannot be released: set the queue in node to Lock");
      }
      freeSlot(run);
    });
  }

  RED.nodes.registerType("busq-queue-done", QueueDone);
};
