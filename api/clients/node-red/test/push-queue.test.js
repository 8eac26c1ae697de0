// What Queue Push does with a batch that is refused or gets no answer, through the real client and a stand-in for a node.
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { describe, test } from "node:test";
import { Client } from "../../js/src/index.js";
import { Key } from "../../js/src/keys.js";
import { PushQueue } from "../lib/push-queue.cjs";

/**
 * @param {import("node:test").TestContext} t
 * @param {("store" | "lose" | "refuse" | "busy")[]} fates of the first calls. The rest are stored.
 */
async function startStandIn(t, fates) {
  /** @type {unknown[]} */
  const keys = [];
  /** @type {unknown[]} */
  const tokens = [];
  const server = createServer((incoming, outgoing) => {
    if (incoming.url === "/healthz") return void outgoing.end();
    keys.push(incoming.headers["idempotency-key"]);
    tokens.push(incoming.headers.authorization);
    const fate = fates.shift();
    incoming.resume().on("end", () => {
      if (fate === "lose") outgoing.destroy();
      else if (fate === "refuse") outgoing.writeHead(413).end();
      else if (fate === "busy") outgoing.writeHead(429).end();
      else outgoing.end('{"ids":["stored"]}');
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${Object(server.address()).port}`, keys, tokens };
}

/**
 * Makes a Queue Push's queue. Its node emits "warned" and "failed" for what it reports.
 * @param {import("node:test").TestContext} t
 * @param {import("busq").ClientOptions} options
 */
function deploy(t, options) {
  const client = new Client({ token: "first", ...options });
  t.after(() => client.close());
  const node = Object.assign(new EventEmitter(), {
    id: t.name,
    warn: () => node.emit("warned"),
    error: (/** @type {unknown} */ error, /** @type {unknown} */ msg) => msg && node.emit("failed", error, msg),
  });
  return { node, pushes: new PushQueue(Object(node), Object({ client }), () => new Key()) };
}

/**
 * Pushes three inputs, of which the first goes alone and the others share a batch.
 * @param {import("node:test").TestContext} t
 * @param {Parameters<typeof startStandIn>[1]} fates
 * @param {number} [retryForMs]
 */
async function pushThree(t, fates, retryForMs) {
  const { url, keys } = await startStandIn(t, fates);
  const { pushes } = deploy(t, { url, retryForMs });
  const adding = [0, 1, 2].map((payload) => pushes.add({ subject: "q", payload }));
  const outcomes = await Promise.all(adding.map((added) => added.then(({ pushedId }) => pushedId, ({ code }) => code)));
  return { outcomes, keys: new Set(keys).size };
}

/**
 * Leaves one input unstored in a node that is then stopped, and deploys that node again with another token.
 * @param {import("node:test").TestContext} t
 * @param {"lose" | "busy"} fate of the first node's first call
 * @param {{moves: boolean}} change whether the URL changes too
 */
async function redeployWithAnotherToken(t, fate, { moves }) {
  /** @type {Parameters<typeof startStandIn>[1]} */
  const fates = [fate, ...Array(100).fill("busy")];
  const old = await startStandIn(t, fates);
  const { node, pushes } = deploy(t, { url: old.url, retryForMs: 0 });
  void pushes.add({ subject: "q", payload: "10 litres" });
  await new Promise((resolve) => node.emit("close", false, resolve));
  fates.length = 0;
  const standIn = moves ? await startStandIn(t, []) : old;
  return { ...standIn, ...deploy(t, { url: standIn.url, token: "second" }) };
}

describe("after a deployment with another token", { concurrency: true }, () => {
  test("a push whose answer was lost is repeated with the token that its key belongs to", async (t) => {
    const { pushes, keys, tokens } = await redeployWithAnotherToken(t, "lose", { moves: false });
    await pushes.add({ subject: "q", payload: "behind it" });
    assert.deepEqual([keys.at(-2), tokens.slice(-2)], [keys[0], ["Bearer first", "Bearer second"]]);
  });

  test("and other URLs, such a push fails, and the old token goes nowhere new", async (t) => {
    const { node, keys } = await redeployWithAnotherToken(t, "lose", { moves: true });
    const [error, msg] = await once(node, "failed");
    assert.deepEqual([error.code, msg.payload, keys], ["outcome_unknown", "10 litres", []]);
  });

  test("a push that was certainly not stored is made with the new token", async (t) => {
    const { pushes, tokens } = await redeployWithAnotherToken(t, "busy", { moves: true });
    await pushes.add({ subject: "q", payload: "behind it" });
    assert.deepEqual(tokens, ["Bearer second", "Bearer second"]);
  });
});

test("after an outage that outlasts its key, only a push whose answer was lost fails", async (t) => {
  t.mock.timers.enable({ apis: ["Date"] });
  for (const [fate, expected, calls] of /** @type {const} */ ([["lose", "outcome_unknown", 1], ["busy", "stored", 2]])) {
    const { url, keys } = await startStandIn(t, [fate]);
    const { node, pushes } = deploy(t, { url, retryForMs: 0 });
    const outcome = pushes.add({ subject: "q" }).then(({ pushedId }) => pushedId, ({ code }) => code);
    await once(node, "warned");
    t.mock.timers.tick(600_000);
    assert.deepEqual([await outcome, keys.length], [expected, calls]);
  }
});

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
