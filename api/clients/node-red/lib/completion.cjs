// How to tell that a node has finished with a message. Node-RED's own sign, done(), is optional, and
// some nodes give it before they send. A guess that is too late makes an asker wait for its timeout,
// and one that is too early reports a failure that did not happen. In doubt, these rules choose the wait.
"use strict";

/** @import { FunctionNode, Node, SwitchNode } from "./red" */

/**
 * @typedef {object} CompletionRule
 * @property {"done" | "return" | "turn" | "send"} finishes When the node lets go of a message: on
 *   done(), when its input handler returns, when the message has had its turn in a Switch's queue,
 *   or when it sends that message on.
 * @property {"never" | "if silent" | "always"} late Whether it may still send after that.
 */

const TIMERS = new Set(["delay", "trigger"]);

/** Core nodes that send nothing for a message after calling done(), even if they sent nothing before. */
const NEVER_SEND_LATE = new Set([
  "catch", "change", "complete", "csv", "html", "json", "junction", "link call", "link in", "range",
  "split", "template", "xml", "yaml", "join", "sort", "batch",
]);

const CALLS_DONE = /\bnode\s*\.\s*done\s*\(\s*\)/;
const HAS_CALLBACK = /=>|\bfunction\b/;
const SENDS_OR_FAILS = /\bnode\s*\.\s*(send|error)\b/;
const HANDS_NODE_OUT = /\bnode\s*([,;)[}]|$)|\bnode\s*\.\s*send\b(?!\s*\()/m;

/** @type {WeakMap<Node, CompletionRule>} */
const rules = new WeakMap();

/**
 * @param {Node} node
 * @returns {CompletionRule}
 */
function completionRuleOf(node) {
  let rule = rules.get(node);
  if (!rule) {
    rule = deriveRule(node);
    rules.set(node, rule);
  }
  return rule;
}

/**
 * @param {Node} node
 * @returns {CompletionRule}
 */
function deriveRule(node) {
  const { type } = node;
  if (type === "function") {
    return { finishes: "done", late: mayOutliveReturn(/** @type {FunctionNode} */ (node).func) ? "always" : "never" };
  }
  if (type === "switch") {
    return { finishes: decidesInTurn(/** @type {SwitchNode} */ (node)) ? "turn" : "send", late: "never" };
  }
  // A subflow's instance, the only bare Node, just hands the message to the nodes inside it.
  if (type === "rbe" || node.constructor.name === "Node") {
    return { finishes: "return", late: "never" };
  }
  if (TIMERS.has(type)) return { finishes: "done", late: "always" };
  if (NEVER_SEND_LATE.has(type) || type.startsWith("busq-")) return { finishes: "done", late: "never" };
  return node._expectedDoneCount > 0 ? { finishes: "done", late: "if silent" } : { finishes: "return", late: "always" };
}

/**
 * Node-RED calls done() for a Function when its code returns, unless the code does so itself.
 * @param {string} code
 */
function mayOutliveReturn(code) {
  if (CALLS_DONE.test(code)) return false;
  return HANDS_NODE_OUT.test(code) || (HAS_CALLBACK.test(code) && SENDS_OR_FAILS.test(code));
}

/**
 * A Switch decides on one message in each turn of the event loop, unless it waits for a context
 * store or for the rest of a sequence.
 * @param {SwitchNode} node
 */
function decidesInTurn(node) {
  return (
    !readsContext(node.propertyType, node.property) &&
    node.rules.every((rule) => rule.t !== "tail" && !readsContext(rule.vt, rule.v) && !readsContext(rule.v2t, rule.v2))
  );
}

/**
 * @param {string | undefined} type
 * @param {unknown} value A compiled expression, if the type is JSONata.
 */
function readsContext(type, value) {
  if (type !== "jsonata") return type === "flow" || type === "global";
  const expression = /** @type {{ast?: () => unknown}} */ (value);
  return !expression.ast || /"(flow|global)Context"/.test(JSON.stringify(expression.ast()));
}

module.exports = { completionRuleOf };
