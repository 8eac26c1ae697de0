import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { until } from "../../js/testing/cluster.js";
import { caught, chain, code, gate, messageIn, messageOut, probe, reply, startRig } from "./rig.js";

const { ask, arrivals, call, cluster, deploy, open, red, seen, subscriptions } = await startRig();

test("Message In sets the payload, the exact subject and the raw text", async () => {
  await deploy(chain(messageIn({ pattern: "line.*.count" }), probe("counts")));
  await call("POST", "bus/line.3.count", Buffer.from('{"n":9007199254740993,"s":"é<&>"}'));
  const [{ topic, payload, busq }] = await arrivals("counts");
  assert.deepEqual([topic, payload.s, busq.request], ["line.3.count", "é<&>", false]);
  assert.equal(busq.raw, '{"n":9007199254740993,"s":"é<&>"}');
});

test("Message In hears other projects unless told not to", async () => {
  await deploy(
    chain(messageIn({ pattern: "news" }), probe("wide")),
    chain(messageIn({ pattern: "news", broadcasts: false }), probe("narrow")),
  );
  await call("POST", "bus/news", "far", { project: "other" });
  await call("POST", "bus/news", "near");
  assert.deepEqual((await arrivals("wide", 2)).map((msg) => msg.busq.project), ["other", "default"]);
  assert.deepEqual((await arrivals("narrow")).map((msg) => msg.payload), ["near"]);
});

test("a group shares the load", async () => {
  await deploy(...["left", "right"].map((name) => chain(messageIn({ pattern: "shared", group: "g" }), probe(name))));
  const numbers = [...Array(20).keys()];
  for (const n of numbers) await call("POST", "bus/shared", n);
  const heard = () => [...seen("left"), ...seen("right")].map((msg) => msg.payload);
  await until(() => heard().length >= numbers.length, "every message");
  assert.deepEqual(heard().sort((a, b) => a - b), numbers);
});

test("past the limit an asker is told busy, sends still arrive, and an answer makes room", async () => {
  await deploy(chain(messageIn({ pattern: "narrow.door", limit: 2 }), gate("door"), reply()));
  const admitted = [ask("narrow.door", 1), ask("narrow.door", 2)];
  await arrivals("door", 2);
  const refused = await ask("narrow.door", 3);
  assert.deepEqual([refused.code, refused.detail], ["receiver_busy", "receiving pipeline is busy"]);
  await call("POST", "bus/narrow.door", 4);
  await arrivals("door", 3);
  await open("door");
  assert.deepEqual((await Promise.all(admitted)).map((answer) => answer.payload), [1, 2]);
  assert.equal((await ask("narrow.door", 5)).payload, 5);
});

test("a request that timed out makes room, and its late reply only warns", async () => {
  await deploy(chain(messageIn({ pattern: "late", limit: 1 }), gate("late"), reply(), probe("after-late")));
  await until(async () => {
    await ask("late", null, "200ms");
    return seen("late").length >= 2;
  }, "a second request to be let in");
  await open("late");
  await arrivals("after-late", 2);
  assert.match(red.log(), /\[warn\].*already answered or has timed out/);
});

test("removing a flow tells its askers and ends its subscription", async () => {
  const id = await deploy(chain(messageIn({ pattern: "removed" }), gate("removed"), reply()));
  const answer = ask("removed");
  await arrivals("removed");
  await red.admin("DELETE", `/flow/${id}`);
  assert.equal((await answer).detail, "receiving pipeline was stopped before replying");
  assert.equal((await ask("removed")).code, "no_receiver");
});

test("an Error reply sends the typed text, else the caught error, else a default", async () => {
  const failing = code('throw new Error("jammed");', { name: "feeder" });
  await deploy(chain(messageIn({ pattern: "no.typed" }), failing), chain(caught(), reply({ outcome: "error", text: "not today" })));
  await deploy(chain(messageIn({ pattern: "no.caught" }), failing), chain(caught(), reply({ outcome: "error" })));
  await deploy(chain(messageIn({ pattern: "no.bare" }), reply({ outcome: "error" })));
  const answers = await Promise.all(["no.typed", "no.caught", "no.bare"].map((subject) => ask(subject)));
  assert.deepEqual(answers.map(({ code, detail }) => `${code}: ${detail}`), ["rejected: not today", "rejected: jammed", "rejected: request rejected"]);
  assert.equal(answers[1].details.source.name, "feeder");
  assert.match(answers[1].details.stack, /Error: jammed/);
});

