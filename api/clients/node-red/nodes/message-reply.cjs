// Message Reply: answers the request that started its run.
"use strict";

const { textOf } = require("../lib/fields.cjs");
const { fromCatch, onInput } = require("../lib/input.cjs");
const { answerRun } = require("../lib/requests.cjs");

/** @import { Msg, Node, Red } from "../lib/red" */

/** @param {string} typed @param {Msg} msg */
function reasonOf(typed, msg) {
  if (typed) return { message: typed };
  const { message, details } = fromCatch(msg.error);
  return { message: message || "request rejected", details };
}

/** @param {Red} RED */
module.exports = (RED) => {
  /** @this {Node} @param {{outcome?: string, text?: string}} config */
  function MessageReply(config) {
    RED.nodes.createNode(this, config);
    onInput(this, async (msg) => {
      const mark = msg._busq;
      if (mark?.origin === "send") return;
      if (mark?.origin !== "request") throw new Error("nothing to reply to: no message in node started this run");
      const answer = config.outcome === "error" ? { reason: reasonOf(textOf(config.text), msg) } : { payload: msg.payload };
      if (!(await answerRun(mark.run ?? "", answer))) this.warn("the request was already answered or has timed out");
    });
  }

  RED.nodes.registerType("busq-message-reply", MessageReply);
};
