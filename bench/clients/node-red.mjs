// Times one row for busq's nodes in a Node-RED runtime that has no editor, and prints messages a second.
//
//	node node-red.mjs busq ROW SECONDS
//
// It reads BUSQ_URL and BUSQ_TOKEN, and uses the Node-RED that api/clients installs for its tests.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "../../api/clients/js/src/index.js";

/** It is 256 bytes as JSON. */
const PAYLOAD = { text: "x".repeat(245) };
const FILL_BATCH = 1000;
const WARM_UP_SHARE = 0.25;
/** A worker's backlog has this many messages for each second of the run. */
const BACKLOG_PER_SECOND = 10_000;

const NODES = fileURLToPath(new URL("../../api/clients/node-red/", import.meta.url));
const RED = createRequire(NODES)("node-red");
const subject = `bench-${randomUUID()}`;
const client = new Client();
const folder = await mkdtemp(join(tmpdir(), "busq-node-red-"));

/** Starts a flow. Each message that reaches the node "count" calls `counted`, and goes on to the node "next". */
async function start(nodes, counted) {
  const flow = [
    ...nodes,
    { id: "count", type: "function", func: 'global.get("counted")(msg); return msg;', outputs: 1, wires: [["next"]] },
  ];
  const flows = [
    { id: "server", type: "busq-server", urls: "", project: "" },
    { id: "tab", type: "tab" },
    ...flow.map((node) => ({ z: "tab", x: 0, y: 0, wires: [], ...node })),
  ];
  await writeFile(join(folder, "flows.json"), JSON.stringify(flows));
  const fail = ({ level, msg }) => {
    if (level > RED.log.ERROR) return;
    console.error(msg);
    process.exit(1);
  };
  RED.init({
    userDir: folder,
    flowFile: "flows.json",
    nodesDir: NODES,
    httpAdminRoot: false,
    httpNodeRoot: false,
    credentialSecret: false,
    telemetry: { enabled: false, updateNotification: false },
    externalModules: { autoInstall: false },
    functionGlobalContext: { counted },
    logging: { console: { level: "off" }, errors: { level: "error", handler: () => fail } },
  });
  const started = once(RED.events, "flows:started");
  await RED.start();
  await started;
}

/** Keeps that many messages inside one node, and counts those that it completes. */
async function repeat(seconds, atOnce, node) {
  const waiting = new Map();
  const complete = { id: "complete", type: "complete", scope: ["timed"], wires: [["count"]] };
  await start([{ id: "timed", server: "server", subject, ...node }, complete], (msg) => waiting.get(msg.loop)());
  const timed = RED.nodes.getNode("timed");
  async function measure(milliseconds) {
    const startedAt = performance.now();
    let calls = 0;
    async function run(_, loop) {
      while (performance.now() - startedAt < milliseconds) {
        await new Promise((resolve) => {
          waiting.set(loop, resolve);
          timed.receive({ payload: PAYLOAD, loop });
        });
        calls++;
      }
    }
    await Promise.all(Array.from({ length: atOnce }, run));
    return (1000 * calls) / (performance.now() - startedAt);
  }
  await measure(1000 * seconds * WARM_UP_SHARE);
  return measure(1000 * seconds);
}

/** Times queue in, wired to queue done, on all but the start of a backlog. */
async function drain(seconds, limit) {
  const backlog = Math.ceil((seconds * BACKLOG_PER_SECOND) / FILL_BATCH) * FILL_BATCH;
  const warmUp = backlog * WARM_UP_SHARE;
  for (let pushed = 0; pushed < backlog; pushed += FILL_BATCH) {
    await client.pushBatch(Array.from({ length: FILL_BATCH }, () => ({ subject, payload: PAYLOAD })));
  }
  const nodes = [
    { id: "in", type: "busq-queue-in", server: "server", pattern: subject, mode: "lock", lease: "10m", limit, wires: [["count"]] },
    { id: "next", type: "busq-queue-done", action: "delete", delay: "" },
  ];
  let handled = 0;
  let startedAt;
  return new Promise((resolve, reject) => {
    start(nodes, () => {
      handled++;
      if (handled === warmUp) startedAt = performance.now();
      if (handled === backlog) resolve((1000 * (backlog - warmUp)) / (performance.now() - startedAt));
    }).catch(reject);
  });
}

const push = { type: "busq-queue-push", expiry: "", delay: "" };
const rows = {
  "push-serial": (seconds) => repeat(seconds, 1, push),
  "push-50": (seconds) => repeat(seconds, 50, push),
  "work-50": (seconds) => drain(seconds, 50),
  "send-50": (seconds) => repeat(seconds, 50, { type: "busq-message-out", scope: "all", mode: "send", timeout: 5000 }),
};

const [system, row, seconds] = process.argv.slice(2);
try {
  if (system !== "busq" || !Object.hasOwn(rows, row) || !(Number(seconds) > 0)) {
    throw new Error(`usage: node node-red.mjs busq ${Object.keys(rows).join("|")} SECONDS`);
  }
  const rate = await rows[row](Number(seconds));
  await RED.stop();
  await client.purge(subject, { state: "all" });
  console.log(Math.round(rate));
} finally {
  await client.close();
  await rm(folder, { recursive: true });
}
// Node-RED leaves timers behind.
process.exit(0);
