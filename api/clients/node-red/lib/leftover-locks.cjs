// The locks of runs that were open when their Queue In closed. Such a run may still be going, so it gets a few seconds to
// finish. After that, or when the client must close, its message is released, and gets the attempt back.
"use strict";

/** @import { Client } from "busq" */

const GRACE_MS = 5000;
/** Brings the messages back soon even if Node-RED dies before it has released them. */
const LAST_LEASE_MS = 15_000;
/** Bounds each call, so that an outage does not hold up a deployment. */
const TIMEOUT_MS = 2000;

/** Each release that is to come, with the client that will make it. @type {Map<() => Promise<void>, Client>} */
const pending = new Map();

/**
 * @param {Client} client
 * @param {string[]} receipts
 * @param {(problem: string) => void} warn
 */
async function releaseAfterGrace(client, receipts, warn) {
  const graceEndsAt = performance.now() + GRACE_MS;
  const report = (/** @type {any} */ error) => {
    if (error.code !== "lock_lost") warn(`${receipts.length} messages stay locked until their leases end: ${error.message}`);
  };
  const release = async () => {
    clearTimeout(timer);
    const delayMs = Math.max(0, graceEndsAt - performance.now());
    await client.release(receipts, { delayMs, reason: "the flow was stopped", count: false, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(report);
    pending.delete(release);
  };
  const timer = setTimeout(release, GRACE_MS).unref();
  pending.set(release, client);
  await client.extend(receipts, { leaseMs: LAST_LEASE_MS, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(report);
}

/** @param {Client} client It is about to close. */
async function releaseLeftoverLocks(client) {
  await Promise.all([...pending].filter(([, owner]) => owner === client).map(([release]) => release()));
}

module.exports = { releaseAfterGrace, releaseLeftoverLocks };