test("a reply that cannot be sent fails its node, and the asker is told", async () => {
  await deploy(chain(messageIn({ pattern: "bad.circular" }), code("msg.payload = {}; msg.payload.self = msg.payload; return msg;"), reply()));
  await deploy(
    chain(messageIn({ pattern: "bad.large" }), code('msg.payload = "x".repeat(300000); return msg;'), reply()),
    chain(caught(), reply({ outcome: "error" })),
  );
  assert.match((await ask("bad.circular")).detail, /^receiving pipeline failed before replying: .*circular/);
  const large = await ask("bad.large");
  assert.deepEqual([large.code, large.details.source.type], ["rejected", "busq-message-reply"]);
});

test("Message Reply passes a plain send on", async () => {
  await deploy(chain(messageIn({ pattern: "plain" }), code("return { payload: msg.payload + 1 };"), reply(), probe("plain")));
  await call("POST", "bus/plain", 1);
  assert.equal((await arrivals("plain"))[0].payload, 2);
});

test("Message Reply fails in a run that no Message In started", async () => {
  await deploy(chain({ type: "inject", once: true, onceDelay: 0.01, props: [] }, reply()), chain(caught(), probe("orphan")));
  assert.match((await arrivals("orphan"))[0].error.message, /no message in node started/);
});

test("Message Out sends to msg.topic or its subject, in its scope, and passes its input on", async () => {
  const where = { project: "other" };
  const { id } = await call("POST", "subscriptions", { patterns: ["out.>"] }, where);
  await deploy(
    chain(
      messageIn({ pattern: "relay" }),
      code('msg.topic = "out.topic"; msg.extra = 1; return msg;'),
      messageOut({ subject: "out.private", scope: "project" }),
      messageOut(),
      probe("relayed"),
    ),
    chain(messageIn({ pattern: "out.private" }), probe("private")),
  );
  await call("POST", "bus/relay", { a: 1 });
  const [{ payload, extra }] = await arrivals("relayed");
  assert.deepEqual([payload, extra], [{ a: 1 }, 1]);
  await arrivals("private");
  const { messages } = await call("GET", `subscriptions/${id}/messages?wait=50s`, undefined, where);
  assert.deepEqual([messages.length, messages[0].subject, messages[0].hops], [1, "out.topic", 1]);
});

test("Message Out keeps a burst in order", async () => {
  const numbers = [...Array(100).keys()];
  await deploy(
    chain(messageIn({ pattern: "burst.go" }), { type: "split", arraySplt: 1 }, messageOut({ subject: "burst.part" })),
    chain(messageIn({ pattern: "burst.part" }), probe("burst")),
  );
  await call("POST", "bus/burst.go", numbers);
  assert.deepEqual((await arrivals("burst", numbers.length)).map((msg) => msg.payload), numbers);
});

test("Message Out outputs a reply, or fails so that Catch gets the code", async () => {
  await deploy(
    chain(messageIn({ pattern: "via" }), code("msg.topic = msg.payload; return msg;"), messageOut({ mode: "request" }), reply()),
    chain(caught(), code("msg.payload = msg.error; return msg;"), reply()),
  );
  await deploy(
    chain(messageIn({ pattern: "inner.ok" }), code("msg.payload = 42; return msg;"), reply()),
    chain(messageIn({ pattern: "inner.no" }), code('throw new Error("jammed");', { name: "feeder" })),
    chain(caught(), reply({ outcome: "error" })),
  );
  assert.equal((await ask("via", "inner.ok")).payload, 42);
  assert.equal((await ask("via", "nobody")).payload.code, "no_receiver");
  assert.equal((await ask("via", "Motor Start")).payload.code, "invalid_subject");
  assert.match((await ask("via", "")).payload.message, /no subject/);
  const rejection = (await ask("via", "inner.no")).payload;
  assert.deepEqual([rejection.code, rejection.cause.details.source.name], ["rejected", "feeder"]);
});

