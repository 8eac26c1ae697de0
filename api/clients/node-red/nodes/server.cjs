// The config node. It owns the client that its nodes share, and checks on the connection for their dots.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { loadClient } = require("../lib/client.cjs");
const { othersClosed } = require("../lib/closing.cjs");
const { textOf } = require("../lib/fields.cjs");
const { faultStatus } = require("../lib/connection.cjs");
const { releaseLeftoverLocks } = require("../lib/leftover-locks.cjs");
const { trackRuns } = require("../lib/tracker.cjs");

/** @import { Client } from "busq" */
/** @import { Red, Server, Status } from "../lib/red" */

const CHECK_INTERVAL_MS = 5000;
/** Long enough for the client to pass over a silent node. */
const CHECK_TIMEOUT_MS = 4000;

/** @param {Client} client @returns {Promise<Status | undefined>} */
async function troubleWith(client) {
  const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
  try {
    await client.call("GET", "/v1/whoami", { signal });
    return undefined;
  } catch (error) {
    return faultStatus(signal.aborted ? new Error("unreachable") : error);
  }
}

/** @param {Server} server @param {Client} client @param {AbortSignal} signal */
async function watch(server, client, signal) {
  while (!signal.aborted) {
    server.trouble = await troubleWith(client);
    server.emit("health");
    await sleep(CHECK_INTERVAL_MS, undefined, { ref: false });
  }
}

/** @param {Red} RED */
module.exports = async (RED) => {
  const { Client } = await loadClient();
  trackRuns(RED.hooks);

  /** @this {Server} @param {{urls?: string, project?: string}} config */
  function ServerNode(config) {
    RED.nodes.createNode(this, config);
    this.setMaxListeners(0);
    try {
      const url = textOf(config.urls) || undefined;
      // The environment's token goes only to the environment's URLs, never to those of an imported flow.
      const token = textOf(this.credentials?.token) || undefined;
      const usesEnvironment = !url && (process.env.BUSQ_TOKEN || process.env.BUSQ_TOKEN_FILE);
      if (!token && !usesEnvironment) {
        throw new Error("no token: type one in, or leave URLs empty too and set BUSQ_URL, and BUSQ_TOKEN or BUSQ_TOKEN_FILE");
      }
      this.client = new Client({ url, token, project: textOf(config.project) || undefined });
    } catch (error) {
      this.trouble = faultStatus(new Error("server not set up"));
      this.error(Object(error).message);
      return;
    }
    const { client } = this;
    const closing = new AbortController();
    this.trouble = { fill: "yellow", shape: "ring", text: "connecting" };
    void watch(this, client, closing.signal);
    this.on("close", async (/** @type {() => void} */ done) => {
      closing.abort();
      await othersClosed();
      await releaseLeftoverLocks(client);
      await client.close();
      done();
    });
  }

  RED.nodes.registerType("busq-server", ServerNode, { credentials: { token: { type: "password" } } });
};
