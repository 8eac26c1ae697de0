// A browser has six HTTP/1.1 connections to a host for all its tabs, and a long-poll holds one. So the subscriptions
// of a site tell each other that they exist, and only those last brought to the front hold a poll open. The rest
// ask at short intervals, and lose nothing by it, since the cluster buffers.
//
// Web Locks would be simpler, but pages served over plain HTTP do not have them.

import { newKey } from "./keys.js";
import { LONG_POLL_MS } from "./transport.js";

const MAX_LONG_POLLS = 3;
export const SHORT_POLL_INTERVAL_MS = 250;
/** A tab that crashed says no goodbye. */
const FORGET_AFTER_MS = LONG_POLL_MS + 10_000;

export class Turns {
  #channel = new BroadcastChannel("busq-long-polls");
  #id = newKey();
  #rank = newKey();
  /** @type {Map<string, {rank: string, heardAt: number}>} */
  #others = new Map();
  #announcedAt = -Infinity;
  #onLost;

  /** @param {() => void} onLost called when others have come to the front */
  constructor(onLost) {
    this.#onLost = onLost;
    this.#channel.onmessage = ({ data }) => this.#hear(data);
    document.addEventListener("visibilitychange", this.#comeForward);
  }

  /** Whether the next poll may be held open. */
  claim() {
    if (Date.now() - this.#announcedAt > FORGET_AFTER_MS - LONG_POLL_MS) this.#announce();
    return this.#leads();
  }

  leave() {
    this.#channel.postMessage({ id: this.#id });
    this.#channel.close();
    document.removeEventListener("visibilitychange", this.#comeForward);
  }

  #comeForward = () => {
    if (document.hidden) return;
    this.#rank = newKey();
    this.#announce();
  };

  #announce() {
    this.#announcedAt = Date.now();
    this.#channel.postMessage({ id: this.#id, rank: this.#rank });
  }

  /** @param {{id: string, rank?: string}} news with no rank, a goodbye */
  #hear({ id, rank }) {
    if (rank === undefined) return void this.#others.delete(id);
    if (!this.#others.has(id)) this.#announce();
    this.#others.set(id, { rank, heardAt: Date.now() });
    if (!this.#leads()) this.#onLost();
  }

  #leads() {
    for (const [id, { heardAt }] of this.#others) if (Date.now() - heardAt > FORGET_AFTER_MS) this.#others.delete(id);
    return [...this.#others.values()].filter(({ rank }) => rank > this.#rank).length < MAX_LONG_POLLS;
  }
}
