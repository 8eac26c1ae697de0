// The packed file, installed outside the checkout as a user would.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readFile, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { startCluster } from "../testing/cluster.js";

const PACKAGE = join(import.meta.dirname, "..");

test("the packed file runs the README's first example, which then exits by itself", async (t) => {
  const [cluster, cwd] = await Promise.all([startCluster({ size: 1 }), mkdtemp(join(tmpdir(), "busq-user-"))]);
  t.after(() => Promise.all([cluster.stop(), rm(cwd, { recursive: true })]));
  const env = { PATH: process.env.PATH, HOME: cwd, BUSQ_URL: cluster.url, BUSQ_TOKEN: cluster.adminToken };
  const run = async (program, ...flags) => (await promisify(execFile)(program, flags, { cwd, env, timeout: 60_000 })).stdout;

  await writeFile(join(cwd, "package.json"), '{"type": "module"}');
  const packed = (await run("npm", "pack", "--offline", "--silent", PACKAGE)).trim();
  await run("npm", "install", "--offline", "--no-audit", `./${packed}`);
  assert.deepEqual((await readdir(join(cwd, "node_modules/busq"))).sort(), ["README.md", "package.json", "src"]);
  const [, example] = /```js\n(.*?)```/s.exec(await readFile(join(cwd, "node_modules/busq/README.md"), "utf8"));
  await writeFile(join(cwd, "example.js"), example);
  assert.equal(await run(process.execPath, "example.js"), "{ rpm: 1450 }\n{ order: 7 }\n");
});
