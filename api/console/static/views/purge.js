// Deleting all the messages of a queue, or of one entity in it, that are in some state.

/** @import { State } from "../../wire.js" */
/** @import { Session } from "../session.js" */
/** @import { Scope } from "./counting.js" */
import { path } from "../session.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { STATES, warning } from "../ui/parts.js";
import { LATER_FIELD, confinedTo, countFacts, countIn, countScope, difference, ignoresTicks, messagesIn, nameOf, stateField } from "./counting.js";

/**
 * @param {Session} session
 * @param {Scope} scope
 * @param {{state: State | undefined, ticked: number}} view
 * @param {() => void} done
 */
export function askToPurge(session, scope, view, done) {
  const { subject } = scope;
  askToConfirm(session, {
    title: `Purge ${nameOf(scope)}?`,
    verb: "Purge",
    look: (get) => countScope(get, scope),
    fields: () => [stateField(scope, STATES, view), LATER_FIELD],
    explain: (counts, { state, later }) => [
      ignoresTicks("purge", view.ticked, "To remove only those, cancel and choose Delete."),
      countFacts(scope, counts),
      state
        ? h(
            "p",
            "This deletes ",
            h("strong", messagesIn(countIn(counts, state), state)),
            later && ", and any more by then,",
            ` from ${nameOf(scope)} in project ${session.project}. It cannot be undone.`,
          )
        : h("p", "Choose which of them to delete."),
      ["locked", "all"].includes(state) && counts.locked > 0 && warning("Workers are not stopped: those that hold a lock may still do its work."),
    ],
    parts(counts, values) {
      const { state, later } = values;
      const counted = countIn(counts, state);
      if (!state || (counted === 0 && !later)) return [];
      return [{
        name: `Queue ${subject}`,
        call: { method: "DELETE", path: path`/v1/queues/${subject}`, query: { state, ...confinedTo(scope, counts.as_of, values) } },
        outcome: ({ deleted }) => ({ text: `purged ${messagesIn(deleted, state)}${difference(deleted, counted)}`, tone: deleted === counted ? "good" : "warn" }),
      }];
    },
    done,
  });
}
