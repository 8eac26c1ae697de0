// A project's policies, and the one that results for a queue.

/** @import { Policy, QueuePage } from "../../wire.js" */
/** @import { Field } from "../ui/fields.js" */
/** @import { Tab } from "./admin.js" */
import { MAX_PAGE } from "../scan.js";
import { path } from "../session.js";
import { h } from "../ui/dom.js";
import { count, exactBytes, plural } from "../ui/format.js";
import { live } from "../ui/live.js";
import { asCurl, empty, facts, table } from "../ui/parts.js";
import { recordActions } from "./records.js";
import { patternLink } from "./references.js";

export const POLICIES = { path: "/v1/policies" };

/** @type {[string, string][]} */
const YES_OR_NO = [["", "not set"], ["true", "yes"], ["false", "no"]];

/** @type {Field[]} */
const FIELDS = [
  { name: "max_attempts", label: "Max attempts", kind: "number", hint: "Past them it is dead. 0 is no limit." },
  { name: "max_messages", label: "Max messages", kind: "number", hint: "Past them a push is refused." },
  { name: "retry_delay", label: "Retry delay", hint: "Such as 5s. It doubles with each attempt." },
  { name: "max_retry_delay", label: "Max retry delay", hint: "No wait is longer, not even the first." },
  { name: "max_run", label: "Max run", hint: "Of one attempt, such as 10m. 0s is no limit." },
  { name: "default_expiry", label: "Default expiry", hint: "Such as 7d, or never." },
  { name: "ordered", label: "Ordered", choices: YES_OR_NO, hint: "One message of a queue at a time." },
  { name: "max_locked", label: "Max locked", kind: "number", hint: "At once, in each queue. 0 is no limit." },
  { name: "rate", label: "Rate", hint: "Hand-outs of each queue, such as 10/1s." },
  { name: "max_payload", label: "Max payload", kind: "number", hint: "In bytes, up to 4194304." },
  { name: "paused", label: "Paused", choices: YES_OR_NO, hint: "Nothing is handed out. Pushes go on." },
  { name: "copy_only", label: "Copy only", choices: YES_OR_NO, hint: "Only the bindings' queues store a push." },
  { name: "retain", label: "Retain", choices: YES_OR_NO, hint: "A push replaces its entity's messages." },
];

/**
 * @param {string} name
 * @param {Policy[string]} value
 */
function describe(name, value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number" && value > 0) return name === "max_payload" ? exactBytes(value) : count(value);
  return (name === "max_run" && value === "0s") || !value ? "no limit" : value;
}

/** @param {Policy} policy */
export function policyFacts(policy) {
  const set = FIELDS.filter(({ name }) => name in policy);
  return set.length > 0 ? facts(set.map(({ name, label }) => [label, describe(name, policy[name])])) : h("span.muted", "nothing");
}

/** @type {import("./records.js").Kind<Policy>} */
export const POLICY = {
  noun: "policy",
  phrase: (pattern) => `policy for ${pattern}`,
  about: "A field left empty comes from the next most specific policy that sets it.",
  key: { name: "pattern", label: "Pattern", placeholder: "such as orders.>" },
  fields: () => FIELDS.map((field) => ({ ...field, placeholder: "not set", half: true })),
  path: (pattern) => path`/v1/policies/${pattern}`,
  find: async (get, pattern) => (await get(POLICIES)).policies.find((/** @type {Policy} */ policy) => policy.pattern === pattern),
  flatten: (policy) => policy,
  body(changes, current) {
    /** @type {Policy} */
    const policy = { ...current, pattern: undefined };
    for (const { name, kind, choices } of FIELDS.filter((field) => field.name in changes)) {
      const text = changes[name];
      policy[name] = text === "" ? undefined : kind === "number" ? Number(text) : choices ? text === "true" : text;
    }
    return JSON.stringify(policy);
  },
  async explainDeletion(get, policy) {
    /** @type {QueuePage} */
    const { queues, next } = await get({ path: "/v1/queues", query: { pattern: String(policy.pattern), max: MAX_PAGE } });
    return () => [
      h("div", h("p.muted", "It sets"), policyFacts(policy)),
      h("p", "It matches ", h("strong", `${next ? "more than " : ""}${plural(queues.length, "queue")}`), " with messages. Less specific policies take over."),
    ];
  },
};

/** @type {Tab} */
export function policiesTab(visit) {
  const { session } = visit;
  const mayChange = session.can("configure") && session.can("inspect");
  const patternOf = (/** @type {Policy} */ policy) => String(policy.pattern);
  const actions = recordActions(session, POLICY, () => region.refresh());
  const region = live(visit, {
    load: (get) => get(POLICIES),
    draw: (/** @type {{policies: Policy[]}} */ { policies }) =>
      policies.length === 0
        ? empty("No policies. Without one, a message that fails is tried again for ever.")
        : table(policies, patternOf, [
            ["Pattern", (policy) => patternLink(patternOf(policy)), "main"],
            ["Sets", policyFacts],
            ["", (policy) => mayChange && session.mayReceiveFrom(patternOf(policy)) && actions.forRow(patternOf(policy), policy), "end"],
          ]),
  });
  return {
    about: `The policies of project ${session.project}.${mayChange ? "" : " Only an admin may change them."}`,
    actions: [region.mark, mayChange && actions.add],
    body: h("section.card", { "aria-label": "Policies" }, region.element, asCurl(session.curl(POLICIES))),
  };
}
