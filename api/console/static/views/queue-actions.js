// What can be done to a queue and its messages. Each asks first.

/** @import { Message, Queue } from "../../wire.js" */
/** @import { Session } from "../session.js" */
import { path } from "../session.js";
import { PAYLOAD_FIELDS, confirmAction, payloadOf } from "../ui/form.js";
import { count, plural } from "../ui/format.js";
import { STATES, capital, toast } from "../ui/parts.js";

/**
 * @param {Session} session
 * @param {string | undefined} queue
 * @param {(subject: string) => void} changed
 */
export function askToPush(session, queue, changed) {
  confirmAction(session, "Push a message", "It is stored until it is taken, is deleted or expires.", {
    verb: "Push",
    fields: [
      { name: "subject", label: "Subject", value: queue, fixed: queue !== undefined, placeholder: "orders.new", required: true },
      ...PAYLOAD_FIELDS,
      { name: "expiry", label: "Expiry", placeholder: "the queue's default", hint: "Such as 30s, 7d or never.", half: true },
      { name: "delay", label: "Delay", placeholder: "none", half: true },
    ],
    calls: ({ subject = "SUBJECT", expiry, delay, ...values }) => ({
      method: "POST",
      path: path`/v1/queues/${subject}/messages`,
      query: { expiry, delay },
      body: payloadOf(values),
    }),
    done({ id }, { subject = "" }) {
      toast(`Pushed message ${id}.`);
      changed(subject);
    },
  });
}

/**
 * @param {Session} session
 * @param {Queue} queue
 * @param {string | undefined} state the one to offer first
 * @param {() => void} changed
 */
export function askToPurge(session, queue, state, changed) {
  const total = STATES.reduce((sum, each) => sum + queue[each], 0);
  /** @type {[string, string][]} */
  const choices = STATES.map((each) => [each, `${capital(each)} (${count(queue[each])})`]);
  confirmAction(session, `Purge ${queue.subject}?`, "Every message in the chosen state is deleted. This cannot be undone.", {
    verb: "Purge",
    destroys: true,
    fields: [{ name: "state", label: "State", value: state, choices: [...choices, ["all", `All (${count(total)})`]] }],
    calls: (query) => ({ method: "DELETE", path: path`/v1/queues/${queue.subject}`, query }),
    done({ deleted }) {
      toast(`Purged ${plural(deleted, "message")}.`);
      changed();
    },
  });
}

/**
 * @param {Session} session
 * @param {string} subject
 * @param {string[] | undefined} ids all the dead, if left out
 * @param {() => void} changed
 */
export function askToRedrive(session, subject, ids, changed) {
  const title = ids ? `Redrive ${plural(ids.length, "message")}?` : `Redrive all the dead of ${subject}?`;
  confirmAction(session, title, "A redriven message is ready again, in its old place, with its attempts back at 0.", {
    verb: "Redrive",
    fields: [{ name: "expired", label: "Also those past their expiry, which is then cleared", kind: "checkbox" }],
    calls: ({ expired }) => ({ method: "POST", path: path`/v1/queues/${subject}/redrive`, query: { expired: expired && true }, body: ids && JSON.stringify({ ids }) }),
    done({ redriven }) {
      const someStayed = redriven < (ids?.length ?? 1);
      toast(`Redrove ${plural(redriven, "message")}.${someStayed ? " One past its expiry stays dead unless you include those." : ""}`);
      changed();
    },
  });
}

/**
 * @param {Session} session
 * @param {Message[]} messages
 * @param {() => void} changed
 */
export function askToDelete(session, messages, changed) {
  const anyLocked = messages.some(({ state }) => state === "locked");
  confirmAction(session, `Delete ${plural(messages.length, "message")}?`, "This cannot be undone.", {
    verb: "Delete",
    destroys: true,
    fields: anyLocked ? [{ name: "force", label: "Even if a worker holds the lock", kind: "checkbox" }] : [],
    calls: ({ force }) => messages.map(({ subject, id }) => ({ method: "DELETE", path: path`/v1/queues/${subject}/messages/${id}`, query: { force: force && true } })),
    // A worker may have finished one meanwhile, or an earlier try that stopped at a locked one.
    harmless: "not_found",
    done() {
      toast(`Deleted ${plural(messages.length, "message")}.`);
      changed();
    },
  });
}
