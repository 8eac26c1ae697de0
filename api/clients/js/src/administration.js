// An admin's calls on projects, tokens and on the cluster. The client's `call` reaches the other such routes.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { encodeFields } from "./json.js";
import { newKey } from "./keys.js";
import { checkId, checkOptions, duration } from "./options.js";
import { readPage, toRecord, toWire } from "./records.js";
import { checkSubject } from "./subject.js";

/**
 * @param {Transport} transport
 * @param {api.PageOptions} options
 */
export async function projects(transport, options = {}) {
  checkOptions(options, "after max signal");
  return readPage(transport, "projects", options);
}

/**
 * @param {Transport} transport
 * @param {string} name
 * @returns {Promise<api.Project>}
 */
export async function project(transport, name) {
  return toRecord(await transport.call({ method: "GET", path: `/v1/projects/${checkSubject(name)}`, expect: "name" }));
}

/**
 * @param {Transport} transport
 * @param {string} name
 * @param {{maxBytes: number}} fields
 * @returns {Promise<api.Project>}
 */
export async function setProject(transport, name, fields) {
  checkOptions(fields, "maxBytes");
  return toRecord(await transport.call({ method: "PUT", path: `/v1/projects/${checkSubject(name)}`, body: encodeFields(toWire(fields)), expect: "name" }));
}

/**
 * @param {Transport} transport
 * @param {string | undefined} id
 * @param {api.RotateOptions} options
 * @returns {Promise<string>}
 */
export async function rotateToken(transport, id, options = {}) {
  checkOptions(options, "overlapMs key signal");
  const { overlapMs, key = newKey(), signal } = options;
  const query = { overlap: duration("overlapMs", overlapMs) };
  const rotated = id === undefined ? (await transport.call({ method: "GET", path: "/v1/whoami", expect: "id", signal })).id : id;
  const call = { method: "POST", path: `/v1/tokens/${checkId(rotated)}/rotate`, query, key, expect: "token", signal };
  const rotate = async () => (await transport.call(call)).token;
  return id === undefined ? transport.adoptSecret(rotate) : rotate();
}

/**
 * @param {Transport} transport
 * @returns {Promise<number>}
 */
export async function upgrade(transport) {
  return (await transport.call({ method: "POST", path: "/v1/cluster/upgrade", expect: "format" })).format;
}
