// A subscription that makes itself again when it is lost, and says that there was a gap.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { NO_CONTENT } from "./answer.js";
import { payloadOf } from "./bytes.js";
import { codeOf, isTransient, notify } from "./errors.js";
import { withHops } from "./hops.js";
import { onAbort, pause } from "./signals.js";
import { checkPattern } from "./subject.js";
import { inBrowser } from "./tab.js";
import { LONG_POLL_MS, MAX_BACKOFF_MS, MAX_BATCH } from "./transport.js";
import { SHORT_POLL_INTERVAL_MS, Turns } from "./turns.js";

/** How long a subscription's node may be away before a new subscription is made elsewhere. */
const POLL_RETRY_FOR_MS = 1000;
/** Bounds the calls that end a subscription, which the cluster would also end by itself. */
const CLEANUP_TIMEOUT_MS = 2000;

/** @param {string | string[]} patterns */
const checkPatterns = (patterns) => [patterns].flat().map(checkPattern);

/**
 * @param {any} wire
 * @returns {api.BusMessage}
 */
function toMessage({ sent_at, queued_id, reply_to, deadline, meta = {}, ...same }) {
  return {
    ...same,
    payload: payloadOf(same),
    meta,
    sentAt: new Date(sent_at),
    ...(queued_id && { queuedId: queued_id }),
    ...(reply_to && { replyTo: reply_to, deadline: new Date(deadline) }),
  };
}

/**
 * @typedef {object} Answering
 * @property {() => Promise<unknown>} drain waits for the requests that are being answered, until their deadlines
 * @property {() => void} cut ends that wait
 * @property {() => boolean} hasHandlers
 */

export class Subscription {
  /** @type {Promise<api.BusqError | undefined>} */
  closed = Promise.resolve(undefined);
  #transport;
  #patterns;
  #handler;
  #options;
  #answering;
  #handling = false;
  #id = "";
  #stop = new AbortController();
  /** Creating and changing take turns, so that neither undoes the other. */
  #changes = Promise.resolve();
  /** @type {Turns | undefined} */
  #turns;
  /** @type {AbortController | undefined} */
  #heldPoll;

  /**
   * @param {Transport} transport
   * @param {string | string[]} patterns
   * @param {(message: api.BusMessage) => unknown} handler
   * @param {api.SubscribeOptions} options
   * @param {Answering} [answering] a responder's requests
   */
  constructor(transport, patterns, handler, options, answering) {
    this.#transport = transport;
    this.#patterns = checkPatterns(patterns);
    this.#handler = handler;
    this.#options = options;
    this.#answering = answering;
  }

  async open() {
    await this.#create();
    this.closed = this.#run();
    return this;
  }

  async close() {
    this.#stop.abort();
    await this.closed;
  }

  cut() {
    this.#answering?.cut();
  }

  hasHandlers() {
    return this.#handling || Boolean(this.#answering?.hasHandlers());
  }

