// Pushing, taking, locking and asking through a queue.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { currentHops } from "./hops.js";
import { encode, encodeFields, raw } from "./json.js";
import { batchKey } from "./key.js";
import { LockedMessage, toMessage } from "./message.js";
import { checkId, checkOptions, duration, fitsHeaders, mayBeDropped, metaHeaders } from "./options.js";
import { checkPattern, checkSubject } from "./subject.js";
import { newKey } from "./transport.js";

const PUSH_OPTIONS = "expiryMs delayMs meta hops key signal";

/** @param {api.PushOptions} options */
function timing({ expiryMs, delayMs, hops = currentHops() }) {
  return { expiry: duration("expiryMs", expiryMs), delay: duration("delayMs", delayMs), hops };
}

/**
 * @param {string} subject
 * @param {"messages" | "request"} route
 * @param {unknown} payload
 * @param {api.PushOptions & api.WaitOptions} options
 */
function pushCall(subject, route, payload, options) {
  const { meta, key = newKey(), waitMs, signal } = options;
  const path = `/v1/queues/${checkSubject(subject)}/${route}`;
  return { method: "POST", path, query: timing(options), headers: metaHeaders(meta), body: encode(payload), key, expect: "id", waitMs, signal };
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {unknown} payload
 * @param {api.PushOptions} options
 * @returns {Promise<string>}
 */
export async function push(transport, subject, payload, options = {}) {
  checkOptions(options, PUSH_OPTIONS);
  const { key, signal, ...draft } = options;
  // A caller's key must keep to the route that it has always taken. Without one, meta is safest in a body.
  if (fitsHeaders(draft.meta) && (key !== undefined || !Object.keys(draft.meta ?? {}).some(mayBeDropped))) {
    return (await transport.call(pushCall(subject, "messages", payload, options))).id;
  }
  const encoded = raw(encode(payload)); // now, since the caller may change it
  const scoped = key === undefined ? key : await batchKey(transport, checkSubject(subject), key, signal);
  return (await pushBatch(transport, [{ subject, payload: encoded, ...draft }], { key: scoped, signal }))[0];
}

/**
 * @param {Transport} transport
 * @param {api.Draft[]} drafts
 * @param {api.BatchOptions} options
 * @returns {Promise<string[]>}
 */
export async function pushBatch(transport, drafts, options = {}) {
  checkOptions(options, "delete key signal");
  const { delete: finished = [], key = newKey(), signal } = options;
  const messages = drafts.map((draft) => {
    checkOptions(draft, "subject payload expiryMs delayMs meta hops");
    return encodeFields({ subject: checkSubject(draft.subject), payload: draft.payload ?? null, meta: draft.meta, ...timing(draft) });
  });
  const receipts = finished.map((each) => (typeof each === "string" ? each : each.receipt));
  const body = `{"messages":[${messages.join(",")}]${receipts.length > 0 ? `,"delete":${JSON.stringify(receipts)}` : ""}}`;
  const { ids } = await transport.call({ method: "POST", path: "/v1/queues", body, key, expect: "ids", signal });
  for (const each of finished) if (each instanceof LockedMessage) LockedMessage.settled.add(each);
  return ids;
}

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
  checkOptions(options, "max waitMs leaseMs key signal");
  const { max, waitMs, leaseMs, key = newKey(), signal } = options;
  const path = `/v1/queues/${checkPattern(pattern)}/lock`;
  const query = { max, lease: duration("leaseMs", leaseMs) };
  const body = receipts.length > 0 ? JSON.stringify({ delete: receipts }) : undefined;
  const { messages, failed = [] } = await transport.call({ method: "POST", path, query, body, waitMs, key, expect: "messages", signal });
  return { messages: messages.map((/** @type {unknown} */ wire) => new LockedMessage(transport, wire, leaseMs)), failed };
}

/**
 * @param {any} wire
 * @returns {api.Answer}
 */
const toAnswer = (wire) => ({ ...wire, answered: "payload" in wire });

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {unknown} payload
 * @param {api.PushOptions & api.WaitOptions} options
 */
export async function ask(transport, subject, payload, options = {}) {
  checkOptions(options, `waitMs ${PUSH_OPTIONS}`);
  return toAnswer(await transport.call(pushCall(subject, "request", payload, options)));
}

/**
 * @param {Transport} transport
 * @param {string} id
 * @param {api.WaitOptions} options
 */
export async function answer(transport, id, options = {}) {
  checkOptions(options, "waitMs signal");
  return toAnswer(await transport.call({ method: "GET", path: `/v1/requests/${checkId(id)}`, expect: "id", ...options }));
}
