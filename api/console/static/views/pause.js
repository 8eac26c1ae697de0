// Pausing and resuming a queue, through the policies that match it.

/** @import { Policy, Queue } from "../../wire.js" */
/** @import { Get, Session } from "../session.js" */
/** @import { Part } from "../ui/confirm.js" */
import { covers } from "../patterns.js";
import { summaryCall } from "../scan.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { patternList, plural } from "../ui/format.js";
import { warning } from "../ui/parts.js";
import { POLICIES, POLICY } from "./policies.js";

/**
 * @typedef {object} Pauses
 * @property {Queue} queue
 * @property {Policy | undefined} own the policy whose pattern is the queue's subject
 * @property {Policy[]} wider the other policies that match the queue and pause
 */

/** @param {Policy[]} policies */
const patternsOf = (policies) => policies.map(({ pattern }) => String(pattern));

/**
 * @param {string} subject
 * @returns {(get: Get) => Promise<Pauses>}
 */
const findingPauses = (subject) => async (get) => {
  /** @type {[Queue, {policies: Policy[]}]} */
  const [queue, { policies }] = await Promise.all([get(summaryCall(subject)), get(POLICIES)]);
  const own = policies.find(({ pattern }) => pattern === subject);
  return { queue, own, wider: policies.filter((policy) => policy !== own && policy.paused && covers(patternsOf([policy]), subject)) };
};

/**
 * Sets a policy's `paused`, or with "" removes it. A policy that then sets nothing is deleted.
 * @param {string} pattern
 * @param {Policy | undefined} current
 * @param {"true" | "false" | ""} paused
 * @param {string} result
 * @returns {Part}
 */
function setPaused(pattern, current, paused, result) {
  const body = POLICY.body({ paused }, current);
  const call = body === "{}" ? { method: "DELETE", path: POLICY.path(pattern) } : { method: "PUT", path: POLICY.path(pattern), body };
  return { name: /[*>]/.test(pattern) ? `Queues under ${pattern}` : `Queue ${pattern}`, call, outcome: () => ({ text: result, tone: "good" }) };
}

/**
 * @param {Session} session
 * @param {Queue} queue
 */
const holding = (session, { subject, ready }) => [`${subject} in project ${session.project} holds `, h("strong", plural(ready, "ready message")), ". "];

/** @type {(shown: Pauses, now: Pauses) => boolean} */
const widerChanged = (shown, now) => String(patternsOf(shown.wider)) !== String(patternsOf(now.wider));

/**
 * @param {Session} session
 * @param {string} subject
 * @param {() => void} done
 */
export function askToPause(session, subject, done) {
  askToConfirm(session, {
    title: `Pause ${subject}?`,
    verb: "Pause",
    destroys: false,
    look: findingPauses(subject),
    explain: ({ queue }) =>
      queue.policy?.paused
        ? h("p", "It is already paused.")
        : h("p", holding(session, queue), "Nothing is handed out until it is resumed. Pushes and expiry go on, and workers may finish what they have locked."),
    outgrown: widerChanged,
    parts: ({ queue, own }) => (queue.policy?.paused ? [] : [setPaused(subject, own, "true", "paused")]),
    done,
  });
}

/**
 * Resuming removes `paused`, so that a later pause of a whole pattern holds the queue too. Only an exemption, which the
 * user must choose, writes `paused: false`.
 * @param {Session} session
 * @param {string} subject
 * @param {() => void} done
 */
export function askToResume(session, subject, done) {
  askToConfirm(session, {
    title: `Resume ${subject}?`,
    verb: "Resume",
    destroys: false,
    look: findingPauses(subject),
    fields({ wider }) {
      /** @type {[string, string][]} */
      const choices = [["", "Choose…"], ["all", `Every queue under ${patternList(patternsOf(wider))}`], ["exempt", "Only this queue, by exempting it"]];
      return wider.length > 0 ? [{ name: "which", label: "Which queues", choices }] : [];
    },
    explain({ queue, wider }, { which }) {
      if (!queue.policy?.paused) return h("p", "It is not paused.");
      return [
        h("p", holding(session, queue), wider.length > 0 ? `The policy for ${patternList(patternsOf(wider))} pauses it.` : "Workers get them again at once."),
        which === "exempt" && warning("No pause of a pattern will hold this queue until you end the exemption, on this page."),
      ];
    },
    outgrown: widerChanged,
    parts({ queue, own, wider }, { which }) {
      if (!queue.policy?.paused || (wider.length > 0 && !which)) return [];
      if (which === "exempt") return [setPaused(subject, own, "false", "resumed, and exempt from wider pauses")];
      return [...wider, ...(own?.paused ? [own] : [])].map((policy) => setPaused(String(policy.pattern), policy, "", "resumed"));
    },
    done,
  });
}

/**
 * @param {Session} session
 * @param {string} subject
 * @param {() => void} done
 */
export function askToEndExemption(session, subject, done) {
  askToConfirm(session, {
    title: `End the exemption of ${subject}?`,
    verb: "End it",
    destroys: false,
    look: findingPauses(subject),
    explain: ({ wider }) => h("p", wider.length > 0 ? `The policy for ${patternList(patternsOf(wider))} then pauses it.` : "No policy pauses it now, so it goes on."),
    outgrown: widerChanged,
    parts: ({ own }) => (own?.paused === false ? [setPaused(subject, own, "", "no longer exempt")] : []),
    done,
  });
}
