// What can be done to all of a queue's messages in some state. The API takes no count, so each counts twice: to ask,
// and just before it acts.

/** @import { Queue, State } from "../../wire.js" */
/** @import { Get, Session } from "../session.js" */
/** @import { Field, Values } from "../ui/fields.js" */
import { path } from "../session.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { count, plural } from "../ui/format.js";
import { STATES, capital, facts, warning } from "../ui/parts.js";

/** @type {Field} */
export const EXPIRED_FIELD = { name: "expired", label: "Also those past their expiry, which is then cleared", kind: "checkbox" };
export const REDRIVE_MEANS = "A redriven message is ready again, in its old place, with its attempts back at 0.";

/** Without it, a queue that never stops growing could never be acted on. @type {Field} */
const LATER_FIELD = { name: "later", label: "Go ahead even if more have arrived since they were counted", kind: "checkbox" };

/**
 * @param {string} subject
 * @param {Values} values
 */
export const redriveCall = (subject, { expired }) => ({ method: "POST", path: path`/v1/queues/${subject}/redrive`, query: { expired: expired ? true : undefined } });

/**
 * @param {string} subject
 * @returns {(get: Get) => Promise<Queue>}
 */
const counting = (subject) => (get) => get({ path: path`/v1/queues/${subject}` });

/**
 * @param {Queue} queue
 * @param {string} state
 */
const countIn = (queue, state) => STATES.filter((each) => state === each || state === "all").reduce((sum, each) => sum + queue[each], 0);

/**
 * @param {Session} session
 * @param {string} subject
 * @param {{state: State | undefined, ticked: number}} view the state on show, and how many rows are ticked
 * @param {() => void} done
 */
export function askToPurge(session, subject, { state: onShow, ticked }, done) {
  /** @type {[string, string][]} */
  const choices = ["", ...STATES, "all"].map((each) => [each, each ? capital(each) : "Choose…"]);
  const messages = (/** @type {number} */ number, /** @type {string} */ state) => plural(number, state === "all" ? "message" : `${state} message`);
  askToConfirm(session, {
    title: `Purge ${subject}?`,
    verb: "Purge",
    look: counting(subject),
    fields: () => [{ name: "state", label: "State", value: ticked > 0 ? undefined : onShow, choices }, LATER_FIELD],
    explain: (queue, { state, later }) => [
      ticked > 0 && warning(`A purge ignores the ${plural(ticked, "row")} that you ticked. To remove only those, cancel and choose Delete.`),
      facts(STATES.map((each) => [capital(each), count(queue[each])])),
      state
        ? h("p", "This deletes ", h("strong", messages(countIn(queue, state), state)), later && ", and any more that arrive,", ` from ${subject} in project ${session.project}. It cannot be undone.`)
        : h("p", "Choose which of them to delete."),
      ["locked", "all"].includes(state) && queue.locked > 0 && warning("Workers are not stopped: those that hold a lock may still do its work."),
    ],
    outgrown: (shown, now, { state, later }) => !later && countIn(now, state) > countIn(shown, state),
    parts(queue, { state }) {
      const counted = countIn(queue, state);
      if (counted === 0) return [];
      return [{
        name: `Queue ${subject}`,
        call: { method: "DELETE", path: path`/v1/queues/${subject}`, query: { state } },
        outcome: ({ deleted }) =>
          deleted === counted
            ? { text: `purged ${messages(deleted, state)}`, tone: "good" }
            : { text: `purged ${messages(deleted, state)}, where ${count(counted)} had been counted a moment before`, tone: "warn" },
      }];
    },
    done,
  });
}

/**
 * @param {Session} session
 * @param {string} subject
 * @param {() => void} done
 */
export function askToRedriveAll(session, subject, done) {
  askToConfirm(session, {
    title: `Redrive all the dead of ${subject}?`,
    verb: "Redrive",
    destroys: false,
    look: counting(subject),
    fields: () => [EXPIRED_FIELD, LATER_FIELD],
    explain: ({ dead }) => h("p", `${subject} in project ${session.project} holds `, h("strong", plural(dead, "dead message")), `. ${REDRIVE_MEANS}`),
    outgrown: (shown, now, { later }) => !later && now.dead > shown.dead,
    parts({ dead }, values) {
      if (dead === 0) return [];
      return [{
        name: `Queue ${subject}`,
        call: redriveCall(subject, values),
        // A leader of the first release does not count the expired.
        outcome({ redriven, expired = 0 }) {
          const clauses = [
            `redrove ${plural(redriven, "message")}`,
            expired > 0 && `and left ${count(expired)} dead that ${expired === 1 ? "is past its" : "are past their"} expiry`,
            redriven + expired !== dead && `where ${count(dead)} had been counted a moment before`,
          ].filter(Boolean);
          const advice = redriven < dead && !values.expired ? ". One past its expiry is redriven only if you include those" : "";
          return { text: clauses.join(", ") + advice, tone: redriven === dead && expired === 0 ? "good" : "warn" };
        },
      }];
    },
    done,
  });
}
