// Changes a record that others may be changing too. Only the fields that the user touched are saved.

/** @import { Call, Session } from "../session.js" */
/** @import { Child } from "./dom.js" */
/** @import { Field, Values } from "./fields.js" */
import { askToAct } from "./dialog.js";
import { list } from "./format.js";
import { toast } from "./notices.js";

/**
 * @template Stored
 * @param {Session} session
 * @param {object} edit
 * @param {string} edit.title
 * @param {string} edit.consequence
 * @param {Field[]} edit.fields
 * @param {Stored} edit.record as it was last seen
 * @param {(stored: Stored) => Record<string, unknown>} edit.flatten gives what each field holds
 * @param {() => Promise<Stored>} edit.reread
 * @param {(values: Values) => Child} [edit.explain]
 * @param {(values: Values) => Promise<void>} [edit.guard] throws to keep it from saving
 * @param {(changes: Values, current: Stored) => Call} edit.save an emptied field is among the changes as ""
 * @param {() => void} edit.done
 */
export function askToEdit(session, { title, consequence, fields, record, flatten, reread, explain, guard, save, done }) {
  const textOf = (/** @type {Stored} */ stored, /** @type {Field} */ { name }) => String(flatten(stored)[name] ?? "");
  /** What the user has been told that each field holds. */
  const known = new Map(fields.map((field) => [field, textOf(record, field)]));
  let current = record;

  const touched = (/** @type {Values} */ values) => fields.filter((field) => values[field.name] !== known.get(field));
  const callFor = (/** @type {Values} */ values) => save(Object.fromEntries(touched(values).map(({ name }) => [name, values[name]])), current);

  askToAct(session, title, consequence, {
    verb: "Save",
    fields: fields.map((field) => ({ ...field, value: known.get(field) })),
    explain,
    calls: (values) => (touched(values).length > 0 ? callFor(values) : []),
    async act(values) {
      current = await reread();
      const contested = touched(values).filter((field) => ![known.get(field), values[field.name]].includes(textOf(current, field)));
      for (const field of contested) known.set(field, textOf(current, field));
      if (contested.length > 0) {
        const changes = list(contested.map((field) => `${field.label} is now ${known.get(field) || "not set"}`));
        throw new Error(`Nothing was saved: since you opened this, ${changes}. Save again to replace that.`);
      }
      await guard?.(values);
      await session.call(callFor(values));
      toast(`Saved ${list(touched(values).map(({ label }) => label.toLowerCase()))}.`);
      done();
    },
  });
}
