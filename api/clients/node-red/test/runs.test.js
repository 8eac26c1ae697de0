import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { caught, chain, code, gate, messageIn, probe, reply, startRig } from "./rig.js";

/** @import { Spec } from "./rig.js" */

const { ask, arrivals, deploy, listening, open, red } = await startRig();

const FINISHED = "receiving pipeline finished without replying";
const FAILED = "receiving pipeline failed before replying: ";

const delay = { type: "delay", pauseType: "delay", timeout: 30, timeoutUnits: "milliseconds", outputs: 1 };
const trigger = { type: "trigger", op1type: "nul", op2type: "pay", duration: 30, units: "ms", outputs: 1 };
const split = { type: "split", splt: ",", arraySplt: 1 };
const join = { type: "join", mode: "auto" };
/** @param {object} [fields] */
const onlyYes = (fields) => ({ type: "switch", property: "payload", rules: [{ t: "eq", v: "yes", vt: "str" }], ...fields });

let flows = 0;
/** Deploys Message In followed by `nodes`, and resolves to its subject. @param {...Spec} nodes */
async function pipeline(...nodes) {
  const pattern = `pipeline.${++flows}`;
  await deploy(chain(messageIn({ pattern }), ...nodes));
  return pattern;
}

/** @param {{code?: string, detail?: string}} problem */
const told = ({ code, detail }) => [code, detail];

describe("a run that ends without a reply says so at once", () => {
  /** @type {Record<string, Spec[]>} */
  const endings = {
    "with nothing wired": [],
    "at a Function that returns nothing": [code("return null;"), reply()],
    "at a Switch with no match": [onlyYes(), reply()],
    "at a Switch on an expression": [onlyYes({ property: "payload & '!'", propertyType: "jsonata" }), reply()],
    "at a Filter": [{ type: "rbe", func: "rbei" }, reply()],
    "at a Debug": [{ type: "debug", active: false }],
    "after a Function that makes a new object": [code("return { payload: 1 };"), code("return null;"), reply()],
    "after a Function that sends as it goes": [code("node.send(msg); node.send(msg);"), code("return null;"), reply()],
    "when a Function calls done": [code("setTimeout(() => node.done(), 20);"), reply()],
    "after another package's node that sends and is done": [{ type: "sends then done" }, code("return null;"), reply()],
    "after every part of a Split": [split, code("return null;"), reply()],
  };
  for (const [name, nodes] of Object.entries(endings)) {
    test(name, async () => assert.deepEqual(told(await ask(await pipeline(...nodes), "a,b")), ["no_reply", FINISHED]));
  }
});

describe("a run that fails says so at once", () => {
  /** @type {Record<string, Spec[]>} */
  const failures = {
    "on a throw": [code('throw new Error("jammed");'), reply()],
    "on a throw in another package's node": [{ type: "throws" }, reply()],
    "on node.error": [code('node.error("jammed", msg);'), reply()],
    "after a Delay": [delay, code('throw new Error("jammed");'), reply()],
  };
  for (const [name, nodes] of Object.entries(failures)) {
    test(name, async () => assert.deepEqual(told(await ask(await pipeline(...nodes))), ["no_reply", `${FAILED}jammed`]));
  }

  test("even if a Catch that does not reply handles it", async () => {
    await deploy(chain(messageIn({ pattern: "logged" }), code('throw new Error("jammed");')), chain(caught(), probe("logged")));
    assert.deepEqual(told(await ask("logged")), ["no_reply", `${FAILED}jammed`]);
  });

  test("when a Link Call times out", async () => {
    await deploy(
      chain(messageIn({ pattern: "unreturned" }), { type: "link call", links: ["dead-end"], timeout: "0.05" }, reply()),
      chain({ type: "link in", id: "dead-end" }),
    );
    assert.deepEqual(told(await ask("unreturned")), ["no_reply", `${FAILED}timeout`]);
  });
});

