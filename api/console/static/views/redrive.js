// Making the dead ready again: all of some queues', an entity's, or those that died for one reason.

/** @import { Message } from "../../wire.js" */
/** @import { Get, Session } from "../session.js" */
/** @import { Outcome } from "../ui/confirm.js" */
/** @import { Field, Values } from "../ui/fields.js" */
/** @import { Scope } from "./counting.js" */
import { countReasons } from "../scan.js";
import { path } from "../session.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { count, millisecondsUntil, plural } from "../ui/format.js";
import { table, warning } from "../ui/parts.js";
import { LATER_FIELD, confinedTo, countScope, difference, nameOf } from "./counting.js";

/** @type {Field} */
export const EXPIRED_FIELD = { name: "expired", label: "Also those past their expiry, which is then cleared", kind: "checkbox" };
export const REDRIVE_MEANS = "A redriven message is ready again, in its old place, with its attempts back at 0.";

/** @param {Message | undefined} message */
export const isExpired = (message) => message?.state === "dead" && message.expires_at !== null && millisecondsUntil(message.expires_at) <= 0;

/**
 * @param {Scope} scope
 * @param {string | undefined} asOf
 * @param {Values} values
 */
export const redriveCall = (scope, asOf, values) => ({
  method: "POST",
  path: path`/v1/queues/${scope.subject}/redrive`,
  query: { expired: values.expired ? true : undefined, ...confinedTo(scope, asOf, values) },
});

/** @param {string} reason */
export const reasonText = (reason) => (reason ? h("span.cause", reason) : h("span.muted", "No reason was given"));

/**
 * @param {{redriven: number, expired: number}} answer
 * @param {number} counted
 * @returns {Outcome}
 */
function outcomeOf({ redriven, expired }, counted) {
  const left = expired > 0 ? `, and left ${count(expired)} dead that ${expired === 1 ? "is past its" : "are past their"} expiry` : "";
  const text = `redrove ${plural(redriven, "message")}${left}${difference(redriven + expired, counted)}`;
  return { text, tone: redriven === counted && expired === 0 ? "good" : "warn", messages: redriven };
}

/**
 * @typedef {object} Dead the dead that a dialog has counted
 * @property {(Scope & {dead: number, asOf: string | undefined})[]} scopes
 * @property {boolean} whole
 */

/**
 * @param {Session} session
 * @param {{title: string, reason?: string, look: (get: Get) => Promise<Dead>}} what
 * @param {() => void} done
 */
function askToRedriveDead(session, { title, reason, look }, done) {
  askToConfirm(session, {
    title,
    verb: "Redrive",
    destroys: false,
    look,
    fields: () => [EXPIRED_FIELD, LATER_FIELD],
    explain({ scopes, whole }) {
      const dead = scopes.reduce((sum, scope) => sum + scope.dead, 0);
      const where = scopes.length === 1 ? nameOf({ ...scopes[0], reason: reason === undefined ? scopes[0].reason : undefined }) : plural(scopes.length, "queue");
      const rows = table(scopes, nameOf, [["Queue", ({ subject }) => subject, "main"], ["Dead", (scope) => count(scope.dead), "number"]]);
      return [
        reason !== undefined && h("blockquote", reasonText(reason)),
        h("p", "This redrives ", h("strong", plural(dead, "dead message")), ` of ${where} in project ${session.project}. ${REDRIVE_MEANS}`),
        scopes.length > 1 && h("div.listing", { tabindex: 0 }, rows),
        !whole && warning("There were too many dead to count. The last of these queues may hold more, and later queues are left out."),
      ];
    },
    parts: ({ scopes }, values) =>
      scopes
        .filter(({ dead }) => dead > 0 || values.later)
        .map((scope) => ({ name: `Queue ${scope.subject}`, call: redriveCall(scope, scope.asOf, values), outcome: (answer) => outcomeOf(answer, scope.dead) })),
    total: (messages, queues) => `Redrove ${plural(messages, "message")} in ${plural(queues, "queue")}`,
    done,
  });
}

/**
 * @param {Session} session
 * @param {Scope[]} scopes
 * @param {() => void} done
 */
export function askToRedriveAll(session, scopes, done) {
  /** @type {(get: Get, scope: Scope) => Promise<Dead["scopes"][number]>} */
  async function countDead(get, scope) {
    const { dead, as_of: asOf } = await countScope(get, scope);
    return { ...scope, dead, asOf };
  }
  const title = `Redrive the dead of ${scopes.length > 1 ? plural(scopes.length, "queue") : nameOf(scopes[0])}?`;
  askToRedriveDead(session, { title, look: async (get) => ({ scopes: await Promise.all(scopes.map((scope) => countDead(get, scope))), whole: true }) }, done);
}

/**
 * @param {Session} session
 * @param {string[]} patterns of the queues
 * @param {string} reason
 * @param {() => void} done
 */
export function askToRedriveReason(session, patterns, reason, done) {
  /** @type {(get: Get) => Promise<Dead>} */
  async function look(get) {
    const { items, whole, asOf } = await countReasons(get, patterns, reason);
    return { scopes: items.map(({ subject, count: dead }) => ({ subject, reason, dead, asOf })), whole };
  }
  askToRedriveDead(session, { title: "Redrive the dead that have this reason?", reason, look }, done);
}
