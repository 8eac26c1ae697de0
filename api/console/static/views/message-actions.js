// What can be done to chosen messages. Each is a call of its own, so that the report can say what became of each.

/** @import { Message } from "../../wire.js" */
/** @import { Get, Session } from "../session.js" */
/** @import { Child } from "../ui/dom.js" */
import { path, unlessMissing } from "../session.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { list, millisecondsUntil, plural } from "../ui/format.js";
import { badge, preview, table, warning } from "../ui/parts.js";
import { EXPIRED_FIELD, REDRIVE_MEANS } from "./queue-actions.js";

/** @typedef {Message & {now: Message | undefined}} Chosen a message as it was chosen, and as it is now if it is still stored */

/** @param {{subject: string, id: string}} message */
export const messagePath = ({ subject, id }) => path`/v1/queues/${subject}/messages/${id}`;

/**
 * @param {Message[]} messages
 * @returns {(get: Get) => Promise<Chosen[]>}
 */
const rereading = (messages) => (get) =>
  Promise.all(messages.map(async (message) => ({ ...message, now: await get({ path: messagePath(message) }).catch(unlessMissing) })));

/** @param {Message | undefined} message */
const isExpired = (message) => message?.state === "dead" && message.expires_at !== null && millisecondsUntil(message.expires_at) <= 0;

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
    ["State now", ({ now }) => [now ? badge(now.state, now.state) : badge("gone"), isExpired(now) && badge("expired")]],
    ["Payload", ({ raw }) => preview(raw), "wide"],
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
  const stored = (/** @type {Chosen[]} */ chosen) => chosen.filter(({ now }) => now);
  const locked = (/** @type {Chosen[]} */ chosen) => chosen.filter(({ now }) => now?.state === "locked").length;
  askToConfirm(session, {
    title: `Delete ${plural(messages.length, "message")}?`,
    verb: "Delete",
    look: rereading(messages),
    fields: (chosen) => (locked(chosen) > 0 ? [{ name: "force", label: "Even if a worker holds the lock", kind: "checkbox" }] : []),
    explain: (chosen, { force }) => [
      explainChoice(session, chosen, "deletes", stored(chosen).length - (force ? 0 : locked(chosen))),
      locked(chosen) > 0 && warning(force ? "Workers are not stopped: one that holds a lock may still do its work." : "Those that are locked are left, unless their lock ends first."),
      h("p", "It cannot be undone."),
    ],
    parts: (chosen, { force }) =>
      stored(chosen).map((message) => ({
        name: `Message ${message.id}`,
        call: { method: "DELETE", path: messagePath(message), query: { force: force ? true : undefined } },
        outcome: () => ({ text: "deleted", tone: "good" }),
        refusals: {
          locked: { text: "left, because a worker holds the lock", tone: "warn" },
          not_found: { text: "already gone, perhaps run by a worker", tone: "warn" },
        },
      })),
    done,
  });
}

/**
 * @param {Session} session
 * @param {Message[]} messages
 * @param {() => void} done
 */
export function askToRedrive(session, messages, done) {
  const dead = (/** @type {Chosen[]} */ chosen) => chosen.filter(({ now }) => now?.state === "dead");
  askToConfirm(session, {
    title: `Redrive ${plural(messages.length, "message")}?`,
    verb: "Redrive",
    destroys: false,
    look: rereading(messages),
    fields: () => [EXPIRED_FIELD],
    explain: (chosen, { expired }) => [
      explainChoice(session, chosen, "redrives", dead(chosen).filter(({ now }) => expired || !isExpired(now)).length),
      h("p", REDRIVE_MEANS),
    ],
    parts: (chosen, { expired }) =>
      dead(chosen).map(({ subject, id }) => ({
        name: `Message ${id}`,
        call: { method: "POST", path: path`/v1/queues/${subject}/redrive`, query: { expired: expired ? true : undefined }, body: JSON.stringify({ ids: [id] }) },
        outcome: ({ redriven }) => (redriven > 0 ? { text: "redriven", tone: "good" } : { text: "not redriven", tone: "warn" }),
      })),
    done,
  });
}
