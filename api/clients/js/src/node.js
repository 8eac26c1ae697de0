// One node of the cluster, and one HTTP exchange with it.
//
// No deadline covers a whole exchange, since a slow link may need any time for it. One is given up when nothing of it
// has moved for the stall timeout, plus whatever explains a pause before the answer.
//
// A node that is frozen or cut off closes no connection, so its calls would just hang. While it sends nothing it is
// asked for /healthz. If that goes unanswered too, calls that can be repeated move to another node. The rest would be
// lost by moving, and are given half the stall timeout.

import { BusqError, reasonOf } from "./errors.js";
import { onAbort, pause } from "./signals.js";

/** The silence after which a node is probed: for a prompt call, and for one that it holds on purpose. */
const PATIENCE_MS = 1000;
const WAITING_PATIENCE_MS = 3000;
/** How long a probe may take before calls move. A node whose probes are slow gets longer. */
const MIN_GRACE_MS = 2000;
const SUSPECT_INTERVAL_MS = 250;
/** Bounds, in stall timeouts, how long a body that fills the link may excuse unanswered probes. */
const MAX_UPLOAD_STALLS = 3;

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;
const UNTRUSTED = /CERT|^ERR_SSL|^UNABLE_TO_VERIFY/;

/**
 * @typedef {object} Terms
 * @property {AbortSignal} signal
 * @property {number} heldMs how long the node may hold the call on purpose
 * @property {number} uploadMs how long its body may take, which fetch gives no means to watch
 * @property {boolean} movable whether another node could take it over
 * @property {number} doubts how many attempts before this one got no answer
 */

/** @typedef {RequestInit & {body?: string | Uint8Array<ArrayBuffer>}} Outgoing */
/** @typedef {{movedAt: number, reading: boolean}} Progress */

export class Node {
  failedAt = -Infinity;
  #stallMs;
  #heardAt = -Infinity;
  /** When the first probe since the node was last heard left, and when the latest did. */
  #suspectedAt = Infinity;
  #probedAt = -Infinity;
  #roundTripMs = 0;
  #probing = Promise.resolve();
  /** @type {Set<AbortController>} */
  #probes = new Set();

  /**
   * @param {string} url
   * @param {number} stallMs
   */
  constructor(url, stallMs) {
    this.url = url;
    this.#stallMs = stallMs;
  }

