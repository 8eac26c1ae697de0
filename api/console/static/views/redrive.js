// Making the dead ready again: all of some queues', an entity's, or those that died for one reason.

/** @import { Message } from "../../wire.js" */
/** @import { Session } from "../session.js" */
/** @import { Outcome } from "../ui/confirm.js" */
/** @import { Field, Values } from "../ui/fields.js" */
/** @import { Scope } from "./counting.js" */
import { MAX_PAGE, scanMessages, summaryCall } from "../scan.js";
import { path } from "../session.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { count, millisecondsUntil, plural } from "../ui/format.js";
import { capital, table, warning } from "../ui/parts.js";
import { DIALOG_BUDGET, LATER_FIELD, counting, nameOf, whereCounted } from "./counting.js";

/** @type {Field} */
export const EXPIRED_FIELD = { name: "expired", label: "Also those past their expiry, which is then cleared", kind: "checkbox" };
export const REDRIVE_MEANS = "A redriven message is ready again, in its old place, with its attempts back at 0.";

/** @param {Message | undefined} message */
export const isExpired = (message) => message?.state === "dead" && message.expires_at !== null && millisecondsUntil(message.expires_at) <= 0;

/**
 * @param {string} subject
 * @param {Values} values
 * @param {string} [entity]
 */
export const redriveCall = (subject, { expired }, entity) => ({ method: "POST", path: path`/v1/queues/${subject}/redrive`, query: { expired: expired ? true : undefined, entity } });

/**
 * @param {{redriven: number, expired: number}} answer
 * @param {number | undefined} counted
 * @param {Values} values
 * @returns {Outcome}
 */
function outcomeOf({ redriven, expired }, counted, values) {
  counted ??= redriven + expired;
  const clauses = [
    `redrove ${plural(redriven, "message")}`,
    expired > 0 && `and left ${count(expired)} dead that ${expired === 1 ? "is past its" : "are past their"} expiry`,
    redriven + expired !== counted && whereCounted(counted),
  ].filter(Boolean);
  const advice = redriven < counted && !values.expired ? ". One past its expiry is redriven only if you include those" : "";
  return { text: clauses.join(", ") + advice, tone: redriven === counted && expired === 0 ? "good" : "warn" };
}

/**
 * @param {Session} session
 * @param {Scope[]} scopes
 * @param {() => void} done
 */
export function askToRedriveAll(session, scopes, done) {
  const many = scopes.length > 1;
  const name = many ? plural(scopes.length, "queue") : nameOf(scopes[0]);
  askToConfirm(session, {
    title: `Redrive all the dead of ${name}?`,
    verb: "Redrive",
    destroys: false,
    look: (get) => Promise.all(scopes.map(async (scope) => ({ ...scope, ...(await counting(scope)(get)) }))),
    fields: () => [EXPIRED_FIELD, LATER_FIELD],
    explain: (all) => [
      h(
        "p",
        `${scopes[0].entity ? capital(name) : name} in project ${session.project} ${many ? "hold" : "holds"} `,
        h("strong", all.some(({ atLeast }) => atLeast) && "at least ", plural(all.reduce((sum, { counts }) => sum + counts.dead, 0), "dead message")),
        `. ${REDRIVE_MEANS}`,
      ),
      many && h("div.listing", { tabindex: 0 }, table(all, nameOf, [["Queue", nameOf, "main"], ["Dead", ({ counts }) => count(counts.dead), "number"]])),
    ],
    outgrown: (shown, now, { later }) => !later && now.some(({ counts, atLeast }, index) => counts.dead > shown[index].counts.dead || atLeast > shown[index].atLeast),
    parts: (all, values) =>
      all.map(({ subject, entity, counts: { dead }, atLeast }) => ({
        name: `Queue ${subject}`,
        ...(dead === 0 && !atLeast
          ? { skipped: { text: "no longer has any dead", tone: "warn" } }
          : { call: redriveCall(subject, values, entity), outcome: (answer) => outcomeOf(answer, atLeast ? undefined : dead, values) }),
      })),
    done,
  });
}

/** @param {string} reason */
export const reasonText = (reason) => (reason ? h("span.cause", reason) : h("span.muted", "No reason was given"));

/**
 * The API has no filter by reason, so this reads the dead and names their ids. It can touch none that it has not counted.
 * @param {Session} session
 * @param {string} subject
 * @param {string} reason
 * @param {() => void} done
 */
export function askToRedriveReason(session, subject, reason, done) {
  /** @type {(messages: Message[], values: Values) => string[]} */
  const idsOf = (messages, { expired }) => messages.filter((message) => expired || !isExpired(message)).map(({ id }) => id);
  askToConfirm(session, {
    title: `Redrive the dead of ${subject} that have this reason?`,
    verb: "Redrive",
    destroys: false,
    async look(get) {
      const queue = await get(summaryCall(subject));
      const { items, whole } = await scanMessages(get, queue, { state: "dead" }, DIALOG_BUDGET);
      return { messages: items.filter((message) => (message.reason ?? "") === reason), read: items.length, whole };
    },
    fields: () => [EXPIRED_FIELD],
    explain({ messages, read, whole }, values) {
      const { length } = idsOf(messages, values);
      return [
        h("blockquote", reasonText(reason)),
        h(
          "p",
          "This redrives ",
          h("strong", plural(length, "message")),
          ` in ${subject} of project ${session.project}`,
          length < messages.length && `, and leaves ${count(messages.length - length)} past their expiry`,
          `. ${REDRIVE_MEANS}`,
        ),
        !whole && warning(`Only the oldest ${count(read)} dead were read. Later ones with this reason stay dead.`),
      ];
    },
    parts({ messages }, values) {
      const ids = idsOf(messages, values);
      return Array.from({ length: Math.ceil(ids.length / MAX_PAGE) }, (_, index) => {
        const part = ids.slice(index * MAX_PAGE, (index + 1) * MAX_PAGE);
        return {
          name: ids.length > MAX_PAGE ? `Messages ${part[0]} to ${part.at(-1)}` : `Queue ${subject}`,
          call: { ...redriveCall(subject, values), body: JSON.stringify({ ids: part }) },
          outcome: (answer) => outcomeOf(answer, part.length, values),
        };
      });
    },
    done,
  });
}
