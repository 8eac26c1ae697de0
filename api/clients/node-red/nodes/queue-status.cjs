// Queue Status: looks at a job, follows it to its end, or cancels it.
"use strict";

const { Connection } = require("../lib/connection.cjs");
const { textOf } = require("../lib/fields.cjs");
const { onInput } = require("../lib/input.cjs");

/** @import { Msg, Node, Red } from "../lib/red" */

/** Each job that is being followed holds a connection. */
const MAX_OPEN_CALLS = 1000;

const tooManyCalls = () =>
  Object.assign(new Error(`this node already has ${MAX_OPEN_CALLS} calls under way: slow the flow down`), { code: "overloaded" });

/** @param {Red} RED */
module.exports = (RED) => {
  /** @this {Node} @param {{server: string, action?: string, property?: string}} config */
  function QueueStatus(config) {
    RED.nodes.createNode(this, config);
    const connection = new Connection(RED, this, config.server);
    const { signal } = connection;
    const property = textOf(config.property) || "busq.pushedId";
    let openCalls = 0;

    /** Sends on each status but the last, which it returns. @param {string} id @param {Msg} msg */
    const follow = async (id, msg) => {
      let last;
      for await (const status of connection.client.follow(id, { signal })) {
        if (!status.finished) this.send({ ...RED.util.cloneMessage(msg), payload: status });
        last = status;
      }
      return last;
    };

    onInput(this, async (msg) => {
      const id = RED.util.getMessageProperty(msg, property);
      if (typeof id !== "string") throw new Error(`no id: set msg.${property} to a message's id`);
      if (openCalls >= MAX_OPEN_CALLS) throw tooManyCalls();
      openCalls++;
      try {
        if (config.action === "follow") msg.payload = await follow(id, msg);
        else if (config.action === "cancel") msg.payload = await connection.client.cancel(id, { signal });
        else msg.payload = await connection.client.status(id, { signal });
      } catch (error) {
        throw signal.aborted ? new Error(`stopped while waiting for the status of message ${id}`) : error;
      } finally {
        openCalls--;
      }
    });
  }

  RED.nodes.registerType("busq-queue-status", QueueStatus);
};
