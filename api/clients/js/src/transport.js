// Makes a call on one node after another until one answers, as far as repeating it is safe.

import { readAnswer } from "./answer.js";
import { BusqError, codeOf, isTransient } from "./errors.js";
import { Node } from "./node.js";
import { duration } from "./options.js";
import { onAbort, pause } from "./signals.js";
import { inBrowser } from "./tab.js";
import { Token } from "./token.js";

/** Below proxies' timeouts. */
export const LONG_POLL_MS = 25_000;
export const MAX_BATCH = 1000;
export const MAX_BACKOFF_MS = 1000;
const FIRST_BACKOFF_MS = 20;
const DEFAULT_RETRY_FOR_MS = 30_000;
/** How long a failed node is avoided, even if the others still call it the leader. */
const SHUN_MS = 3000;
const DEFAULT_STALL_TIMEOUT_MS = 20_000;
const MAX_BODY_BYTES = 8 << 20;
/**
 * A body gets the time that it would take at a rate, in bytes a millisecond: that of a poor mobile link at first, and
 * when the call has no further chance or has failed before, the least that a node accepts.
 */
const POOR_RATE = 8.192;
const LEAST_RATE = 1.6;

/** Each client's transport, for the Node-RED nodes, which are built from this package's parts. @type {WeakMap<object, Transport>} */
export const transports = new WeakMap();

/**
 * @typedef {object} Call
 * @property {string} method
 * @property {string} path
 * @property {Record<string, string | number | boolean | undefined>} [query]
 * @property {Record<string, string>} [headers]
 * @property {string | Uint8Array<ArrayBuffer>} [body]
 * @property {string} [key] the idempotency key
 * @property {"always" | "unapplied" | "unsent"} [repeat] when it may be made again: always, the default; only if it
 *   certainly had no effect; or only if no node has seen it
 * @property {string} [expect] a field that the answer must have, or NO_CONTENT
 * @property {number} [waitMs] the option `wait`, of which a repeat asks only for what is left
 * @property {number} [heldMs] how long the node may hold it for another reason
 * @property {boolean} [bus] it stays on one node, for the sake of order, instead of following the leader
 * @property {boolean} [keepalive] it outlives the page
 * @property {number} [retryForMs]
 * @property {AbortSignal} [signal]
 */

/** Keys sort by time, which keeps the server's index of them compact. */
export function newKey() {
  const random = Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36));
  return [Date.now().toString(36), ...random].join("-");
}