  close() {
    for (const probe of this.#probes) probe.abort();
  }

  get #graceMs() {
    return Math.max(MIN_GRACE_MS, Math.min(3 * this.#roundTripMs, this.#stallMs / 2));
  }

  #hear() {
    [this.#heardAt, this.#suspectedAt] = [performance.now(), Infinity];
  }

  /** Whether the node has spoken lately, or does so now. */
  async answers() {
    const askedAt = performance.now();
    if (this.#heardAt > this.failedAt && askedAt - this.#heardAt < PATIENCE_MS) return true;
    if (this.#probes.size === 0) this.#probing = this.#probe();
    this.#suspect();
    const waiting = new AbortController();
    await Promise.race([this.#probing, pause(this.#graceMs, waiting.signal)]);
    waiting.abort();
    return this.#heardAt >= askedAt;
  }

  /** Probes overlap, since one may be slow for the link's sake and another lost with a stale connection. */
  #suspect() {
    if (this.#suspectedAt === Infinity || performance.now() - this.#probedAt > this.#graceMs) this.#probing = this.#probe();
  }

  async #probe() {
    const startedAt = performance.now();
    // A silence that nobody has been watching, as while a laptop slept, counts for nothing.
    if (this.#suspectedAt > startedAt || startedAt - this.#probedAt > 2 * this.#graceMs) this.#suspectedAt = startedAt;
    this.#probedAt = startedAt;
    const probe = new AbortController();
    const timer = setTimeout(() => probe.abort(), Math.max(this.#stallMs / 2, MIN_GRACE_MS));
    this.#probes.add(probe);
    try {
      const response = await fetch(`${this.url}/healthz`, { redirect: "manual", signal: probe.signal });
      await response.text(); // only so that the connection is kept
      this.#hear();
      this.#roundTripMs = this.#heardAt - startedAt;
    } catch {
      // it stays suspected
    } finally {
      clearTimeout(timer);
      this.#probes.delete(probe);
    }
  }

  /**
   * @param {string} target the path and query
   * @param {Outgoing} request
   * @param {Terms} terms
   */
  async exchange(target, request, terms) {
    const attempt = new AbortController();
    const stopListening = onAbort([terms.signal], (reason) => attempt.abort(reason));
    const progress = { movedAt: performance.now(), reading: false };
    void this.#watch(attempt, progress, terms);
    try {
      // Followed, a redirect could turn a push into a peek that succeeds.
      /** @type {Outgoing} */
      const sent = { ...request, redirect: "manual", signal: attempt.signal };
      const response = await fetch(this.url + target, sent).catch((error) => this.#askWhy(target, sent, error));
      return { response, text: await this.#read(response, progress) };
    } catch (error) {
      throw this.#failure(error);
    } finally {
      stopListening();
      attempt.abort(null);
    }
  }

  /**
   * A server that refuses a large body closes the connection under its writer, and Node.js then drops the refusal
   * unread. The same request, with its body held back, gets it.
   * @param {string} target
   * @param {Outgoing} request
   * @param {any} error
   */
  async #askWhy(target, request, error) {
    if (error?.cause?.syscall !== "write" || !request.body) throw error;
    const bytes = typeof request.body === "string" ? new TextEncoder().encode(request.body) : request.body;
    const heldBack = {
      headers: { ...request.headers, "Content-Length": String(bytes.length) },
      body: new ReadableStream({ start: (body) => body.enqueue(bytes.subarray(0, Math.min(1, bytes.length - 1))) }),
      duplex: "half",
      signal: AbortSignal.timeout(this.#graceMs),
    };
    const response = await fetch(this.url + target, { ...request, ...heldBack }).catch(() => undefined);
    if (!response || response.ok) throw error;
    return response;
  }

  /**
   * @param {Response} response
   * @param {Progress} progress
   */
  async #read(response, progress) {
    const reader = response.body?.getReader();
    const decoder = new TextDecoder();
    for (let text = ""; ; ) {
      this.#hear();
      Object.assign(progress, { movedAt: this.#heardAt, reading: true });
      const part = await reader?.read();
      if (!part || part.done) return text + decoder.decode();
      text += decoder.decode(part.value, { stream: true });
    }
  }

  /**
   * @param {AbortController} attempt
   * @param {Progress} progress
   * @param {Terms} terms
   */
  async #watch(attempt, progress, { heldMs, uploadMs, movable, doubts }) {
    const patienceMs = heldMs > 0 ? WAITING_PATIENCE_MS : PATIENCE_MS;
    for (let suspect = false; ; ) {
      await pause(suspect ? SUSPECT_INTERVAL_MS : PATIENCE_MS, attempt.signal);
      if (attempt.signal.aborted) return;
      const now = performance.now();
      const idleMs = now - progress.movedAt;
      if (idleMs > this.#stallMs + (progress.reading ? 0 : heldMs + uploadMs)) return attempt.abort(new Error("the call has stalled"));
      suspect = Math.min(idleMs, now - this.#heardAt) >= patienceMs;
      if (!suspect) continue;
      this.#suspect();
      let limitMs = this.#stallMs / 2;
      if (!progress.reading) {
        limitMs += Math.min(uploadMs, MAX_UPLOAD_STALLS * this.#stallMs);
        if (movable) limitMs = Math.min(limitMs, this.#graceMs * 2 ** doubts);
      }
      if (Math.min(idleMs, now - this.#suspectedAt) > limitMs) return attempt.abort(new Error("it has gone silent"));
    }
  }

  /** @param {any} error */
  #failure(error) {
    const cause = error?.cause ?? error; // Node.js says what happened; a browser never does
    const why = reasonOf(cause) || cause?.code;
    if (UNTRUSTED.test(cause?.code)) return new BusqError("untrusted", `no secure connection to ${this.url}: ${why}`, { cause });
    if (NEVER_CONNECTED.test(cause?.code) || cause?.syscall === "connect") {
      return new BusqError("unavailable", `cannot reach ${this.url}: ${why}`, { cause });
    }
    return new BusqError("outcome_unknown", `no answer from ${this.url}: ${why}`, { cause });
  }
}