describe("a run that is still going is not reported as ended", () => {
  /** @type {Record<string, Spec[]>} */
  const detours = {
    "in a Delay": [delay],
    "in a Trigger": [trigger],
    "in a Function's callback": [code("setTimeout(() => node.send(msg), 30);")],
    "in a callback that makes a new object": [code("setTimeout(() => node.send({ payload: msg.payload }), 30);")],
    "in a Function that awaits": [code("await new Promise((wake) => setTimeout(wake, 30)); return msg;")],
    "in a Function that reports an error and goes on": [code('node.error("hm", msg); await new Promise((wake) => setTimeout(wake, 30)); return msg;')],
    "in another package's node that is done before it sends": [{ type: "done then sends" }],
    "in another package's node that is never done": [{ type: "never done" }],
    "between Split and Join": [split, code("return { payload: msg.payload, parts: msg.parts };"), join],
  };
  for (const [name, nodes] of Object.entries(detours)) {
    test(name, async () => assert.equal((await ask(await pipeline(...nodes, reply()), "a,b")).payload, "a,b"));
  }

  test("behind a long line at a Switch", async () => {
    const crowd = code('return [[...Array.from({ length: 300 }, () => ({ payload: "no" })), msg]];');
    const subject = await pipeline(crowd, onlyYes(), reply());
    const answers = await Promise.all(["yes", "no", "yes", "no"].map((payload) => ask(subject, payload)));
    assert.deepEqual(answers.map((answer) => answer.payload ?? answer.detail), ["yes", FINISHED, "yes", FINISHED]);
  });

  test("on one branch when another has failed", async () => {
    await deploy(
      chain(messageIn({ pattern: "fork", wires: [["failing", "slow"]] })),
      chain(code('throw new Error("jammed");', { id: "failing" })),
      chain(caught(), probe("fork-failed")),
      chain({ ...gate("fork"), id: "slow" }, reply()),
    );
    const answer = ask("fork", 7);
    await arrivals("fork-failed");
    await open("fork");
    assert.equal((await answer).payload, 7);
  });

  test("across links", async () => {
    await deploy(
      chain(messageIn({ pattern: "linked" }), { type: "link call", links: ["double"] }, { type: "link out", id: "leave", links: ["finish"], wires: [] }),
      chain({ type: "link in", id: "double" }, code("msg.payload *= 2; return msg;"), { type: "link out", mode: "return", wires: [] }),
      chain({ type: "link in", id: "finish", links: ["leave"] }, reply()),
    );
    assert.equal((await ask("linked", 4)).payload, 8);
  });
});

describe("a run whose end cannot be known is left to the timeout", { concurrency: true }, () => {
  /** @type {Record<string, Spec[]>} */
  const unknowns = {
    "after a Delay": [delay, code("return null;"), reply()],
    "after a Trigger": [trigger, code("return null;"), reply()],
    "at a Function whose callback never runs": [code("const later = () => node.send(msg);"), reply()],
    "at a Switch that reads context": [onlyYes({ propertyType: "flow" }), reply()],
  };
  /** Node-RED takes one deployment at a time. @type {Promise<unknown>} */
  let deployed = Promise.resolve();
  for (const [name, nodes] of Object.entries(unknowns)) {
    test(name, async () => {
      const subject = deployed.then(() => pipeline(...nodes));
      deployed = subject;
      assert.equal((await ask(await subject, "no", "700ms")).code, "timeout");
    });
  }
});

test("a request kept in context can be answered by a later run if Message In is told to wait", async () => {
  await deploy(
    chain(messageIn({ pattern: "kept.ask", reportEnd: false }), code('flow.set("kept", msg); return { payload: 0 };'), probe("kept")),
    chain(messageIn({ pattern: "kept.answer" }), code('return flow.get("kept");'), reply()),
  );
  const answer = ask("kept.ask", "later");
  await arrivals("kept");
  await ask("kept.answer", null, "100ms");
  assert.equal((await answer).payload, "later");
});

test("a run is followed through a subflow", async () => {
  const nodes = chain(messageIn({ pattern: "nested" }), { type: "subflow:inner" }, reply());
  await red.admin("POST", "/flows", [
    { id: "server", type: "busq-server", urls: "" },
    { id: "inner", type: "subflow", in: [{ wires: [{ id: "step" }] }], out: [{ wires: [{ id: "step", port: 0 }] }] },
    ...chain(code("return msg.payload ? msg : null;", { id: "step", z: "inner" })),
    { id: "outer", type: "tab" },
    ...nodes.map((node) => ({ ...node, z: "outer" })),
  ]);
  await listening(nodes);
  assert.equal((await ask("nested", true)).payload, true);
  assert.deepEqual(told(await ask("nested", false)), ["no_reply", FINISHED]);
});
