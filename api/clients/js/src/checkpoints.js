// A token's checkpoints: small values that are stored with a batch, so that a relay knows what it has already carried.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { NO_CONTENT } from "./answer.js";
import { encode, encodeFields, raw } from "./json.js";
import { checkOptions } from "./options.js";
import { readPage, toRecord } from "./records.js";
import { checkSubject } from "./subject.js";

/** @param {string} name */
const pathOf = (name) => `/v1/checkpoints/${checkSubject(name)}`;

/** @param {Partial<api.CheckpointWrite>} write */
export function encodeCheckpoint(write) {
  checkOptions(write, "name version value");
  return encodeFields({ name: write.name, version: write.version, value: raw(encode(write.value)) });
}

/**
 * @param {Transport} transport
 * @param {string} name
 * @param {api.CheckpointOptions} options
 * @returns {Promise<api.Checkpoint>}
 */
export async function checkpoint(transport, name, options = {}) {
  checkOptions(options, "token signal");
  const { token, signal } = options;
  return toRecord(await transport.call({ method: "GET", path: pathOf(name), query: { token }, expect: "version", signal }));
}

/**
 * @param {Transport} transport
 * @param {api.CheckpointWrite} write
 */
export async function setCheckpoint(transport, write) {
  const body = encodeCheckpoint({ ...write, name: undefined }); // the path has the name
  await transport.call({ method: "PUT", path: pathOf(write.name), body, repeat: "unapplied", expect: NO_CONTENT });
}

/**
 * @param {Transport} transport
 * @param {string} name
 * @param {api.CheckpointOptions} options
 */
export async function deleteCheckpoint(transport, name, options = {}) {
  checkOptions(options, "token signal");
  const { token, signal } = options;
  await transport.call({ method: "DELETE", path: pathOf(name), query: { token }, expect: NO_CONTENT, signal });
}

/**
 * @param {Transport} transport
 * @param {api.PageOptions} options
 */
export async function checkpoints(transport, options = {}) {
  checkOptions(options, "after max signal");
  return readPage(transport, "checkpoints", options);
}