/** @param {string | string[]} urls */
function parseUrls(urls) {
  const listed = [urls].flat().flatMap((url) => String(url).split(",")).map((url) => url.trim().replace(/\/+$/, "")).filter(Boolean);
  if (listed.length === 0 || !listed.every((url) => /^https?:\/\/[^\s@?#]+$/.test(url) && URL.canParse?.(url) !== false)) {
    throw new BusqError("invalid_request", "url lists one or more nodes, each like http://127.0.0.1:7420");
  }
  return [...new Set(listed)];
}

/**
 * Encoding is put off for a short body, whose exact size matters to nothing.
 * @param {Call["body"]} [body]
 */
const sizeOf = (body = "") => (typeof body !== "string" || body.length < 4096 ? body.length : new TextEncoder().encode(body).length);

export class Transport {
  #nodes;
  #token;
  #project;
  /** Where bus calls go, and where the rest do. */
  #routes;
  /** @type {Set<AbortController>} */
  #underWay = new Set();
  #closed = false;

  /** @param {import("./busq.js").ClientOptions} options */
  constructor({ url, token, project, retryForMs = DEFAULT_RETRY_FOR_MS, stallTimeoutMs = DEFAULT_STALL_TIMEOUT_MS }) {
    if (!(stallTimeoutMs > 0)) throw new BusqError("invalid_request", "stallTimeoutMs is a number of milliseconds, more than 0");
    const environment = globalThis.process?.env ?? {};
    this.#nodes = parseUrls(url ?? (environment.BUSQ_URL || globalThis.location?.origin || "http://127.0.0.1:7420")).map((each) => new Node(each, stallTimeoutMs));
    this.#routes = { home: this.#nodes[0], leader: this.#nodes[0] };
    this.#token = new Token(token ?? environment.BUSQ_TOKEN ?? "");
    if (project && /[^\w-]/.test(project)) throw new BusqError("invalid_subject", "a project may only contain letters, digits, '_' and '-'");
    this.#project = project;
    this.retryForMs = retryForMs;
  }

  checkOpen() {
    if (this.#closed) throw new BusqError("closed", "the client is closed");
  }

  close() {
    this.#closed = true;
    for (const call of this.#underWay) call.abort(new BusqError("closed", "the client was closed during the call"));
    for (const node of this.#nodes) node.close();
  }

  /**
   * @param {Call} call
   * @returns {Promise<any>} the decoded answer
   */
  async call(call) {
    this.checkOpen();
    duration("waitMs", call.waitMs);
    if (call.key !== undefined && !/^[!-~]+$/.test(call.key)) throw new BusqError("invalid_request", "a key is printable ASCII, with no spaces");
    const running = new AbortController();
    const stopListening = onAbort([call.signal], (reason) => running.abort(reason));
    this.#underWay.add(running);
    try {
      return await this.#persist(call, running.signal);
    } finally {
      stopListening();
      this.#underWay.delete(running);
    }
  }

  /**
   * @param {Call} call
   * @param {AbortSignal} signal
   */
  async #persist(call, signal) {
    const startedAt = performance.now();
    let { waitMs } = call;
    let backoffMs = FIRST_BACKOFF_MS;
    let giveUpAt;
    let doubts = 0;
    let renewed = false;
    const bytes = sizeOf(call.body);
    if (bytes > MAX_BODY_BYTES) throw new BusqError("too_large", "a body is at most 8 MiB; send smaller batches");
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted();
      const node = call.bus ? this.#routes.home : this.#routes.leader;
      const token = this.#token.get();
      try {
        return await this.#try(node, { ...call, waitMs }, await token, { signal, bytes, doubts });
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof BusqError)) throw error;
        if (error.code === "unauthorized" && this.#token.renew(token) && !renewed) {
          // A key belongs to its token, so under a new one the call could take effect twice.
          if (doubts > 0 && call.key) throw lastWord(call, error, true);
          renewed = true;
          continue;
        }
        if (!isTransient(error)) throw error;
        if (error.code === "outcome_unknown") doubts++;
        if (error.code === "overloaded") backoffMs = MAX_BACKOFF_MS;
        else this.#avoid(node);
        giveUpAt ??= performance.now() + (call.retryForMs ?? this.retryForMs);
        if (!mayRepeat(call, error) || performance.now() >= giveUpAt) throw lastWord(call, error, doubts > 0);
        // Each node is tried once without delay, because another is likely to answer.
        if (codeOf(error) === "overloaded" || failures % this.#nodes.length === 0) {
          await pause((backoffMs * (1 + Math.random())) / 2, signal);
          backoffMs = Math.min(2 * backoffMs, MAX_BACKOFF_MS);
        }
        waitMs = call.waitMs && Math.max(0, call.waitMs - (performance.now() - startedAt));
      }
    }
  }

  /**
   * @param {Node} node
   * @param {Call} call
   * @param {string} token
   * @param {{signal: AbortSignal, bytes: number, doubts: number}} circumstances
   */
  async #try(node, { method, path, query, headers, body, key, repeat = "always", expect, waitMs, heldMs, keepalive }, token, { signal, bytes, doubts }) {
    const hasOthers = this.#nodes.length > 1;
    // A call that gets one chance is not spent on a node that may be gone.
    if (repeat !== "always" && hasOthers && !(await node.answers())) throw new BusqError("unavailable", `cannot reach ${node.url}`);

    const options = new URLSearchParams();
    for (const [name, value] of Object.entries({ ...query, ...(waitMs && { wait: duration("waitMs", waitMs) }) })) {
      if (value !== undefined) options.set(name, String(value));
    }
    const allHeaders = {
      ...headers,
      Authorization: `Bearer ${token}`,
      ...(this.#project && { "Busq-Project": this.#project }),
      ...(key && { "Idempotency-Key": key }),
      // A browser repeats a request by itself when a kept connection closes before the answer. The node refuses that.
      ...(repeat !== "always" && (inBrowser() || !globalThis.process) && { "Busq-Once": newKey() }),
    };
    const uploadMs = bytes / (repeat === "always" && doubts === 0 && this.retryForMs > 0 ? POOR_RATE : LEAST_RATE);
    const { response, text } = await node.exchange(
      `${path}?${options}`.replace(/\?$/, ""),
      { method, headers: allHeaders, body, keepalive },
      { signal, heldMs: heldMs ?? waitMs ?? 0, uploadMs, movable: repeat === "always" && hasOthers, doubts },
    );
    this.#follow(response.headers.get("Busq-Leader"));
    return readAnswer(node.url, response, text, expect);
  }

  /**
   * Moves both routes from a failed node to the one whose last failure is the oldest.
   * @param {Node} failed
   */
  #avoid(failed) {
    failed.failedAt = performance.now();
    const next = this.#nodes.reduce((best, node) => (node.failedAt < best.failedAt ? node : best));
    if (this.#routes.home === failed) this.#routes.home = next;
    if (this.#routes.leader === failed) this.#routes.leader = next;
  }

  /** @param {string | null} leaderUrl */
  #follow(leaderUrl) {
    const leader = this.#nodes.find((node) => node.url === leaderUrl?.replace(/\/+$/, ""));
    if (leader && performance.now() - leader.failedAt > SHUN_MS) this.#routes.leader = leader;
  }
}

/**
 * @param {Call} call
 * @param {BusqError} failure
 */
function mayRepeat({ repeat }, { code, status }) {
  if (repeat === "unapplied") return code === "unavailable" || code === "overloaded";
  if (repeat === "unsent") return code === "unavailable" && status === 0;
  return true;
}

/**
 * Keeps a call that may have been applied from ending in an error which says that it was not.
 * @param {Call} call
 * @param {BusqError} failure
 * @param {boolean} doubted
 */
function lastWord({ method }, failure, doubted) {
  if (method === "GET" && failure.code === "outcome_unknown") failure.code = "unavailable";
  else if (method !== "GET" && doubted) failure.code = "outcome_unknown";
  return failure;
}
