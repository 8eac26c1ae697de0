// Pushing a message by hand.

/** @import { Session } from "../session.js" */
/** @import { Values } from "../ui/fields.js" */
import { raw } from "../js/src/index.js";
import { path } from "../session.js";
import { askToAct } from "../ui/dialog.js";
import { PAYLOAD_FIELDS, payloadOf } from "../ui/fields.js";
import { toast } from "../ui/notices.js";

/** @type {Record<string, number>} */
const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const TERM = /(\d+\.?\d*|\.\d+)(ms|s|m|h|d)/g;

/**
 * The idempotency keys of the pushes that have not succeeded, by what was pushed. They outlive the dialog, since a
 * user who had no answer may well close it and start again.
 * @type {Map<string, string>}
 */
const keys = new Map();

const newKey = () => ["console", ...crypto.getRandomValues(new Uint32Array(4))].join("-");

/**
 * The client takes milliseconds, where people write the API's durations.
 * @param {string} label
 * @param {string} text
 */
function milliseconds(label, text) {
  if (text === "") return undefined;
  if (text === "never") return Infinity;
  if (text !== "0" && text.replace(TERM, "") !== "") throw new Error(`${label} is not a duration: give a number and a unit, as in 30s, 1h30m or 7d.`);
  return [...text.matchAll(TERM)].reduce((total, [, number, unit]) => total + Number(number) * UNIT_MS[unit], 0);
}

/** @param {Values} values */
const callOf = ({ subject, expiry, delay, ...values }) => ({
  method: "POST",
  path: path`/v1/queues/${subject}/messages`,
  query: { expiry: expiry || undefined, delay: delay || undefined },
  body: payloadOf(values),
});

/**
 * @param {Session} session
 * @param {string | undefined} queue
 * @param {(subject: string) => void} changed
 */
export function askToPush(session, queue, changed) {
  askToAct(session, "Push a message", `It is stored in project ${session.project} until it is taken, is deleted or expires.`, {
    verb: "Push",
    fields: [
      { name: "subject", label: "Subject", value: queue, fixed: queue !== undefined, placeholder: "such as orders.new", required: true },
      ...PAYLOAD_FIELDS,
      { name: "expiry", label: "Expiry", placeholder: "the queue's default", hint: "Such as 30s, 7d or never.", half: true },
      { name: "delay", label: "Delay", placeholder: "none", half: true },
    ],
    calls: callOf,
    ifUnknown: "Push it again unchanged, from this page and within 10 minutes, and it is stored only once.",
    async act(values) {
      const timing = { expiryMs: milliseconds("Expiry", values.expiry), delayMs: milliseconds("Delay", values.delay) };
      const what = JSON.stringify(callOf(values));
      const key = keys.get(what) ?? newKey();
      keys.set(what, key);
      const id = await session.watch(session.client.push(values.subject, raw(payloadOf(values)), { ...timing, key }));
      keys.delete(what);
      toast(`Pushed message ${id}.`);
      changed(values.subject);
    },
  });
}
