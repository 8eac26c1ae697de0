// Follows runs through the flows with Node-RED's messaging hooks. The hooks see every message in the
// process, so they are registered once, and a message that is not busq's costs a few look-ups.
// A hook must return nothing: `false` would stop the message.
"use strict";

const { completionRuleOf } = require("./completion.cjs");
const { rememberMark, restoreMark } = require("./marks.cjs");
const { Run } = require("./run.cjs");

/** @import { Caught, Hooks, Mark, Msg, Node } from "./red" */
/** @import { Outcome } from "./run.cjs" */

/** @type {Map<string, Run>} */
const runs = new Map();
/** @type {WeakSet<Node>} */
const watched = new WeakSet();
/** The messages in each busy Switch, oldest first. @type {Map<Node, Msg[]>} */
const switchQueues = new Map();

/** @param {Msg | undefined} msg */
function runOf(msg) {
  const id = msg?._busq?.run;
  return id === undefined ? undefined : runs.get(id);
}

/** Registers the hooks, in place of any that an earlier call registered. @param {Hooks} hooks */
function trackRuns(hooks) {
  hooks.remove("*.busq");
  hooks.add("onSend.busq", (events) => {
    for (const { msg, source } of events) {
      restoreMark(msg);
      const run = runOf(msg);
      if (!run) continue;
      run.noteOutput(source.node);
      if (source.node.type === "switch") leave(msg, source.node);
    }
  });
  hooks.add("preDeliver.busq", ({ msg, destination }) => {
    runOf(msg)?.putOnWire(msg, destination.node);
  });
  hooks.add("onReceive.busq", ({ msg, destination: { node } }) => {
    rememberMark(msg);
    const run = runOf(msg);
    if (!run) return;
    watchErrors(node);
    run.enterNode(msg, node);
  });
  hooks.add("postReceive.busq", ({ msg, destination: { node } }) => {
    if (node.type === "switch") enqueueInSwitch(msg, node);
    else if (runOf(msg) && completionRuleOf(node).finishes === "return") leave(msg, node);
  });
  hooks.add("onComplete.busq", ({ msg, node: { node } }) => {
    leave(msg, node);
  });
}

/**
 * Sends `msg` from `node` as the start of a run, which is followed until `stop` is called.
 * @param {Node} node
 * @param {Msg} msg
 * @param {Omit<Mark, "run">} mark
 * @param {(outcome: Outcome) => void} onIdle
 */
function startRun(node, msg, mark, onIdle) {
  const run = new Run((outcome) => {
    if (runs.has(run.id)) onIdle(outcome);
  });
  runs.set(run.id, run);
  msg._busq = { ...mark, run: run.id };
  return {
    id: run.id,
    begin() {
      node.send(msg);
      run.check();
    },
    stop() {
      runs.delete(run.id);
    },
  };
}

/** @param {Msg} msg @param {Node} node */
function leave(msg, node) {
  const wired = () => node.wires.some((port) => port.length > 0);
  runOf(msg)?.leaveNode(msg, node, wired() ? completionRuleOf(node).late : "never");
}

/**
 * A Switch gives no sign when it drops a message. It takes one from its queue in each turn of the event
 * loop, so a queue kept in step with it, of every message and not only busq's, says when each is past.
 * @param {Msg} msg
 * @param {Node} node
 */
function enqueueInSwitch(msg, node) {
  if (completionRuleOf(node).finishes !== "turn") return;
  const waiting = switchQueues.get(node);
  if (waiting) {
    waiting.push(msg);
    return;
  }
  const queue = [msg];
  switchQueues.set(node, queue);
  setImmediate(function turn() {
    const past = /** @type {Msg} */ (queue.shift());
    // A Switch may keep the parts of a sequence until it has them all.
    if (!past.parts) leave(past, node);
    if (queue.length > 0) setImmediate(turn);
    else switchQueues.delete(node);
  });
}

/**
 * No hook fires for node.error(), which is also where a throw and done(error) end up, so the method is
 * wrapped on each node that a run reaches.
 * @param {Node} node
 */
function watchErrors(node) {
  if (watched.has(node)) return;
  watched.add(node);
  const report = node.error;
  node.error = (problem, msg) => {
    const run = runOf(msg);
    if (run && msg) {
      run.noteFailure(node, describe(problem, node));
      // A Function carries on after node.error(); a Link Call reports its timeout on a clone.
      if (node.type === "link call") leave(run.oldestIn(node) ?? msg, node);
      else if (node.type !== "function") leave(msg, node);
    }
    report.call(node, problem, msg);
  };
}

/**
 * @param {unknown} problem
 * @param {Node} node
 * @returns {Caught}
 */
function describe(problem, { id, type, name }) {
  // An error made in a Function's sandbox is no instance of this realm's Error.
  const { message, stack } = Object(problem);
  return { message: String(message ?? problem), stack, source: { id, type, name } };
}

module.exports = { startRun, trackRuns };
