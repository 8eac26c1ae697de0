// A queue's messages as users get them, and the ways to finish a locked one.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { reject, reply } from "./bus.js";
import { payloadOf } from "./bytes.js";
import { BusqError } from "./errors.js";
import { encodeProgress } from "./progress.js";
import { toMilliseconds } from "./records.js";
import { deleteLocked, extendLocked, releaseLocked } from "./settle.js";

/**
 * @param {any} wire
 * @returns {api.Message}
 */
export function toMessage(wire) {
  const { id, subject, raw, meta = {}, attempts, pushed_at, expires_at, entity, priority, binary, origin, first_id } = wire;
  const { by, progress, children, parent, max_attempts, retry_delay, max_run, run_until, hops } = wire;
  return {
    id,
    subject,
    payload: payloadOf(wire),
    raw,
    meta,
    attempts,
    pushedAt: new Date(pushed_at),
    expiresAt: expires_at ? new Date(expires_at) : null,
    ...(entity && { entity }),
    ...(priority && { priority }),
    ...(binary && { binary }),
    ...(origin && { origin }),
    ...(first_id && { firstId: first_id }),
    ...(hops && { hops }),
    ...(by && { by }),
    ...(progress !== undefined && { lastProgress: progress }),
    ...(children && { children }),
    ...(parent && { parent }),
    ...(max_attempts !== undefined && { maxAttempts: max_attempts }),
    ...(retry_delay && { retryDelayMs: toMilliseconds(retry_delay) }),
    ...(max_run && { maxRunMs: toMilliseconds(max_run) }),
    ...(run_until && { runUntil: new Date(run_until) }),
  };
}

/** @implements {api.LockedMessage} */
export class LockedMessage {
  /** Why a message's reply failed. Its job is done, so a worker must not take that for a failed attempt. @type {WeakMap<object, unknown>} */
  static replyFailures = new WeakMap();
  #transport;
  /** The lease that it was locked with, and the latest that it was given. */
  #firstLeaseMs;
  #leaseMs;
  /** Set by a worker, which stores progress in the background. @type {((progress: string) => void) | undefined} */
  #report;

  /**
   * @param {api.LockedMessage} message
   * @param {(progress: string) => void} report
   */
  static reportThrough(message, report) {
    /** @type {LockedMessage} */ (message).#report = report;
  }

  /**
   * The client that locked a message, whose worker may be running it.
   * @param {LockedMessage} message
   */
  static transportOf(message) {
    return message.#transport;
  }

  /**
   * @param {Transport} transport
   * @param {any} wire
   * @param {number | undefined} leaseMs
   */
  constructor(transport, wire, leaseMs) {
    this.#transport = transport;
    this.#firstLeaseMs = leaseMs;
    this.#leaseMs = leaseMs;
    const message = toMessage(wire);
    this.id = message.id;
    this.subject = message.subject;
    this.payload = message.payload;
    this.raw = message.raw;
    this.meta = message.meta;
    this.attempts = message.attempts;
    this.pushedAt = message.pushedAt;
    this.expiresAt = message.expiresAt;
    this.entity = message.entity;
    this.priority = message.priority;
    this.binary = message.binary;
    this.origin = message.origin;
    this.firstId = message.firstId;
    this.hops = message.hops;
    this.by = message.by;
    this.lastProgress = message.lastProgress;
    this.children = message.children;
    this.parent = message.parent;
    this.maxAttempts = message.maxAttempts;
    this.retryDelayMs = message.retryDelayMs;
    this.maxRunMs = message.maxRunMs;
    this.runUntil = message.runUntil;
    this.receipt = wire.receipt;
    this.lockedUntil = new Date(wire.locked_until);
    this.replyTo = wire.reply_to;
  }

  async delete() {
    await deleteLocked(this.#transport, [this.receipt]);
  }

  /** @param {api.ReleaseOptions} [options] */
  async release(options) {
    await releaseLocked(this.#transport, [this.receipt], options);
  }

  /** @param {api.ExtendOptions} [options] */
  async extend(options) {
    await this.#renew({ leaseMs: this.#firstLeaseMs, ...options });
    return this.lockedUntil;
  }

  /**
   * A bad value throws at once, since a handler need not await this.
   * @param {unknown} value
   */
  progress(value) {
    const progress = encodeProgress(value);
    if (!this.#report) return this.#renew({ leaseMs: this.#leaseMs }, progress);
    this.#report(progress);
    return Promise.resolve();
  }

  /**
   * @param {api.ExtendOptions} options
   * @param {string} [progress]
   */
  async #renew(options, progress) {
    const { lockedUntil } = await extendLocked(this.#transport, [this.receipt], options, progress);
    this.lockedUntil = lockedUntil;
    this.#leaseMs = options.leaseMs;
  }

  /** @param {unknown} [payload] */
  async reply(payload) {
    const replyTo = this.#asker();
    try {
      await reply(this.#transport, replyTo, payload);
    } catch (error) {
      LockedMessage.replyFailures.set(this, error);
      throw error;
    }
  }

  /** @param {unknown} [reason] */
  async reject(reason) {
    await reject(this.#transport, this.#asker(), reason);
  }

  #asker() {
    if (!this.replyTo) throw new BusqError("invalid_request", `message ${this.id} is not a request, so nobody awaits a reply: delete it instead`);
    return this.replyTo;
  }
}
