// Real busq processes for the Node.js suites: on loopback, in a folder of their own, and gone when the tests are.

import { execFileSync, spawn } from "node:child_process";
import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const CHECKOUT = resolve(import.meta.dirname, "../../../..");
const PATIENCE_MS = 60_000;
// Ports are claimed in blocks, as in raft/porttest, so that nothing takes one while its node is down.
const FIRST_PORT = 15_000;
const BLOCK_PORTS = 100;
const BLOCK_COUNT = 170;

/** Resolves with the first truthy result of `check`. A throw counts as "not yet". */
export async function until(check, what = String(check)) {
  let cause;
  for (const giveUpAt = Date.now() + PATIENCE_MS; Date.now() < giveUpAt; await sleep(25)) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
  }
  throw new Error(`gave up waiting for ${what}`, { cause });
}

/** Resolves with a server that listens on the port, or with nothing if the port is taken. */
async function listen(port) {
  const server = createServer().listen(port, "127.0.0.1");
  return once(server, "listening").then(() => server, () => undefined);
}

async function* ports() {
  for (;;) {
    const first = FIRST_PORT + randomInt(BLOCK_COUNT) * BLOCK_PORTS;
    const claim = await listen(first);
    if (!claim) continue;
    claim.unref();
    for (let port = first + 1; port < first + BLOCK_PORTS; port++) {
      const probe = await listen(port);
      if (!probe) continue;
      await once(probe.close(), "close");
      yield port;
    }
  }
}

const unused = ports();

export const freePort = async () => (await unused.next()).value;

/** BUSQ_BIN, or else bin/busq in the checkout, brought up to date. */
function binary() {
  if (process.env.BUSQ_BIN) return resolve(process.env.BUSQ_BIN);
  execFileSync("go", ["build", "-buildvcs=false", "-o", "bin/busq", "./cmd/busq"], { cwd: CHECKOUT, env: { ...process.env, CGO_ENABLED: "0" } });
  return join(CHECKOUT, "bin/busq");
}

class Node {
  #command;
  #process;

  constructor(id, port, command) {
    this.id = id;
    this.url = `http://127.0.0.1:${port}`;
    this.#command = command;
  }

  get running() {
    return this.#process?.exitCode === null && this.#process.signalCode === null;
  }

  /** Starts the process, and resolves once the node is ready. */
  async start() {
    const { program, flags, env, log } = this.#command;
    const output = openSync(log, "a");
    this.#process = spawn(program, flags, { env, stdio: ["ignore", output, output] });
    closeSync(output);
    await once(this.#process, "spawn");
    await until(async () => !this.running || (await fetch(`${this.url}/readyz`)).ok, `${this.id} to be ready`);
    if (!this.running) throw new Error(`${this.id} ended while starting:\n${readFileSync(log, "utf8")}`);
  }

  /** For SIGSTOP and SIGCONT. */
  signal(name) {
    this.#process?.kill(name);
  }

  async kill() {
    if (!this.running) return;
    this.signal("SIGKILL");
    await once(this.#process, "exit");
  }
}

/**
 * Starts `size` nodes and resolves, once all are ready, with
 * `{nodes, urls, url, adminToken, call(method, path, body), issue(fields), leader(), stop()}`.
 */
export async function startCluster({ size = 3, flags = [] } = {}) {
  const program = binary();
  const folder = mkdtempSync(join(tmpdir(), "busq-"));
  const adminToken = randomBytes(24).toString("hex");
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("BUSQ_"));
  const env = {
    ...Object.fromEntries(inherited),
    BUSQ_ADMIN_TOKEN: adminToken,
    BUSQ_CLUSTER_SECRET: randomBytes(24).toString("hex"),
    BUSQ_BROADCASTS: "true", // so that tests can use both of the bus's scopes
  };

  const members = [];
  for (let n = 1; n <= size; n++) members.push({ id: `n${n}`, port: await freePort(), peer: `127.0.0.1:${await freePort()}` });
  const peers = members.map(({ id, peer }) => `${id}=${peer}`).join(",");
  const nodes = members.map(({ id, port, peer }) => {
    const own = ["serve", "--id", id, "--data", join(folder, id), "--listen", `127.0.0.1:${port}`];
    if (size > 1) own.push("--peer-listen", peer, "--peers", peers);
    return new Node(id, port, { program, flags: [...own, ...flags], env, log: join(folder, `${id}.log`) });
  });

  const abandon = () => nodes.forEach((node) => node.signal("SIGKILL"));
  process.once("exit", abandon);

  /** Calls a running node as the admin. */
  async function call(method, path, body) {
    const { url } = nodes.find((node) => node.running);
    const response = await fetch(url + path, { method, headers: { Authorization: `Bearer ${adminToken}` }, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  }

  async function stop() {
    await Promise.all(nodes.map((node) => node.kill()));
    process.off("exit", abandon);
    rmSync(folder, { recursive: true, force: true });
  }

  try {
    await Promise.all(nodes.map((node) => node.start()));
  } catch (error) {
    await stop();
    throw error;
  }
  const urls = nodes.map((node) => node.url);
  return {
    nodes,
    urls,
    url: urls.join(","),
    adminToken,
    call,
    /** Resolves with `{id, token}`; a service's, unless the fields say otherwise. */
    issue: (fields = {}) => call("POST", "/v1/tokens", { name: "test", role: "service", ...fields }),
    leader: () =>
      until(async () => {
        const { leader } = await call("GET", "/v1/cluster");
        return nodes.find((node) => node.id === leader && node.running);
      }, "a leader"),
    stop,
  };
}
