// What the shared scenarios leave to this client: its own types for bytes, durations and times.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { runInNewContext } from "node:vm";
import { startCluster, until } from "../testing/cluster.js";
import { Client } from "../src/index.js";

const cluster = await startCluster({ size: 1 });
const client = new Client({ url: cluster.url, token: cluster.adminToken });
after(() => client.close().then(cluster.stop));

test("each kind of bytes is stored as it was at the call, alone and in a batch", async () => {
  const kinds = () => [
    new Uint8Array([9, 0, 255, 9]).subarray(1, 3),
    Buffer.from([0, 255]),
    new Uint8Array([0, 255]).buffer,
    runInNewContext("new Uint8Array([0, 255])"),
    new Blob([new Uint8Array([0, 255])], { type: "image/png" }),
  ];
  const [alone, together] = [kinds(), kinds()];
  for (const payload of alone) await client.push("files", payload);
  const pushing = client.pushBatch(together.map((payload) => ({ subject: "files", payload })));
  together[0].fill(7);
  await pushing;
  const taken = await client.take("files", { max: 10 });
  assert.deepEqual(taken.map(({ payload }) => [Buffer.isBuffer(payload), ...new Uint8Array(payload.buffer)]), Array(10).fill([true, 0, 255]));
  assert.deepEqual(taken.slice(3, 5).map(({ meta }) => meta), [{}, { "content-type": "image/png" }]);
  assert.deepEqual(taken[9].meta, { "content-type": "image/png" });
});

test("a policy and a schedule come back as they were set", async () => {
  const fields = { defaultExpiryMs: Infinity, retryDelayMs: 0, maxRetryDelayMs: 5_400_250, maxLocked: 3, rate: "10/1s", paused: false };
  assert.deepEqual(await client.setPolicy("mail.>", fields), { pattern: "mail.>", ...fields });

  const message = { subject: "reports", payload: Buffer.from([0, 255]), expiryMs: 90_000, entity: "daily", ifWaiting: "keep", priority: 2, meta: { next_at: "x" } };
  const { nextAt } = await client.setSchedule("daily", { everyMs: 86_400_000, message });
  const found = await client.schedule("daily");
  assert.deepEqual(found.message, { ...message, binary: true, raw: '"AP8="' });
  assert.deepEqual([found.everyMs, found.nextAt.getTime(), found.lastAt, found.lastError], [86_400_000, nextAt.getTime(), null, null]);
  const names = async (options) => (await client.schedules(options)).schedules.map(({ name }) => name);
  assert.deepEqual([await names({ search: "ail" }), await names({ subject: "other" })], [["daily"], []]);
  assert.ok((await client.project("default")).totals.bytes > 0);
  await assert.rejects(client.schedule("weekly"), { code: "not_found" });
});

test("a list is read page by page", async () => {
  for (const subject of ["a", "b", "c"]) await client.setBinding(subject, { from: "orders.>" });
  const pages = [];
  let next = null;
  do {
    const page = await client.bindings({ after: next, max: 2 });
    pages.push(page.bindings.map(({ subject }) => subject));
    next = page.next;
  } while (next);
  assert.deepEqual(pages, [["a", "b"], ["c"]]);
});

test("a handler that asks for retained values gets them, and the others hear only what is new", async () => {
  await client.setPolicy("level", { retain: true });
  await client.push("level", new Uint8Array([1]));
  const heard = { plain: [], first: [], second: [] };
  const offs = [];
  for (const name of Object.keys(heard)) {
    offs.push(client.onMessage("level", ({ payload }) => heard[name].push(payload[0]), { retained: name !== "plain" }));
    await offs.at(-1).ready;
  }
  await client.push("level", new Uint8Array([2]));
  await until(() => Object.values(heard).every((values) => values.includes(2)));
  assert.deepEqual(heard, { plain: [2], first: [1, 2], second: [1, 2] });
  for (const off of offs) off();
  await until(async () => (await client.send("level")) === 0);
});

test("the dead are counted by reason, and a purge under the count's asOf spares later deaths", async () => {
  const bury = (...reasons) => client.importBatch(reasons.map((reason) => ({ subject: "graves", dead: true, reason })));
  await bury("bounced", "bounced", "other", undefined);
  const { reasons } = await client.deadReasons({ pattern: "graves" });
  assert.deepEqual(Object.fromEntries(reasons.map(({ reason, count }) => [reason, count])), { bounced: 2, other: 1, "": 1 });
  assert.ok(reasons[0].oldestPushedAt instanceof Date);
  assert.equal((await client.peek("graves", { state: "dead", reason: "" })).messages.length, 1);

  const bounced = { state: "dead", reason: "bounced" };
  const { dead, asOf } = await client.count("graves", bounced);
  await bury("bounced");
  assert.deepEqual([dead, await client.purge("graves", { ...bounced, asOf })], [2, 2]);
  assert.equal((await client.redrive("graves", { reason: "other" })).redriven, 1);
  assert.deepEqual(await client.moveReport("graves", { ...bounced, to: "revived" }), { moved: 1, left: 0 });
});

test("a queue says why its ready messages are not available, and a move what it left", async () => {
  const ids = await client.pushBatch([1, 2].map((payload) => ({ subject: "carts", payload, entity: "7" })));
  await client.lock("carts");
  const listed = await until(async () => (await client.queues({ pattern: "carts" })).queues.find(({ locked }) => locked === 1));
  assert.deepEqual([listed.ready, listed.available, listed.heldBy], [1, 0, ["entities"]]);
  assert.deepEqual((await client.peek("carts")).blocked, [ids[1]]);
  assert.ok((await client.consumers({ pattern: "carts" })).consumers[0].lockedUntil > new Date());
  assert.deepEqual(await client.moveReport("carts", { to: "elsewhere", state: "all" }), { moved: 0, left: 2 });
});

test("an import keeps what a peek shows of a message's past", async () => {
  const [id] = await client.importBatch([{ subject: "past", retrying: true, beenDead: true, delayMs: 3_600_000 }]);
  const { retrying, beenDead } = await client.findMessage(id);
  assert.deepEqual([retrying, beenDead], [true, true]);
});

test("a message leads to its copies", async () => {
  await client.setBinding("payload", { from: "copied" });
  const { id, copies } = await client.pushReport("copied");
  assert.deepEqual(await client.copies(id), { payload: copies.payload });
});
