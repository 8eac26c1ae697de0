// Queue Push: inputs that arrive while a push is under way share the next one, and its wait for the disks.
"use strict";

const { durationOf, subjectOf, textOf } = require("../lib/fields.cjs");
const { onInput } = require("../lib/input.cjs");
const { Line } = require("../lib/line.cjs");
const { Link } = require("../lib/link.cjs");
const { hopsOf } = require("../lib/marks.cjs");

/** @import { Draft } from "busq" */
/** @import { Node, Red } from "../lib/red" */

const MAX_BATCH = 200;

/** @param {Red} RED */
module.exports = (RED) => {
  /** @this {Node} @param {{server: string, subject?: string, expiry?: string, delay?: string}} config */
  function QueuePush(config) {
    RED.nodes.createNode(this, config);
    const link = new Link(RED, this, config.server);
    const line = new Line(this, MAX_BATCH, async (/** @type {Draft[]} */ drafts) => link.client.pushBatch(drafts));
    onInput(this, async (msg) => {
      const pushedId = await line.add({
        subject: subjectOf(config.subject, msg),
        payload: msg.payload,
        expiryMs: textOf(config.expiry) === "never" ? Infinity : durationOf("expiry", config.expiry),
        delayMs: durationOf("delay", config.delay),
        hops: hopsOf(msg),
      });
      msg.busq = { ...msg.busq, pushedId };
    });
  }

  RED.nodes.registerType("busq-queue-push", QueuePush);
};
