// What can be done to chosen messages. Each is a call of its own, so that the report can say what became of each.

/** @import { Message, Status } from "../../wire.js" */
/** @import { Get, Session } from "../session.js" */
/** @import { Outcome, Part, Step } from "../ui/confirm.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Values } from "../ui/fields.js" */
import { countMessages } from "../scan.js";
import { path, unlessMissing } from "../session.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { list, plural } from "../ui/format.js";
import { badge, table, warning } from "../ui/parts.js";
import { preview } from "../ui/payload.js";
import { stateBadge } from "./job-status.js";
import { EXPIRED_FIELD, REDRIVE_MEANS, isExpired, redriveCall } from "./redrive.js";

/**
 * A message as it was chosen, and as it is now if it is still stored. An action that names `asOf` leaves it alone if it
 * has changed its state since.
 * @typedef {Message & {now: Message | undefined, asOf: string}} Chosen
 */

/** @type {Record<string, Outcome>} */
const { GONE, CHANGED, LOCKED, NOT_DEAD, EXPIRED } = {
  GONE: { text: "already gone, perhaps run by a worker", tone: "warn" },
  CHANGED: { text: "left, having changed state since it was shown", tone: "warn" },
  LOCKED: { text: "left, because a worker holds the lock", tone: "warn" },
  NOT_DEAD: { text: "not dead, so not redriven", tone: "warn" },
  EXPIRED: { text: "left dead, being past its expiry", tone: "warn" },
};

/** @param {{subject: string, id: string}} message */
const messagePath = ({ subject, id }) => path`/v1/queues/${subject}/messages/${id}`;

/**
 * @param {Message[]} messages
 * @returns {(get: Get) => Promise<Chosen[]>}
 */
const rereading = (messages) => async (get) => {
  // The position is taken first, so that no change can fall between the reading and it.
  const { as_of: asOf } = await countMessages(get, messages[0].subject);
  return Promise.all(messages.map(async (message) => ({ ...message, asOf, now: await get({ path: messagePath(message) }).catch(unlessMissing) })));
};

/**
 * @param {Message} message
 * @param {Outcome | undefined} skipped
 * @param {Omit<Step, "name">} step
 * @returns {Part}
 */
const partFor = ({ id }, skipped, step) => ({ name: `Message ${id}`, ...(skipped ? { skipped } : step) });

/**
 * @param {Session} session
 * @param {Chosen[]} chosen
 * @param {string} verb
 * @param {number} touched
 * @returns {Child[]}
 */
function explainChoice(session, chosen, verb, touched) {
  const queues = list([...new Set(chosen.map(({ subject }) => subject))]);
  const rows = table(chosen, ({ id }) => id, [
    ["Id", ({ id }) => h("span.mono.id", id)],
    ["State now", ({ now }) => [now ? stateBadge(now) : badge("gone"), isExpired(now) && badge("expired")]],
    ["Payload", preview, "wide"],
  ]);
  return [
    h("p", `This ${verb} `, h("strong", plural(touched, "message")), touched < chosen.length && ` of the ${chosen.length} chosen`, `, in ${queues} of project ${session.project}.`),
    h("div.listing", { tabindex: 0 }, rows),
  ];
}

/**
 * @param {Session} session
 * @param {Message[]} messages
 * @param {() => void} done
 */
export function askToDelete(session, messages, done) {
  const anyLocked = (/** @type {Chosen[]} */ chosen) => chosen.some(({ now }) => now?.state === "locked");
  /** @type {(message: Chosen, values: Values) => Outcome | undefined} */
  const whyNot = ({ now }, { force }) => (!now ? GONE : now.state === "locked" && !force ? LOCKED : undefined);
  askToConfirm(session, {
    title: `Delete ${plural(messages.length, "message")}?`,
    verb: "Delete",
    look: rereading(messages),
    fields: (chosen) => (anyLocked(chosen) ? [{ name: "force", label: "Also those that a worker has locked", kind: "checkbox" }] : []),
    explain: (chosen, values) => [
      explainChoice(session, chosen, "deletes", chosen.filter((message) => !whyNot(message, values)).length),
      values.force && warning("Workers are not stopped: one that holds a lock may still do its work."),
      chosen.some(({ now }) => now?.children) && warning("Deleting a parent does not stop its children. To stop them too, cancel it from its page."),
      h("p", "It cannot be undone."),
    ],
    parts: (chosen, values) =>
      chosen.map((message) =>
        partFor(message, whyNot(message, values), {
          call: { method: "DELETE", path: messagePath(message), query: { force: values.force ? true : undefined, as_of: message.asOf } },
          outcome: () => ({ text: "deleted", tone: "good" }),
          refusals: { changed: CHANGED, locked: LOCKED, not_found: GONE },
        }),
      ),
    done,
  });
}

/**
 * @param {Session} session
 * @param {Message[]} messages
 * @param {() => void} done
 */
export function askToRedrive(session, messages, done) {
  /** @type {(message: Chosen, values: Values) => Outcome | undefined} */
  const whyNot = ({ now }, { expired }) => (!now ? GONE : now.state !== "dead" ? NOT_DEAD : isExpired(now) && !expired ? EXPIRED : undefined);
  askToConfirm(session, {
    title: `Redrive ${plural(messages.length, "message")}?`,
    verb: "Redrive",
    destroys: false,
    look: rereading(messages),
    fields: () => [EXPIRED_FIELD],
    explain: (chosen, values) => [explainChoice(session, chosen, "redrives", chosen.filter((message) => !whyNot(message, values)).length), h("p", REDRIVE_MEANS)],
    parts: (chosen, values) =>
      chosen.map((message) =>
        partFor(message, whyNot(message, values), {
          call: { ...redriveCall({ subject: message.subject }, message.asOf, values), body: JSON.stringify({ ids: [message.id] }) },
          outcome: ({ redriven, expired }) => (redriven > 0 ? { text: "redriven", tone: "good" } : expired > 0 ? EXPIRED : CHANGED),
        }),
      ),
    done,
  });
}

/**
 * @param {Status} status what a cancel answered
 * @returns {Outcome}
 */
function cancelled({ state }) {
  if (state === "cancelled") return { text: "cancelled", tone: "good" };
  if (state === "locked") return { text: "its worker is being told to stop", tone: "good" };
  return { text: `not cancelled, because it had already ended (${state})`, tone: "warn" };
}

/**
 * @param {Session} session
 * @param {Message} message
 * @param {() => void} done
 */
export function askToCancel(session, message, done) {
  askToConfirm(session, {
    title: "Cancel this message?",
    verb: "Cancel the message",
    dismiss: "Keep it",
    look: rereading([message]),
    explain([chosen]) {
      const { now } = chosen;
      return [
        explainChoice(session, [chosen], "cancels", now ? 1 : 0),
        now?.children && warning(`Its ${plural(now.children.total, "child", "children")}, and all below them, are cancelled too if they are still stored.`),
        now?.state === "locked" && h("p", "Its worker is told to stop, and it stays locked until then. If the worker finishes it first, it is done."),
        h("p", "It cannot be undone."),
      ];
    },
    parts: ([{ now }]) => [
      partFor(message, now ? undefined : GONE, {
        call: { method: "POST", path: path`/v1/messages/${message.id}/cancel` },
        outcome: cancelled,
        refusals: { not_found: GONE },
      }),
    ],
    done,
  });
}
