// Makes a call on one node after another until one answers, as far as repeating it is safe.

import { readAnswer } from "./answer.js";
import { byteLength } from "./bytes.js";
import { BusqError, codeOf, isTransient } from "./errors.js";
import { Key, newKey } from "./keys.js";
import { Node } from "./node.js";
import { duration } from "./options.js";
import { pause } from "./signals.js";
import { chooseToken } from "./token.js";

/** Below proxies' timeouts. */
export const LONG_POLL_MS = 25_000;
export const MAX_BATCH = 1000;
export const MAX_BACKOFF_MS = 1000;
/** How long a node may work on a call whose work grows with the data. */
export const SLOW_WORK_MS = 3_600_000;
/** How often one call is repeated with another token. */
const MAX_TOKEN_CHANGES = 3;
const FIRST_BACKOFF_MS = 20;
const DEFAULT_RETRY_FOR_MS = 30_000;
/** How long a failed node is avoided, even if the others still call it the leader. */
const SHUN_MS = 3000;
const DEFAULT_STALL_TIMEOUT_MS = 20_000;
/** How far the local clock may be past a Date header, which is rounded down to a second. */
const CLOCK_TOLERANCE_MS = 1000;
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
 * @property {string | Key} [key] the idempotency key
 * @property {"always" | "unapplied" | "unsent"} [repeat] when it may be made again: always, the default; only if it
 *   certainly had no effect; or only if no node has seen it
 * @property {string} [expect] a field that the answer must have, or NO_CONTENT
 * @property {number} [waitMs] the option `wait`, of which a repeat asks only for what is left
 * @property {number} [heldMs] how long the node may hold it for another reason
 * @property {boolean} [bus] it stays on one node, for the sake of order, instead of following the leader
 * @property {boolean} [shared] it is made for several callers, who try again under new keys if it is refused
 * @property {boolean} [keepalive] it outlives the page
 * @property {number} [retryForMs]
 * @property {AbortSignal} [signal]
 */

