// Concurrent calls share HTTP calls, and each still gets what it would get alone.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { startCluster, until } from "../testing/cluster.js";
import { startProxy } from "../testing/proxy.js";
import { Client } from "../src/index.js";

let cluster;
before(async () => (cluster = await startCluster({ size: 1 })));
after(() => cluster.stop());

let projects = 0;
/** A client in a project of its own, behind a proxy that counts its calls. */
async function connect(t, options) {
  const proxy = await startProxy(t, cluster.url);
  const client = new Client({ url: proxy.url, token: cluster.adminToken, project: `p${++projects}`, ...options });
  t.after(() => client.close());
  return { client, proxy };
}

const range = (length) => Array.from({ length }, (_, index) => index);
const codesOf = async (calls) => (await Promise.allSettled(calls)).map(({ reason }) => reason?.code ?? reason?.name);
const takeAll = (client, subject) => client.take(subject, { max: 1000 });

test("concurrent pushes share a call, keep their order, and get their own ids", async (t) => {
  const { client, proxy } = await connect(t);
  const payloads = range(50).map((n) => (n % 10 === 0 ? Buffer.from([n]) : n));
  const ids = await Promise.all(payloads.map((payload, n) => client.push("q", payload, { meta: { n: `é${n}` } })));
  assert.deepEqual(proxy.calls, ["POST /v1/queues"]);
  const stored = (await takeAll(client, "q")).map(({ id, payload, meta }) => [id, payload, meta.n]);
  assert.deepEqual(stored, payloads.map((payload, n) => [ids[n], payload, `é${n}`]));
});

test("a push that is refused, cannot be encoded or is given up fails alone", async (t) => {
  const { client } = await connect(t);
  await client.setPolicy("q", { maxMessages: 3 });
  const codes = await codesOf([
    client.push("q", 0),
    client.push("q", 1n),
    client.push("q", 2, { priority: NaN }),
    client.push("q", 3, { priority: 99 }),
    client.push("q", "x".repeat(300_000)),
    client.push("q", 5, { signal: AbortSignal.abort("gone") }).catch((reason) => Promise.reject({ code: reason })),
    client.push("q", 6),
    client.push("q", 7),
    client.push("q", 8),
    client.push("other", 9),
  ]);
  const refusals = ["invalid_payload", "invalid_payload", "invalid_request", "too_large", "gone"];
  assert.deepEqual(codes, [undefined, ...refusals, undefined, undefined, "queue_full", undefined]);
  assert.deepEqual((await takeAll(client, "q")).map(({ payload }) => payload), [0, 6, 7]);
});

test("merged pushes keep and replace as they would one after another", async (t) => {
  const { client } = await connect(t);
  const push = (payload, entity, ifWaiting) => client.push("q", payload, { entity, ifWaiting });
  const ids = await Promise.all([push(1, "a", "keep"), push(2, "a", "keep"), push(3, "b", "replace"), push(4, "b", "replace")]);
  assert.equal(ids[1], ids[0]);
  assert.deepEqual((await takeAll(client, "q")).map(({ id, payload }) => [id, payload]), [[ids[0], 1], [ids[3], 4]]);
});

test("a shared call stays within the limits on a batch and on a proxy's body", async (t) => {
  const { client, proxy } = await connect(t);
  await Promise.all(range(2001).map((n) => client.push("small", n)));
  assert.equal(proxy.calls.length, 3);
  await Promise.all(range(12).map(() => client.push("large", "é".repeat(100_000))));
  assert.ok(proxy.largestBody < 1 << 20);
  assert.equal((await client.count("large")).ready, 12);
});

test("merged pushes whose answer is lost are stored once", async (t) => {
  const { client, proxy } = await connect(t);
  proxy.plan("lose");
  const ids = await Promise.all(range(5).map((n) => client.push("q", n)));
  assert.deepEqual((await takeAll(client, "q")).map(({ id }) => id), ids);
});

test("merged pushes that may have been stored are not sent again under new keys", async (t) => {
  const { client, proxy } = await connect(t);
  proxy.plan("lose", 413);
  assert.deepEqual(await codesOf(range(2).map((n) => client.push("q", n))), ["outcome_unknown", "outcome_unknown"]);
  assert.equal((await takeAll(client, "q")).length, 2);
});

test("pushes that wait behind a failing call do not each start their retries afresh", async (t) => {
  const { client, proxy } = await connect(t, { retryForMs: 500 });
  proxy.plan(...range(100).map(() => 502));
  const first = client.push("first").catch((error) => error.code);
  await until(() => proxy.calls.length > 0);
  const later = range(3).map((n) => client.push(`later${n}`, "x".repeat(600_000)));
  assert.deepEqual([await first, ...(await codesOf(later))], range(4).map(() => "outcome_unknown"));
  assert.equal(proxy.calls.filter((call) => call.includes("later2")).length, 1);
});

test("concurrent sends share a call and keep their order, and a refused one fails alone", async (t) => {
  const { client, proxy } = await connect(t);
  const heard = [];
  await client.subscribe("news", ({ payload }) => heard.push(payload));
  assert.deepEqual(await Promise.all([client.send("news", 0), client.send("unheard"), client.send("news", 1)]), [1, 0, 1]);
  assert.equal(proxy.calls.filter((call) => call === "POST /v1/bus").length, 1);
  const codes = await codesOf([client.send("news", 2), client.send("news", "loop", { hops: 9 }), client.send("news", 1n), client.send("news", 3)]);
  assert.deepEqual(codes, [undefined, "hop_limit", "invalid_payload", undefined]);
  await until(() => heard.length === 4);
  assert.deepEqual(heard, [0, 1, 2, 3]);
});

test("concurrent settles with the same options share a call, and a lost lock fails alone", async (t) => {
  const { client, proxy } = await connect(t);
  await client.pushBatch(range(6).map((payload) => ({ subject: "q", payload })));
  const [a, b, c, d, e, f] = await client.lock("q", { max: 6 });
  proxy.calls.length = 0;
  const deadFor = (reason) => ({ dead: true, reason });
  const settles = [a.delete(), client.delete("stale"), b.delete(), c.release(deadFor("x")), d.release(deadFor("x")), e.release(deadFor("y"))];
  assert.deepEqual(await codesOf(settles), [undefined, "lock_lost", undefined, undefined, undefined, undefined]);
  assert.deepEqual(proxy.calls.toSorted(), ["POST /v1/locks/delete", "POST /v1/locks/release", "POST /v1/locks/release"]);
  assert.deepEqual((await client.peek("q", { state: "dead" })).messages.map(({ reason }) => reason).sort(), ["x", "x", "y"]);
  assert.deepEqual(await codesOf([f.release(), f.release()]), [undefined, "lock_lost"]);
});

test("concurrent replies share a call, and each has its own outcome", async (t) => {
  const { client, proxy } = await connect(t);
  const requests = [];
  await client.subscribe("ask", (message) => (requests[message.payload] = message), { requests: true });
  const answers = Promise.allSettled(range(3).map((n) => client.request("ask", n, { timeoutMs: 60_000 })));
  await until(() => requests.filter(Boolean).length === 3);
  const [first, second, third] = requests.map(({ replyTo }) => replyTo);
  await client.reply(first, "early");
  const codes = await codesOf([client.reply(first, "late"), client.reply(second, "yes"), client.reject(third, "no")]);
  assert.deepEqual(codes, ["request_gone", undefined, undefined]);
  assert.equal(proxy.calls.filter((call) => call === "POST /v1/replies").length, 1);
  assert.deepEqual((await answers).map(({ value, reason }) => value ?? reason.message), ["early", "yes", "no"]);
});
