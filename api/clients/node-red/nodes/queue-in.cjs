// Queue In: fetches as many messages as it has room for, and starts a run for each.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { loadFeed, loadJobs } = require("../lib/client.cjs");
const { onClose } = require("../lib/closing.cjs");
const { feeds } = require("../lib/feeds.cjs");
const { countOf, durationOf, textOf } = require("../lib/fields.cjs");
const { Connection } = require("../lib/connection.cjs");
const { releaseAfterGrace } = require("../lib/leftover-locks.cjs");
const { LockedRuns } = require("../lib/locked-runs.cjs");
const { Slots } = require("../lib/slots.cjs");

/** @import { Message } from "busq" */
/** @import { Msg, Node, Red } from "../lib/red" */

const DEFAULT_LIMIT = 10;
const DEFAULT_LEASE_MS = 600_000;
const MAX_FETCH = 1000;
const LONG_POLL_MS = 25_000;
const CLOSE_TIMEOUT_MS = 2000;

/** @param {Message} message @returns {Msg} */
function toMsg({ subject, payload, raw, id, attempts, meta, entity, priority, origin, firstId, by, lastProgress, parent, children, runUntil }) {
  const job = { lastProgress, parent, children, runUntil };
  return { topic: subject, payload, busq: { id, attempts, meta, raw, entity, priority, origin, firstId, by, ...job } };
}

/** @param {Red} RED */
module.exports = async (RED) => {
  const { Feed } = await loadFeed();
  const jobsModule = await loadJobs();

  /** @this {Node} @param {{server: string, pattern?: string, mode?: string, lease?: string, limit?: unknown}} config */
  function QueueIn(config) {
    RED.nodes.createNode(this, config);
    const { server, mode } = config;
    const pattern = textOf(config.pattern);
    const slots = new Slots(this, countOf("open runs", config.limit, DEFAULT_LIMIT));
    const connection = new Connection(RED, this, server);
    const { signal } = connection;
    // After a failure the next call does not wait, so that the dot clears as soon as the fault has.
    let waitMs = 0;
    /** @type {InstanceType<typeof Feed> | undefined} */
    let feed;
    /** @type {LockedRuns | undefined} */
    let runs;

    void connection.repeat(async () => {
      const options = { max: Math.min(await slots.room(), MAX_FETCH), waitMs, signal };
      signal.throwIfAborted();
      waitMs = 0;
      if (mode === "take") {
        for (const message of await connection.client.take(pattern, options)) slots.startTaken(toMsg(message));
      } else {
        const leaseMs = durationOf("lease", config.lease) ?? DEFAULT_LEASE_MS;
        feed ??= Feed.of(connection.client, pattern, (error) => this.warn(Object(error).message));
        feeds.set(this.id, feed);
        runs ??= new LockedRuns(this, slots, { client: connection.client, leaseMs, module: jobsModule });
        for (const message of await feed.lock({ ...options, leaseMs })) {
          const { receipt, subject, attempts, retryDelayMs, runUntil } = message;
          runs.start(message, toMsg(message), { server, queueIn: this.id, receipt, subject, attempts, retryDelayMs, runUntil, leaseMs });
        }
      }
      waitMs = LONG_POLL_MS;
      connection.show("green", "connected");
    });

    onClose(this, async () => {
      const receipts = slots.close();
      runs?.close();
      feeds.delete(this.id);
      const settled = Promise.race([feed?.stop(), sleep(CLOSE_TIMEOUT_MS, undefined, { ref: false })]);
      if (receipts.length > 0) await releaseAfterGrace(connection.client, receipts, (problem) => this.warn(problem));
      await settled;
    });
  }

  RED.nodes.registerType("busq-queue-in", QueueIn);
};
