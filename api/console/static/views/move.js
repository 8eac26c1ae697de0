// Moving or copying the messages of a queue, or of one entity in it, to another queue.

/** @import { State } from "../../wire.js" */
/** @import { Get, Session } from "../session.js" */
/** @import { Values } from "../ui/fields.js" */
/** @import { Census, Scope } from "./counting.js" */
import { affordable, scanMessages } from "../scan.js";
import { codeOf, path } from "../session.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { timeOf } from "../ui/fields.js";
import { plural } from "../ui/format.js";
import { DIALOG_BUDGET, LATER_FIELD, censusFacts, countIn, counting, ignoresTicks, messagesIn, nameOf, stateField, whereCounted } from "./counting.js";
import { isExpired } from "./redrive.js";

/**
 * Only the messages themselves tell when they were pushed and which have expired, so they are read if they are few.
 * @param {Scope} scope
 * @returns {(get: Get) => Promise<Census>}
 */
const reading = (scope) => async (get) => {
  const census = await counting(scope)(get);
  if (scope.entity || countIn(census, "all") > affordable(census.queue, DIALOG_BUDGET)) return census;
  const { items, whole } = await scanMessages(get, census.queue, {}, DIALOG_BUDGET);
  return { ...census, messages: whole ? items : undefined };
};

/**
 * @param {Census} census
 * @param {Values} values
 * @returns {{number: number, bound: "" | "at most " | "an uncounted number of "}}
 */
function movable(census, { state, since, until }) {
  if (census.atLeast) return { number: Infinity, bound: "an uncounted number of " };
  if (!census.messages) {
    const mayStay = since || until || (["dead", "all"].includes(state) && census.counts.dead > 0);
    return { number: countIn(census, state) - (state === "all" ? census.counts.locked : 0), bound: mayStay ? "at most " : "" };
  }
  const [from, to] = [since ? Date.parse(since) : -Infinity, until ? Date.parse(until) : Infinity];
  const chosen = census.messages.filter((message) => {
    const pushedAt = Date.parse(message.pushed_at);
    return (state === "all" ? message.state !== "locked" : message.state === state) && !isExpired(message) && from <= pushedAt && pushedAt <= to;
  });
  return { number: chosen.length, bound: "" };
}

/** @param {any} error */
function aftermath(error) {
  const again = "The same move, from this page and within 10 minutes, finishes it, and reports on both";
  if (error.moved > 0) return `It stopped after ${plural(error.moved, "message")}. ${again}`;
  return codeOf(error) === "outcome_unknown" ? `No message is lost. ${again}` : "";
}

/**
 * @param {Session} session
 * @param {Scope} scope
 * @param {{state: State | undefined, ticked: number}} view
 * @param {() => void} done
 */
export function askToMove(session, scope, view, done) {
  const { subject, entity } = scope;
  askToConfirm(session, {
    title: `Move messages from ${nameOf(scope)}?`,
    verb: "Move",
    look: reading(scope),
    fields: () => [
      { name: "to", label: "To the queue", placeholder: "such as orders.later", required: true, half: true },
      { ...stateField(["ready", "delayed", "dead"], view), half: true },
      { name: "since", label: "Pushed since, in your time zone", kind: "datetime-local", half: true },
      { name: "until", label: "Pushed until", kind: "datetime-local", half: true },
      { name: "keep", label: "Keep them here, and store copies there", kind: "checkbox" },
      LATER_FIELD,
    ],
    explain(census, values) {
      const { state, to, keep, later } = values;
      const { number, bound } = movable(census, values);
      return [
        ignoresTicks("move", view.ticked),
        censusFacts(census),
        state
          ? h(
              "p",
              keep ? "This copies " : "This moves ",
              h("strong", bound, number === Infinity ? "messages" : messagesIn(number, state)),
              later && ", and any more that arrive,",
              ` from ${nameOf(scope)} to ${to || "another queue"} in project ${session.project}. `,
              "There each has a new id and starts its attempts again, and the dead are ready. The locked, and the dead that are past their expiry, are left out.",
            )
          : h("p", "Choose which of them to move."),
      ];
    },
    outgrown: (shown, now, values) => !values.later && movable(now, values).number > movable(shown, values).number,
    parts(census, values) {
      const { state, to, since, until, keep } = values;
      const { number, bound } = movable(census, values);
      if (!state || number === 0) return [];
      const query = { to, state, entity, since: timeOf(since), until: timeOf(until), keep: keep ? true : undefined };
      return [{
        name: `Queue ${subject}`,
        call: { method: "POST", path: path`/v1/queues/${subject}/move`, query, keyed: true },
        outcome({ moved }) {
          const text = `${keep ? "copied" : "moved"} ${messagesIn(moved, state)} to ${to}`;
          return (bound ? moved <= number : moved === number) ? { text, tone: "good" } : { text: `${text}, ${whereCounted(number)}`, tone: "warn" };
        },
        aftermath,
      }];
    },
    done,
  });
}