test("a request that times out fails Message Out", async () => {
  await deploy(
    chain(messageIn({ pattern: "impatient" }), messageOut({ subject: "mute", mode: "request", timeout: 100 })),
    chain(messageIn({ pattern: "mute", reportEnd: false })),
    chain(caught(), probe("impatient")),
  );
  await call("POST", "bus/impatient");
  assert.equal((await arrivals("impatient"))[0].error.code, "timeout");
});

test("a flow that feeds itself stops at the hop limit", async () => {
  await deploy(
    chain(messageIn({ pattern: "echo" }), code("return { payload: msg.payload + 1 };"), messageOut({ subject: "echo" })),
    chain(caught(), probe("echo")),
  );
  await call("POST", "bus/echo", 0);
  const [{ error, payload }] = await arrivals("echo");
  assert.deepEqual([error.code, payload], ["hop_limit", 9]);
});

test("the config node uses its own token, shows a refusal, and never reveals a token", async () => {
  const { token } = await call("POST", "tokens", { name: "own", role: "device", project: "own" });
  const wrong = "not-a-token-that-busq-issued";
  await deploy(
    [
      { id: "own", type: "busq-server", urls: cluster.urls[0], credentials: { token } },
      { id: "wrong", type: "busq-server", urls: cluster.urls[0], credentials: { token: wrong } },
      { id: "tokenless", type: "busq-server", urls: cluster.urls[0] },
    ],
    ...["own", "wrong", "tokenless"].map((server) => chain(messageIn({ id: `${server}-in`, server, pattern: "whose" }))),
    chain({ type: "status", scope: null }, probe("status")),
  );
  /** @param {string} id @param {RegExp} text */
  const shows = (id, text) => until(() => seen("status").some(({ status }) => status.source.id === id && text.test(status.text)), `${text} on ${id}`);
  await shows("own-in", /listening/);
  await shows("wrong-in", /unauthorized/);
  await until(() => /\[error\] \[busq-server:tokenless\].*token/.test(red.log()), "the missing token to be named");
  assert.equal((await call("GET", "subscriptions", undefined, { project: "own" })).subscriptions.length, 1);
  const visible = JSON.stringify([await red.admin("GET", "/flows"), await red.admin("GET", "/credentials/busq-server/own")]) + red.log();
  assert.ok(!visible.includes(token) && !visible.includes(wrong));
});

test("the example flows work", async () => {
  for (const name of ["send and receive", "request and reply", "work a queue"]) {
    const nodes = JSON.parse(await readFile(new URL(`../examples/${name}.json`, import.meta.url), "utf8"));
    const text = JSON.stringify(nodes).replaceAll("busq-example-server", `server for ${name}`);
    await deploy(JSON.parse(text.replaceAll('"tosidebar":true', '"console":true')));
  }
  await until(async () => {
    const patterns = (await subscriptions()).flatMap((subscription) => subscription.patterns);
    return patterns.includes("*.temperature") && patterns.includes("math.divide");
  }, "the examples to listen");
  for (const id of ["send-inject", "ask-inject", "ask-bad", "job-inject"]) {
    await until(() => red.admin("POST", `/inject/${id}`).then(() => true), `${id} to start`);
  }
  for (const output of [/send-debug\]\s+21\.5/, /ask-debug\]\s+2\n/, /ask-failure\][^\]]*divide by zero/, /job-debug\]\s+printed Pallet 17/]) {
    await until(() => output.test(red.log()), String(output));
  }
});

test("the dots show an outage, and Message In listens again after it", async () => {
  const nodes = [
    ...chain(messageIn({ id: "dot-in", pattern: "mended" }), reply()),
    ...chain(messageOut({ id: "dot-out" })),
    ...chain({ type: "status", scope: null }, probe("dots")),
  ];
  await deploy(nodes);
  const dot = (id) => seen("dots").findLast(({ status }) => status.source.id === id)?.status;
  await cluster.nodes[0].kill();
  await until(() => dot("dot-in").text === "unreachable" && dot("dot-out").fill === "red", "red dots");
  await cluster.nodes[0].start();
  await until(() => dot("dot-in").text === "listening" && dot("dot-out").fill === "green", "green dots");
  assert.equal((await ask("mended", 1)).payload, 1);
});
