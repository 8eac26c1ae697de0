// A project's policies, and the one that results for a queue.

/** @import { Policy, QueuePage } from "../../wire.js" */
/** @import { Get, Session } from "../session.js" */
/** @import { Field, Values } from "../ui/fields.js" */
/** @import { Tab } from "./admin.js" */
import { links } from "../links.js";
import { path } from "../session.js";
import { askToConfirm } from "../ui/confirm.js";
import { askToAct } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { askToEdit } from "../ui/edit.js";
import { count, plural } from "../ui/format.js";
import { live } from "../ui/live.js";
import { toast } from "../ui/notices.js";
import { asCurl, button, empty, facts, table } from "../ui/parts.js";

const LISTING = { path: "/v1/policies" };
/** The API's largest page. */
const QUEUES_COUNTED = 1000;
const INHERITANCE = "A field left empty comes from the next most specific policy that sets it.";

/** @type {Field[]} */
const FIELDS = [
  { name: "max_attempts", label: "Max attempts", kind: "number", hint: "Past them it is dead. 0 is no limit." },
  { name: "max_messages", label: "Max messages", kind: "number", hint: "Past them a push is refused." },
  { name: "retry_delay", label: "Retry delay", hint: "Such as 5s. It doubles with each attempt." },
  { name: "max_retry_delay", label: "Max retry delay", hint: "No wait is longer, not even the first." },
  { name: "default_expiry", label: "Default expiry", hint: "Such as 7d, or never." },
  { name: "ordered", label: "Ordered", choices: [["", "not set"], ["true", "yes"], ["false", "no"]], hint: "One message of a queue at a time." },
];
const FORM_FIELDS = FIELDS.map((field) => ({ ...field, placeholder: "not set", half: true }));

/** @param {Policy[string]} value */
function describe(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "number" && value > 0 ? count(value) : value || "no limit";
}

/** @param {Policy} policy */
export function policyFacts(policy) {
  const set = FIELDS.filter(({ name }) => name in policy);
  return set.length > 0 ? facts(set.map(({ name, label }) => [label, describe(policy[name])])) : h("span.muted", "nothing");
}

/**
 * A policy is put whole, so what is not changed is sent as it is, fields that the console does not know included.
 * @param {Values} changes
 * @param {Policy} current
 */
function put(changes, { pattern, ...current }) {
  for (const { name, kind, choices } of FIELDS.filter((field) => field.name in changes)) {
    const text = changes[name];
    current[name] = text === "" ? undefined : kind === "number" ? Number(text) : choices ? text === "true" : text;
  }
  return { method: "PUT", path: path`/v1/policies/${String(pattern)}`, body: JSON.stringify(current) };
}

/**
 * @param {Get} get
 * @param {string} pattern
 * @returns {Promise<Policy | undefined>}
 */
const find = async (get, pattern) => (await get(LISTING)).policies.find((/** @type {Policy} */ policy) => policy.pattern === pattern);

/**
 * @param {Session} session
 * @param {() => void} done
 */
function askToAdd(session, done) {
  const callOf = (/** @type {Values} */ { pattern, ...values }) => put(values, { pattern });
  askToAct(session, "Add a policy", `For project ${session.project}. ${INHERITANCE}`, {
    verb: "Save",
    fields: [{ name: "pattern", label: "Pattern", placeholder: "such as orders.>", required: true }, ...FORM_FIELDS],
    calls: callOf,
    async act(values) {
      if (await find((call) => session.call(call), values.pattern)) {
        throw new Error(`Nothing was saved: there is already a policy for ${values.pattern}. To alter it, choose Change beside it in the list.`);
      }
      await session.call(callOf(values));
      toast(`Added the policy for ${values.pattern}.`);
      done();
    },
  });
}

/**
 * @param {Session} session
 * @param {Policy} record
 * @param {() => void} done
 */
function askToChange(session, record, done) {
  const pattern = String(record.pattern);
  async function reread() {
    const current = await find((call) => session.call(call), pattern);
    if (!current) throw new Error(`Nothing was saved: the policy for ${pattern} has been deleted since you opened this.`);
    return current;
  }
  askToEdit(session, { title: `Change the policy for ${pattern}`, consequence: `In project ${session.project}. ${INHERITANCE}`, fields: FORM_FIELDS, record, reread, save: put, done });
}

/**
 * @param {Session} session
 * @param {string} pattern
 * @param {() => void} done
 */
function askToRemove(session, pattern, done) {
  askToConfirm(session, {
    title: `Delete the policy for ${pattern}?`,
    verb: "Delete",
    /** @returns {Promise<[Policy | undefined, QueuePage]>} */
    look: (get) => Promise.all([find(get, pattern), get({ path: "/v1/queues", query: { pattern, max: QUEUES_COUNTED } })]),
    explain: ([policy, { queues, next }]) =>
      policy
        ? [
            h("div", h("p.muted", "It sets"), policyFacts(policy)),
            h("p", `In project ${session.project} it matches `, h("strong", `${next ? "more than " : ""}${plural(queues.length, "queue")}`), " with messages. Less specific policies take over. No message is deleted."),
          ]
        : h("p", "It has already been deleted."),
    outgrown: ([shown], [now]) => JSON.stringify(shown) !== JSON.stringify(now),
    parts: ([policy]) =>
      policy ? [{ name: `Policy ${pattern}`, call: { method: "DELETE", path: path`/v1/policies/${pattern}` }, outcome: () => ({ text: "deleted", tone: "good" }) }] : [],
    done,
  });
}

/** @type {Tab} */
export function policiesTab(visit) {
  const { session } = visit;
  const mayChange = session.can("configure");
  const patternOf = (/** @type {Policy} */ policy) => String(policy.pattern);

  /** @type {(policy: Policy) => HTMLElement[]} */
  const rowActions = (policy) => [
    button("Change", () => askToChange(session, policy, region.refresh), ".small"),
    button("Delete", () => askToRemove(session, patternOf(policy), region.refresh), ".small.danger"),
  ];
  const region = live(visit, {
    load: (get) => get(LISTING),
    draw: (/** @type {{policies: Policy[]}} */ { policies }) =>
      policies.length === 0
        ? empty("No policies. Without one, a message that fails is tried again for ever.")
        : table(policies, patternOf, [
            ["Pattern", (policy) => h("a.mono", { href: links.queues({ pattern: patternOf(policy) }) }, patternOf(policy)), "main"],
            ["Sets", policyFacts],
            ["", (policy) => mayChange && rowActions(policy), "end"],
          ]),
  });
  return {
    about: `The policies of project ${session.project}.${mayChange ? "" : " Only an admin may change them."}`,
    actions: [region.mark, mayChange && button("Add a policy", () => askToAdd(session, region.refresh), ".primary")],
    body: h("section.card", { "aria-label": "Policies" }, region.element, asCurl(session.curl(LISTING))),
  };
}
