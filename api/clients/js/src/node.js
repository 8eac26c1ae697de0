// One node of the cluster, and the HTTP exchanges with it.
//
// No deadline covers a whole exchange, since a slow link may need any time for it. One is given up when nothing of it
// has moved for the stall timeout, plus whatever explains a pause before the answer.
//
// A node that is frozen or cut off closes no connection, so its calls would just hang. While it sends nothing it is
// asked for /healthz. If that goes unanswered too, calls that can be repeated move to another node. The rest would be
// lost by moving, and are given half the stall timeout.

import { BusqError, textOf } from "./errors.js";
import { FetchHttp } from "./fetch-http.js";
import { NodeHttp, hasNodeHttp } from "./node-http.js";
import { onAbort, pause } from "./signals.js";
import { inBrowser } from "./tab.js";

const WATCH_INTERVAL_MS = 100;
/** A watch that runs this late shows that the program itself was blocked or asleep. */
const LATE_WATCH_MS = 400;
/** The silence after which a node is probed: for a prompt call, and for one that it holds on purpose. */
const CALL_SILENCE_MS = 250;
const HELD_CALL_SILENCE_MS = 3000;
/** A node that has spoken this lately is trusted with a call that gets only one chance. */
const RECENT_MS = 1000;
/** How long a probe may take before calls move. A node whose probes are slow gets longer. */
const MIN_PROBE_WAIT_MS = 1000;
const ROUND_TRIPS_PER_PROBE_WAIT = 3;
/** Bounds, in stall timeouts, how long a body that fills the link may excuse unanswered probes. */
const MAX_UPLOAD_STALLS = 3;

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN)$/;
const UNTRUSTED = /CERT|^ERR_SSL|^UNABLE_TO_VERIFY|^EPROTO$/;
/** Damage to a connection that was secure. The call may have been applied, and another connection may work. */
const DAMAGED = /BAD_RECORD_MAC|DECRYPTION_FAILED/;

/**
 * @typedef {object} Outgoing
 * @property {string} method
 * @property {string} target the path and query
 * @property {Record<string, string>} headers
 * @property {string | Uint8Array<ArrayBuffer>} [body]
 * @property {boolean} [keepalive] it outlives the page
 */

/** @typedef {{status: number, type?: string | null, leader?: string | null, date?: string | null, text: string}} Incoming */

/**
 * Told of each part of an answer as it arrives, and then of the whole or of a failure. Only the first ending counts.
 * @typedef {{progress(): void, answer(incoming: Incoming): void, fail(cause: unknown): void}} Listener
 */

/** @typedef {{cancel(): void, mayHaveArrived(): boolean}} Flight */

/**
 * A way to speak HTTP to one URL. It follows no redirect, and has no timeout of its own.
 * @typedef {{repeatsCalls: boolean, start(outgoing: Outgoing, listener: Listener): Flight, close(): void}} Carrier
 */

/**
 * @typedef {object} Terms
 * @property {AbortSignal} [signal]
 * @property {number} heldMs how long the node may hold the call on purpose
 * @property {number} uploadMs how long its body may take to leave
 * @property {boolean} movable whether another node could take it over
 * @property {number} doubts how many attempts before this one got no answer
 */

/** @typedef {{terms: Terms, movedAt: number, reading: boolean, fail(cause: unknown): void}} Attempt */

export class Node {
  failedAt = -Infinity;
  #carrier;
  #stallMs;
  #closed = false;
  /** @type {Set<Attempt>} */
  #attempts = new Set();
  /** One timer watches all the attempts. @type {ReturnType<typeof setInterval> | undefined} */
  #watcher;
  #watchedAt = 0;
  #watchWasLate = false;
  #heardAt = -Infinity;
  /** When the first probe since the node was last heard left, and when the latest did. */
  #suspectedAt = Infinity;
  #probedAt = -Infinity;
  #roundTripMs = 0;
  #probing = Promise.resolve();
  /** Each function ends one probe that is under way. @type {Set<() => void>} */
  #probes = new Set();

  /**
   * @param {string} url
   * @param {number} stallMs
   */
  constructor(url, stallMs) {
    this.url = url;
    this.#stallMs = stallMs;
    this.#carrier = hasNodeHttp() && !inBrowser() ? new NodeHttp(url) : new FetchHttp(url);
  }

  /** Whether a request may reach the node twice, although the client made it once. */
  get mayRepeatCalls() {
    return this.#carrier.repeatsCalls;
  }

