// Finding a message, redriving the dead, and upgrading the cluster. The client's `call` reaches the other such routes.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { toMessage } from "./message.js";
import { checkId, checkOptions } from "./options.js";
import { checkSubject } from "./subject.js";

/** How long a node may work on a call whose work grows with the data. */
const SLOW_WORK_MS = 3_600_000;

/**
 * @param {Transport} transport
 * @param {string} id
 * @param {api.CallOptions} options
 * @returns {Promise<api.StoredMessage>}
 */
export async function findMessage(transport, id, options = {}) {
  checkOptions(options, "signal");
  const wire = await transport.call({ method: "GET", path: `/v1/messages/${checkId(id)}`, expect: "id", ...options });
  return { ...toMessage(wire), state: wire.state, reason: wire.reason, readyAt: wire.ready_at ? new Date(wire.ready_at) : undefined };
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {api.RedriveOptions} options
 */
export async function redrive(transport, subject, options = {}) {
  checkOptions(options, "ids expired signal");
  const { ids, expired, signal } = options;
  const call = { method: "POST", path: `/v1/queues/${checkSubject(subject)}/redrive`, query: { expired }, body: JSON.stringify({ ids }), signal };
  const answer = await transport.call({ ...call, repeat: "unapplied", expect: "redriven", heldMs: SLOW_WORK_MS });
  return { redriven: answer.redriven, expired: answer.expired ?? 0 };
}

/**
 * @param {Transport} transport
 * @returns {Promise<number>}
 */
export async function upgrade(transport) {
  return (await transport.call({ method: "POST", path: "/v1/cluster/upgrade", expect: "format" })).format;
}
