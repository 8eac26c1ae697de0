// The client on a cluster whose nodes freeze and die, and behind a proxy that loses answers.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { startCluster, until } from "../testing/cluster.js";
import { startProxy } from "../testing/proxy.js";
import { Client } from "../src/index.js";

let cluster;
before(async () => (cluster = await startCluster()));
after(() => cluster.stop());

function connect(t, url, options) {
  const client = new Client({ url, token: cluster.adminToken, ...options });
  t.after(() => client.close());
  return client;
}

const startingAt = (first) => [first.url, ...cluster.urls];

/** A node can still answer for a moment after SIGSTOP. */
const isSilent = (node) => fetch(`${node.url}/healthz`, { signal: AbortSignal.timeout(200) }).then(() => false, () => true);

/** A proxy that loses the answers to the first call and the third. */
async function lossyProxy(t) {
  const proxy = await startProxy(t, cluster.urls[0]);
  proxy.plan("lose", undefined, "lose");
  return proxy.url;
}

test("a push and a lock whose answers are lost take effect once", async (t) => {
  const client = connect(t, await lossyProxy(t));
  const id = await client.push("lossy");
  const locked = await client.lock("lossy", { max: 10 });
  assert.deepEqual(locked.map((message) => [message.id, message.attempts]), [[id, 1]]);
});

test("a request or a take whose answer is lost is not repeated", async (t) => {
  let asked = 0;
  await connect(t, cluster.url).respond("count", () => ++asked);
  await assert.rejects(connect(t, await lossyProxy(t)).request("count"), { code: "outcome_unknown" });
  await assert.rejects(connect(t, await lossyProxy(t)).take("nothing"), { code: "outcome_unknown" });
  assert.equal(asked, 1);
});

test("calls move on from a node that is frozen", async (t) => {
  const leader = await cluster.leader();
  const frozen = cluster.nodes.find((node) => node !== leader);
  frozen.signal("SIGSTOP");
  t.after(() => frozen.signal("SIGCONT"));
  await until(() => isSilent(frozen));
  const [id, receivers] = await Promise.all([connect(t, startingAt(frozen)).push("frozen"), connect(t, startingAt(frozen)).send("frozen")]);
  assert.equal(receivers, 0);
  assert.deepEqual((await connect(t, leader.url).take("frozen", { max: 10 })).map((message) => message.id), [id]);
});

test("when the leader dies, a subscription mends and reports its gap, and a worker goes on", async (t) => {
  const leader = await cluster.leader();
  const news = [];
  const client = connect(t, startingAt(leader), { onGap: (gap) => news.push(gap), onError() {} });
  await client.onMessage("before", () => {}).ready;
  client.work("jobs", (message) => news.push(message.payload));
  await leader.kill();
  await client.onMessage("after", (message) => news.push(message.payload)).ready;
  await until(() => news.length === 1);
  await client.send("after", "heard");
  await until(() => news.length === 2);
  await client.push("jobs", "worked");
  await until(() => news.length === 3);
  assert.deepEqual(news, [{ dropped: 0 }, "heard", "worked"]);
});