  /** @param {string | string[]} patterns */
  async setPatterns(patterns) {
    const checked = checkPatterns(patterns);
    await this.#inTurn(async () => {
      try {
        await this.#call("PUT", this.#id, { body: JSON.stringify({ patterns: checked }), expect: NO_CONTENT, retryForMs: POLL_RETRY_FOR_MS });
      } catch (error) {
        if (!isTransient(error) && codeOf(error) !== "subscription_gone") throw error;
        // Whatever the old one hears now, it is not known to be this.
        await this.#replace(checked);
      }
      this.#patterns = checked;
    });
  }

  /** @param {() => Promise<void>} change */
  #inTurn(change) {
    const made = this.#changes.then(change);
    this.#changes = made.catch(() => {}); // its caller hears of it
    return made;
  }

  /**
   * @param {string} method
   * @param {string} rest of the path
   * @param {Partial<import("./transport.js").Call>} more
   */
  #call(method, rest, more) {
    return this.#transport.call({ method, path: `/v1/subscriptions${rest && "/"}${rest}`, bus: true, signal: this.#stop.signal, ...more });
  }

  async #create(patterns = this.#patterns) {
    const { group, name, broadcasts, queued, requests, retained } = this.#options;
    const body = JSON.stringify({ patterns, group, name, broadcasts, queued, requests, retained: retained || undefined });
    ({ id: this.#id } = await this.#call("POST", "", { body, expect: "id" }));
    void notify(this.#options.onStatus, "connected");
  }

  /** @param {string[]} patterns */
  async #replace(patterns) {
    const old = this.#id;
    await this.#create(patterns);
    this.#heldPoll?.abort();
    void this.#cleanUp("DELETE", old); // if it lives, it would take a share of its group for a while
  }

  /**
   * @param {string} method
   * @param {string} id
   * @param {string} [body]
   */
  async #cleanUp(method, id, body) {
    const signal = AbortSignal.timeout(CLEANUP_TIMEOUT_MS);
    await this.#call(method, id, { body, signal, retryForMs: 0, keepalive: inBrowser() }).catch(() => {});
  }

  async #run() {
    const enterPage = () => (this.#turns ??= new Turns(() => this.#heldPoll?.abort()));
    const leaveTurns = () => {
      this.#turns?.leave();
      this.#turns = undefined;
    };
    const leavePage = () => {
      leaveTurns();
      void this.#cleanUp("DELETE", this.#id); // a page that comes back finds it gone, and makes it again
    };
    if (inBrowser()) {
      enterPage();
      addEventListener("pageshow", enterPage, { signal: this.#stop.signal });
      addEventListener("pagehide", leavePage, { signal: this.#stop.signal });
    }
    const failure = await this.#listen().catch((error) => (this.#stop.signal.aborted ? undefined : error));
    this.#stop.abort();
    leaveTurns();
    if (failure) void notify(this.#options.onError, failure);
    if (this.#answering) {
      await this.#cleanUp("PUT", this.#id, '{"patterns":[]}');
      await this.#answering.drain();
    }
    await this.#cleanUp("DELETE", this.#id);
    return failure;
  }

  async #listen() {
    for (let id = this.#id, after = 0; ; ) {
      this.#stop.signal.throwIfAborted();
      if (id !== this.#id) {
        id = this.#id;
        after = 0;
        void notify(this.#options.onGap, { dropped: 0 });
      }
      try {
        const { messages, cursor, dropped } = await this.#poll(id, after);
        after = cursor;
        if (dropped > 0) void notify(this.#options.onGap, { dropped });
        await this.#handleAll(messages);
      } catch (error) {
        if (!isTransient(error) && codeOf(error) !== "subscription_gone") throw error;
        await this.#resubscribe(id);
      }
    }
  }

  /**
   * @param {string} id
   * @param {number} after
   */
  async #poll(id, after) {
    const held = this.#turns?.claim() ?? true;
    const poll = new AbortController();
    const stopListening = onAbort(this.#stop.signal, (reason) => poll.abort(reason));
    this.#heldPoll = held ? poll : undefined;
    try {
      if (!held) await pause(SHORT_POLL_INTERVAL_MS, poll.signal);
      const terms = { waitMs: held ? LONG_POLL_MS : 0, retryForMs: POLL_RETRY_FOR_MS, signal: poll.signal };
      return await this.#call("GET", `${id}/messages`, { query: { after, max: MAX_BATCH }, expect: "cursor", ...terms });
    } catch (error) {
      if (!poll.signal.aborted) throw error;
      return { messages: [], cursor: after, dropped: 0 };
    } finally {
      stopListening();
    }
  }

  /**
   * The wait ends with the subscription, so that a handler may itself await close().
   * @param {unknown[]} messages
   */
  async #handleAll(messages) {
    let stopListening = () => {};
    await new Promise((resolve, reject) => {
      stopListening = onAbort(this.#stop.signal, resolve);
      this.#handleInOrder(messages.map(toMessage)).then(resolve, reject);
    });
    stopListening();
  }

  /** @param {api.BusMessage[]} messages */
  async #handleInOrder(messages) {
    this.#handling = true;
    for (const message of messages) {
      if (this.#stop.signal.aborted) break;
      try {
        await withHops(message.hops + 1, () => this.#handler(message));
      } catch (error) {
        await notify(this.#options.onError, error);
      }
    }
    this.#handling = false;
  }

  /** @param {string} lost the id */
  async #resubscribe(lost) {
    if (this.#id === lost) void notify(this.#options.onStatus, "reconnecting");
    while (this.#id === lost) {
      try {
        await this.#inTurn(async () => (this.#id === lost ? this.#replace(this.#patterns) : undefined));
      } catch (error) {
        if (!isTransient(error)) throw error;
        await pause(MAX_BACKOFF_MS, this.#stop.signal);
      }
    }
  }
}
