// Deleting, releasing and extending by receipt. Concurrent calls for one receipt each share a call, if their options
// are the same.

/** @import * as api from "./busq.js" */
/** @import { Terms } from "./merger.js" */
/** @import { Transport } from "./transport.js" */
import { BusqError, codeOf, textOf } from "./errors.js";
import { settling } from "./job.js";
import { encodeFields, raw } from "./json.js";
import { mergerOf } from "./merger.js";
import { checkOptions, duration, time } from "./options.js";

export const lockLost = () =>
  new BusqError("lock_lost", "the receipt no longer holds its message; use a longer lease, or extend it in time", { status: 409 });

/**
 * @param {Transport} transport
 * @param {"delete" | "release" | "extend"} verb
 * @param {string[]} receipts
 * @param {{query?: import("./transport.js").Call["query"], fields?: Record<string, unknown>, signal?: AbortSignal}} options
 * @returns {Promise<any>}
 */
function settle(transport, verb, receipts, { query, fields, signal }) {
  const call = (/** @type {string[]} */ some, /** @type {Terms} */ terms) => {
    const body = encodeFields({ receipts: some, ...fields });
    return transport.call({ method: "POST", path: `/v1/locks/${verb}`, query, body, expect: "failed", ...terms });
  };
  if (receipts.length !== 1 || typeof receipts[0] !== "string") return call(receipts, { signal });

  const send = async (/** @type {string[]} */ some, /** @type {Terms} */ terms) => {
    try {
      const answer = await call(some, terms);
      const failed = new Set(answer.failed);
      return some.map((receipt) => (failed.has(receipt) ? Promise.reject(lockLost()) : { ...answer, failed: [] }));
    } catch (error) {
      if (codeOf(error) !== "lock_lost") throw error;
      return some.map(() => Promise.reject(error));
    }
  };
  const name = JSON.stringify([verb, query, fields && encodeFields(fields)]);
  return mergerOf(transport, name, { send, sizeOf: (receipt) => receipt.length, targetOf: (receipt) => receipt }).add(receipts[0], signal);
}

/**
 * @param {Transport} transport
 * @param {string[]} receipts
 * @returns {Promise<api.Settled>}
 */
export const deleteLocked = (transport, receipts) => settling(transport, receipts, () => settle(transport, "delete", receipts, {}));

/**
 * @param {Transport} transport
 * @param {string[]} receipts
 * @param {api.ReleaseOptions} options
 * @returns {Promise<api.Settled>}
 */
export async function releaseLocked(transport, receipts, options = {}) {
  checkOptions(options, "delayMs at reason dead count signal");
  const fields = { reason: textOf(options.reason) || undefined, dead: options.dead || undefined };
  const query = { delay: duration("delayMs", options.delayMs), at: time("at", options.at), count: options.count === false ? false : undefined };
  return settling(transport, receipts, async (jobs) => {
    if (jobs.length > 0) await Promise.all(jobs.map((job) => job.reporter?.flush()));
    return settle(transport, "release", receipts, { query, fields, signal: options.signal });
  });
}

/**
 * @param {Transport} transport
 * @param {string[]} receipts
 * @param {api.ExtendOptions} options
 * @param {string} [progress] as JSON
 */
export async function extendLocked(transport, receipts, options = {}, progress = undefined) {
  checkOptions(options, "leaseMs detach signal");
  const { leaseMs, detach, signal } = options;
  const fields = progress === undefined ? undefined : { progress: raw(progress) };
  const extended = await settle(transport, "extend", receipts, { query: { lease: duration("leaseMs", leaseMs), detach }, fields, signal });
  return { failed: /** @type {string[]} */ (extended.failed), lockedUntil: new Date(extended.locked_until) };
}
