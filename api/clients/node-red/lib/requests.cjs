// The requests that Message In nodes have let into their flows and that nobody has answered. Each is
// answered at most once: by a Message Reply, or with what became of its run.
"use strict";

const { fromCatch } = require("./input.cjs");
const { startRun } = require("./tracker.cjs");

/** @import { BusMessage, Client } from "busq" */
/** @import { Msg, Node } from "./red" */
/** @import { Outcome } from "./run.cjs" */

/** @typedef {{payload: unknown} | {reason: {code?: string, message: string, details?: unknown}}} Answer */

/** How to answer each open request, by its run's id. @type {Map<string, (answer: Answer) => Promise<boolean>>} */
const answerers = new Map();

/** @param {Outcome} outcome */
function describeEnd({ failure }) {
  if (!failure) return { code: "no_reply", message: "receiving pipeline finished without replying" };
  const { message, details } = fromCatch(failure);
  return { code: "no_reply", message: `receiving pipeline failed before replying: ${message}`, details };
}

/**
 * @param {Client} client
 * @param {string} replyTo
 * @param {Answer} answer
 * @returns {Promise<boolean>} Whether the asker was still waiting.
 */
async function deliver(client, replyTo, answer) {
  try {
    await ("payload" in answer ? client.reply(replyTo, answer.payload) : client.reject(replyTo, answer.reason));
    return true;
  } catch (error) {
    if (Object(error).code === "request_gone") return false;
    throw error;
  }
}

/**
 * Answers the request of a run. If it throws, the request is still open.
 * @param {string} runId
 * @param {Answer} answer
 * @returns {Promise<boolean>} Whether the asker was still waiting.
 */
async function answerRun(runId, answer) {
  return (await answerers.get(runId)?.(answer)) ?? false;
}

/** One Message In's open requests. */
class Requests {
  /** @type {Set<string>} */
  #open = new Set();
  #node;
  #limit;
  #reportsEnd;

  /** @param {Node} node @param {{limit: number, reportsEnd: boolean}} options */
  constructor(node, { limit, reportsEnd }) {
    this.#node = node;
    this.#limit = limit;
    this.#reportsEnd = reportsEnd;
  }

  /**
   * Starts a run for a request, or tells its asker that there is no room.
   * @param {Client} client
   * @param {BusMessage} request
   * @param {Msg} msg
   */
  async admit(client, { replyTo = "", deadline, sentAt, hops }, msg) {
    if (this.#open.size >= this.#limit) {
      await deliver(client, replyTo, { reason: { code: "receiver_busy", message: "receiving pipeline is busy" } });
      return;
    }
    const run = startRun(this.#node, msg, { origin: "request", hops: hops + 1 }, (outcome) => {
      if (outcome.ended && this.#reportsEnd) void this.#dropOut(run.id, describeEnd(outcome));
    });
    let over = false;
    const leave = () => {
      this.#open.delete(run.id);
      answerers.delete(run.id);
    };
    const finish = () => {
      over = true;
      leave();
      run.stop();
      clearTimeout(expiry);
    };
    const enter = () => {
      this.#open.add(run.id);
      answerers.set(run.id, async (answer) => {
        // Room is made first, because the asker may ask again before this call has returned.
        leave();
        try {
          const heard = await deliver(client, replyTo, answer);
          finish();
          return heard;
        } catch (error) {
          if (!over) enter();
          throw error;
        }
      });
    };
    // The deadline is by the server's clock, so only its distance from the sending means anything here.
    const expiry = setTimeout(finish, Number(deadline) - Number(sentAt)).unref();
    enter();
    run.begin();
  }

  async close() {
    const reason = { code: "no_reply", message: "receiving pipeline was stopped before replying" };
    await Promise.all([...this.#open].map((runId) => this.#dropOut(runId, reason)));
  }

  /** @param {string} runId @param {{code: string, message: string}} reason */
  async #dropOut(runId, reason) {
    await answerRun(runId, { reason }).catch((error) => this.#node.warn(`could not tell an asker "${reason.message}": ${error.message}`));
  }
}

module.exports = { Requests, answerRun };
