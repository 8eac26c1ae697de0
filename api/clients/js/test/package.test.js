// The packed file, installed outside the checkout as a user would.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, readdir, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { build } from "esbuild";
import { startCluster } from "../testing/cluster.js";

const PACKAGE = join(import.meta.dirname, "..");
const { resolve } = createRequire(import.meta.url);

let cluster;
let cwd;
let env;
let readme;

const run = async (program, ...flags) => (await promisify(execFile)(program, flags, { cwd, env, timeout: 120_000 })).stdout;
const examplesIn = (language) => [...readme.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(([, code]) => code);

before(async () => {
  [cluster, cwd] = await Promise.all([startCluster({ size: 1 }), mkdtemp(join(tmpdir(), "busq-user-"))]);
  env = { PATH: process.env.PATH, HOME: cwd, BUSQ_URL: cluster.url, BUSQ_TOKEN: cluster.adminToken };
  await writeFile(join(cwd, "package.json"), '{"type": "module"}');
  const packed = (await run("npm", "pack", "--offline", "--silent", PACKAGE)).trim();
  await run("npm", "install", "--offline", "--no-audit", `./${packed}`);
  readme = await readFile(join(cwd, "node_modules/busq/README.md"), "utf8");
});
after(() => Promise.all([cluster.stop(), rm(cwd, { recursive: true })]));

test("the packed file runs the README's first example, which then exits by itself", async () => {
  assert.deepEqual((await readdir(join(cwd, "node_modules/busq"))).sort(), ["README.md", "package.json", "src"]);
  await writeFile(join(cwd, "example.js"), examplesIn("js")[0]);
  assert.equal(await run(process.execPath, "example.js"), "{ rpm: 1450 }\n{ order: 7 }\n");
});

test("the README's worker does a job, and exits on SIGTERM", async (t) => {
  await writeFile(join(cwd, "worker.js"), examplesIn("js")[1]);
  await cluster.call("POST", "/v1/queues/orders.new/messages", { order: 8 });
  const worker = spawn(process.execPath, ["worker.js"], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => worker.kill("SIGKILL"));
  assert.equal(String(await once(worker.stdout, "data")), "{ order: 8 }\n");
  worker.kill("SIGTERM");
  assert.deepEqual(await once(worker, "exit"), [0, null]);
  const { ready, locked } = await cluster.call("GET", "/v1/queues/orders.new");
  assert.deepEqual([ready, locked], [0, 0]);
});

test("TypeScript checks payloads, and the README's unit test passes", async () => {
  await writeFile(join(cwd, "unit.ts"), examplesIn("ts")[0]);
  await writeFile(
    join(cwd, "typed.ts"),
    `import { Client } from "busq";
    const client = new Client();
    client.work<{ width: number }>("a", ({ payload }) => payload.width.toFixed());
    client.work("a", ({ payload }) => payload.anything);
    await client.pushBatch([{ subject: "a", payload: 1 }, { subject: "b", payload: "mixed" }]);
    // @ts-expect-error
    client.work<{ width: number }>("a", ({ payload }) => payload.height);
    // @ts-expect-error
    await client.push<{ width: number }>("a", { width: "wide" });
    // @ts-expect-error
    await client.pushBatch<number>([{ subject: "a", payload: "text" }]);
    // @ts-expect-error
    (await client.request<number>("a")).length;`,
  );
  const types = ["--typeRoots", dirname(dirname(resolve("@types/node/package.json"))), "--types", "node"];
  await run(process.execPath, resolve("typescript/bin/tsc"), "--strict", "--module", "nodenext", "--target", "es2022", ...types, "unit.ts", "typed.ts");
  assert.equal(await run(process.execPath, "unit.js"), "");
});

test("a bundler needs nothing else to build the client for a browser", async () => {
  const stdin = { contents: 'export * from "busq";', resolveDir: cwd };
  const { warnings, metafile } = await build({ stdin, bundle: true, platform: "browser", write: false, metafile: true });
  assert.deepEqual([warnings, Object.values(metafile.outputs)[0].imports], [[], []]);
});
