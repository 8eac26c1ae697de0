// Deleting all the messages of a queue, or of one entity in it, that are in some state.

/** @import { State } from "../../wire.js" */
/** @import { Session } from "../session.js" */
/** @import { Scope } from "./counting.js" */
import { path } from "../session.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { STATES, warning } from "../ui/parts.js";
import { LATER_FIELD, censusFacts, countIn, counting, ignoresTicks, messagesIn, nameOf, stateField, whereCounted } from "./counting.js";

/**
 * @param {Session} session
 * @param {Scope} scope
 * @param {{state: State | undefined, ticked: number}} view
 * @param {() => void} done
 */
export function askToPurge(session, scope, view, done) {
  const { subject, entity } = scope;
  askToConfirm(session, {
    title: `Purge ${nameOf(scope)}?`,
    verb: "Purge",
    look: counting(scope),
    fields: () => [stateField(STATES, view), LATER_FIELD],
    explain: (census, { state, later }) => [
      ignoresTicks("purge", view.ticked, "To remove only those, cancel and choose Delete."),
      censusFacts(census),
      state
        ? h(
            "p",
            "This deletes ",
            h("strong", census.atLeast && "at least ", messagesIn(countIn(census, state), state)),
            later && ", and any more that arrive,",
            ` from ${nameOf(scope)} in project ${session.project}. It cannot be undone.`,
          )
        : h("p", "Choose which of them to delete."),
      ["locked", "all"].includes(state) && census.counts.locked > 0 && warning("Workers are not stopped: those that hold a lock may still do its work."),
    ],
    outgrown: (shown, now, { state, later }) => !later && (countIn(now, state) > countIn(shown, state) || now.atLeast > shown.atLeast),
    parts(census, { state }) {
      const counted = countIn(census, state);
      if (!state || (counted === 0 && !census.atLeast)) return [];
      return [{
        name: `Queue ${subject}`,
        call: { method: "DELETE", path: path`/v1/queues/${subject}`, query: { state, entity } },
        outcome: ({ deleted }) =>
          deleted === counted || census.atLeast
            ? { text: `purged ${messagesIn(deleted, state)}`, tone: "good" }
            : { text: `purged ${messagesIn(deleted, state)}, ${whereCounted(counted)}`, tone: "warn" },
      }];
    },
    done,
  });
}
