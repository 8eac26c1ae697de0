// Adds, changes and deletes what the API keeps by name and puts whole: policies, schedules and bindings.

/** @import { Get, Session } from "../session.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Field, Values } from "../ui/fields.js" */
import { askToConfirm } from "../ui/confirm.js";
import { askToAct } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { askToEdit } from "../ui/edit.js";
import { toast } from "../ui/notices.js";
import { button, capital } from "../ui/parts.js";

/**
 * @template Stored
 * @typedef {object} Kind
 * @property {string} noun
 * @property {(name: string) => string} phrase as in "policy for orders.>"
 * @property {string} about
 * @property {Field} key the field of its name
 * @property {(stored?: Stored) => Field[]} fields
 * @property {(name: string) => string} path
 * @property {(get: Get, name: string) => Promise<Stored | undefined>} find
 * @property {(stored: Stored) => Record<string, unknown>} flatten gives what each field holds
 * @property {(changes: Values, current?: Stored) => string} body what is not changed is sent as it is
 * @property {(values: Values) => Child} [explain]
 * @property {(session: Session, stored?: Stored) => (values: Values) => Promise<void>} [guard] makes a form's last check before it saves
 * @property {(get: Get, stored: Stored) => Promise<() => Child>} explainDeletion looks at what it would affect
 */

/**
 * @template Stored
 * @param {Session} session
 * @param {Kind<Stored>} kind
 * @param {() => void} done
 */
export function recordActions(session, kind, done) {
  const { noun, phrase, key } = kind;
  const findNow = (/** @type {string} */ name) => kind.find((call) => session.call(call), name);
  /** @type {(name: string, changes: Values, current?: Stored) => import("../session.js").Call} */
  const put = (name, changes, current) => ({ method: "PUT", path: kind.path(name), body: kind.body(changes, current) });

  function askToAdd() {
    const callOf = (/** @type {Values} */ { [key.name]: name, ...values }) => put(name, values);
    const guard = kind.guard?.(session);
    askToAct(session, `Add a ${noun}`, `For project ${session.project}. ${kind.about}`, {
      verb: "Save",
      fields: [{ ...key, required: true }, ...kind.fields()],
      explain: kind.explain,
      calls: callOf,
      async act(values) {
        const name = values[key.name];
        if (await findNow(name)) throw new Error(`Nothing was saved: there is already a ${phrase(name)}. To alter it, choose Change beside it in the list.`);
        await guard?.(values);
        await session.call(callOf(values));
        toast(`Added the ${phrase(name)}.`);
        done();
      },
    });
  }

  /**
   * @param {string} name
   * @param {Stored} record
   */
  function askToChange(name, record) {
    askToEdit(session, {
      title: `Change the ${phrase(name)}`,
      consequence: `In project ${session.project}. ${kind.about}`,
      fields: kind.fields(record),
      record,
      flatten: kind.flatten,
      explain: kind.explain,
      guard: kind.guard?.(session, record),
      async reread() {
        const current = await findNow(name);
        if (!current) throw new Error(`Nothing was saved: the ${phrase(name)} has been deleted since you opened this.`);
        return current;
      },
      save: (changes, current) => put(name, changes, current),
      done,
    });
  }

  /** @param {string} name */
  function askToDelete(name) {
    askToConfirm(session, {
      title: `Delete the ${phrase(name)}?`,
      verb: "Delete",
      async look(get) {
        const stored = await kind.find(get, name);
        return stored && { body: kind.body({}, stored), explain: await kind.explainDeletion(get, stored) };
      },
      explain: (seen) => (seen ? [seen.explain(), h("p", `It is in project ${session.project}. No message is deleted.`)] : h("p", "It has already been deleted.")),
      outgrown: (shown, now) => shown?.body !== now?.body,
      parts: (seen) => (seen ? [{ name: `${capital(noun)} ${name}`, call: { method: "DELETE", path: kind.path(name) }, outcome: () => ({ text: "deleted", tone: "good" }) }] : []),
      done,
    });
  }

  return {
    add: button(`Add a ${noun}`, askToAdd, ".primary"),
    /** @type {(name: string, record: Stored) => HTMLElement[]} */
    forRow: (name, record) => [button("Change", () => askToChange(name, record), ".small"), button("Delete", () => askToDelete(name), ".small.danger")],
  };
}
