// A project's policies, and the one that results for a queue.

/** @import { Policy } from "../../wire.js" */
/** @import { Visit } from "../main.js" */
/** @import { Field, Values } from "../ui/form.js" */
import { links } from "../links.js";
import { path } from "../session.js";
import { h } from "../ui/dom.js";
import { confirmAction } from "../ui/form.js";
import { count } from "../ui/format.js";
import { live } from "../ui/live.js";
import { asCurl, button, card, empty, facts, table, toast } from "../ui/parts.js";

/** @type {Field[]} */
const FIELDS = [
  { name: "max_attempts", label: "Max attempts", kind: "number", hint: "Past them it is dead. 0 is no limit." },
  { name: "max_messages", label: "Max messages", kind: "number", hint: "Past them a push is refused." },
  { name: "retry_delay", label: "Retry delay", hint: "Such as 5s. It doubles with each attempt." },
  { name: "max_retry_delay", label: "Max retry delay" },
  { name: "default_expiry", label: "Default expiry", hint: "Such as 7d, or never." },
  { name: "ordered", label: "Ordered", choices: [["", "not set"], ["true", "yes"], ["false", "no"]], hint: "One message of a queue at a time." },
];

/** @param {Policy[string]} value */
function describe(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "number" && value > 0 ? count(value) : value || "no limit";
}

/** @param {Policy} policy */
export const policyFacts = (policy) => facts(FIELDS.map(({ name, label }) => [label, describe(policy[name])]));

/** @param {Values} values */
function bodyOf(values) {
  const typed = (/** @type {Field} */ { name, kind, choices }) => {
    const text = values[name];
    return text && (kind === "number" ? Number(text) : choices ? text === "true" : text);
  };
  return JSON.stringify(Object.fromEntries(FIELDS.map((field) => [field.name, typed(field)])));
}

/** @param {Visit} visit */
export function policiesCard({ session, signal }) {
  const listing = { path: "/v1/policies" };
  const mayChange = session.can("configure");

  /** @param {string} news */
  const changed = (news) => () => {
    toast(news);
    region.refresh();
  };

  /** @param {Policy} policy */
  function edit(policy) {
    const existing = policy.pattern?.toString();
    confirmAction(session, existing ? "Change a policy" : "Add a policy", "A field left empty comes from the next most specific policy that sets it.", {
      verb: "Save",
      fields: [
        { name: "pattern", label: "Pattern", value: existing, fixed: Boolean(existing), placeholder: "orders.>", required: true },
        ...FIELDS.map((field) => ({ ...field, value: policy[field.name]?.toString(), placeholder: "not set", half: true })),
      ],
      calls: ({ pattern = "PATTERN", ...values }) => ({ method: "PUT", path: path`/v1/policies/${pattern}`, body: bodyOf(values) }),
      done: changed("Saved the policy."),
    });
  }

  /** @param {string} pattern */
  function remove(pattern) {
    confirmAction(session, `Delete the policy for ${pattern}?`, "Its queues fall back on less specific policies. No message is touched.", {
      verb: "Delete",
      destroys: true,
      calls: () => ({ method: "DELETE", path: path`/v1/policies/${pattern}` }),
      done: changed("Deleted the policy."),
    });
  }

  /** @param {Policy[]} policies */
  const policyTable = (policies) =>
    table(policies, [
      ["Pattern", ({ pattern }) => h("a.mono", { href: links.queues({ pattern: String(pattern) }) }, String(pattern)), "main"],
      ...FIELDS.map(({ name, label }) => /** @type {[string, (policy: Policy) => string | HTMLElement]} */ ([
        label,
        (policy) => (name in policy ? describe(policy[name]) : h("span.zero", "–")),
      ])),
      ["", (policy) => mayChange && [button("Change", () => edit(policy), ".small"), button("Delete", () => remove(String(policy.pattern)), ".small.danger")], "end"],
    ]);

  const region = live(signal, {
    load: () => session.call(listing, signal),
    draw: (/** @type {{policies: Policy[]}} */ { policies }) =>
      policies.length > 0 ? policyTable(policies) : empty("No policies. Without one, a message that fails is tried again at once, and for ever."),
  });
  return card("Policies", mayChange && button("Add a policy", () => edit({}), ".small"), region.element, asCurl(session.curl(listing)));
}
