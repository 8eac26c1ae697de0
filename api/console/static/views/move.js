// Moving or copying the messages of a queue, or of one entity in it, to another queue.

/** @import { Count, State } from "../../wire.js" */
/** @import { Session } from "../session.js" */
/** @import { Values } from "../ui/fields.js" */
/** @import { Scope } from "./counting.js" */
import { codeOf, path } from "../session.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { timeOf } from "../ui/fields.js";
import { count, plural } from "../ui/format.js";
import { LATER_FIELD, confinedTo, countFacts, countIn, countScope, difference, ignoresTicks, messagesIn, nameOf, stateField } from "./counting.js";

/** @param {Values} values */
const pushedBetween = ({ since, until }) => ({ since: timeOf(since), until: timeOf(until) });

/**
 * @param {Count} counts
 * @param {string} state
 */
const unlockedIn = (counts, state) => countIn(counts, state) - (state === "all" ? counts.locked : 0);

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
  const { subject } = scope;
  askToConfirm(session, {
    title: `Move messages from ${nameOf(scope)}?`,
    verb: "Move",
    look: (get, values) => countScope(get, scope, pushedBetween(values)),
    looksAgainOn: ["since", "until"],
    fields: () => [
      { name: "to", label: "To the queue", placeholder: "such as orders.later", required: true, half: true },
      { ...stateField(scope, ["ready", "delayed", "dead"], view), half: true },
      { name: "since", label: "Pushed since, in your time zone", kind: "datetime-local", half: true },
      { name: "until", label: "Pushed until", kind: "datetime-local", half: true },
      { name: "keep", label: "Keep them here, and store copies there", kind: "checkbox" },
      LATER_FIELD,
    ],
    explain(counts, values) {
      const { state, to, keep, later } = values;
      return [
        ignoresTicks("move", view.ticked),
        countFacts(scope, counts),
        state
          ? h(
              "p",
              keep ? "This copies " : "This moves ",
              h("strong", messagesIn(unlockedIn(counts, state), state)),
              later && ", and any more by then,",
              ` from ${nameOf(scope)} to ${to || "another queue"} in project ${session.project}. `,
              "There each has a new id and starts its attempts again, and the dead are ready. The locked stay here, with those that wait behind them, and so do the dead that are past their expiry.",
            )
          : h("p", "Choose which of them to move."),
      ];
    },
    parts(counts, values) {
      const { state, to, keep, later } = values;
      const counted = unlockedIn(counts, state);
      if (!state || (counted === 0 && !later)) return [];
      const query = { to, state, ...pushedBetween(values), keep: keep ? true : undefined, ...confinedTo(scope, counts.as_of, values) };
      return [{
        name: `Queue ${subject}`,
        call: { method: "POST", path: path`/v1/queues/${subject}/move`, query, keyed: true },
        outcome({ moved, left }) {
          const text = `${keep ? "copied" : "moved"} ${messagesIn(moved, state)} to ${to}`;
          const stayed = left > 0 ? `, and left ${count(left)} that could not be moved` : difference(moved, counted);
          return { text: text + stayed, tone: moved === counted ? "good" : "warn" };
        },
        aftermath,
      }];
    },
    done,
  });
}
