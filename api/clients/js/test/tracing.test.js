// OpenTelemetry, with the real SDK.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { startCluster, until } from "../testing/cluster.js";
import { Client } from "../src/index.js";

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

let cluster;
let client;
before(async () => {
  cluster = await startCluster({ size: 1 });
  client = new Client({ url: cluster.url, token: cluster.adminToken, onError() {} });
});
after(async () => {
  await client.close();
  await cluster.stop();
});

/** Runs code in a new trace, and resolves with the trace's id. */
const inTrace = (run) =>
  trace.getTracer("test").startActiveSpan("caller", { root: true }, async (span) => {
    await run();
    span.end();
    return span.spanContext().traceId;
  });

const spanNamed = (name) => until(() => exporter.getFinishedSpans().find((span) => span.name === name), name);
const traceOf = ({ meta }) => meta.traceparent?.split("-")[1];

test("merged pushes, keyed pushes and batches each carry their own caller's trace", async () => {
  const traces = await Promise.all([
    inTrace(() => client.push("carried", 0)),
    inTrace(() => client.push("carried", 1)),
    inTrace(() => client.push("carried", 2, { key: "two" })),
    inTrace(() => client.pushBatch([3, 4].map((payload) => ({ subject: "carried", payload })))),
  ]);
  const messages = (await client.take("carried", { max: 10 })).sort((a, b) => a.payload - b.payload);
  assert.deepEqual(messages.map(traceOf), [...traces, traces[3]]);
});

test("a keyed push or batch can be repeated in another trace", async () => {
  for (let round = 0; round < 2; round++) {
    await inTrace(() => client.push("keyed", 1, { key: "one" }));
    await inTrace(() => client.pushBatch([{ subject: "keyed" }], { key: "batch" }));
  }
  assert.equal((await client.count("keyed")).ready, 2);
});

test("a job runs in a span that follows its push, and records its failure", async () => {
  await client.setPolicy("jobs", { maxAttempts: 1 });
  let active;
  await inTrace(() =>
    client.work("jobs", async () => {
      await client.send("from-job");
      active = trace.getActiveSpan().spanContext();
      throw new TypeError("bad size");
    }),
  );
  const id = await client.push("jobs");
  const [sent, handled, onward] = await Promise.all(["send jobs", "process jobs", "send from-job"].map(spanNamed));
  const common = { "messaging.system": "busq", "messaging.destination.name": "jobs", "messaging.message.id": id };
  const operation = (name) => ({ "messaging.operation.name": name, "messaging.operation.type": name });
  assert.deepEqual([sent.kind, sent.attributes], [SpanKind.PRODUCER, { ...common, ...operation("send") }]);
  assert.deepEqual([handled.kind, handled.attributes], [SpanKind.CONSUMER, { ...common, ...operation("process"), "error.type": "TypeError" }]);
  assert.equal(handled.status.code, SpanStatusCode.ERROR);
  const { spanId } = sent.spanContext();
  assert.deepEqual([handled.parentSpanContext.spanId, handled.links[0].context.spanId], [spanId, spanId]);
  assert.deepEqual([active.spanId, onward.parentSpanContext.spanId], [handled.spanContext().spanId, handled.spanContext().spanId]);
});

test("the handlers of sends and requests run in their senders' traces", async () => {
  const seen = {};
  const note = (name) => () => (seen[name] = trace.getActiveSpan().spanContext().traceId);
  await client.subscribe("news", note("subscribe"));
  await client.onMessage("screen", note("onMessage")).ready;
  await client.respond("question", note("respond"));
  client.work("queued", note("work"));
  const [subscribe, onMessage, respond, work] = await Promise.all([
    inTrace(() => client.send("news")),
    inTrace(() => client.send("screen")),
    inTrace(() => client.request("question")),
    inTrace(() => client.ask("queued", null, { waitMs: 20_000 })),
  ]);
  await until(() => Object.keys(seen).length === 4);
  assert.deepEqual(seen, { subscribe, onMessage, respond, work });
  assert.equal((await spanNamed("send question")).kind, SpanKind.CLIENT);
});

test("meta that is full, or has a trace of its own, stays as it is", async () => {
  const full = Object.fromEntries(Array.from({ length: 16 }, (_, n) => [`n${n}`, "x"]));
  for (const meta of [full, { long: "x".repeat(4080) }, { traceparent: "mine" }]) {
    await inTrace(() => client.push("untouched", null, { meta }));
    assert.deepEqual((await client.take("untouched"))[0].meta, meta);
  }
});
