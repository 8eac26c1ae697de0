// Queue Progress: stores how far a run has come with its locked message, and stops a run whose job has been cancelled.
"use strict";

const { clientOf } = require("../lib/connection.cjs");
const { textOf } = require("../lib/fields.cjs");
const { onInput } = require("../lib/input.cjs");
const { jobsByRun } = require("../lib/locked-runs.cjs");

/** @import { Node, Red } from "../lib/red" */

/** @param {Red} RED */
module.exports = (RED) => {
  /** @this {Node} @param {{property?: string}} config */
  function QueueProgress(config) {
    RED.nodes.createNode(this, config);
    const property = textOf(config.property) || "payload";
    onInput(this, async (msg) => {
      const { lock, run = "" } = msg._busq ?? {};
      if (!lock) throw new Error("nothing to report on: no queue in node locked a message for this run");
      const progress = RED.util.getMessageProperty(msg, property);
      if (progress === undefined) throw new Error(`no progress: set msg.${property}`);
      const job = jobsByRun.get(run);
      if (job) {
        job.signal.throwIfAborted();
        await job.message.progress(progress);
        return;
      }
      // Queue In no longer follows this run, but its receipt may still hold.
      const call = { query: { lease: `${Math.ceil(lock.leaseMs)}ms` }, body: { receipts: [lock.receipt], progress } };
      await clientOf(RED.nodes.getNode(lock.server)).call("POST", "/v1/locks/extend", call);
    });
  }

  RED.nodes.registerType("busq-queue-progress", QueueProgress);
};
