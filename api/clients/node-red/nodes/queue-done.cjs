// Queue Done: the receipt travels on the message, so it works even after its Queue In was redeployed.
"use strict";

const { feeds } = require("../lib/feeds.cjs");
const { durationOf } = require("../lib/fields.cjs");
const { fromCatch, onInput } = require("../lib/input.cjs");
const { clientOf } = require("../lib/connection.cjs");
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
        const feed = feeds.get(lock.queueIn);
        if (releases) {
          const [delayMs, reason] = [durationOf("delay", config.delay), fromCatch(msg.error).message];
          await (feed && delayMs === undefined ? feed.retries.release(lock, reason) : client.release(lock.receipt, { delayMs, reason }));
        } else {
          const deleted = feed ? feed.delete(lock.receipt) : client.delete(lock.receipt);
          freeSlot(run); // now, so that the next lock carries the delete
          await deleted;
        }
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
