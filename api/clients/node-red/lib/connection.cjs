// A node's connection to busq through its config node: the client that they share, and the node's status dot.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");

/** @import { Node, Red, Server, Status } from "./red" */

/** How long a receiving node waits to try again after busq refused it or could not be reached. */
const RETRY_PAUSE_MS = 2000;

/** @param {unknown} error @returns {Status} */
function faultStatus(error) {
  const { code, message } = Object(error);
  return { fill: "red", shape: "ring", text: typeof code === "string" ? code.replaceAll("_", " ") : message };
}

/** @param {Node | null | undefined} server */
function clientOf(server) {
  const client = /** @type {Server | null} */ (server)?.client;
  if (!client) throw new Error("no usable busq server: choose one in the node, and give it URLs and a token");
  return client;
}

class Connection {
  #node;
  /** Kept, because Node-RED no longer finds a config node by its id once a deployment has begun. */
  #server;
  #closing = new AbortController();
  /** @type {Status} */
  #nodeStatus = { fill: "green", shape: "dot", text: "connected" };
  #shown = "";

  /** @param {Red} RED @param {Node} node @param {string} serverId */
  constructor(RED, node, serverId) {
    this.#node = node;
    this.#server = /** @type {Server | null} */ (RED.nodes.getNode(serverId));
    this.#server?.on("health", this.#updateStatus);
    node.on("close", () => {
      this.#closing.abort();
      this.#server?.off("health", this.#updateStatus);
    });
    this.#updateStatus();
  }

  get client() {
    return clientOf(this.#server);
  }

  /** Aborted when the node closes. */
  get signal() {
    return this.#closing.signal;
  }

  /** Sets what the dot shows while the connection is sound. @param {Status["fill"]} fill @param {string} text */
  show(fill, text) {
    this.#nodeStatus = { fill, shape: fill === "yellow" ? "ring" : "dot", text };
    this.#updateStatus();
  }

  /**
   * Calls `step` again and again until the node closes. A failure shows on the dot, and is logged
   * when it is not the same as the last.
   * @param {() => Promise<unknown>} step
   */
  async repeat(step) {
    let last = "";
    while (!this.signal.aborted) {
      try {
        await step();
        last = "";
      } catch (error) {
        if (this.signal.aborted) return;
        this.#nodeStatus = faultStatus(error);
        this.#updateStatus();
        const { message } = Object(error);
        if (message !== last) this.#node.error(message);
        last = message;
        await sleep(RETRY_PAUSE_MS, undefined, { ref: false });
      }
    }
  }

  #updateStatus = () => {
    const status = this.#server ? (this.#server.trouble ?? this.#nodeStatus) : faultStatus(new Error("no server"));
    if (this.signal.aborted || status.text === this.#shown) return;
    this.#shown = status.text ?? "";
    this.#node.status({ ...status });
  };
}

module.exports = { Connection, clientOf, faultStatus };
