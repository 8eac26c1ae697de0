// How workers and responders end: in this process, and as programs that get signals.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { after, before, describe, test } from "node:test";
import { startCluster, until } from "../testing/cluster.js";
import { Client } from "../src/index.js";

const ENTRY = new URL("../src/index.js", import.meta.url);
const hang = () => new Promise(() => {});

describe("a worker", { concurrency: true }, () => {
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

  /** Runs code that has a `client`, as a program of its own. */
  function startProgram(t, code, token = cluster.adminToken) {
    const source = `import { Client } from "${ENTRY}"; const client = new Client(); ${code}`;
    const child = spawn(process.execPath, ["--input-type=module", "-e", source], { env: { BUSQ_URL: cluster.url, BUSQ_TOKEN: token } });
    t.after(() => child.kill("SIGKILL"));
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
    const status = once(child, "close").then(([code, signal]) => code ?? signal);
    return { child, status, says: (text) => until(() => output.includes(text), `"${text}" from the program`) };
  }

  async function stateOf(id) {
    const { state, attempts } = await client.findMessage(id);
    return { state, attempts };
  }

  for (const signal of ["SIGTERM", "SIGINT"]) {
    test(`finishes its job after ${signal}, and exits`, async (t) => {
      await client.pushBatch([{ subject: signal }, { subject: signal }]);
      const handler = `() => new Promise((resolve) => { process.once("${signal}", () => setTimeout(resolve, 200)); console.log("started"); })`;
      const program = startProgram(t, `await client.work("${signal}", ${handler}).run();`);
      await program.says("started");
      program.child.kill(signal);
      assert.equal(await program.status, 0);
      assert.deepEqual((await client.peek(signal, { state: "all" })).messages.map(({ state, attempts }) => [state, attempts]), [["ready", 0]]);
    });
  }

  test("exits after a second signal although its handler hangs, and spends no attempt", async (t) => {
    const id = await client.push("hung");
    const handler = '() => new Promise(() => { setInterval(() => {}, 1000); process.once("SIGTERM", () => console.log("told")); console.log("started"); })';
    const program = startProgram(t, `await client.work("hung", ${handler}, { drainMs: Infinity }).run();`);
    await program.says("started");
    program.child.kill("SIGTERM");
    await program.says("told");
    program.child.kill("SIGTERM");
    assert.equal(await program.status, 0);
    assert.deepEqual(await stateOf(id), { state: "ready", attempts: 0 });
  });

  test("fails its program if it cannot go on, unless the program sees to that", async (t) => {
    const worker = 'client.work("any", () => {})';
    const programs = [`await ${worker}.run();`, `${worker};`, `await ${worker}.closed;`].map((code) => startProgram(t, code, "wrong"));
    assert.deepEqual(await Promise.all(programs.map(({ status }) => status)), [1, 1, 0]);
    await programs[0].says("unauthorized");
  });

  test("closes although its handler hangs, and gives the message back", async () => {
    const id = await client.push("stuck");
    const worker = client.work("stuck", hang, { drainMs: 10 });
    await until(async () => (await stateOf(id)).state === "locked");
    await worker.close();
    assert.deepEqual(await stateOf(id), { state: "ready", attempts: 0 });
  });

  test("that responds on the bus closes although its handler hangs", async () => {
    const responder = await client.respond("mute", hang);
    await assert.rejects(client.request("mute", null, { timeoutMs: 500 }), { code: "timeout" });
    await responder.close();
    await assert.rejects(client.request("mute"), { code: "no_receiver" });
  });

  test("never repeats a job whose result cannot be sent, and tells the asker why", async () => {
    const cases = [
      ["bigint", () => 1n, /BigInt/],
      ["own-reply", (message) => message.reply(new Map([[1, 2]])), /Map/],
      ["huge", () => "x".repeat(5 << 20), /refused: .*(bytes|large|KiB)/],
    ];
    for (const [subject, handler, cause] of cases) {
      let runs = 0;
      const worker = client.work(subject, (message) => {
        runs++;
        return handler(message);
      });
      await assert.rejects(client.ask(subject, null, { waitMs: 20_000 }), { code: "rejected", message: cause });
      await worker.close();
      assert.deepEqual([runs, (await client.peek(subject, { state: "all" })).messages], [1, []]);
    }
  });

  test("gives the error's type in a failure's reason", async () => {
    class NoStock extends Error {}
    const thrown = [new TypeError("bad size"), new NoStock("none left"), new RangeError(), new Error("plain"), "text"];
    await client.setPolicy("typed", { maxAttempts: 1 });
    await client.pushBatch(thrown.map((_, payload) => ({ subject: "typed", payload })));
    client.work("typed", ({ payload }) => Promise.reject(thrown[payload]));
    await until(async () => (await client.count("typed", { state: "dead" })).dead === thrown.length);
    const { messages } = await client.peek("typed", { state: "dead" });
    assert.deepEqual(messages.map(({ reason }) => reason), ["TypeError: bad size", "NoStock: none left", "RangeError", "plain", "text"]);
  });
});
