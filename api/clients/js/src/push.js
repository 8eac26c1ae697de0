// Storing messages, and asking through a queue.

/** @import * as api from "./busq.js" */
/** @import { Sealed } from "./draft.js" */
/** @import { Transport } from "./transport.js" */
/** @import { Terms } from "./merger.js" */
import { byteLength } from "./bytes.js";
import { encodeCheckpoint } from "./checkpoints.js";
import { DRAFT_OPTIONS, IMPORT_OPTIONS, encodeEnvelope, encodeSealed, seal } from "./draft.js";
import { BusqError } from "./errors.js";
import { settling } from "./job.js";
import { newKey } from "./keys.js";
import { mergerOf } from "./merger.js";
import { LockedMessage } from "./message.js";
import { metaHeader } from "./meta.js";
import { checkId, checkOptions } from "./options.js";
import { traceSending } from "./tracing.js";

const PUSH_OPTIONS = `${DRAFT_OPTIONS} key signal`;
/** nginx takes 8 KiB in one header, which meta can pass if most of it must be escaped. */
const MAX_META_HEADER_BYTES = 8000;
const BASE64_GROWTH = 4 / 3;

/** @typedef {{sealed: Sealed, envelope: string}} Push */

/**
 * A position means nothing outside a batch. In a merged call it would name another caller's message.
 * @param {api.Draft} draft
 */
function sealAlone(draft) {
  if (draft.parent !== undefined && typeof draft.parent !== "string") {
    throw new BusqError("invalid_request", "parent is a message's id; only in a batch may it be a position");
  }
  return seal(draft);
}

/**
 * The call for a route whose body is the payload.
 * @param {"messages" | "request"} route
 * @param {Sealed} sealed
 * @param {string} key
 */
function singleCall(route, { subject, body, meta, options }, key = newKey()) {
  return { method: "POST", path: `/v1/queues/${subject}/${route}`, query: options, headers: metaHeader(meta), body, key, expect: "id" };
}

/**
 * @param {Transport} transport
 * @param {Sealed[]} messages
 * @param {Pick<api.BatchOptions, "delete" | "key" | "signal"> & {checkpoint?: string}} options with the checkpoint as JSON
 * @param {{import?: boolean, requests?: boolean}} query
 * @returns {Promise<api.PushedBatch>}
 */
async function storeBatch(transport, messages, { delete: finished = [], checkpoint, key = newKey(), signal }, query) {
  const receipts = finished.map((each) => (typeof each === "string" ? each : each.receipt));
  const members = [`"messages":[${messages.map((message) => encodeSealed(message)).join(",")}]`];
  if (receipts.length > 0) members.push(`"delete":${JSON.stringify(receipts)}`);
  if (checkpoint) members.push(`"checkpoint":${checkpoint}`);
  const body = `{${members.join(",")}}`;
  const locker = finished[0] instanceof LockedMessage ? LockedMessage.transportOf(finished[0]) : transport;
  const call = { method: "POST", path: "/v1/queues", query, body, key, expect: "ids", signal };
  const { ids, kept = [], replaced = 0 } = await settling(locker, receipts, () => transport.call(call));
  return { ids, kept, replaced };
}

/**
 * Stores the messages of one or more callers. A batch stores its messages in order, and gives each the id that it would
 * have got alone.
 * @param {Transport} transport
 * @param {Push[]} pushes
 * @param {Terms} terms
 * @returns {Promise<string[]>}
 */
async function sendPushes(transport, pushes, terms) {
  if (pushes.length === 1) {
    const call = singleCall("messages", pushes[0].sealed);
    const metaFits = (call.headers["Busq-Meta"] ?? "").length <= MAX_META_HEADER_BYTES;
    if (metaFits) return [(await transport.call({ ...call, ...terms })).id];
  }
  const body = `{"messages":[${pushes.map(({ sealed, envelope }) => encodeSealed(sealed, envelope)).join(",")}]}`;
  const shared = pushes.length > 1;
  return (await transport.call({ method: "POST", path: "/v1/queues", body, key: newKey(), expect: "ids", shared, ...terms })).ids;
}

/** @param {Push} push */
function sizeOf({ sealed: { body }, envelope }) {
  return byteLength(envelope) + byteLength(body) * (typeof body === "string" ? 1 : BASE64_GROWTH);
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
  // A batch's key is not tied to a subject, so the caller's key needs the route of one message.
  if (key !== undefined) return (await pushReport(transport, subject, payload, options)).id;
  const sealed = await sealAlone({ subject, payload, ...draft });
  return traceSending([sealed], "producer", () => {
    const pushes = mergerOf(transport, "push", { sizeOf, send: (items, terms) => sendPushes(transport, items, terms) });
    return pushes.add({ sealed, envelope: encodeEnvelope(sealed) }, signal);
  });
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {unknown} payload
 * @param {api.PushOptions} options
 * @returns {Promise<api.Pushed>}
 */
export async function pushReport(transport, subject, payload, options = {}) {
  checkOptions(options, PUSH_OPTIONS);
  const { key, signal, ...draft } = options;
  const sealed = await sealAlone({ subject, payload, ...draft });
  const answer = await traceSending([sealed], "producer", () => transport.call({ ...singleCall("messages", sealed, key), signal }));
  const { id, expires_at, kept = false, replaced = 0, copies = {} } = answer;
  return { id, expiresAt: expires_at ? new Date(expires_at) : null, kept, replaced, copies };
}

/**
 * @param {Transport} transport
 * @param {api.Draft[]} drafts
 * @param {api.BatchOptions} options
 */
export async function pushBatch(transport, drafts, options = {}) {
  checkOptions(options, "delete checkpoint requests key signal");
  const terms = { ...options, delete: options.delete?.slice(), checkpoint: options.checkpoint && encodeCheckpoint(options.checkpoint) };
  const messages = await Promise.all(drafts.map((draft) => seal(draft)));
  return traceSending(messages, "producer", () => storeBatch(transport, messages, terms, { requests: options.requests }));
}

/**
 * @param {Transport} transport
 * @param {api.ImportDraft[]} drafts
 * @param {Pick<api.BatchOptions, "key" | "signal">} options
 */
export async function importBatch(transport, drafts, options = {}) {
  checkOptions(options, "key signal");
  return (await storeBatch(transport, await Promise.all(drafts.map((draft) => seal(draft, IMPORT_OPTIONS))), options, { import: true })).ids;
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
  const { key, signal, waitMs, ...draft } = options;
  const sealed = await sealAlone({ subject, payload, ...draft });
  return toAnswer(await traceSending([sealed], "client", () => transport.call({ ...singleCall("request", sealed, key), waitMs, signal })));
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
