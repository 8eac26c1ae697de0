// Queue Push: inputs that arrive while a push is under way share the next one, and its wait for the disks.
"use strict";

const { loadKeys } = require("../lib/client.cjs");
const { durationOf, limitOf, priorityOf, subjectOf, textOf, wholeNumberOf } = require("../lib/fields.cjs");
const { onInput } = require("../lib/input.cjs");
const { Connection } = require("../lib/connection.cjs");
const { hopsOf } = require("../lib/marks.cjs");
const { PushQueue } = require("../lib/push-queue.cjs");

/** @import { Draft } from "busq" */
/** @import { Msg, Node, Red } from "../lib/red" */

/** @typedef {"at" | "entity" | "priority" | "children" | "parent"} TypedField */
/** @typedef {"subject" | "expiry" | "delay" | "maxAttempts" | "retryDelay" | "maxRun"} PlainField */
/** @typedef {{server: string, ifWaiting?: Draft["ifWaiting"]} & Partial<Record<PlainField | TypedField | `${TypedField}Type`, string>>} Config */

/** @param {Red} RED */
module.exports = async (RED) => {
  const { Key } = await loadKeys();

  /**
   * Reads a field that holds either its value, or the name of the message's property that does.
   * @param {Config} config
   * @param {TypedField} field
   * @param {Msg} msg
   */
  function valueOf(config, field, msg) {
    const text = textOf(config[field]);
    if (text === "" || config[`${field}Type`] !== "msg") return text || undefined;
    const value = RED.util.getMessageProperty(msg, text);
    if (value === undefined || value === null) throw new Error(`no ${field}: set msg.${text}, or empty that field of the node`);
    return value;
  }

  /** @this {Node} @param {Config} config */
  function QueuePush(config) {
    RED.nodes.createNode(this, config);
    const pushes = new PushQueue(this, new Connection(RED, this, config.server), () => new Key());
    onInput(this, async (msg) => {
      const at = valueOf(config, "at", msg);
      const entity = valueOf(config, "entity", msg);
      const parent = valueOf(config, "parent", msg);
      // A number would be a position in the batch, and so name another input's message.
      if (parent !== undefined && typeof parent !== "string") throw new Error("parent: give a message's id, which is a string");
      const pushed = await pushes.add({
        subject: subjectOf(config.subject, msg),
        payload: msg.payload,
        expiryMs: limitOf("expiry", config.expiry),
        delayMs: durationOf("delay", config.delay),
        at: typeof at === "number" ? new Date(at) : at,
        entity: typeof entity === "number" ? String(entity) : entity,
        ifWaiting: config.ifWaiting || undefined,
        priority: priorityOf(valueOf(config, "priority", msg)),
        maxAttempts: wholeNumberOf("attempts", config.maxAttempts),
        retryDelayMs: durationOf("retry delay", config.retryDelay),
        maxRunMs: limitOf("time limit", config.maxRun),
        children: wholeNumberOf("children", valueOf(config, "children", msg)),
        parent,
        hops: hopsOf(msg),
      });
      msg.busq = { ...msg.busq, ...pushed };
    });
  }

  RED.nodes.registerType("busq-queue-push", QueuePush);
};
