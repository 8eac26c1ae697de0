// Looking into queues, and moving or removing what they hold.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { encodeFields } from "./json.js";
import { newKey } from "./keys.js";
import { toMessage } from "./message.js";
import { checkEntity, checkId, checkOptions, time } from "./options.js";
import { readPage, toRecord } from "./records.js";
import { checkSubject } from "./subject.js";
import { SLOW_WORK_MS } from "./transport.js";

/** @param {string} subject */
const queuePath = (subject) => `/v1/queues/${checkSubject(subject)}`;

/**
 * @param {any} wire
 * @returns {api.StoredMessage}
 */
function toStored(wire) {
  const { state, reason, ready_at, retrying, been_dead, cancelling } = wire;
  return {
    ...toMessage(wire),
    state,
    reason,
    readyAt: ready_at ? new Date(ready_at) : undefined,
    ...(retrying && { retrying }),
    ...(been_dead && { beenDead: been_dead }),
    ...(cancelling && { cancelling }),
  };
}

/**
 * The options that choose some of a queue's messages, as a query.
 * @param {api.GuardedFilter} options
 */
const filter = ({ entity, reason, asOf }) => ({ entity: checkEntity(entity), reason, as_of: asOf });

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
  checkOptions(options, "state entity reason after max signal");
  const { state, after, max, signal } = options;
  const query = { state, ...filter(options), after: after ?? undefined, max };
  const { messages, next, blocked = [] } = await transport.call({ method: "GET", path: `${queuePath(subject)}/messages`, query, expect: "messages", signal });
  return { messages: messages.map(toStored), next, blocked };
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
 * @param {string} id
 * @param {api.PageOptions} options
 */
export async function children(transport, id, options = {}) {
  checkOptions(options, "after max signal");
  const { after, max, signal } = options;
  const query = { after: after ?? undefined, max };
  const { messages, next } = await transport.call({ method: "GET", path: `/v1/messages/${checkId(id)}/children`, query, expect: "messages", signal });
  return { messages: messages.map(toStored), next };
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {api.CallOptions} options
 * @returns {Promise<api.QueueMinute[]>}
 */
export async function queueStats(transport, subject, options = {}) {
  checkOptions(options, "signal");
  return (await transport.call({ method: "GET", path: `${queuePath(subject)}/stats`, expect: "minutes", ...options })).minutes.map(toRecord);
}

/**
 * @param {Transport} transport
 * @param {api.StatsOptions} options
 */
export async function listStats(transport, options = {}) {
  checkOptions(options, "pattern minutes sort max signal");
  const { signal, ...query } = options;
  const { since, queues } = await transport.call({ method: "GET", path: "/v1/stats", query, expect: "queues", signal });
  return { since: new Date(since), queues: queues.map(toRecord) };
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {api.PurgeOptions} options
 * @returns {Promise<number>}
 */
export async function purge(transport, subject, options) {
  checkOptions(options, "state entity reason asOf signal");
  const { state, signal } = options;
  const call = { method: "DELETE", path: queuePath(subject), query: { state, ...filter(options) }, signal };
  return (await transport.call({ ...call, repeat: "unapplied", expect: "deleted", heldMs: SLOW_WORK_MS })).deleted;
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {api.RedriveOptions} options
 */
export async function redrive(transport, subject, options = {}) {
  checkOptions(options, "ids entity reason asOf expired signal");
  const { ids, expired, signal } = options;
  const call = { method: "POST", path: `${queuePath(subject)}/redrive`, query: { expired, ...filter(options) }, body: encodeFields({ ids }), signal };
  const answer = await transport.call({ ...call, repeat: "unapplied", expect: "redriven", heldMs: SLOW_WORK_MS });
  return { redriven: answer.redriven, expired: answer.expired };
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {api.MoveOptions} options
 * @returns {Promise<api.Moved>}
 */
export async function move(transport, subject, options) {
  checkOptions(options, "to state entity reason asOf since until keep key signal");
  const { to, state, since, until, keep, key = newKey(), signal } = options;
  const query = { to: checkSubject(to), state, ...filter(options), since: time("since", since), until: time("until", until), keep };
  return transport.call({ method: "POST", path: `${queuePath(subject)}/move`, query, key, expect: "moved", heldMs: SLOW_WORK_MS, signal });
}

/**
 * Reads every part of a count. A node counts only a bounded part in one call.
 * @param {Transport} transport
 * @param {{path: string, query: import("./transport.js").Call["query"], signal?: AbortSignal}} call
 */
async function readParts(transport, { path, query, signal }) {
  const parts = [];
  let position = {};
  for (;;) {
    const part = await transport.call({ method: "GET", path, query: { ...query, ...position }, expect: "as_of", signal });
    parts.push(part);
    if (!part.next) return { parts, asOf: part.as_of };
    position = { as_of: part.as_of, after: part.next };
  }
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {api.CountOptions} options
 * @returns {Promise<api.Count>}
 */
export async function count(transport, subject, options = {}) {
  checkOptions(options, "state entity reason asOf since until signal");
  const { state, since, until, signal } = options;
  const query = { state, ...filter(options), since: time("since", since), until: time("until", until) };
  const { parts, asOf } = await readParts(transport, { path: `${queuePath(subject)}/count`, query, signal });
  const total = (/** @type {api.State} */ name) => parts.reduce((sum, part) => sum + part[name], 0);
  return { ready: total("ready"), locked: total("locked"), delayed: total("delayed"), dead: total("dead"), asOf };
}

/**
 * @param {Transport} transport
 * @param {api.DeadReasonsOptions} options
 */
export async function deadReasons(transport, options = {}) {
  checkOptions(options, "pattern signal");
  const { pattern, signal } = options;
  const { parts, asOf } = await readParts(transport, { path: "/v1/dead-reasons", query: { pattern }, signal });
  /** @type {Map<string, api.DeadReason>} */
  const rows = new Map();
  for (const row of parts.flatMap((part) => part.reasons)) {
    const name = `${row.subject} ${row.reason}`;
    const earlier = rows.get(name);
    rows.set(name, earlier ? { ...earlier, count: earlier.count + row.count, expired: earlier.expired + row.expired } : toRecord(row));
  }
  return { reasons: [...rows.values()], asOf };
}

/**
 * @param {Transport} transport
 * @param {string} id
 * @param {api.CallOptions} options
 * @returns {Promise<Record<string, string>>}
 */
export async function copies(transport, id, options = {}) {
  checkOptions(options, "signal");
  return (await transport.call({ method: "GET", path: `/v1/messages/${checkId(id)}/copies`, expect: "copies", ...options })).copies;
}
