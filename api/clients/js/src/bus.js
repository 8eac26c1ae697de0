// Sending, asking and replying on the bus.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
/** @import { Terms } from "./merger.js" */
import { NO_CONTENT, toError } from "./answer.js";
import { byteLength } from "./bytes.js";
import { BusqError, isTransient, textOf } from "./errors.js";
import { currentHops } from "./hops.js";
import { settling } from "./job.js";
import { encode, encodeFields } from "./json.js";
import { mergerOf } from "./merger.js";
import { copyMeta, metaHeader } from "./meta.js";
import { checkId, checkOptions, duration } from "./options.js";
import { checkSubject } from "./subject.js";
import { isLocalScope, sendInTab } from "./tab.js";
import { traceSending } from "./tracing.js";

const DEFAULT_TIMEOUT_MS = 5000;

const INSTEAD = new Map([
  ["page", 'use "tab" for every handler on this page'],
  ["session", 'use "tab" for this screen, or "project" with the session in the subject, as in session.a1b2.saved'],
  ["user", 'use "project" with the user in the subject, as in user.ada.saved'],
]);

/** @param {string | undefined} scope */
function checkScope(scope) {
  if (scope === undefined || scope === "all" || scope === "project") return scope;
  if (isLocalScope(scope)) throw new BusqError("invalid_request", `scope "${scope}" is for sends: screens do not answer requests`);
  throw new BusqError("invalid_request", `there is no scope "${scope}": ${INSTEAD.get(scope) ?? 'use "all" or "project"'}`);
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {unknown} payload
 * @param {api.SendOptions} options
 * @returns {Promise<number>}
 */
export async function send(transport, subject, payload = null, options = {}) {
  checkOptions(options, "scope meta hops view component signal");
  checkSubject(subject);
  const { scope, meta, hops = currentHops(), signal } = options;
  if (isLocalScope(scope)) return sendInTab(subject, encode(payload), { ...options, scope, hops });
  const message = { subject, payload, scope: checkScope(scope), meta: copyMeta(meta), hops };
  return traceSending([message], "producer", () => {
    const sends = mergerOf(transport, "send", { sizeOf: byteLength, send: (items, terms) => sendAll(transport, items, terms) });
    return sends.add(encodeFields(message), signal);
  });
}

/**
 * Even one message takes the batch's route, which takes any meta, and costs a browser one preflight for all subjects.
 * @param {Transport} transport
 * @param {unknown[]} messages each already written as JSON
 * @param {Terms} terms
 * @returns {Promise<number[]>}
 */
async function sendAll(transport, messages, terms) {
  const body = `{"messages":[${messages.join(",")}]}`;
  return (await transport.call({ method: "POST", path: "/v1/bus", body, bus: true, repeat: "unapplied", expect: "receivers", ...terms })).receivers;
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {unknown} payload
 * @param {api.RequestOptions} options
 * @returns {Promise<api.Reply>}
 */
export async function request(transport, subject, payload, options = {}) {
  checkOptions(options, "scope timeoutMs meta hops signal");
  const { scope, timeoutMs = DEFAULT_TIMEOUT_MS, meta, hops = currentHops(), signal } = options;
  const message = { subject: checkSubject(subject), meta: copyMeta(meta) };
  return traceSending([message], "client", () =>
    transport.call({
      method: "POST",
      path: `/v1/bus/${subject}/request`,
      query: { scope: checkScope(scope), timeout: duration("timeoutMs", timeoutMs), hops },
      headers: metaHeader(message.meta),
      body: encode(payload),
      heldMs: timeoutMs,
      retryForMs: Math.min(timeoutMs, transport.retryForMs),
      bus: true,
      repeat: "unsent",
      expect: "payload",
      signal,
    }),
  );
}

/** @typedef {{replyTo: string, path: string, body: string, bus: boolean}} Reply */

/**
 * Each reply of a batch succeeds or fails by itself.
 * @param {Transport} transport
 * @param {Reply[]} replies all for the bus, or all for queued requests
 */
async function sendReplies(transport, replies) {
  const sendAlone = (/** @type {Reply} */ { path, body, bus }) => transport.call({ method: "POST", path, body, bus, expect: NO_CONTENT });
  if (replies.length === 1) return [await sendAlone(replies[0])];
  const body = `{"replies":[${replies.map((each) => `{"reply_to":${JSON.stringify(each.replyTo)},${each.body.slice(1)}`).join(",")}]}`;
  const { outcomes } = await transport.call({ method: "POST", path: "/v1/replies", body, bus: replies[0].bus, expect: "outcomes" });
  const results = [];
  for (const { index, error: problem } of outcomes) {
    if (!problem) continue;
    const error = toError(problem, problem.status);
    results[index] = isTransient(error) ? sendAlone(replies[index]) : Promise.reject(error);
  }
  return results;
}

/**
 * A reply lasts until it reaches its asker's node, which may be frozen. So no reply waits for an earlier one to end.
 * @param {Transport} transport
 * @param {string} replyTo
 * @param {string} body
 */
function postReply(transport, replyTo, body) {
  const path = `/v1/replies/${checkId(replyTo)}`;
  const bus = replyTo.startsWith("b");
  const replies = mergerOf(transport, bus ? "bus reply" : "queued reply", {
    overlaps: true,
    sizeOf: (/** @type {Reply} */ each) => each.path.length + byteLength(each.body),
    send: (items) => sendReplies(transport, items),
  });
  return settling(transport, [replyTo], () => replies.add({ replyTo, path, body, bus }));
}

/**
 * @param {Transport} transport
 * @param {string} replyTo
 * @param {unknown} payload
 */
export async function reply(transport, replyTo, payload = null) {
  await postReply(transport, replyTo, encodeFields({ payload }));
}

/**
 * @param {Transport} transport
 * @param {string} replyTo
 * @param {any} reason
 */
export async function reject(transport, replyTo, reason) {
  // An error that the cluster gave the handler is a reason like any other, whatever its code.
  const dropsOut = ["no_reply", "receiver_busy"].includes(reason?.code) && !reason.status;
  const error = encodeFields({ code: dropsOut ? reason.code : "rejected", message: textOf(reason) || undefined, details: reason?.details });
  await postReply(transport, replyTo, `{"error":${error}}`);
}
