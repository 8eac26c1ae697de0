// Payloads that are bytes. In JSON they travel as base64, beside "binary": true.

/** Keeps a call's arguments within what every engine takes. */
const CHUNK_BYTES = 8192;

/**
 * By its tag, since a value of another realm, as from a Function node, is no instance of anything here.
 * @param {unknown} value
 */
export const kindOf = (value) => Object.prototype.toString.call(value).slice("[object ".length, -1);

/**
 * A copy of a payload's bytes, which its caller may go on to change; or nothing if it is not bytes.
 * @param {any} payload
 */
export function bytesOf(payload) {
  const kind = kindOf(payload);
  if (kind === "Uint8Array") return new Uint8Array(/** @type {Uint8Array} */ (payload));
  if (kind === "ArrayBuffer") return new Uint8Array(/** @type {ArrayBuffer} */ (payload.slice(0)));
  return undefined;
}

/**
 * @param {unknown} payload
 * @returns {payload is Blob}
 */
export const isBlob = (payload) => ["Blob", "File"].includes(kindOf(payload));

/**
 * One character for each byte.
 * @param {Uint8Array} bytes
 */
export function toLatin1(bytes) {
  let text = "";
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) text += String.fromCharCode(...bytes.subarray(at, at + CHUNK_BYTES));
  return text;
}

/** @param {string | Uint8Array} body */
export function byteLength(body) {
  if (typeof body !== "string") return body.length;
  return globalThis.Buffer ? Buffer.byteLength(body) : new TextEncoder().encode(body).length;
}

/** @param {Uint8Array} bytes */
export const toBase64 = (bytes) => (globalThis.Buffer ? Buffer.from(bytes).toString("base64") : btoa(toLatin1(bytes)));

/**
 * In Node.js it is a Buffer, with memory of its own so that its `buffer` holds nothing else.
 * @param {string} text
 * @returns {Uint8Array}
 */
function fromBase64(text) {
  if (globalThis.Buffer) return Buffer.from(new Uint8Array(Buffer.from(text, "base64")).buffer);
  const latin1 = atob(text);
  return new Uint8Array(latin1.length).map((_, at) => latin1.charCodeAt(at));
}

/** @param {{payload: unknown, binary?: boolean}} wire */
export const payloadOf = ({ payload, binary }) => (binary && typeof payload === "string" ? fromBase64(payload) : payload);
