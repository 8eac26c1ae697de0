// OpenTelemetry, if the program has set it up.
//
// Every 1.x copy of @opentelemetry/api finds the SDK under one global symbol, and so does this file. Importing the
// package would break pages and bundles that lack it, and would miss it when this package is installed as a link.

/** @import { Context, ContextManager, Span, TextMapPropagator, TracerProvider } from "@opentelemetry/api" */
/** @import { Meta } from "./busq.js" */
import { byteLength } from "./bytes.js";
import { codeOf, textOf, typeOf } from "./errors.js";

const REGISTRY = Symbol.for("opentelemetry.js.api.1");
const SPAN_KEY = Symbol.for("OpenTelemetry Context Key SPAN");
const SPAN_KINDS = { client: 2, producer: 3, consumer: 4 };
const STATUS_ERROR = 2;

/** The server's limits on a message's meta. */
const MAX_META_ENTRIES = 16;
const MAX_META_BYTES = 4 << 10;

/** @typedef {{trace: TracerProvider, context: ContextManager, propagation?: TextMapPropagator}} Sdk */

/** @returns {Sdk | undefined} */
function findSdk() {
  const sdk = /** @type {any} */ (globalThis)[REGISTRY];
  return sdk?.trace && sdk.context ? sdk : undefined;
}

const META_ACCESS = {
  keys: (/** @type {Meta} */ meta) => Object.keys(meta),
  get: (/** @type {Meta} */ meta, /** @type {string} */ name) => meta[name],
  set: (/** @type {Meta} */ meta, /** @type {string} */ name, /** @type {string} */ value) => void (meta[name] = value),
};

/** @param {Meta} meta */
function fits(meta) {
  const entries = Object.entries(meta);
  return entries.length <= MAX_META_ENTRIES && byteLength(entries.flat().join("")) <= MAX_META_BYTES;
}

/**
 * Adds a trace to meta that has none. What would take the meta past the server's limits is left out.
 * @param {Meta | undefined} meta
 * @param {Meta} trace
 */
function addTrace(meta, { traceparent, tracestate }) {
  if (!traceparent || meta?.traceparent !== undefined) return meta;
  /** @type {Meta[]} */
  const choices = [{ ...meta, traceparent }];
  if (tracestate) choices.unshift({ ...meta, traceparent, tracestate });
  return choices.find(fits) ?? meta;
}

/**
 * @template T
 * @param {Sdk} sdk
 * @param {Context} context
 * @param {Span} span
 * @param {() => T | Promise<T>} run
 * @returns {Promise<T>}
 */
async function runInSpan(sdk, context, span, run) {
  try {
    return await sdk.context.with(context.setValue(SPAN_KEY, span), run);
  } catch (error) {
    span.setAttribute("error.type", codeOf(error) ?? typeOf(error));
    span.setStatus({ code: STATUS_ERROR, message: textOf(error) });
    throw error;
  } finally {
    span.end();
  }
}

/**
 * @param {"send" | "process"} operation
 * @param {string | undefined} subject
 */
const attributesOf = (operation, subject) => ({
  "messaging.system": "busq",
  "messaging.operation.name": operation,
  "messaging.operation.type": operation,
  "messaging.destination.name": subject,
});

/**
 * Makes a push, a send or a request in a span, and adds the span's context to the meta of its messages.
 * @template T
 * @param {{subject: string, meta?: Meta}[]} messages checked, and the client's own to change
 * @param {"producer" | "client"} kind
 * @param {() => Promise<T>} call gives a push's id, or an object that has it
 * @returns {Promise<T>}
 */
export function traceSending(messages, kind, call) {
  const sdk = findSdk();
  if (!sdk) return call();
  const subject = messages.every((message) => message.subject === messages[0].subject) ? messages[0]?.subject : undefined;
  const attributes = { ...attributesOf("send", subject), "messaging.batch.message_count": messages.length > 1 ? messages.length : undefined };
  const context = sdk.context.active();
  const span = sdk.trace.getTracer("busq").startSpan(subject ? `send ${subject}` : "send", { kind: SPAN_KINDS[kind], attributes }, context);
  /** @type {Meta} */
  const trace = {};
  sdk.propagation?.inject(context.setValue(SPAN_KEY, span), trace, META_ACCESS);
  for (const message of messages) message.meta = addTrace(message.meta, trace);
  return runInSpan(sdk, context, span, async () => {
    const result = await call();
    const id = typeof result === "string" ? result : Object(result).id;
    if (id) span.setAttribute("messaging.message.id", id);
    return result;
  });
}

/**
 * Runs a handler in a span that follows the one which sent its message.
 * @template T
 * @param {{subject: string, meta: Meta, id?: string, queuedId?: string}} message
 * @param {() => T} handle
 * @returns {T | Promise<T>}
 */
export function traceHandling({ subject, meta, id, queuedId }, handle) {
  const sdk = findSdk();
  if (!sdk) return handle();
  // The span that was active when the worker or the subscription began has nothing to do with this message.
  const detached = sdk.context.active().deleteValue(SPAN_KEY);
  const context = sdk.propagation?.extract(detached, meta, META_ACCESS) ?? detached;
  const sender = /** @type {Span | undefined} */ (context.getValue(SPAN_KEY));
  const options = {
    kind: SPAN_KINDS.consumer,
    attributes: { ...attributesOf("process", subject), "messaging.message.id": id ?? queuedId },
    links: sender ? [{ context: sender.spanContext() }] : [],
  };
  return runInSpan(sdk, context, sdk.trace.getTracer("busq").startSpan(`process ${subject}`, options, context), handle);
}
