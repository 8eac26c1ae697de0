// Pushing a message by hand.

/** @import { Call, Session } from "../session.js" */
/** @import { Field, Values } from "../ui/fields.js" */
import { path } from "../session.js";
import { askToAct } from "../ui/dialog.js";
import { timeOf } from "../ui/fields.js";
import { count, list, patternList } from "../ui/format.js";
import { META_FIELD, metaOf } from "../ui/meta.js";
import { toast } from "../ui/notices.js";
import { warning } from "../ui/parts.js";
import { PAYLOAD_FIELD, formatField, payloadOf } from "../ui/payload.js";
import { findReplacements, warnOnce } from "./replacing.js";

/** The most that any policy allows. A larger file is not even read. */
const MAX_FILE_BYTES = 4 * 1024 * 1024;

export const REPLACE_MEANS = "It removes the entity's messages that are not locked, the dead too, in its queue and in each that gets a copy.";

/** These say when a message goes out, and in what order. @type {Field[]} */
const ORDER_FIELDS = [
  { name: "entity", label: "Entity", placeholder: "none", hint: "Its messages go out one at a time, in order.", exact: true, half: true },
  {
    name: "if_waiting",
    label: "If one is waiting",
    choices: [["", "Add this one"], ["keep", "Keep that one"], ["replace", "Replace it"]],
    hint: "Among the messages of the entity.",
    half: true,
  },
  {
    name: "priority",
    label: "Priority",
    choices: [["", "0, the lowest"], ...["1", "2", "3", "4", "5", "6", "7", "8"].map((each) => /** @type {[string, string]} */ ([each, each])), ["9", "9, the highest"]],
    half: true,
  },
  { name: "expiry", label: "Expiry", placeholder: "the queue's, or such as 7d or never", half: true },
  { name: "delay", label: "Delay", placeholder: "none, or such as 30s", half: true },
];

/** These take the place of the policy's fields of the same names. @type {Field[]} */
const ATTEMPT_FIELDS = [
  { name: "max_attempts", label: "Max attempts", kind: "number", placeholder: "the queue's; 0 is no limit", half: true, startsRow: true },
  { name: "retry_delay", label: "Retry delay", placeholder: "the queue's, or such as 5s", half: true },
  { name: "max_run", label: "Max run", placeholder: "the queue's, or such as 10m or never", hint: "An attempt that lasts longer fails.", half: true },
];

/** The options that a schedule's message has too. */
export const OPTION_FIELDS = [...ORDER_FIELDS, ...ATTEMPT_FIELDS];

/** A schedule's message can be neither a parent nor a child. @type {Field[]} */
const FAMILY_FIELDS = [
  { name: "children", label: "Children", kind: "number", placeholder: "none", hint: "It waits until this many have ended.", half: true, startsRow: true },
  { name: "parent", label: "Parent", placeholder: "none, or the id of a waiting message", half: true },
];

/** @param {{id: string, kept?: boolean, replaced?: number, copies?: Record<string, string>}} pushed */
function describe({ id, kept, replaced, copies = {} }) {
  const queues = patternList(Object.keys(copies));
  if (kept) return `Kept message ${id}, which was waiting, in place of this one.${queues && ` The push also went to ${queues}.`}`;
  return `Pushed message ${id}${replaced ? `, which replaced ${count(replaced)}` : ""}.${queues && ` Copied to ${queues}.`}`;
}

/**
 * @param {Session} session
 * @param {{subject?: string, entity?: string}} scope
 * @param {(subject: string) => void} changed
 */
export function askToPush(session, scope, changed) {
  /** @type {File | undefined} */
  let file;
  const warn = warnOnce();

  /** @type {(values: Values) => Call} */
  const callOf = (values) => ({
    method: "POST",
    path: path`/v1/queues/${values.subject}/messages`,
    query: {
      ...Object.fromEntries([...OPTION_FIELDS, ...FAMILY_FIELDS].map(({ name }) => [name, values[name] || undefined])),
      at: timeOf(values.at),
      binary: values.format === "bytes" || undefined,
    },
    headers: metaOf(values.meta) && { "Busq-Meta": String(new URLSearchParams(metaOf(values.meta))) },
    ...(values.format === "bytes" ? { file: file ?? new File([], values.file) } : { body: payloadOf(values) }),
    keyed: true,
  });

  askToAct(session, "Push a message", `It is stored in project ${session.project} until it is taken, is deleted or expires.`, {
    verb: "Push",
    fields: [
      { name: "subject", label: "Subject", value: scope.subject, fixed: scope.subject !== undefined, placeholder: "such as orders.new", required: true, half: true },
      formatField("Bytes, from a file"),
      PAYLOAD_FIELD,
      {
        name: "file",
        label: "File",
        kind: "file",
        required: true,
        shown: ({ format }) => format === "bytes",
        chosen: (each) => (file = each),
        check(values) {
          if (values.file && file && file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is larger than 4 MiB, which is the most that a queue can take.`);
        },
      },
      ...ORDER_FIELDS.map((field) => (field.name === "entity" ? { ...field, value: scope.entity } : field)),
      { name: "at", label: "Or ready at, in your time zone", kind: "datetime-local", half: true },
      ...ATTEMPT_FIELDS,
      ...FAMILY_FIELDS,
      META_FIELD,
    ],
    explain: (values) => values.if_waiting === "replace" && warning(REPLACE_MEANS),
    calls: callOf,
    ifUnknown: "Push it again unchanged, from this page and within 10 minutes, and it is stored only once.",
    async act(values) {
      const removed = (await findReplacements(session, values)).flatMap(({ now }) => now ?? []);
      warn(removed.length > 0 && `Nothing was pushed yet: this would remove ${list(removed)}. Push again to go ahead.`);
      toast(describe(await session.call(callOf(values))));
      changed(values.subject);
    },
  });
}
