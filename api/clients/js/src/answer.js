// Believes an answer only if it is whole and busq's own.

import { BusqError } from "./errors.js";
import { decode } from "./json.js";

/** What a call expects that has no answer but its status. */
export const NO_CONTENT = "";
/** A node's answer is at most 8 MiB, before bytes become base64. This stops an endless answer from something else. */
export const MAX_ANSWER_BYTES = 64 << 20;

export const answerTooLarge = () => new Error(`the answer is over ${MAX_ANSWER_BYTES} bytes`);

/**
 * @param {string} url the node's
 * @param {import("./node.js").Incoming} incoming
 * @param {string} [expect] a field that a successful answer must have, or NO_CONTENT
 */
export function readAnswer(url, { status, type, text }, expect) {
  const ok = status >= 200 && status < 300;
  if (status === 204 && !expect) return null;
  let answer;
  try {
    answer = decode(text);
  } catch {
    // reported below
  }
  const isObject = typeof answer === "object" && answer !== null;
  if (ok && isObject && (expect === undefined || expect in answer)) return answer;
  if (ok || typeof answer?.code !== "string" || !type?.startsWith("application/problem+json")) throw foreign(url, status);
  throw toError(answer, status);
}

/**
 * @param {any} problem as a node writes it
 * @param {number} status
 */
export function toError({ code, detail, details, id, moved }, status) {
  // A node calls this the request's fault, but it is the link's.
  const linkFailed = code === "invalid_request" && /^the body (stalled|broke off)/.test(detail);
  return new BusqError(linkFailed ? "unavailable" : code, detail, { details, id, moved, status });
}

/**
 * The failure for an answer that came from something before the node, or was cut short. Only a refusal of the
 * request's size is final: whatever else a proxy says, it may not say tomorrow.
 * @param {string} url
 * @param {number} status 0 for a redirect in a browser
 */
function foreign(url, status) {
  if (status === 413 || status === 431) {
    return new BusqError("too_large", `a proxy at ${url} answered ${status}; send less at once, or raise its limit`, { status });
  }
  let code = status === 429 ? "overloaded" : "bad_answer";
  // Nothing says how far the call got.
  if (status >= 500 || (status >= 200 && status < 300)) code = "outcome_unknown";
  return new BusqError(code, `${url} answered ${status || "with a redirect"}, and not as busq does`, { status });
}
