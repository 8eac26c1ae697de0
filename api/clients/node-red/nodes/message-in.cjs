// Message In: one subscription, and a run for each message that it hears.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { onClose } = require("../lib/closing.cjs");
const { countOf, textOf } = require("../lib/fields.cjs");
const { Connection } = require("../lib/connection.cjs");
const { Requests } = require("../lib/requests.cjs");

/** @import { BusMessage, Subscription } from "busq" */
/** @import { Msg, Node, Red } from "../lib/red" */

const DEFAULT_LIMIT = 100;
/** How long a closing node tries to tell its askers, so that an outage does not hold up a deployment. */
const CLOSE_TIMEOUT_MS = 2000;

/** @param {BusMessage} message @returns {Msg} */
function toMsg({ subject, payload, raw, project, scope, hops, meta, queuedId, replyTo, entity, origin, omitted, retained, removed, by }) {
  const pushed = { queuedId, entity, origin, omitted, retained, removed };
  return { topic: subject, payload, busq: { request: replyTo !== undefined, project, by, scope, hops, meta, raw, ...pushed } };
}

/** @param {Red} RED */
module.exports = (RED) => {
  /**
   * @this {Node}
   * @param {{server: string, pattern?: string, broadcasts?: boolean, retained?: boolean, group?: string, limit?: unknown, reportEnd?: boolean}} config
   */
  function MessageIn(config) {
    RED.nodes.createNode(this, config);
    const requests = new Requests(this, { limit: countOf("open runs", config.limit, DEFAULT_LIMIT), reportsEnd: config.reportEnd !== false });
    const connection = new Connection(RED, this, config.server);
    /** @type {Subscription | undefined} */
    let subscription;

    /** @param {BusMessage} message */
    const hear = async (message) => {
      if (connection.signal.aborted) return;
      if (message.replyTo) await requests.admit(connection.client, message, toMsg(message));
      else this.send({ ...toMsg(message), _busq: { origin: "send", hops: message.hops + 1 } });
    };

    connection.show("yellow", "connecting");
    void connection.repeat(async () => {
      subscription = await connection.client.subscribe(textOf(config.pattern), hear, {
        requests: true,
        retained: config.retained,
        group: textOf(config.group) || undefined,
        // Left unsaid when on, so that a token which may not hear other projects still subscribes.
        broadcasts: config.broadcasts === false ? false : undefined,
        onStatus: (status) => (status === "connected" ? connection.show("green", "listening") : connection.show("yellow", status)),
        onGap: ({ dropped }) => this.warn(dropped > 0 ? `missed ${dropped} messages: the flow fell behind` : "reconnected, and may have missed messages"),
        onError: (error) => this.warn(Object(error).message),
      });
      if (connection.signal.aborted) await subscription.close();
      const cause = await subscription.closed;
      if (cause) throw cause;
    });

    onClose(this, async () => {
      await Promise.race([requests.close(), sleep(CLOSE_TIMEOUT_MS, undefined, { ref: false })]);
      await subscription?.close();
    });
  }

  RED.nodes.registerType("busq-message-in", MessageIn);
};