/** @param {string | string[]} urls */
function parseUrls(urls) {
  const listed = [urls].flat().flatMap((url) => String(url).split(",")).map((url) => url.trim().replace(/\/+$/, "")).filter(Boolean);
  if (listed.length === 0 || !listed.every((url) => /^https?:\/\/[^\s@?#]+$/.test(url) && URL.canParse?.(url) !== false)) {
    throw new BusqError("invalid_request", "url lists one or more nodes, each like http://127.0.0.1:7420");
  }
  return [...new Set(listed)];
}

/**
 * @param {string} path
 * @param {Call["query"]} query
 * @param {number | undefined} waitMs
 */
function targetOf(path, query, waitMs) {
  let options = waitMs ? `&wait=${duration("waitMs", waitMs)}` : "";
  for (const name in query) {
    if (query[name] !== undefined) options += `&${new URLSearchParams([[name, String(query[name])]])}`;
  }
  return options === "" ? path : `${path}?${options.slice(1)}`;
}

export class Transport {
  #urls;
  #nodes;
  #token;
  #project;
  /** Where bus calls go, and where the rest do. */
  #routes;
  #closing = new AbortController();
  /** The mergers that have calls to make, by name. @type {Map<string, import("./merger.js").Merger<any, any>>} */
  mergers = new Map();
  /** The jobs that the client's workers are running, by receipt and by replyTo. @type {Map<string, import("./job.js").Job>} */
  jobs = new Map();
  /** The Date header of the latest answer, and the local time when that came. @type {string | null | undefined} */
  #nodeDate;
  #answeredAt = 0;

  /** @param {import("./busq.js").ClientOptions} options */
  constructor({ url, token, tokenFile, project, retryForMs = DEFAULT_RETRY_FOR_MS, stallTimeoutMs = DEFAULT_STALL_TIMEOUT_MS }) {
    if (!(stallTimeoutMs > 0)) throw new BusqError("invalid_request", "stallTimeoutMs is a number of milliseconds, more than 0");
    const environment = globalThis.process?.env ?? {};
    this.#urls = parseUrls(url ?? (environment.BUSQ_URL || globalThis.location?.origin || "http://127.0.0.1:7420"));
    this.#nodes = this.#urls.map((each) => new Node(each, stallTimeoutMs));
    this.#routes = { home: this.#nodes[0], leader: this.#nodes[0] };
    this.#token = chooseToken({ token, tokenFile }, environment);
    if (project && /[^\w-]/.test(project)) throw new BusqError("invalid_subject", "a project may only contain letters, digits, '_' and '-'");
    this.#project = project;
    this.retryForMs = retryForMs;
  }

  checkOpen() {
    if (this.#closing.signal.aborted) throw new BusqError("closed", "the client is closed");
  }

  close() {
    this.#closing.abort(new BusqError("closed", "the client was closed during the call"));
    for (const node of this.#nodes) node.close();
  }

  /**
   * @param {Call} call
   * @returns {Promise<any>} the decoded answer
   */
  async call(call) {
    this.checkOpen();
    duration("waitMs", call.waitMs);
    const key = call.key === undefined || call.key instanceof Key ? call.key : new Key(call.key);
    const { signal } = call;
    const startedAt = performance.now();
    let { waitMs } = call;
    let backoffMs = FIRST_BACKOFF_MS;
    let giveUpAt;
    let doubts = 0;
    const bytes = byteLength(call.body ?? "");
    if (bytes > MAX_BODY_BYTES) throw new BusqError("too_large", "a body is at most 8 MiB; send smaller batches");
    for (let failures = 1; ; failures++) {
      this.#checkWanted(signal);
      const node = call.bus ? this.#routes.home : this.#routes.leader;
      try {
        return await this.#attemptWithToken(node, call, { key, waitMs, bytes, doubts });
      } catch (error) {
        if (key && codeOf(error) === "outcome_unknown") key.doubted = true;
        this.#checkWanted(signal);
        if (!(error instanceof BusqError) || key?.spent) throw error;
        // The attempt that got no answer could still be applied, so new keys might store its messages twice.
        if (!isTransient(error) && call.shared && doubts > 0) {
          throw new BusqError("outcome_unknown", `a shared call got no answer, and its repeat was refused: ${error.message}`, { cause: error });
        }
        if (!isTransient(error)) throw error;
        if (error.code === "outcome_unknown") doubts++;
        if (error.code === "overloaded") backoffMs = MAX_BACKOFF_MS;
        else this.#avoid(node);
        giveUpAt ??= performance.now() + (call.retryForMs ?? this.retryForMs);
        if (!mayRepeat(call, error) || performance.now() >= giveUpAt) throw lastWord(call, error, doubts > 0);
        // Each node is tried once without delay, because another is likely to answer.
        if (error.code === "overloaded" || failures % this.#nodes.length === 0) {
          await pause((backoffMs * (1 + Math.random())) / 2, signal, this.#closing.signal);
          backoffMs = Math.min(2 * backoffMs, MAX_BACKOFF_MS);
        }
        waitMs = call.waitMs && Math.max(0, call.waitMs - (performance.now() - startedAt));
      }
    }
  }

  /**
   * Makes one attempt, and makes it again if its token is refused and another can be had.
   * @param {Node} node
   * @param {Call} call
   * @param {{key?: Key, waitMs?: number, bytes: number, doubts: number}} attempt
   */
  async #attemptWithToken(node, call, { key, waitMs, bytes, doubts }) {
    const waitEndsAt = performance.now() + (waitMs ?? 0);
    for (let changes = 0; ; changes++) {
      const current = await this.#token.get();
      const secret = key?.secretFor({ secret: current, project: this.#project, urls: this.#urls }, node.url) ?? current;
      // A call that gets one chance is not spent on a node that may be gone.
      const needsProbe = (call.repeat ?? "always") !== "always" && this.#nodes.length > 1 && !node.hasSpokenLately();
      if (needsProbe && !(await node.answersProbe())) throw new BusqError("unavailable", `cannot reach ${node.url}`);
      const incoming = await this.#exchange(node, call, { secret, key: key?.text, waitMs, bytes, doubts });
      this.#follow(incoming.leader);
      this.#nodeDate = incoming.date;
      this.#answeredAt = Date.now();
      try {
        return readAnswer(node.url, incoming, call.expect);
      } catch (error) {
        // With `sent`, the token ended while a request on the bus was waiting for its reply.
        if (!(error instanceof BusqError) || error.code !== "unauthorized" || Object(error.details).sent) throw error;
        const rotated = Object(error.details).rotated === true;
        const patienceMs = rotated ? (call.retryForMs ?? this.retryForMs) : 0;
        const replaced = changes < MAX_TOKEN_CHANGES && (await this.#token.replace(secret, patienceMs, call.signal, this.#closing.signal));
        if (key?.doubted && !(rotated && replaced)) throw key.giveUp("its token has been refused since");
        if (!replaced) throw error;
        key?.followRotation(await this.#token.get());
        waitMs &&= Math.max(0, waitEndsAt - performance.now());
      }
    }
  }

  /** @param {() => Promise<string>} rotate gives the new secret of the client's own token */
  adoptSecret(rotate) {
    return this.#token.adopt(rotate);
  }

  /**
   * How many milliseconds are left until a time by the cluster's clock, or Infinity if that clock is not known. A Date
   * header has only whole seconds, so the local clock is used where it agrees with that.
   * @param {Date} time
   */
  timeUntil(time) {
    const aheadMs = this.#answeredAt - Date.parse(this.#nodeDate ?? "");
    if (Number.isNaN(aheadMs)) return Infinity;
    const agrees = aheadMs >= 0 && aheadMs <= CLOCK_TOLERANCE_MS;
    return time.getTime() - Date.now() + (agrees ? 0 : aheadMs);
  }

  /** @param {AbortSignal | undefined} signal */
  #checkWanted(signal) {
    signal?.throwIfAborted();
    this.#closing.signal.throwIfAborted();
  }

  /**
   * @param {Node} node
   * @param {Call} call
   * @param {{secret: string, key?: string, waitMs?: number, bytes: number, doubts: number}} attempt
   */
  #exchange(node, call, { secret, key, waitMs, bytes, doubts }) {
    const { method, body, keepalive, signal, repeat = "always" } = call;
    /** @type {Record<string, string>} */
    const headers = { Authorization: `Bearer ${secret}`, ...call.headers };
    if (this.#project) headers["Busq-Project"] = this.#project;
    if (key) headers["Idempotency-Key"] = key;
    // With this header the node refuses a second arrival of the same request.
    if (repeat !== "always" && node.mayRepeatCalls) headers["Busq-Once"] = newKey();
    const uploadMs = bytes / (repeat === "always" && doubts === 0 && this.retryForMs > 0 ? POOR_RATE : LEAST_RATE);
    const movable = repeat === "always" && this.#nodes.length > 1;
    return node.exchange(
      { method, target: targetOf(call.path, call.query, waitMs), headers, body, keepalive },
      { signal, heldMs: call.heldMs ?? waitMs ?? 0, uploadMs, movable, doubts },
    );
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

  /** @param {string | null | undefined} leaderUrl */
  #follow(leaderUrl) {
    if (!leaderUrl || leaderUrl === this.#routes.leader.url) return;
    const leader = this.#nodes.find((node) => node.url === leaderUrl.replace(/\/+$/, ""));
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
