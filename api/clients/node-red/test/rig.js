// One busq and one Node-RED for a file's tests, and the words to describe flows in. The tests talk to
// busq over plain HTTP, so that what they see does not pass through the client under test.
import { randomUUID } from "node:crypto";
import { after } from "node:test";
import { startCluster, until } from "../../js/testing/cluster.js";
import { startNodeRed } from "./node-red.js";

/** @typedef {{type: string, id?: string, wires?: string[][], [field: string]: unknown}} Spec */

/** Long enough never to pass on a busy machine: an answer within it came from the flow. */
const LONG_TIMEOUT = "50s";

/** @param {string} type @param {object} defaults @returns {(fields?: object) => Spec} */
const kind = (type, defaults) => (fields) => ({ type, ...defaults, ...fields });

const server = "server";
export const messageIn = kind("busq-message-in", { server, broadcasts: true, group: "", limit: 100, reportEnd: true });
export const messageOut = kind("busq-message-out", { server, subject: "", scope: "all", mode: "send", timeout: 50_000 });
export const reply = kind("busq-message-reply", { outcome: "ok", text: "" });
export const queuePush = kind("busq-queue-push", { server, subject: "", expiry: "", delay: "" });
export const queueIn = kind("busq-queue-in", { server, mode: "lock", lease: "10m", limit: 10 });
export const queueDone = kind("busq-queue-done", { action: "delete", delay: "" });
export const queueProgress = kind("busq-queue-progress", { property: "payload" });
export const queueStatus = kind("busq-queue-status", { server, action: "status", property: "busq.pushedId" });
export const caught = kind("catch", { scope: null });

/** @param {string} func @param {object} [fields] @returns {Spec} */
export const code = (func, fields) => ({ type: "function", func, outputs: 1, ...fields });

/** Logs each message that reaches it, for `seen` to find. @param {string} name */
export const probe = (name) => code(`node.log("probe ${name} " + JSON.stringify(msg));`);

/** Holds each message until `open(name)` is called. @param {string} name */
export const gate = (name) =>
  code(`node.log("probe ${name} " + JSON.stringify(msg));
    while (!global.get("open-${name}")) await new Promise((wake) => setTimeout(wake, 10));
    return msg;`);

/** Wires nodes one after another. @param {...Spec} nodes @returns {Spec[]} */
export function chain(...nodes) {
  const ids = nodes.map((node) => node.id ?? randomUUID());
  return nodes.map((node, at) => ({ wires: [ids.slice(at + 1, at + 2)], x: 100, y: 100, ...node, id: ids[at] }));
}

/** @param {number} [size] How many busq nodes to start. */
export async function startRig(size = 1) {
  const cluster = await startCluster({ size });
  after(() => cluster.stop());

  /**
   * @param {string} method
   * @param {string} path
   * @param {unknown} [body] Sent as it is if a Buffer, else as JSON.
   * @param {{project?: string, url?: string}} [where]
   */
  async function call(method, path, body, { project = "default", url = cluster.urls[0] } = {}) {
    const response = await fetch(`${url}/v1/${path}`, {
      method,
      headers: { Authorization: `Bearer ${cluster.adminToken}`, "Busq-Project": project },
      body: Buffer.isBuffer(body) ? body.toString() : JSON.stringify(body),
    });
    return JSON.parse((await response.text()) || "null");
  }

  const { token } = await call("POST", "tokens", { name: "flows", role: "device", project: "default" });
  const red = await startNodeRed({ BUSQ_URL: cluster.urls.join(","), BUSQ_TOKEN: token }, [
    { id: server, type: "busq-server", urls: "", project: "" },
    { id: "gates", type: "tab" },
    ...chain(
      { type: "http in", method: "post", url: "/open/:name" },
      code('global.set("open-" + msg.req.params.name, true); return msg;'),
      { type: "http response" },
    ).map((node) => ({ ...node, z: "gates" })),
  ]);
  after(() => red.stop());

  /** @param {string} [url] @returns {Promise<{patterns: string[]}[]>} */
  const subscriptions = async (url) => (await call("GET", "subscriptions", undefined, { url })).subscriptions ?? [];

  /** The messages that have reached a probe or a gate. @param {string} name */
  const seen = (name) => [...red.log().matchAll(new RegExp(`probe ${name} (.*)\n`, "g"))].map((line) => JSON.parse(line[1]));

  /** Waits until every Message In among `nodes` listens. @param {Spec[]} nodes @param {string} [url] */
  async function listening(nodes, url) {
    const wanted = nodes.filter((node) => node.type === "busq-message-in" && node.server === server).map((node) => node.pattern);
    await until(async () => {
      const found = (await subscriptions(url)).flatMap((subscription) => subscription.patterns);
      return wanted.every((pattern) => found.filter((it) => it === pattern).length >= wanted.filter((it) => it === pattern).length);
    }, `subscriptions to ${wanted}`);
  }

  return {
    cluster,
    red,
    call,
    seen,
    listening,
    subscriptions,
    /** Adds a tab with these nodes, and resolves to its id. @param {...Spec[]} chains @returns {Promise<string>} */
    async deploy(...chains) {
      const nodes = chains.flat();
      const { id } = await red.admin("POST", "/flow", { label: "test", nodes });
      await listening(nodes);
      return id;
    },
    /** @param {string} subject @param {unknown} [payload] */
    ask: (subject, payload, timeout = LONG_TIMEOUT) => call("POST", `bus/${subject}/request?timeout=${timeout}`, payload),
    /** Waits for `count` messages at a probe. @param {string} name */
    arrivals: (name, count = 1) => until(() => (seen(name).length >= count ? seen(name) : undefined), `${count} at ${name}`),
    /** @param {string} name */
    open: (name) => red.admin("POST", `/open/${name}`),
  };
}
