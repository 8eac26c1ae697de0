import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../../js/testing/cluster.js";
import { caught, chain, code, probe, queuePush, startRig } from "./rig.js";

const { arrivals, call, cluster, red, seen } = await startRig();

const flows = [
  { id: "server", type: "busq-server", urls: "" },
  { id: "tab", type: "tab" },
  ...[
    ...chain(
      { id: "in", type: "http in", method: "post", url: "/reading/:value" },
      code("return [{ payload: msg.req.params.value }, msg];", { outputs: 2, wires: [["push"], ["answer"]] }),
    ),
    ...chain(queuePush({ id: "push", subject: "readings" }), probe("stored")),
    ...chain({ id: "answer", type: "http response" }),
    ...chain(caught(), probe("failed")),
  ].map((node) => ({ ...node, z: "tab" })),
];

/** The route is away for a moment after a deployment. @param {string} value */
const post = (value) => until(() => red.admin("POST", `/reading/${value}`).then(() => true));

async function takeAll() {
  const { messages } = await call("POST", "queues/readings/take?max=100");
  return messages.map((/** @type {{payload: string}} */ { payload }) => payload);
}

test("Queue Push keeps its inputs through an outage that outlasts the client's retries", async () => {
  await red.admin("POST", "/flows", flows);
  await cluster.nodes[0].kill();
  await post("a");
  await post("b");
  await until(() => red.log().includes("wait in memory until busq is back") || seen("failed").length > 0);
  await cluster.nodes[0].start();
  assert.deepEqual(seen("failed"), []);
  await arrivals("stored", 2);
  assert.deepEqual(await takeAll(), ["a", "b"]);
});

test("Queue Push keeps its inputs through a deployment during an outage", async () => {
  const starts = () => red.log().split("Started flows").length;
  const startsBefore = starts();
  await cluster.nodes[0].kill();
  await post("c");
  await post("d");
  await red.admin("POST", "/flows", flows);
  await until(() => starts() > startsBefore);
  await post("e");
  await cluster.nodes[0].start();
  await arrivals("stored", 3);
  assert.deepEqual(await takeAll(), ["c", "d", "e"]);
});
