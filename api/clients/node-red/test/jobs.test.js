import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../../js/testing/cluster.js";
import { caught, chain, code, gate, messageIn, probe, queueDone, queueIn, queueProgress, queuePush, queueStatus, reply, startRig } from "./rig.js";

const { ask, arrivals, call, deploy, open, seen } = await startRig();

/** @param {string} subject @param {string} [query] @returns {Promise<string>} */
const push = async (subject, query = "") => (await call("POST", `queues/${subject}/messages?${query}`, 1)).id;

/** @param {string} id */
const statusOf = (id) => call("GET", `messages/${id}/status`);

/** @param {string} id @param {string} state */
const reaches = (id, state) => until(async () => (await statusOf(id)).state === state, `${id} to be ${state}`);

/** A Queue In whose runs go to the node NAME-gate, and whose second output goes to the probe NAME-stopped. @param {string} name */
function stoppable(name, fields = {}) {
  return [
    ...chain(queueIn({ pattern: name, wires: [[`${name}-gate`], [`${name}-word`]], ...fields })),
    ...chain({ ...probe(`${name}-stopped`), id: `${name}-word` }),
  ];
}

test("Queue Push gives a message its limits and its children, and refuses a position as a parent", async () => {
  const limits = { maxAttempts: "3", retryDelay: "5s", maxRun: "1m", children: "payload.length", childrenType: "msg" };
  await deploy(
    chain(
      messageIn({ pattern: "video" }),
      queuePush({ subject: "publish", ...limits }),
      { type: "split", arraySplt: 1 },
      code("if (msg.payload === 0) msg.busq.pushedId = 0; return msg;"),
      queuePush({ subject: "sizes", parent: "busq.pushedId", parentType: "msg" }),
      probe("sizes"),
    ),
    chain(caught(), probe("orphan")),
  );
  await call("POST", "bus/video", [360, 720, 0]);
  await arrivals("sizes", 2);
  const [parent] = (await call("GET", "queues/publish/messages?state=all")).messages;
  assert.deepEqual([parent.state, parent.max_attempts, parent.retry_delay, parent.max_run, parent.children.total], ["delayed", 3, "5s", "1m", 2]);
  assert.match((await arrivals("orphan"))[0].error.message, /parent: give a message's id/);
});

test("Queue Status follows what Queue Progress stores, which the next attempt gets", async () => {
  await deploy(
    chain(messageIn({ pattern: "export" }), queuePush({ subject: "exports" }), queueStatus({ action: "follow" }), probe("followed")),
    chain(
      queueIn({ pattern: "exports" }),
      code("msg.payload = (msg.busq.lastProgress ?? 0) + 50; return msg;"),
      queueProgress(),
      code('if (msg.payload < 100) throw new Error("jammed"); return msg;'),
      gate("exports"),
      queueDone(),
    ),
    chain(caught(), queueDone({ action: "release" })),
  );
  await call("POST", "bus/export", 1);
  assert.equal((await arrivals("exports"))[0].busq.by, "flows");
  await until(() => seen("followed").some(({ payload }) => payload.progress === 100));
  await open("exports");
  const last = await until(() => seen("followed").find(({ payload }) => payload.finished));
  assert.deepEqual([last.payload.state, last.payload.attempts], ["done", 2]);
});

test("Queue Status cancels a job, Queue In says so, and Queue Progress stops its run", async () => {
  const id = await push("print");
  await deploy(
    stoppable("print"),
    chain({ ...gate("print"), id: "print-gate" }, queueProgress(), probe("print-went-on")),
    chain(caught(), queueDone({ action: "release" }), probe("print-released")),
    chain(messageIn({ pattern: "stop-print" }), queueStatus({ action: "cancel", property: "payload" }), reply()),
  );
  await arrivals("print");
  assert.equal((await ask("stop-print", id)).payload.state, "locked");
  const [{ busq }] = await arrivals("print-stopped");
  assert.deepEqual([busq.id, busq.stopped], [id, "cancelled"]);
  await open("print");
  assert.equal((await arrivals("print-released"))[0].error.code, "cancelled");
  assert.deepEqual([(await statusOf(id)).state, seen("print-went-on")], ["cancelled", []]);
});

test("Queue Progress and Queue Status name what they lack", async () => {
  await deploy(chain(messageIn({ pattern: "lockless" }), queueProgress(), reply()), chain(messageIn({ pattern: "idless" }), queueStatus(), reply()));
  assert.match((await ask("lockless", 1)).detail, /no queue in node locked/);
  assert.match((await ask("idless")).detail, /no id: set msg.busq.pushedId/);
});

test("a run that never ends loses its lock and its slot after a cancel, and is told of max_run", async () => {
  const cancelled = await push("deaf");
  const limited = await push("deaf", "max_run=1s&max_attempts=1");
  await deploy(stoppable("deaf", { limit: 1 }), chain({ ...gate("deaf"), id: "deaf-gate" }));
  await arrivals("deaf");
  await call("POST", `messages/${cancelled}/cancel`);
  await reaches(cancelled, "cancelled");
  await reaches(limited, "dead");
  assert.deepEqual((await arrivals("deaf-stopped", 2)).map(({ busq }) => busq.stopped), ["cancelled", "max_run"]);
});
