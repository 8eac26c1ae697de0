// How the client judges a node's silence, against a stand-in whose timing the test controls.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../src/index.js";

/** Answers every call as a push or a send, under its own name, once `awake` has resolved. */
async function startStandIn(t, name) {
  const standIn = { awake: Promise.resolve(), url: "" };
  const server = createServer(async (incoming, outgoing) => {
    await standIn.awake;
    outgoing.end(JSON.stringify({ id: name, receivers: [0], path: incoming.url }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  standIn.url = `http://127.0.0.1:${server.address().port}`;
  return standIn;
}

function connect(t, url) {
  const client = new Client({ url, token: "unused" });
  t.after(() => client.close());
  return client;
}

test("a node that once paused is left as soon as any other when it freezes", async (t) => {
  const [first, second] = await Promise.all([startStandIn(t, "first"), startStandIn(t, "second")]);
  const client = connect(t, [first.url, second.url]);
  await client.push("warm");
  first.awake = sleep(3000);
  await client.send("stays");
  await sleep(200);
  first.awake = new Promise(() => {});
  const startedAt = performance.now();
  assert.equal(await client.push("moves"), "second");
  assert.ok(performance.now() - startedAt < 2500);
});

test("a URL may have a path", async (t) => {
  const { url } = await startStandIn(t, "only");
  assert.equal((await connect(t, `${url}/busq/`).call("GET", "/v1/é x", { query: { a: "b c&" } })).path, "/busq/v1/%C3%A9%20x?a=b+c%26");
});

test("a purge is waited for as long as its node answers probes", async (t) => {
  const server = createServer((incoming, outgoing) => (incoming.url === "/healthz" ? outgoing.end() : server.emit("purge", outgoing)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const client = connect(t, `http://127.0.0.1:${server.address().port}`);
  const now = performance.now.bind(performance);
  let skippedMs = 0;
  t.mock.method(performance, "now", () => now() + skippedMs);
  const purges = [
    () => client.purge("q", { state: "all" }),
    async () => (await client.call("DELETE", "/v1/queues/q", { query: { state: "all" } })).deleted,
  ];
  for (const purge of purges) {
    const purging = purge();
    const [outgoing] = await once(server, "purge");
    for (let step = 0; step < 10; step++) {
      skippedMs += 60_000;
      await sleep(100);
    }
    outgoing.end('{"deleted":7}');
    assert.equal(await purging, 7);
  }
});
