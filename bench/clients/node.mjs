// Times one row for busq's JavaScript client or for BullMQ, and prints operations a second, or for `cancel` milliseconds.
//
//	node node.mjs SYSTEM ROW SECONDS
//
// SYSTEM is busq, which reads BUSQ_URL and BUSQ_TOKEN, or bullmq, which reads REDIS_URL. Each uses its documented calls
// with their default settings. A worker's row drains backlogs that are pushed while the clock is stopped.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/** It is 256 bytes as JSON. */
const PAYLOAD = { text: "x".repeat(245) };
const BYTES = Buffer.alloc(256, 7);
const LARGE_PAYLOAD = { text: "x".repeat((100 << 10) - 11) };
const BATCH = 100;
const FILL_BATCH = 1000;
const MAX_BACKLOG = 200_000;
const WARM_UP_SHARE = 0.25;
/** How far the senders of the row `subscribe` may be ahead, which is less than a subscription's buffer holds. */
const MAX_UNHEARD = 500;

/** The row `cancel` cancels some of many running jobs, one after another. */
const RUNNING_JOBS = 1000;
const CANCELS = 10;
const CANCEL_INTERVAL_MS = 100;
const SETTLING_MS = 1000;

const subject = `bench-${randomUUID()}`;

/** Calls from several loops at once, first to warm up and then against the clock. Returns calls a second. */
async function repeat(seconds, loops, call) {
  async function measure(milliseconds) {
    const startedAt = performance.now();
    let calls = 0;
    async function loop() {
      while (performance.now() - startedAt < milliseconds) {
        await call();
        calls++;
      }
    }
    await Promise.all(Array.from({ length: loops }, loop));
    return (1000 * calls) / (performance.now() - startedAt);
  }
  await measure(1000 * seconds * WARM_UP_SHARE);
  return measure(1000 * seconds);
}

/** Times a worker from its first job to its last, on backlogs that are sized by the speed so far. Returns jobs a second. */
async function drain(seconds, concurrency, { pushBatch, work }) {
  async function measure(backlog) {
    for (let pushed = 0; pushed < backlog; pushed += FILL_BATCH) await pushBatch(FILL_BATCH);
    let handled = 0;
    let startedAt;
    let worker;
    const tookMs = await new Promise((resolve) => {
      worker = work(concurrency, async () => {
        startedAt ??= performance.now();
        handled++;
        if (handled === backlog) resolve(performance.now() - startedAt);
      });
    });
    await worker.close();
    return tookMs / 1000;
  }
  let rate = (2 * FILL_BATCH) / (await measure(2 * FILL_BATCH));
  let jobs = 0;
  let took = 0;
  while (took < 0.8 * seconds) {
    const backlog = Math.min(Math.ceil((rate * (seconds - took)) / FILL_BATCH) * FILL_BATCH, MAX_BACKLOG);
    took += await measure(backlog);
    jobs += backlog;
    rate = jobs / took;
  }
  return rate;
}

function sharedRows(queue) {
  return {
    "push-serial": (seconds) => repeat(seconds, 1, queue.push),
    "push-50": (seconds) => repeat(seconds, 50, queue.push),
    "work-1": (seconds) => drain(seconds, 1, queue),
    "work-50": (seconds) => drain(seconds, 50, queue),
  };
}

async function busq() {
  const { Client } = await import("../../api/clients/js/src/index.js");
  const client = new Client();
  const queue = {
    push: () => client.push(subject, PAYLOAD),
    pushBatch: (count) => client.pushBatch(Array.from({ length: count }, () => ({ subject, payload: PAYLOAD }))),
    work: (concurrency, handler) => client.work(subject, handler, { concurrency }),
  };

  async function request(seconds, loops) {
    await client.respond(subject, (message) => message.payload);
    return repeat(seconds, loops, () => client.request(subject, PAYLOAD));
  }

  /** Counts messages that were both sent and heard. */
  async function subscribe(seconds) {
    let unheard = 0;
    const onGap = () => {
      throw new Error("the subscription lost messages");
    };
    await client.subscribe(subject, () => unheard--, { onGap: () => queueMicrotask(onGap) });
    return repeat(seconds, 50, async () => {
      while (unheard >= MAX_UNHEARD) await sleep(1);
      unheard++;
      await client.send(subject, PAYLOAD);
    });
  }

  /** Returns the longest time, in milliseconds, from a call of cancel until the job's handler knew of it. */
  async function cancel() {
    const ids = await queue.pushBatch(RUNNING_JOBS);
    const signals = new Map();
    async function handle({ id }, { signal }) {
      signals.set(id, signal);
      await once(signal, "abort");
      throw signal.reason;
    }
    const worker = client.work(subject, handle, { concurrency: RUNNING_JOBS, drainMs: 0 });
    while (signals.size < RUNNING_JOBS) await sleep(CANCEL_INTERVAL_MS);
    await sleep(SETTLING_MS);
    let worstMs = 0;
    for (const id of ids.slice(0, CANCELS)) {
      const signal = signals.get(id);
      const calledAt = performance.now();
      const [toldAt] = await Promise.all([once(signal, "abort").then(() => performance.now()), client.cancel(id)]);
      if (signal.reason.code !== "cancelled") throw signal.reason;
      worstMs = Math.max(worstMs, toldAt - calledAt);
      await sleep(CANCEL_INTERVAL_MS);
    }
    await worker.close();
    return worstMs;
  }

  const rows = {
    ...sharedRows(queue),
    "push-batch": async (seconds) => BATCH * (await repeat(seconds, 1, () => queue.pushBatch(BATCH))),
    "push-bytes": (seconds) => repeat(seconds, 1, () => client.push(subject, BYTES)),
    "push-large": (seconds) => repeat(seconds, 1, () => client.push(subject, LARGE_PAYLOAD)),
    send: (seconds) => repeat(seconds, 1, () => client.send(subject, PAYLOAD)),
    "send-50": (seconds) => repeat(seconds, 50, () => client.send(subject, PAYLOAD)),
    request: (seconds) => request(seconds, 1),
    "request-50": (seconds) => request(seconds, 50),
    subscribe,
    cancel,
  };
  async function close() {
    await client.purge(subject, { state: "all" });
    await client.close();
  }
  return { rows, close };
}

async function bullmq() {
  const { Queue, Worker } = await import("bullmq");
  const { hostname: host, port } = new URL(process.env.REDIS_URL);
  const connection = { host, port: Number(port) };
  const queue = new Queue(subject, { connection });
  const rows = sharedRows({
    push: () => queue.add("job", PAYLOAD),
    pushBatch: (count) => queue.addBulk(Array.from({ length: count }, () => ({ name: "job", data: PAYLOAD }))),
    work: (concurrency, handler) => new Worker(subject, handler, { connection, concurrency }),
  });
  async function close() {
    await queue.obliterate({ force: true });
    await queue.close();
  }
  return { rows, close };
}

const [system, row, seconds] = process.argv.slice(2);
const open = new Map(Object.entries({ busq, bullmq })).get(system);
if (!open || !(Number(seconds) > 0)) {
  console.error("usage: node node.mjs busq|bullmq ROW SECONDS");
  process.exit(2);
}
const { rows, close } = await open();
if (!Object.hasOwn(rows, row)) {
  console.error(`${system} has no row ${row}; its rows are ${Object.keys(rows).join(", ")}`);
  process.exit(2);
}
const rate = await rows[row](Number(seconds));
await close();
console.log(Math.round(rate));
