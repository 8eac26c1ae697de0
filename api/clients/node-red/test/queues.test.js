import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../../js/testing/cluster.js";
import { caught, chain, code, gate, messageIn, messageOut, probe, queueDone, queueIn, queuePush, reply, startRig } from "./rig.js";

const { ask, arrivals, call, cluster, deploy, listening, open, red, seen } = await startRig(3);

/** @param {string} subject @param {...unknown} payloads @returns {Promise<string[]>} */
const push = async (subject, ...payloads) => (await call("POST", "queues", { messages: payloads.map((payload) => ({ subject, payload })) })).ids;

/** @param {string} subject */
async function counts(subject) {
  const { ready, locked, delayed } = await call("GET", `queues/${subject}`);
  return { ready, locked, delayed };
}

test("Queue Push stores the payload with its expiry and delay, and passes on the id", async () => {
  await deploy(chain(messageIn({ pattern: "store" }), queuePush({ subject: "stored", expiry: "1h", delay: "30m" }), code("msg.payload = msg.busq.pushedId; return msg;"), reply()));
  const { payload: id } = await ask("store", { a: 1 });
  const message = await call("GET", `queues/stored/messages/${id}`);
  assert.deepEqual([message.payload, message.state], [{ a: 1 }, "delayed"]);
  assert.equal(Date.parse(message.expires_at) - Date.parse(message.pushed_at), 3_600_000);
});

test("Queue Push refuses an expiry without a unit", async () => {
  await deploy(chain(messageIn({ pattern: "unitless" }), queuePush({ subject: "unstored", expiry: "30" }), reply()));
  assert.match((await ask("unitless")).detail, /failed before replying: .*expiry/);
  assert.equal((await counts("unstored")).ready, 0);
});

test("Queue Push keeps a burst in order, and one bad message fails alone", async () => {
  const numbers = [...Array(50).keys()];
  await deploy(
    chain(messageIn({ pattern: "bulk" }), { type: "split", arraySplt: 1 }, code('msg.topic = msg.payload === 7 ? "no good" : "bulk.part"; return msg;'), queuePush(), probe("bulk")),
    chain(caught(), probe("bulk-failed")),
  );
  await call("POST", "bus/bulk", numbers);
  await arrivals("bulk", numbers.length - 1);
  const { messages } = await call("GET", "queues/bulk.part/messages");
  assert.deepEqual(messages.map((/** @type {{payload: number}} */ { payload }) => payload), numbers.filter((n) => n !== 7));
  assert.deepEqual(seen("bulk-failed").map((msg) => msg.payload), [7]);
});

test("Queue Push tells each input of a burst whether its entity's waiting message was kept", async () => {
  const byDevice = { entity: "payload.device", entityType: "msg", ifWaiting: "keep" };
  await deploy(chain(messageIn({ pattern: "polls" }), { type: "split", arraySplt: 1 }, queuePush({ subject: "polled", ...byDevice }), probe("polled")), chain(caught(), probe("unpolled")));
  await call("POST", "bus/polls", [{ device: 7 }, { device: "温度" }, { device: 7 }, {}, { device: "温度" }, { device: 8 }]);
  const answers = (await arrivals("polled", 5)).map(({ busq }) => [busq.pushedId, busq.kept]);
  const stored = (await call("GET", "queues/polled/messages")).messages;
  assert.deepEqual(stored.map((/** @type {{entity: string}} */ { entity }) => entity), ["7", "温度", "8"]);
  assert.deepEqual(answers, [[stored[0].id, false], [stored[1].id, false], [stored[0].id, true], [stored[1].id, true], [stored[2].id, false]]);
  assert.match((await arrivals("unpolled"))[0].error.message, /no entity: set msg.payload.device/);
});

test("a Buffer goes through a queue as bytes, with its entity, priority and due time", async () => {
  const options = { entity: "cam-1", entityType: "str", priority: "7", priorityType: "num", at: "due", atType: "msg" };
  await deploy(
    chain(messageIn({ pattern: "snap" }), code("msg.due = msg.payload; msg.payload = Buffer.from([0, 255]); return msg;"), queuePush({ subject: "photos", ...options }), code("msg.payload = 1; return msg;"), reply()),
    chain(queueIn({ pattern: "photos" }), code("msg.payload = msg.payload.toString('hex'); return msg;"), queueDone(), probe("photos")),
  );
  await ask("snap", new Date(Date.now() + 3_600_000));
  await ask("snap", 1);
  const [{ payload, busq }] = await arrivals("photos");
  assert.deepEqual([payload, busq.entity, busq.priority], ["00ff", "cam-1", 7]);
  assert.equal((await counts("photos")).delayed, 1);
});

