// Answers bus requests so that the asker learns at once whatever became of the handler.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { reject, reply } from "./bus.js";
import { codeOf, isTransient, notify, textOf } from "./errors.js";
import { checkConcurrency } from "./options.js";
import { pause } from "./signals.js";
import { Subscription } from "./subscription.js";
import { traceHandling } from "./tracing.js";

const DEFAULT_CONCURRENCY = 256;
/** Bounds the replies under way. At the bound the responder stops reading, and the cluster buffers. */
const MAX_OPEN_REPLIES = 256;

/**
 * @param {any} thrown
 * @param {string} name the responder's
 */
function withOrigin(thrown, name) {
  if (!(thrown instanceof Error) || /** @type {any} */ (thrown).details !== undefined) return thrown;
  return { ...thrown, message: thrown.message, details: { source: { name }, traceback: thrown.stack } };
}

/**
 * Most handlers never look at their signal, which is dear to make.
 * @param {number} deadline by performance.now()
 * @returns {api.HandlerContext}
 */
function contextUntil(deadline) {
  /** @type {AbortSignal | undefined} */
  let signal;
  return {
    get signal() {
      signal ??= AbortSignal.timeout(Math.max(0, Math.ceil(deadline - performance.now())));
      return signal;
    },
  };
}

/**
 * @param {Transport} transport
 * @param {string | string[]} patterns
 * @param {(message: api.BusMessage, context: api.HandlerContext) => unknown} handler
 * @param {api.RespondOptions} options
 */
export function newResponder(transport, patterns, handler, { concurrency = DEFAULT_CONCURRENCY, ...options }) {
  checkConcurrency(concurrency);
  /** @type {Set<Promise<void>>} */
  const open = new Set();
  let running = 0;
  /** When the last of the askers gives up. */
  let lastDeadline = 0;
  const draining = new AbortController();

  /**
   * @param {api.BusMessage} request
   * @returns {Promise<{payload: unknown} | {reason: unknown}>}
   */
  async function outcomeOf(request) {
    if (running >= concurrency) return { reason: { code: "receiver_busy" } };
    running++;
    try {
      // The deadline is by the server's clock, so only its distance from the sending means anything here.
      const deadline = performance.now() + Number(request.deadline) - Number(request.sentAt);
      lastDeadline = Math.max(lastDeadline, deadline);
      const payload = await traceHandling(request, () => handler(request, contextUntil(deadline)));
      return payload === undefined ? { reason: { code: "no_reply", message: "the handler finished without replying" } } : { payload };
    } catch (error) {
      return { reason: withOrigin(error, options.name || handler.name || request.subject) };
    } finally {
      running--;
    }
  }

  /**
   * @param {api.BusMessage} request
   * @param {string} replyTo
   */
  async function answer(request, replyTo) {
    const outcome = await outcomeOf(request);
    try {
      await ("payload" in outcome ? reply(transport, replyTo, outcome.payload) : reject(transport, replyTo, outcome.reason));
    } catch (error) {
      if (codeOf(error) === "request_gone") return; // another receiver was first, or the asker has left
      void notify(options.onError, error);
      if (isTransient(error)) return;
      await reject(transport, replyTo, { code: "no_reply", message: `the handler's reply was refused: ${textOf(error)}` }).catch(() => {});
    }
  }

  /** @param {api.BusMessage} message */
  async function admit(message) {
    if (!message.replyTo) return;
    const answering = answer(message, message.replyTo).finally(() => open.delete(answering));
    open.add(answering);
    if (open.size >= concurrency + MAX_OPEN_REPLIES) await Promise.race(open);
  }

  /** Past the last deadline nobody awaits an answer, so a handler that hangs holds up nothing. */
  async function drain() {
    await Promise.race([Promise.all(open), pause(Math.max(0, lastDeadline - performance.now()), draining.signal)]);
    draining.abort();
  }

  const answering = { drain, cut: () => draining.abort(), hasHandlers: () => running > 0 };
  return new Subscription(transport, patterns, admit, { ...options, queued: false, requests: true }, answering);
}
