// A caller's idempotency key belongs to its subject. The route for one message sees to that, but meta that fits no
// header must go in a batch, whose key belongs to the token alone.

/** @import { Transport } from "./transport.js" */
import { BusqError, isTransient } from "./errors.js";

/** How long a node remembers a key. */
const KEY_LIFE_MS = 600_000;

/**
 * FNV-1a of 128 bits. A page served over plain HTTP has no crypto.subtle.
 * @param {string} text in ASCII
 */
function hash(text) {
  let sum = 0x6c62272e07bb014262b821756295c58dn;
  for (const character of text) sum = BigInt.asUintN(128, (sum ^ BigInt(character.charCodeAt(0))) * 0x1000000000000000000013bn);
  return sum.toString(16);
}

/**
 * Whether a key is in use on the batch's route, where the first release of this client put it as it was. A program that
 * has just been upgraded may be repeating such a push. The question is a batch that can store nothing, since its
 * receipt holds nothing, and whose key is looked at first.
 * @param {Transport} transport
 * @param {string} subject
 * @param {string} key
 * @param {AbortSignal} [signal]
 */
async function usedForBatch(transport, subject, key, signal) {
  if (performance.now() - transport.startedAt > KEY_LIFE_MS) return false;
  const body = JSON.stringify({ messages: [{ subject, payload: null }], delete: ["none"] });
  const error = await transport.call({ method: "POST", path: "/v1/queues", body, key, expect: "ids", signal }).catch((error) => error);
  if (!(error instanceof BusqError) || isTransient(error)) throw error;
  return error.code === "key_reused";
}

/**
 * The key under which to push one message as a batch.
 * @param {Transport} transport
 * @param {string} subject
 * @param {string} key
 * @param {AbortSignal} [signal]
 */
export async function batchKey(transport, subject, key, signal) {
  return (await usedForBatch(transport, subject, key, signal)) ? key : hash(`${subject} ${key}`);
}
