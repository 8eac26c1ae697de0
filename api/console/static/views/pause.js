// Pausing and resuming one queue, through the policy whose pattern is its subject.

/** @import { Policy, Queue } from "../../wire.js" */
/** @import { Call, Session } from "../session.js" */
import { intersect } from "../patterns.js";
import { summaryCall } from "../scan.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { patternList, plural } from "../ui/format.js";
import { POLICIES, POLICY } from "./policies.js";

/**
 * @param {Session} session
 * @param {string} subject
 * @param {boolean} pause or else resume
 * @param {() => void} done
 */
export function askToPause(session, subject, pause, done) {
  const [verb, result] = pause ? ["Pause", "paused"] : ["Resume", "resumed"];
  askToConfirm(session, {
    title: `${verb} ${subject}?`,
    verb,
    destroys: false,
    async look(get) {
      /** @type {[Queue, {policies: Policy[]}]} */
      const [queue, { policies }] = await Promise.all([get(summaryCall(subject)), get(POLICIES)]);
      const own = policies.find(({ pattern }) => pattern === subject);
      const pausing = policies.filter((policy) => policy !== own && policy.paused && intersect(String(policy.pattern), subject)).map(({ pattern }) => String(pattern));
      return { queue, own, pausing, needless: Boolean(queue.policy?.paused) === pause };
    },
    explain({ queue, pausing, needless }) {
      if (needless) return h("p", pause ? "It is already paused." : "It is not paused.");
      const ready = [`${subject} in project ${session.project} holds `, h("strong", plural(queue.ready, "ready message")), ". "];
      if (pause) return h("p", ready, "Nothing is handed out until it is resumed. Pushes and expiry go on, and workers may finish what they have locked.");
      return h("p", ready, "Workers get them again at once.", pausing.length > 0 && ` The policy for ${patternList(pausing)} goes on pausing its other queues.`);
    },
    outgrown: (shown, now) => String(shown.pausing) !== String(now.pausing),
    parts({ own, pausing, needless }) {
      if (needless) return [];
      // A resumed queue is left as it was before, so that a later pause of a whole pattern holds it too.
      const body = POLICY.body({ paused: pause ? "true" : pausing.length > 0 ? "false" : "" }, own);
      /** @type {Call} */
      const call = body === "{}" ? { method: "DELETE", path: POLICY.path(subject) } : { method: "PUT", path: POLICY.path(subject), body };
      return [{ name: `Queue ${subject}`, call, outcome: () => ({ text: result, tone: "good" }) }];
    },
    done,
  });
}
