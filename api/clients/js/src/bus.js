// Sending, asking and replying on the bus.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { NO_CONTENT } from "./answer.js";
import { BusqError, reasonOf } from "./errors.js";
import { currentHops } from "./hops.js";
import { encode, encodeFields } from "./json.js";
import { metaHeader } from "./meta.js";
import { checkId, checkOptions, duration } from "./options.js";
import { checkSubject } from "./subject.js";
import { isLocalScope, sendInTab } from "./tab.js";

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
  // The batch's route takes any meta, and costs a browser one preflight for all subjects.
  const body = `{"messages":[${encodeFields({ subject, payload, scope: checkScope(scope), meta, hops })}]}`;
  const { receivers } = await transport.call({ method: "POST", path: "/v1/bus", body, bus: true, repeat: "unapplied", expect: "receivers", signal });
  return receivers[0];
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
  return transport.call({
    method: "POST",
    path: `/v1/bus/${checkSubject(subject)}/request`,
    query: { scope: checkScope(scope), timeout: duration("timeoutMs", timeoutMs), hops },
    headers: metaHeader(meta),
    body: encode(payload),
    heldMs: timeoutMs,
    retryForMs: Math.min(timeoutMs, transport.retryForMs),
    bus: true,
    repeat: "unsent",
    expect: "payload",
    signal,
  });
}

/**
 * @param {Transport} transport
 * @param {string} replyTo
 * @param {string} body
 */
async function postReply(transport, replyTo, body) {
  await transport.call({ method: "POST", path: `/v1/replies/${checkId(replyTo)}`, body, bus: replyTo.startsWith("b"), expect: NO_CONTENT });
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
  const error = encodeFields({ code: dropsOut ? reason.code : "rejected", message: reasonOf(reason) || undefined, details: reason?.details });
  await postReply(transport, replyTo, `{"error":${error}}`);
}
