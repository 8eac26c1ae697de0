// What a project sets for its queues: policies, schedules and bindings.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { NO_CONTENT } from "./answer.js";
import { payloadOf } from "./bytes.js";
import { encodeSealed, seal } from "./draft.js";
import { encodeFields, raw } from "./json.js";
import { checkOptions } from "./options.js";
import { readPage, toRecord, toWire } from "./records.js";
import { checkPattern, checkSubject } from "./subject.js";

// These types make the check fail when the API gains a field that is missing here.
/** @type {Record<keyof api.PolicyFields, true>} */
const POLICY_FIELDS = {
  defaultExpiryMs: true,
  maxAttempts: true,
  retryDelayMs: true,
  maxRetryDelayMs: true,
  maxRunMs: true,
  maxMessages: true,
  ordered: true,
  maxLocked: true,
  rate: true,
  paused: true,
  maxPayload: true,
  copyOnly: true,
  retain: true,
};
/** @type {Record<keyof api.ScheduleFields, true>} */
const SCHEDULE_FIELDS = { cron: true, everyMs: true, timezone: true, paused: true, message: true };

/**
 * @param {Transport} transport
 * @param {string} path
 */
async function remove(transport, path) {
  await transport.call({ method: "DELETE", path, expect: NO_CONTENT });
}

/**
 * @param {Transport} transport
 * @returns {Promise<api.Policy[]>}
 */
export const policies = async (transport) => (await readPage(transport, "policies", {})).policies;

/**
 * @param {Transport} transport
 * @param {string} pattern
 * @param {api.PolicyFields} fields
 * @returns {Promise<api.Policy>}
 */
export async function setPolicy(transport, pattern, fields) {
  checkOptions(fields, Object.keys(POLICY_FIELDS).join(" "));
  return toRecord(await transport.call({ method: "PUT", path: `/v1/policies/${checkPattern(pattern)}`, body: encodeFields(toWire(fields)), expect: "pattern" }));
}

/**
 * @param {Transport} transport
 * @param {string} pattern
 */
export const deletePolicy = async (transport, pattern) => remove(transport, `/v1/policies/${checkPattern(pattern)}`);

/**
 * @param {any} wire
 * @returns {api.Schedule}
 */
function toSchedule({ message, ...rest }) {
  return { ...toRecord(rest), message: { ...toRecord(message), payload: payloadOf(message) } };
}

/**
 * @param {Transport} transport
 * @param {api.SchedulesOptions} options
 */
export async function schedules(transport, options = {}) {
  checkOptions(options, "search subject after max signal");
  return readPage(transport, "schedules", options, toSchedule);
}

/**
 * @param {Transport} transport
 * @param {string} name
 */
export const schedule = async (transport, name) => toSchedule(await transport.call({ method: "GET", path: `/v1/schedules/${checkSubject(name)}`, expect: "name" }));

/**
 * @param {Transport} transport
 * @param {string} name
 * @param {api.ScheduleFields} fields
 */
export async function setSchedule(transport, name, fields) {
  checkOptions(fields, Object.keys(SCHEDULE_FIELDS).join(" "));
  const { message, ...timing } = fields;
  // Each run starts a chain of hops, whatever handler made the schedule.
  const body = encodeFields({ ...toWire(timing), message: raw(encodeSealed(await seal({ hops: 0, ...message }))) });
  return toSchedule(await transport.call({ method: "PUT", path: `/v1/schedules/${checkSubject(name)}`, body, expect: "name" }));
}

/**
 * @param {Transport} transport
 * @param {string} name
 */
export const deleteSchedule = async (transport, name) => remove(transport, `/v1/schedules/${checkSubject(name)}`);

/**
 * @param {Transport} transport
 * @param {api.PageOptions} options
 */
export async function bindings(transport, options = {}) {
  checkOptions(options, "after max signal");
  return readPage(transport, "bindings", options);
}

/**
 * @param {Transport} transport
 * @param {string} subject
 * @param {api.BindingFields} fields
 * @returns {Promise<api.Binding>}
 */
export async function setBinding(transport, subject, fields) {
  checkOptions(fields, "from whenFull");
  const body = encodeFields({ from: [fields.from].flat().map(checkPattern), when_full: fields.whenFull });
  return toRecord(await transport.call({ method: "PUT", path: `/v1/bindings/${checkSubject(subject)}`, body, expect: "subject" }));
}

/**
 * @param {Transport} transport
 * @param {string} subject
 */
export const deleteBinding = async (transport, subject) => remove(transport, `/v1/bindings/${checkSubject(subject)}`);
