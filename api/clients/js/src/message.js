// A queue's messages as users get them, and the ways to finish a locked one.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { reject, reply } from "./bus.js";
import { payloadOf } from "./bytes.js";
import { BusqError, reasonOf } from "./errors.js";
import { checkOptions, duration } from "./options.js";

/**
 * @param {any} wire
 * @returns {api.Message}
 */
export function toMessage(wire) {
  const { id, subject, raw, meta = {}, attempts, pushed_at, expires_at, entity, priority, binary, origin, first_id } = wire;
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
  };
}

/**
 * @param {Transport} transport
 * @param {string[]} receipts
 * @returns {Promise<api.Settled>}
 */
export function deleteLocked(transport, receipts) {
  return transport.call({ method: "POST", path: "/v1/locks/delete", body: JSON.stringify({ receipts }), expect: "failed" });
}

/**
 * @param {Transport} transport
 * @param {string[]} receipts
 * @param {api.ReleaseOptions} options
 * @returns {Promise<api.Settled>}
 */
export async function releaseLocked(transport, receipts, options = {}) {
  checkOptions(options, "delayMs reason dead count signal");
  const body = JSON.stringify({ receipts, reason: reasonOf(options.reason) || undefined, dead: options.dead || undefined });
  const query = { delay: duration("delayMs", options.delayMs), count: options.count === false ? false : undefined };
  return transport.call({ method: "POST", path: "/v1/locks/release", query, body, expect: "failed", signal: options.signal });
}

/**
 * @param {Transport} transport
 * @param {string[]} receipts
 * @param {api.ExtendOptions} options
 */
export async function extendLocked(transport, receipts, options = {}) {
  checkOptions(options, "leaseMs signal");
  const { leaseMs, signal } = options;
  const query = { lease: duration("leaseMs", leaseMs) };
  const extended = await transport.call({ method: "POST", path: "/v1/locks/extend", query, body: JSON.stringify({ receipts }), expect: "failed", signal });
  return { failed: /** @type {string[]} */ (extended.failed), lockedUntil: new Date(extended.locked_until) };
}

/** @implements {api.LockedMessage} */
export class LockedMessage {
  /** Those that their holder has finished, and that a worker therefore leaves alone. @type {WeakSet<object>} */
  static settled = new WeakSet();
  #transport;
  #leaseMs;

  /**
   * @param {Transport} transport
   * @param {any} wire
   * @param {number | undefined} leaseMs
   */
  constructor(transport, wire, leaseMs) {
    this.#transport = transport;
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
    this.receipt = wire.receipt;
    this.lockedUntil = new Date(wire.locked_until);
    this.replyTo = wire.reply_to;
  }

  async delete() {
    await this.#settle(deleteLocked(this.#transport, [this.receipt]));
  }

  /** @param {api.ReleaseOptions} [options] */
  async release(options) {
    await this.#settle(releaseLocked(this.#transport, [this.receipt], options));
  }

  /** @param {api.ExtendOptions} [options] */
  async extend(options) {
    const { lockedUntil } = await extendLocked(this.#transport, [this.receipt], { leaseMs: this.#leaseMs, ...options });
    return (this.lockedUntil = lockedUntil);
  }

  /** @param {unknown} [payload] */
  async reply(payload) {
    await this.#settle(reply(this.#transport, this.#asker(), payload));
  }

  /** @param {unknown} [reason] */
  async reject(reason) {
    await this.#settle(reject(this.#transport, this.#asker(), reason));
  }

  #asker() {
    if (!this.replyTo) throw new BusqError("invalid_request", `message ${this.id} is not a request, so nobody awaits a reply: delete it instead`);
    return this.replyTo;
  }

  /** @param {Promise<unknown>} call */
  async #settle(call) {
    LockedMessage.settled.add(this); // at once, in case the handler does not wait for it
    try {
      await call;
    } catch (error) {
      LockedMessage.settled.delete(this);
      throw error;
    }
  }
}
