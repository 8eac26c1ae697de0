// The client in Node.js, on a real node.

import assert from "node:assert/strict";
import { once } from "node:events";
import { after, before, describe, test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { startCluster, until } from "../testing/cluster.js";
import { FRAGILE_PAYLOADS } from "../testing/payloads.js";
import { Client, raw } from "../src/index.js";

describe("the client", { concurrency: true }, () => {
  let cluster;
  before(async () => (cluster = await startCluster({ size: 1 })));
  after(() => cluster.stop());

  let projects = 0;
  /** A client in a project of its own, which hears no other. */
  async function connect(t, fields = {}, options = {}) {
    const { token } = await cluster.issue({ project: `p${++projects}`, broadcasts: false, ...fields });
    const client = new Client({ url: cluster.url, token, ...options });
    t.after(() => client.close());
    return client;
  }
  const stateOf = (client, subject) => client.call("GET", `/v1/queues/${subject}`);

  test("keeps a payload's text through the queue, the bus and a reply", async (t) => {
    const client = await connect(t);
    await client.respond("echo", (message) => raw(message.raw));
    for (const text of FRAGILE_PAYLOADS) {
      await client.push("kept", raw(text));
      assert.equal((await client.take("kept"))[0].raw, text);
      assert.equal((await client.requestReply("echo", raw(text))).raw, text);
    }
  });

  test("carries meta that no header could", async (t) => {
    const client = await connect(t);
    for (const meta of [{ city: "Łódź 🚌" }, { Mixed: "two\nlines" }]) {
      await client.push("meta", null, { meta });
      assert.deepEqual((await client.take("meta"))[0].meta, meta);
    }
  });

  test("locks, extends, releases and deletes", async (t) => {
    const client = await connect(t);
    const id = await client.push("jobs", { n: 1 }, { expiryMs: Infinity });
    const [first] = await client.lock("jobs", { leaseMs: 60_000 });
    assert.deepEqual([first.id, first.payload, first.expiresAt], [id, { n: 1 }, null]);
    assert.ok(first.lockedUntil < (await first.extend({ leaseMs: 600_000 })));
    await first.release();
    const [second] = await client.lock("jobs");
    await assert.rejects(first.extend(), { code: "lock_lost", status: 409 });
    assert.deepEqual((await client.extend([first.receipt, second.receipt])).failed, [first.receipt]);
    await client.pushBatch([{ subject: "next" }], { delete: [second] });
    assert.deepEqual((await client.take(">", { max: 10 })).map(({ subject }) => subject), ["next"]);
  });

  test("finds a message by its id, and says what a redrive left dead", async (t) => {
    const client = await connect(t);
    const id = await client.push("old", 1, { expiryMs: 2000 });
    const [{ receipt }] = await client.lock("old");
    await client.release(receipt, { dead: true, reason: "bounced" });
    await client.push("clock", 1, { delayMs: 2000 });
    await client.take("clock", { waitMs: 50_000 });
    const { subject, state, reason, payload } = await client.findMessage(id);
    assert.deepEqual([subject, state, reason, payload], ["old", "dead", "bounced", 1]);
    assert.deepEqual(await client.redrive("old"), { redriven: 0, expired: 1 });
    assert.deepEqual(await client.redrive("old", { ids: [id], expired: true }), { redriven: 1, expired: 0 });
  });

  test("deletes and locks in one call", async (t) => {
    const client = await connect(t);
    const [first, second] = await client.pushBatch([{ subject: "q" }, { subject: "q" }]);
    const [{ receipt }] = await client.lock("q");
    const { messages, failed } = await client.deleteAndLock([receipt, "stale"], "q");
    assert.deepEqual([messages.map(({ id }) => id), failed], [[second], ["stale"]]);
    await assert.rejects(client.findMessage(first), { code: "not_found" });
  });

  test("upgrades the cluster", async (t) => {
    const admin = await connect(t, {}, { token: cluster.adminToken });
    assert.equal(await admin.upgrade(), (await admin.call("GET", "/v1/cluster")).format);
  });

  test("tells an asker at once of a handler's failure, silence or overload", async (t) => {
    const client = await connect(t, {}, { onError() {} });
    await client.respond("fails", () => assert.fail("no such motor"), { name: "motors" });
    await client.respond("silent", () => {});
    await client.respond("unwritable", () => 1n);
    const failure = await client.request("fails").catch((error) => error);
    assert.deepEqual([failure.code, failure.message, failure.details.source.name], ["rejected", "no such motor", "motors"]);
    assert.match(failure.details.traceback, /client\.test\.js/);
    await assert.rejects(client.request("silent"), { code: "no_reply" });
    await assert.rejects(client.request("unwritable"), { code: "no_reply", message: /reply was refused/ });

    let finish;
    await client.respond("slow", () => new Promise((resolve) => (finish = resolve)), { concurrency: 1 });
    const first = client.request("slow", null, { timeoutMs: 60_000 });
    await until(() => finish);
    await assert.rejects(client.request("slow"), { code: "receiver_busy" });
    finish("done");
    assert.equal(await first, "done");
  });

  test("counts hops across an await, so that a loop ends", async (t) => {
    const errors = [];
    const client = await connect(t, {}, { onError: (error) => errors.push(error.code) });
    const hops = [];
    await client.subscribe("loop", async (message) => {
      hops.push(message.hops);
      await nextTurn();
      await client.send("loop");
    });
    await client.send("loop");
    await until(() => errors.length > 0);
    assert.deepEqual([hops, errors], [[0, 1, 2, 3, 4, 5, 6, 7, 8], ["hop_limit"]]);
  });

  test("lets a handler close its own subscription", async (t) => {
    const client = await connect(t);
    const subscription = await client.subscribe("once", () => subscription.close());
    await client.send("once");
    assert.equal(await subscription.closed, undefined);
    assert.equal(await client.send("once"), 0);
  });

  test("shares one subscription among handlers, and a refused pattern silences no other", async (t) => {
    const client = await connect(t, { receive: ["a.>"] }, { onError() {} });
    const patterns = async () => (await client.call("GET", "/v1/subscriptions")).subscriptions.map((each) => each.patterns.toSorted());
    const heard = [];
    const [one, outside, two] = ["a.one", "b", "a.*"].map((pattern) => client.onMessage(pattern, () => heard.push(pattern)));
    await assert.rejects(outside.ready, { code: "forbidden" });
    await Promise.all([one.ready, two.ready]);
    assert.deepEqual(await patterns(), [["a.*", "a.one"]]);
    await client.send("a.one");
    await until(() => heard.length === 2);
    one();
    await until(async () => String(await patterns()) === "a.*");
    two();
    await client.onMessage("a.late", () => heard.push("late")).ready;
    await client.send("a.late");
    await until(() => heard.includes("late"));
    assert.deepEqual(heard, ["a.one", "a.*", "late"]);
  });

  test("ends a subscription, with the cause, when its token is revoked", async (t) => {
    const { id, token } = await cluster.issue();
    const client = new Client({ url: cluster.url, token, onError() {} });
    t.after(() => client.close());
    const subscription = await client.subscribe("revoked", () => {});
    await cluster.call("DELETE", `/v1/tokens/${id}`);
    assert.equal((await subscription.closed).code, "unauthorized");
  });

  test("keeps a token that is not one out of its errors", async () => {
    const client = new Client({ url: cluster.url, token: "sec\nret" });
    await assert.rejects(client.send("a"), (error) => error.code === "unauthorized" && !error.stack.includes("sec\nret"));
  });

  test("works past a lease, retries a failure and answers a queued request", async (t) => {
    const client = await connect(t);
    const eventsOf = async (id) => (await client.call("GET", `/v1/messages/${id}/history`)).events;
    const { id, answered } = await client.ask("sums", [1, 2]);
    assert.equal(answered, false);
    client.work("sums", async ({ attempts, payload: [a, b] }) => {
      if (attempts === 1) throw new Error("not yet");
      await until(async () => (await eventsOf(id)).filter(({ type }) => type === "extended").length > 3);
      return a + b;
    }, { leaseMs: 1500 });
    assert.deepEqual(await client.answer(id, { waitMs: 60_000 }), { id, answered: true, by: "test", payload: 3, raw: "3" });
    assert.equal((await eventsOf(id)).find(({ type }) => type === "released").reason, "not yet");
  });

  test("holds no more than a worker's concurrency, and finishes what it holds on closing", async (t) => {
    const client = await connect(t);
    await client.pushBatch(Array.from({ length: 5 }, () => ({ subject: "held" })));
    const finishers = [];
    const worker = client.work("held", () => new Promise((resolve) => finishers.push(resolve)), { concurrency: 2 });
    await until(() => finishers.length === 2);
    const closing = worker.close();
    for (const finish of finishers) finish();
    await closing;
    const { ready, locked } = await stateOf(client, "held");
    assert.deepEqual({ ready, locked }, { ready: 3, locked: 0 });
  });

  test("leaves alone a message that its handler set aside", async (t) => {
    const client = await connect(t);
    await client.push("poison");
    const worker = client.work("poison", (message) => message.release({ dead: true }));
    await until(async () => (await stateOf(client, "poison")).dead === 1);
    await worker.close();
    assert.equal((await stateOf(client, "poison")).dead, 1);
  });

  test("aborts a handler's signal when its lock is lost", async (t) => {
    const client = await connect(t, {}, { onError() {} });
    await client.push("stolen");
    let cause;
    client.work("stolen", async ({ id }, { signal }) => {
      await Promise.all([once(signal, "abort"), client.call("DELETE", `/v1/queues/stolen/messages/${id}`, { query: { force: true } })]);
      cause = signal.reason;
    }, { leaseMs: 1000 });
    assert.equal((await until(() => cause)).code, "lock_lost");
  });

  test("gives up a wait when its signal aborts or the client closes", async (t) => {
    const client = await connect(t);
    await assert.rejects(client.take("never", { waitMs: 60_000, signal: AbortSignal.timeout(50) }), { name: "TimeoutError" });
    await Promise.all([assert.rejects(client.lock("never", { waitMs: 60_000 }), { code: "closed" }), client.close()]);
  });
});
