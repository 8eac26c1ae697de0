// What Queue Push does with a batch that is refused, through the real client and a stand-in for a node.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { Client } from "../../js/src/index.js";
import { PushQueue } from "../lib/push-queue.cjs";

/**
 * Pushes three inputs, of which the first goes alone and the others share a batch.
 * @param {import("node:test").TestContext} t
 * @param {("store" | "lose" | "refuse")[]} fates of the first calls. The rest are stored.
 * @param {number} [retryForMs]
 */
async function pushThree(t, fates, retryForMs) {
  const keys = new Set();
  const server = createServer((incoming, outgoing) => {
    if (incoming.url === "/healthz") return void outgoing.end();
    keys.add(incoming.headers["idempotency-key"]);
    const fate = fates.shift();
    incoming.resume().on("end", () => {
      if (fate === "lose") outgoing.destroy();
      else if (fate === "refuse") outgoing.writeHead(413).end();
      else outgoing.end('{"ids":["stored"]}');
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const client = new Client({ url: `http://127.0.0.1:${Object(server.address()).port}`, token: "unused", retryForMs });
  t.after(() => client.close());
  const pushes = new PushQueue(Object({ id: "push", on() {}, warn() {} }), Object({ client }));
  const adding = [0, 1, 2].map((payload) => pushes.add({ subject: "q", payload }));
  const outcomes = await Promise.all(adding.map((added) => added.then(({ pushedId }) => pushedId, ({ code }) => code)));
  return { outcomes, keys: keys.size };
}

test("a refused batch is pushed again one input at a time", async (t) => {
  assert.deepEqual(await pushThree(t, ["store", "refuse", "refuse"]), { outcomes: ["stored", "too_large", "stored"], keys: 4 });
});

test("a batch that may have been stored is not pushed again under new keys", async (t) => {
  // With no time for the client's retries, it is Queue Push that repeats the batch.
  for (const retryForMs of [undefined, 0]) {
    const expected = { outcomes: ["stored", "outcome_unknown", "outcome_unknown"], keys: 2 };
    assert.deepEqual(await pushThree(t, ["store", "lose", "refuse"], retryForMs), expected);
  }
});
