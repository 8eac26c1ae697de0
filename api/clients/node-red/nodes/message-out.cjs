// Message Out: the client keeps sends in order, and merges them; requests go side by side, since each waits for its own answer.
"use strict";

const { countOf, subjectOf } = require("../lib/fields.cjs");
const { onInput } = require("../lib/input.cjs");
const { MAX_WAITING, finishOnClose, tooManyWaiting } = require("../lib/backlog.cjs");
const { Connection } = require("../lib/connection.cjs");
const { hopsOf } = require("../lib/marks.cjs");

/** @import { Node, Red } from "../lib/red" */

const DEFAULT_TIMEOUT_MS = 5000;

/** @param {Red} RED */
module.exports = (RED) => {
  /**
   * @this {Node}
   * @param {{server: string, subject?: string, scope?: "all" | "project", mode?: string, timeout?: unknown}} config
   */
  function MessageOut(config) {
    RED.nodes.createNode(this, config);
    const connection = new Connection(RED, this, config.server);
    const scope = config.scope ?? "all";

    if (config.mode === "request") {
      onInput(this, async (msg) => {
        const timeoutMs = countOf("timeout", config.timeout, DEFAULT_TIMEOUT_MS);
        const reply = await connection.client.requestReply(subjectOf(config.subject, msg), msg.payload, { scope, timeoutMs, hops: hopsOf(msg) });
        msg.payload = reply.payload;
        msg.busq = { ...msg.busq, raw: reply.raw };
      });
      return;
    }
    /** @type {Set<Promise<number>>} */
    const sends = new Set();
    onInput(this, async (msg) => {
      if (sends.size >= MAX_WAITING) throw tooManyWaiting();
      const sending = connection.client.send(subjectOf(config.subject, msg), msg.payload, { scope, hops: hopsOf(msg) });
      sends.add(sending);
      await sending.finally(() => sends.delete(sending));
    });
    const reportUnsent = () => {
      if (sends.size > 0) this.error(`stopped with ${sends.size} messages that busq had not yet been given`);
    };
    finishOnClose(this, () => Promise.allSettled(sends), reportUnsent);
  }

  RED.nodes.registerType("busq-message-out", MessageOut);
};
