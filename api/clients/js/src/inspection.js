// Looking into queues, and moving or removing what they hold.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { encodeFields } from "./json.js";
import { toMessage } from "./message.js";
import { checkEntity, checkId, checkOptions, time } from "./options.js";
import { readPage } from "./records.js";
import { checkSubject } from "./subject.js";
import { newKey } from "./transport.js";

/** How long a node may work on a call whose work grows with the data. */
const SLOW_WORK_MS = 3_600_000;

/** @param {string} subject */
const queuePath = (subject) => `/v1/queues/${checkSubject(subject)}`;

/**
 * @param {any} wire
 * @returns {api.StoredMessage}
 */
const toStored = (wire) => ({ ...toMessage(wire), state: wire.state, reason: wire.reason, readyAt: wire.ready_at ? new Date(wire.ready_at) : undefined });

/**
 * @param {Transport} transport
 * @param {api.QueuesOptions} options
 */
export async function queues(transport, options = {}) {
  checkOptions(options, "pattern state after max signal");
  return readPage(transport, "queues", options);
}

/**
 * @param {Transport} transport
 * @param {api.ConsumersOptions} options
 */
export async function consumers(transport, options = {}) {
  checkOptions(options, "pattern after max signal");
  return readPage(transport, "consumers", options);
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {api.PeekOptions} options
 */
export async function peek(transport, subject, options = {}) {
  checkOptions(options, "state entity after max signal");
  const { state, entity, after, max, signal } = options;
  const query = { state, entity: checkEntity(entity), after: after ?? undefined, max };
  const { messages, next } = await transport.call({ method: "GET", path: `${queuePath(subject)}/messages`, query, expect: "messages", signal });
  return { messages: messages.map(toStored), next };
}

/**
 * @param {Transport} transport
 * @param {string} id
 * @param {api.CallOptions} options
 */
export async function findMessage(transport, id, options = {}) {
  checkOptions(options, "signal");
  return toStored(await transport.call({ method: "GET", path: `/v1/messages/${checkId(id)}`, expect: "id", ...options }));
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {api.PurgeOptions} options
 * @returns {Promise<number>}
 */
export async function purge(transport, subject, options) {
  checkOptions(options, "state entity signal");
  const { state, entity, signal } = options;
  const call = { method: "DELETE", path: queuePath(subject), query: { state, entity: checkEntity(entity) }, signal };
  return (await transport.call({ ...call, repeat: "unapplied", expect: "deleted", heldMs: SLOW_WORK_MS })).deleted;
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {api.RedriveOptions} options
 */
export async function redrive(transport, subject, options = {}) {
  checkOptions(options, "ids entity expired signal");
  const { ids, entity, expired, signal } = options;
  const call = { method: "POST", path: `${queuePath(subject)}/redrive`, query: { expired, entity: checkEntity(entity) }, body: encodeFields({ ids }), signal };
  const answer = await transport.call({ ...call, repeat: "unapplied", expect: "redriven", heldMs: SLOW_WORK_MS });
  return { redriven: answer.redriven, expired: answer.expired ?? 0 };
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {api.MoveOptions} options
 * @returns {Promise<number>}
 */
export async function move(transport, subject, options) {
  checkOptions(options, "to state entity since until keep key signal");
  const { to, state, entity, since, until, keep, key = newKey(), signal } = options;
  const query = { to: checkSubject(to), state, entity: checkEntity(entity), since: time("since", since), until: time("until", until), keep };
  return (await transport.call({ method: "POST", path: `${queuePath(subject)}/move`, query, key, expect: "moved", heldMs: SLOW_WORK_MS, signal })).moved;
}
