// Reads a list of the API page by page, up to a limit, and says whether that was all of it. It also names the calls
// that several views make.

/** @import { Count, DeadReason, Message, Queue } from "../wire.js" */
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

/**
 * @param {string} subject
 * @param {Call["query"]} [query]
 */
export const countCall = (subject, query) => ({ path: path`/v1/queues/${subject}/count`, query });

/**
 * Has the server count some of a queue's messages. A filter by time or reason may take it several calls.
 * @param {Get} get
 * @param {string} subject
 * @param {Call["query"]} [filter]
 * @returns {Promise<Count>}
 */
export async function countMessages(get, subject, filter) {
  /** @type {Count} */
  const total = await get(countCall(subject, filter));
  while (total.next) {
    /** @type {Count} */
    const part = await get(countCall(subject, { ...filter, as_of: total.as_of, after: total.next }));
    for (const state of /** @type {const} */ (["ready", "locked", "delayed", "dead"])) total[state] += part[state];
    total.next = part.next;
  }
  return total;
}

/** The server counts a few thousand dead messages in a call, or more if they were pushed in batches. */
const MAX_REASON_CALLS = 250;

/**
 * @param {string} pattern
 * @param {Call["query"]} [query]
 */
export const reasonsCall = (pattern, query) => ({ path: "/v1/dead-reasons", query: { pattern, ...query } });

/**
 * Has the server count the dead under some patterns, by queue and reason, all as of one position.
 * @param {Get} get
 * @param {string[]} patterns
 * @param {string} [reason]
 * @returns {Promise<Scan<DeadReason> & {asOf: string | undefined}>}
 */
export async function countReasons(get, patterns, reason) {
  /** @type {Map<string, DeadReason>} */
  const rows = new Map();
  let asOf;
  let calls = 0;
  for (const pattern of patterns) {
    // Patterns may overlap, and a queue counts once.
    const counted = new Set([...rows.values()].map(({ subject }) => subject));
    let after;
    do {
      if (++calls > MAX_REASON_CALLS + patterns.length) return { items: [...rows.values()], whole: false, asOf };
      /** @type {{reasons: DeadReason[], as_of: string, next: string | null}} */
      const page = await get(reasonsCall(pattern, { reason, as_of: asOf, after }));
      for (const row of page.reasons.filter(({ subject }) => !counted.has(subject))) {
        const key = `${row.subject} ${row.reason}`;
        const earlier = rows.get(key);
        rows.set(key, earlier ? { ...earlier, count: earlier.count + row.count, expired: earlier.expired + row.expired } : row);
      }
      asOf = page.as_of;
      after = page.next ?? undefined;
    } while (after);
  }
  return { items: [...rows.values()], whole: true, asOf };
}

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