test("Message In starts with the retained values, and hears when one goes", async () => {
  await call("PUT", "policies/levels", { retain: true });
  await push("levels", 1, 2);
  await deploy(chain(messageIn({ pattern: "levels", retained: true }), probe("levels")));
  await push("levels", 3);
  assert.deepEqual((await arrivals("levels", 2)).map(({ payload, busq }) => [payload, busq.retained]), [[2, true], [3, undefined]]);
  await call("DELETE", "queues/levels?state=all");
  const { payload, busq } = (await arrivals("levels", 3))[2];
  assert.deepEqual([payload, busq.removed], [null, "purged"]);
});

test("Queue In locks no more than its limit, and Queue Done deletes", async () => {
  await push("jobs.a", 1, 2, 3, 4, 5);
  await deploy(chain(queueIn({ pattern: "jobs.*", limit: 2 }), gate("jobs"), code("return { payload: msg.payload };"), queueDone(), probe("jobs-done")));
  const [first] = await arrivals("jobs", 2);
  assert.deepEqual([first.topic, first.payload, first.busq.attempts], ["jobs.a", 1, 1]);
  assert.deepEqual(await counts("jobs.a"), { ready: 3, locked: 2, delayed: 0 });
  await open("jobs");
  await arrivals("jobs-done", 5);
  assert.deepEqual(await counts("jobs.a"), { ready: 0, locked: 0, delayed: 0 });
});

test("Queue In takes no more than its limit", async () => {
  await push("taken", 1, 2, 3);
  await deploy(chain(queueIn({ pattern: "taken", mode: "take", limit: 1 }), gate("taken"), queueDone(), probe("taken-done")));
  await arrivals("taken");
  assert.deepEqual(await counts("taken"), { ready: 2, locked: 0, delayed: 0 });
  await open("taken");
  assert.deepEqual((await arrivals("taken-done", 3)).map((msg) => msg.payload), [1, 2, 3]);
});

test("Queue Done releases with a delay, and with the caught error as the reason", async () => {
  const [id] = await push("retried", 1);
  await deploy(
    chain(queueIn({ pattern: "retried" }), code('throw new Error("jammed");')),
    chain(caught(), queueDone({ action: "release", delay: "1h" }), probe("released")),
  );
  await arrivals("released");
  const { state, reason } = await call("GET", `queues/retried/messages/${id}`);
  assert.deepEqual([state, reason], ["delayed", "jammed"]);
});

test("a message that is always released neither spins nor blocks its queue", async () => {
  await push("mixed", "bad", "good");
  await deploy(
    chain(queueIn({ pattern: "mixed", limit: 1 }), gate("mixed"), code('if (msg.payload === "bad") throw new Error("jammed"); return msg;'), queueDone()),
    chain(caught(), queueDone({ action: "release" })),
  );
  await open("mixed");
  assert.deepEqual((await arrivals("mixed", 4)).slice(0, 4).map((msg) => msg.payload), ["bad", "bad", "bad", "good"]);
});

test("a run that ends without Queue Done makes room but deletes nothing", async () => {
  await push("undone", "a", "b");
  await deploy(chain(queueIn({ pattern: "undone", limit: 1 }), probe("undone")));
  await arrivals("undone", 2);
  assert.equal((await counts("undone")).locked, 2);
});

test("a message returns when its lease ends, and the stale run cannot release it", async () => {
  await push("slow", 1);
  await deploy(
    chain(queueIn({ pattern: "slow", lease: "1s", limit: 1 }), gate("slow"), queueDone({ action: "release", delay: "1h" })),
    chain(caught(), probe("slow-lost")),
  );
  assert.equal((await arrivals("slow", 2))[1].busq.attempts, 2);
  await open("slow");
  assert.equal((await arrivals("slow-lost"))[0].error.code, "lock_lost");
});

