// A queue's messages as users get them, and the ways to finish a locked one.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { reject, reply } from "./bus.js";
import { payloadOf } from "./bytes.js";
import { BusqError } from "./errors.js";
import { deleteLocked, extendLocked, releaseLocked } from "./settle.js";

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

/** @implements {api.LockedMessage} */
export class LockedMessage {
  /** Those that their holder has finished, and that a worker therefore leaves alone. @type {WeakSet<object>} */
  static settled = new WeakSet();
  /** Why a message's reply failed. Its job is done, so a worker must not take that for a failed attempt. @type {WeakMap<object, unknown>} */
  static replyFailures = new WeakMap();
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
    const replyTo = this.#asker();
    try {
      await this.#settle(reply(this.#transport, replyTo, payload));
    } catch (error) {
      LockedMessage.replyFailures.set(this, error);
      throw error;
    }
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
