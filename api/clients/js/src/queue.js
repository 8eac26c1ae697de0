// Taking and locking.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { settling } from "./job.js";
import { newKey } from "./keys.js";
import { LockedMessage, toMessage } from "./message.js";
import { checkOptions, duration } from "./options.js";
import { checkPattern } from "./subject.js";

/**
 * @param {Transport} transport
 * @param {string} pattern
 * @param {api.TakeOptions} options
 * @returns {Promise<api.Message[]>}
 */
export async function take(transport, pattern, options = {}) {
  checkOptions(options, "max waitMs signal");
  const { max, waitMs, signal } = options;
  const path = `/v1/queues/${checkPattern(pattern)}/take`;
  const { messages } = await transport.call({ method: "POST", path, query: { max }, waitMs, repeat: "unapplied", expect: "messages", signal });
  return messages.map(toMessage);
}

/**
 * @param {Transport} transport
 * @param {string} pattern
 * @param {api.LockOptions} options
 * @returns {Promise<api.LockedMessage[]>}
 */
export async function lock(transport, pattern, options = {}) {
  return (await deleteAndLock(transport, pattern, options)).messages;
}

/**
 * @param {Transport} transport
 * @param {string} pattern
 * @param {api.LockOptions} options
 * @param {string[]} receipts
 * @returns {Promise<{messages: api.LockedMessage[], failed: string[]}>}
 */
export async function deleteAndLock(transport, pattern, options = {}, receipts = []) {
  checkOptions(options, "max waitMs leaseMs run consumer key signal");
  const { max, waitMs, leaseMs, run, consumer, key = newKey(), signal } = options;
  const path = `/v1/queues/${checkPattern(pattern)}/lock`;
  const query = { max, lease: duration("leaseMs", leaseMs), run, consumer };
  const body = receipts.length > 0 ? JSON.stringify({ delete: receipts }) : undefined;
  const call = { method: "POST", path, query, body, waitMs, key, expect: "messages", signal };
  const { messages, failed = [] } = await settling(transport, receipts, () => transport.call(call));
  return { messages: messages.map((/** @type {unknown} */ wire) => new LockedMessage(transport, wire, leaseMs)), failed };
}
