// A form that acts. Its values become API calls, which it also shows as curl lines.

/** @import { Call, Session } from "../session.js" */
/** @import { Child } from "./dom.js" */
/** @import { Field, Values } from "./fields.js" */
import { codeOf } from "../session.js";
import { h, patch } from "./dom.js";
import { blankRequired, isShown, labelled, valuesOf } from "./fields.js";
import { copyable, problem } from "./parts.js";

/**
 * @typedef {object} Action
 * @property {string} verb
 * @property {boolean} [destroys]
 * @property {Field[]} [fields]
 * @property {(values: Values) => Call | Call[]} calls
 * @property {(values: Values) => Child} [explain] what the action would do with these values
 * @property {(values: Values) => Promise<Child | void>} act what it returns or throws is shown
 * @property {string} [ifUnknown] what to do when no answer came
 */

/**
 * @param {Session} session
 * @param {Action} action
 * @param {Child} [otherButtons]
 */
export function actionForm(session, { verb, destroys, fields = [], calls, explain, act, ifUnknown = "Look before you try again." }, otherButtons) {
  const explanation = h("div.explanation", { "aria-live": "polite" });
  const curl = h("div.slot");
  const outcome = h("div.outcome", { "aria-live": "polite" });
  const submit = h(destroys ? "button.destroy" : "button.primary", verb);
  const controls = fields.map(labelled);
  const form = h("form.action", fields.length > 0 && h("div.fields", controls), explanation, curl, h("div.submit", outcome, h("div.actions", otherButtons, submit)));
  let busy = false;

  function draw() {
    const values = valuesOf(form, fields);
    const standIns = Object.fromEntries(blankRequired(fields, values).map(({ name }) => [name, name.toUpperCase()]));
    const lines = [calls({ ...values, ...standIns })].flat().map((call) => session.curl(call));
    for (const [index, field] of fields.entries()) controls[index].hidden = !isShown(field, values);
    patch(explanation, explain?.(values));
    patch(curl, lines.length > 0 && copyable(lines.join("\n"), "the curl line"));
    // A button that is really disabled would drop the keyboard's focus.
    submit.ariaDisabled = busy || lines.length === 0 ? "true" : null;
  }

  async function attempt() {
    const values = valuesOf(form, fields);
    const [blank] = blankRequired(fields, values);
    if (blank) {
      /** @type {HTMLElement} */ (form.elements.namedItem(blank.name)).focus();
      throw new Error(`${blank.label} is required.`);
    }
    for (const field of fields) field.check?.(values);
    return act(values);
  }

  draw();
  form.oninput = draw;
  // The first click of a double click may be answered before the second lands.
  submit.onclick = (event) => event.detail < 2;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    busy = true;
    draw();
    patch(outcome, []);
    try {
      patch(outcome, (await attempt()) ?? []);
    } catch (error) {
      patch(outcome, problem(error, codeOf(error) === "outcome_unknown" && `It may or may not have been done. ${ifUnknown}`));
    }
    busy = false;
    draw();
  };
  return form;
}