  close() {
    this.#closed = true;
    for (const attempt of this.#attempts) attempt.fail(new Error("the client was closed"));
    for (const endProbe of this.#probes) endProbe();
    clearInterval(this.#watcher);
    this.#carrier.close();
  }

  get #probeWaitMs() {
    return Math.max(MIN_PROBE_WAIT_MS, Math.min(ROUND_TRIPS_PER_PROBE_WAIT * this.#roundTripMs, this.#stallMs / 2));
  }

  #hear() {
    this.#heardAt = performance.now();
    this.#suspectedAt = Infinity;
  }

  hasSpokenLately() {
    return this.#heardAt > this.failedAt && performance.now() - this.#heardAt < RECENT_MS;
  }

  /** Whether the node answers a probe in time. */
  async answersProbe() {
    const askedAt = performance.now();
    if (this.#probes.size === 0) this.#probing = this.#probe();
    this.#suspect();
    const waiting = new AbortController();
    await Promise.race([this.#probing, pause(this.#probeWaitMs, waiting.signal)]);
    waiting.abort();
    return this.#heardAt >= askedAt;
  }

  /** Probes overlap, since one may be slow for the link's sake and another lost with a stale connection. */
  #suspect() {
    if (this.#suspectedAt === Infinity || performance.now() - this.#probedAt > this.#probeWaitMs) this.#probing = this.#probe();
  }

  async #probe() {
    const now = performance.now();
    // A silence that nobody has been watching counts for nothing.
    if (this.#suspectedAt > now || now - this.#probedAt > 2 * this.#probeWaitMs) this.#suspectedAt = now;
    this.#probedAt = now;
    const tookMs = await this.#timeHealthCheck();
    if (tookMs === undefined) return;
    if (ROUND_TRIPS_PER_PROBE_WAIT * tookMs <= MIN_PROBE_WAIT_MS) this.#roundTripMs = tookMs;
    else void this.#measureRoundTrip();
  }

  /** A slow probe may have waited out a pause of the node's. Only one that leaves after the node has answered shows the link. */
  async #measureRoundTrip() {
    this.#roundTripMs = (await this.#timeHealthCheck()) ?? this.#roundTripMs;
  }

  /** @returns {Promise<number | undefined>} how long the answer took, if one came */
  #timeHealthCheck() {
    return new Promise((resolve) => {
      if (this.#closed) return resolve(undefined);
      const startedAt = performance.now();
      const end = (/** @type {number | undefined} */ tookMs) => {
        clearTimeout(timer);
        this.#probes.delete(giveUp);
        resolve(tookMs);
      };
      const giveUp = () => {
        end(undefined);
        flight.cancel();
      };
      const answer = () => {
        this.#hear();
        end(this.#heardAt - startedAt);
      };
      const flight = this.#carrier.start({ method: "GET", target: "/healthz", headers: {} }, { progress() {}, answer, fail: giveUp });
      const timer = setTimeout(giveUp, Math.max(this.#stallMs / 2, 2 * MIN_PROBE_WAIT_MS));
      this.#probes.add(giveUp);
    });
  }

  /**
   * @param {Outgoing} outgoing
   * @param {Terms} terms
   * @returns {Promise<Incoming>}
   */
  exchange(outgoing, terms) {
    return new Promise((resolve, reject) => {
      /** @type {Attempt & Listener} */
      const attempt = {
        terms,
        movedAt: performance.now(),
        reading: false,
        progress: () => {
          this.#hear();
          attempt.movedAt = this.#heardAt;
          attempt.reading = true;
        },
        answer: (incoming) => {
          this.#attempts.delete(attempt);
          stopListening();
          resolve(incoming);
        },
        fail: (cause) => {
          if (!this.#attempts.has(attempt)) return;
          this.#attempts.delete(attempt);
          stopListening();
          reject(this.#failure(cause, flight.mayHaveArrived()));
          flight.cancel();
        },
      };
      if (this.#closed) throw new BusqError("closed", "the client was closed during the call");
      terms.signal?.throwIfAborted();
      const flight = this.#carrier.start(outgoing, attempt);
      const stopListening = onAbort(terms.signal, attempt.fail);
      this.#attempts.add(attempt);
      if (this.#watcher === undefined) this.#startWatching();
    });
  }

  #startWatching() {
    this.#watchedAt = performance.now();
    this.#watcher = setInterval(() => this.#watch(), WATCH_INTERVAL_MS);
    this.#watcher.unref?.();
  }

  #watch() {
    const now = performance.now();
    if (this.#attempts.size === 0) {
      clearInterval(this.#watcher);
      this.#watcher = undefined;
    }
    // Answers may have arrived unread while the program was blocked, so that time is not held against the node. In a
    // background tab every watch is late, and only the first is excused.
    const lateMs = now - this.#watchedAt - WATCH_INTERVAL_MS;
    const excused = lateMs > LATE_WATCH_MS && !this.#watchWasLate;
    this.#watchedAt = now;
    this.#watchWasLate = lateMs > LATE_WATCH_MS;
    if (excused) this.#suspectedAt += lateMs;
    for (const attempt of this.#attempts) {
      if (excused) attempt.movedAt = Math.min(now, attempt.movedAt + lateMs);
      else this.#inspect(attempt, now);
    }
  }

  /**
   * Ends an attempt that has stopped, and probes the node if it is quiet.
   * @param {Attempt} attempt
   * @param {number} now
   */
  #inspect({ terms: { heldMs, uploadMs, movable, doubts }, movedAt, reading, fail }, now) {
    const idleMs = now - movedAt;
    if (idleMs > this.#stallMs + (reading ? 0 : heldMs + uploadMs)) return fail(new Error("the call has stalled"));
    const silentMs = Math.min(idleMs, now - this.#heardAt);
    if (silentMs >= (heldMs > 0 ? HELD_CALL_SILENCE_MS : CALL_SILENCE_MS)) this.#suspect();
    let limitMs = this.#stallMs / 2;
    if (!reading) {
      limitMs += Math.min(uploadMs, MAX_UPLOAD_STALLS * this.#stallMs);
      if (movable) limitMs = Math.min(limitMs, this.#probeWaitMs * 2 ** doubts);
    }
    const isProbing = now - this.#probedAt <= 2 * this.#probeWaitMs;
    if (isProbing && Math.min(idleMs, now - this.#suspectedAt) > limitMs) fail(new Error("it has gone silent"));
  }

  /**
   * @param {any} cause
   * @param {boolean} mayHaveArrived
   */
  #failure(cause, mayHaveArrived) {
    const why = textOf(cause) || cause?.code;
    if (UNTRUSTED.test(cause?.code) && !DAMAGED.test(cause.code)) {
      return new BusqError("untrusted", `no secure connection to ${this.url}: ${why}`, { cause });
    }
    if (!mayHaveArrived || NEVER_CONNECTED.test(cause?.code)) {
      return new BusqError("unavailable", `cannot reach ${this.url}: ${why}`, { cause });
    }
    return new BusqError("outcome_unknown", `no answer from ${this.url}: ${why}`, { cause });
  }
}
