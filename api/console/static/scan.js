// Reads a list of the API page by page, up to a limit, and says whether that was all of it.

/** @import { Message, Queue } from "../wire.js" */
/** @import { Call, Get } from "./session.js" */
import { path } from "./session.js";

/** The API's largest page. */
export const MAX_PAGE = 1000;
export const MIB = 1024 * 1024;

/**
 * @template Item
 * @typedef {{items: Item[], whole: boolean}} Scan
 */

/**
 * @param {Get} get
 * @param {Call} call
 * @param {string} field the one in which a page has its items
 * @param {number} limit
 * @returns {Promise<Scan<any>>}
 */
export async function scan(get, call, field, limit) {
  const items = [];
  let after;
  do {
    const page = await get({ ...call, query: { ...call.query, after, max: Math.min(MAX_PAGE, limit - items.length) } });
    items.push(...page[field]);
    after = page.next ?? undefined;
  } while (after && items.length < limit);
  return { items, whole: !after };
}

/** @param {string} subject */
export const summaryCall = (subject) => ({ path: path`/v1/queues/${subject}` });

/**
 * @param {string} subject
 * @param {Call["query"]} query
 */
export const peekCall = (subject, query) => ({ path: path`/v1/queues/${subject}/messages`, query });

/** @typedef {{messages: number, bytes: number}} Budget */

/**
 * A peek brings whole payloads, so a budget buys fewer of a queue's messages if they are large.
 * @param {Queue} queue
 * @param {Budget} budget
 */
export function affordable({ ready, locked, delayed, dead, bytes }, budget) {
  const averageBytes = bytes / (ready + locked + delayed + dead) || 1;
  return Math.min(budget.messages, Math.ceil(budget.bytes / averageBytes));
}

/**
 * A queue's oldest messages.
 * @param {Get} get
 * @param {Queue} queue
 * @param {{state?: string, entity?: string}} filter
 * @param {Budget} budget
 * @returns {Promise<Scan<Message>>}
 */
export const scanMessages = (get, queue, filter, budget) => scan(get, peekCall(queue.subject, filter), "messages", affordable(queue, budget));