test("Queue Done fails without a lock to finish", async () => {
  await deploy(chain(messageIn({ pattern: "lockless" }), queueDone(), reply()));
  assert.match((await ask("lockless")).detail, /no queue in node started/);
  await push("gone", 1);
  await deploy(chain(queueIn({ pattern: "gone", mode: "take" }), queueDone({ action: "release" })), chain(caught(), probe("gone")));
  assert.match((await arrivals("gone"))[0].error.message, /was taken/);
});

test("a removed Queue In takes nothing more", async () => {
  const id = await deploy(chain(queueIn({ pattern: "stopped", mode: "take" }), probe("stopped")));
  await push("stopped", 1);
  await arrivals("stopped");
  await red.admin("DELETE", `/flow/${id}`);
  await deploy(chain(queueIn({ pattern: "stopped", mode: "take" }), probe("successor")));
  await push("stopped", 2);
  assert.equal((await arrivals("successor"))[0].payload, 2);
});

test("a run may finish after its Queue In is removed, and one that does not spends no attempt", async () => {
  const [, stuck] = await push("outlived", "finishes", "stuck");
  await deploy(chain({ type: "link in", id: "outlived-in", links: [] }, gate("outlived"), code('return msg.payload === "stuck" ? new Promise(() => {}) : msg;'), queueDone()));
  const id = await deploy(chain(queueIn({ pattern: "outlived", lease: "12h" }), { type: "link out", links: ["outlived-in"] }));
  await arrivals("outlived", 2);
  await red.admin("DELETE", `/flow/${id}`);
  await open("outlived");
  const { messages } = await call("POST", "queues/outlived/lock?wait=50s&max=2");
  assert.deepEqual(messages.map((/** @type {{id: string, attempts: number}} */ { id, attempts }) => [id, attempts]), [[stuck, 1]]);
});

test("a full redeployment tells askers, and gives back the messages of open runs, with their attempts", async () => {
  const [id] = await push("orphaned", 1);
  await deploy(
    chain(queueIn({ pattern: "orphaned", lease: "12h" }), gate("orphaned"), queueDone()),
    chain(messageIn({ pattern: "interrupted" }), gate("orphaned"), reply()),
  );
  const answer = ask("interrupted");
  await arrivals("orphaned", 2);
  await red.admin("POST", "/flows", [{ id: "server", type: "busq-server", urls: "" }]);
  assert.equal((await answer).detail, "receiving pipeline was stopped before replying");
  const { messages } = await call("POST", "queues/orphaned/lock?wait=50s");
  assert.deepEqual([messages[0].id, messages[0].attempts], [id, 1]);
});

test("a full redeployment waits for the pushes that a slow busq has not yet answered", async () => {
  const parts = code("return [[1, 2, 3].map((payload) => ({ payload })), msg];", { outputs: 2, wires: [["last-push"], ["last-answer"]] });
  await deploy(
    chain({ type: "http in", method: "post", url: "/last" }, parts),
    chain(messageIn({ pattern: "started" })), // deploy waits for it, and so for the route above
    chain(queuePush({ id: "last-push", subject: "last" })),
    chain({ id: "last-answer", type: "http response" }),
  );
  const stops = () => red.log().split("Stopping flows").length;
  const before = stops();
  cluster.nodes.forEach((node) => node.signal("SIGSTOP"));
  const deployed = red.admin("POST", "/last").then(() => red.admin("POST", "/flows", [{ id: "server", type: "busq-server", urls: "" }]));
  await until(() => stops() > before).finally(() => cluster.nodes.forEach((node) => node.signal("SIGCONT")));
  await deployed;
  await until(async () => (await counts("last")).ready === 3);
});

test("flows carry on after the leader dies", async () => {
  const nodes = chain(messageIn({ pattern: "survive" }), queuePush({ subject: "survived" }), reply());
  await deploy(nodes, chain(queueIn({ pattern: "survived" }), messageOut({ subject: "unheard" }), queueDone(), probe("survived")));
  const dead = await cluster.leader();
  await dead.kill();
  const url = cluster.urls.find((it) => it !== dead.url);
  await listening(nodes, url);
  await until(async () => (await call("POST", "bus/survive/request?timeout=10s", "on", { url })).payload, "an answer");
  assert.equal((await arrivals("survived"))[0].payload, "on");
});
