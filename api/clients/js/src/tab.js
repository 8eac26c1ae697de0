// The scopes that never leave a browser's tab. The handlers are the tab's, whichever client added them.

/** @import * as api from "./busq.js" */
import { payloadOf } from "./bytes.js";
import { BusqError, notify } from "./errors.js";
import { MAX_HOPS, withHops } from "./hops.js";
import { matches } from "./subject.js";
import { traceHandling } from "./tracing.js";

/**
 * @typedef {object} Handler
 * @property {string} pattern
 * @property {(message: api.BusMessage) => unknown} callback
 * @property {api.HandlerOptions} options
 * @property {(error: unknown) => void} onError
 */

/** @type {Set<Handler>} */
export const tabHandlers = new Set();

export const inBrowser = () => typeof document !== "undefined";

/**
 * @param {unknown} scope
 * @returns {scope is api.LocalScope}
 */
export const isLocalScope = (scope) => scope === "tab" || scope === "view" || scope === "component";

/**
 * Calls a handler with a payload of its own, so that none sees another's changes.
 * @param {Handler} handler
 * @param {Omit<api.BusMessage, "payload">} message
 */
export async function deliver(handler, message) {
  if (!tabHandlers.has(handler)) return;
  try {
    const payload = payloadOf({ payload: JSON.parse(message.raw), binary: message.binary });
    await withHops(message.hops + 1, () => traceHandling(message, () => handler.callback({ ...message, payload })));
  } catch (error) {
    await notify(handler.onError, error);
  }
}

/**
 * @param {string} subject
 * @param {string} raw
 * @param {api.SendOptions & {scope: api.LocalScope, hops: number}} options
 */
export function sendInTab(subject, raw, { scope, hops, meta = {}, view, component }) {
  if (!inBrowser()) throw new BusqError("invalid_request", `scope "${scope}" exists only in a browser: use "all" or "project"`);
  if (scope === "view" && view === undefined) throw new BusqError("invalid_request", 'scope "view" needs the option view: the sender\'s');
  if (scope === "component" && component === undefined) {
    throw new BusqError("invalid_request", 'scope "component" needs the option component: the receiver\'s name');
  }
  if (hops > MAX_HOPS) throw new BusqError("hop_limit", `a message on ${subject} has made more than ${MAX_HOPS} hops: look for handlers that answer each other`);

  const inScope = (/** @type {api.HandlerOptions} */ owner) =>
    scope === "tab" || ((view === undefined || owner.view === view) && (scope === "view" || owner.component === component));
  const receivers = [...tabHandlers].filter((handler) => inScope(handler.options) && matches(handler.pattern, subject));
  const message = { subject, raw, scope, hops, meta, sentAt: new Date() };
  // As on the bus, a handler never runs in the middle of its sender's code.
  for (const handler of receivers) queueMicrotask(() => deliver(handler, message));
  return receivers.length;
}
