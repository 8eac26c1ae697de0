// A job's life. What all clients do alike is tested in bench/e2e/scenarios.

import assert from "node:assert/strict";
import { once } from "node:events";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../src/index.js";
import { makeMessage } from "../src/testing.js";
import { startCluster, until } from "../testing/cluster.js";
import { startProxy } from "../testing/proxy.js";

const hang = () => new Promise(() => {});

describe("a job", { concurrency: true }, () => {
  let cluster;
  let client;
  before(async () => {
    cluster = await startCluster({ size: 1 });
    client = connect({ after() {} });
  });
  after(async () => {
    await client.close();
    await cluster.stop();
  });

  function connect(t, options) {
    const made = new Client({ url: cluster.url, token: cluster.adminToken, onError() {}, ...options });
    t.after(() => made.close());
    return made;
  }

  async function lastStatus(id) {
    let last;
    for await (const status of client.follow(id)) last = status;
    return last;
  }

  test("that reaches maxRunMs is told so, and its next attempt resumes from its progress", async () => {
    const causes = [];
    const { id } = await client.ask("limited", null, { maxRunMs: 1000 });
    client.work("limited", async (message, { signal }) => {
      if (message.lastProgress) return message.lastProgress;
      void message.progress({ payload: "half" });
      await once(signal, "abort");
      causes.push(signal.reason.code);
      throw signal.reason;
    });
    const { state, attempts, result, raw } = await lastStatus(id);
    assert.deepEqual([state, attempts, result, raw, causes], ["done", 2, { payload: "half" }, '{"payload":"half"}', ["max_run"]]);
  });

  test("is told of its cancel among more jobs than one watch covers, and no other is", async () => {
    const drafts = Array.from({ length: 550 }, () => ({ subject: "many" }));
    const ids = [...(await client.pushBatch(drafts)), ...(await client.pushBatch(drafts))];
    const signals = new Map();
    const handle = ({ id }, { signal }) => once(signals.set(id, signal).get(id), "abort").then(() => signal.throwIfAborted());
    const worker = client.work("many", handle, { concurrency: ids.length, drainMs: 0 });
    await until(() => signals.size === ids.length);
    const chosen = [ids[0], ids.at(-1)];
    for (const id of chosen) await client.cancel(id);
    for (const id of chosen) assert.equal((await lastStatus(id)).state, "cancelled");
    assert.deepEqual(ids.filter((id) => signals.get(id).aborted), chosen);
    await worker.close();
  });

  test("that ends at once is never watched", async (t) => {
    const proxy = await startProxy(t, cluster.url);
    const ids = await client.pushBatch(Array.from({ length: 20 }, () => ({ subject: "short" })));
    const worker = connect(t, { url: proxy.url }).work("short", () => {});
    await lastStatus(ids.at(-1));
    await worker.close();
    assert.equal(proxy.calls.includes("POST /v1/locks/watch"), false);
  });

  test("that its handler finishes by its receipt is not told that it is lost", async () => {
    await client.push("own");
    const aborted = await new Promise((resolve) => {
      client.work("own", async ({ receipt }, { signal }) => {
        await sleep(600); // by now it is watched
        await client.delete(receipt);
        await sleep(600);
        resolve(signal.aborted);
      });
    });
    assert.equal(aborted, false);
  });

  test("whose handler ignores its cancel loses its lock and keeps its slot, until the worker ends as stuck", async () => {
    const ids = await client.pushBatch([{ subject: "deaf" }, { subject: "deaf" }]);
    const worker = client.work("deaf", hang, { graceMs: 200 });
    await until(async () => (await client.status(ids[0])).state === "locked");
    await client.cancel(ids[0]);
    assert.equal((await worker.closed).code, "handlers_stuck");
    assert.deepEqual([(await client.status(ids[0])).state, (await client.status(ids[1])).state], ["cancelled", "ready"]);
  });

  test("that a device puts off is released before maxRunMs, with its handler's reason", async (t) => {
    const { token } = await cluster.issue({ role: "device" });
    const id = await client.push("jamming", null, { maxAttempts: 5, maxRunMs: 3000 });
    connect(t, { token }).work("jamming", () => Promise.reject(new Error("jammed")));
    assert.equal((await lastStatus(id)).reason, "jammed");
  });

  test("waits for its children, which merged pushes may add", async () => {
    const [parent] = await client.pushBatch([{ subject: "publish", children: 3 }, { subject: "sizes", parent: 0 }]);
    const pushes = [parent, 0, parent].map((each) => client.push("sizes", null, { parent: each }).catch(({ code }) => code));
    assert.equal((await Promise.all(pushes))[1], "invalid_request");
    assert.deepEqual((await client.children(parent)).messages.map((child) => child.parent), [parent, parent, parent]);
    await client.take("sizes", { max: 3 });
    const [message] = await client.lock("publish", { waitMs: 20_000 });
    assert.deepEqual(message.children, { total: 3, done: 3, failed: 0 });
  });

  test("outside a worker stores its progress at once, and keeps its lease", async () => {
    const id = await client.push("manual");
    const [message] = await client.lock("manual");
    const lockedUntil = await message.extend({ leaseMs: 7_200_000 });
    await message.progress([1, 2]);
    assert.deepEqual([(await client.status(id)).progress, message.lockedUntil >= lockedUntil], [[1, 2], true]);
    assert.throws(() => message.progress("é".repeat(512)), { code: "invalid_request", message: /at most 1024 bytes/ });
  });

  test("gets its limit from a policy, and counts in its queue's figures", async () => {
    assert.equal((await client.setPolicy("counted", { maxRunMs: 60_000 })).maxRunMs, 60_000);
    await client.push("counted");
    const [{ runUntil, lockedUntil }] = await client.lock("counted");
    assert.deepEqual(runUntil, lockedUntil);
    const minute = (await client.queueStats("counted")).find(({ pushed }) => pushed === 1);
    assert.deepEqual([minute.at instanceof Date, typeof minute.waitMs.p99], [true, "number"]);
    assert.equal((await client.listStats({ pattern: "counted" })).queues[0].pushed, 1);
  });

  test("is relayed in a run, with a checkpoint that refuses a second copy", async () => {
    await client.pushBatch([1, 2].map((payload) => ({ subject: "outbox", payload, entity: "pump", hops: 2 })));
    const run = await client.lock("outbox", { run: true, consumer: "relay", max: 2 });
    assert.deepEqual(run.map(({ payload, hops }) => [payload, hops]), [[1, 2], [2, 2]]);
    const checkpoint = { name: "relay", version: 0, value: { payload: run[0].id } };
    const ids = await client.pushBatch([{ subject: "inbox" }], { checkpoint, requests: true });
    await assert.rejects(client.pushBatch([{ subject: "inbox" }], { checkpoint }), { code: "changed" });
    const stored = await client.checkpoint("relay");
    assert.deepEqual([stored.version, stored.value, stored.ids, (await client.answer(ids[0])).answered], [1, checkpoint.value, ids, false]);
    await client.setCheckpoint({ name: "relay", version: 1, value: "second" });
    assert.equal((await client.checkpoints()).checkpoints[0].version, 2);
    await client.deleteCheckpoint("relay");
    assert.equal((await client.checkpoint("relay")).version, 0);

    await run[0].extend({ detach: true });
    await run[1].release({ at: new Date(Date.now() + 3_600_000), count: false });
    assert.equal((await client.status(run[1].id)).state, "delayed");
  });

  test("keeps its progress through an import", async () => {
    const [id] = await client.importBatch([{ subject: "imported", progress: { row: 7 } }]);
    assert.deepEqual((await client.findMessage(id)).lastProgress, { row: 7 });
  });

  test("is worked through a rotation of the worker's token", async (t) => {
    let { token } = await cluster.issue({ name: "pump" });
    const rotator = connect(t, { token });
    connect(t, { token: () => token }).work("rotated", ({ by }) => by);
    await until(async () => (await client.consumers({ pattern: "rotated" })).consumers[0].waiting === 1);
    const secret = await rotator.rotateToken(undefined, { overlapMs: 0 });
    await until(async () => (await client.consumers({ pattern: "rotated" })).consumers[0].waiting === 0);
    token = secret;
    const { payload, by } = await rotator.ask("rotated", null, { waitMs: 20_000 });
    assert.deepEqual([payload, by], ["pump", "pump"]);
  });
});

test("a test message records its progress, and can be cancelled", async () => {
  const message = makeMessage(null, { lastProgress: 3 });
  await message.progress(message.lastProgress + 1);
  message.cancel();
  assert.deepEqual([message.reported, message.signal.reason.code], [[4], "cancelled"]);
  const lost = makeMessage(null);
  lost.cancel("max_run");
  await assert.rejects(lost.delete(), { code: "lock_lost" });
});
