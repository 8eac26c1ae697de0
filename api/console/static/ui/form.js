// Actions. Each is a function from a form's values to API calls, so the curl line shown is the very call made.

/** @import { Call, Session } from "../session.js" */
/** @import { Child } from "./dom.js" */
import { h, patch } from "./dom.js";
import { button, copyable, problem } from "./parts.js";

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {"code" | "checkbox" | "number"} [kind] a line of text, if left out
 * @property {[value: string, label: string][]} [choices]
 * @property {string} [value]
 * @property {string} [placeholder]
 * @property {string} [hint]
 * @property {boolean} [required]
 * @property {boolean} [fixed]
 * @property {boolean} [half] it shares its row with the next
 *
 * @typedef {Record<string, string | undefined>} Values a field left empty is undefined
 *
 * @typedef {object} Action
 * @property {string} verb
 * @property {boolean} [destroys]
 * @property {Field[]} [fields]
 * @property {(values: Values) => Call | Call[]} calls
 * @property {string} [harmless] the code of a failure that is as good as success
 * @property {(answer: any, values: Values) => Child | void} done given the last call's answer; what it returns is shown
 */

/** @type {Field[]} */
export const PAYLOAD_FIELDS = [
  { name: "payload", label: "Payload", kind: "code", placeholder: '{"speed": 1450}' },
  { name: "text", label: "It is plain text, not JSON", kind: "checkbox" },
];

/** @param {Values} values */
export const payloadOf = ({ payload, text }) => (text ? JSON.stringify(payload ?? "") : payload?.trim() || "null");

/** @param {Field} field */
function control({ name, kind, choices, value, placeholder, required, fixed }) {
  const common = { name, placeholder, required, readonly: fixed, spellcheck: "false", autocapitalize: "off", autocomplete: "off" };
  if (choices) return h("select", { name }, choices.map(([each, label]) => h("option", { value: each, selected: each === value }, label)));
  if (kind === "code") return h("textarea", { ...common, rows: 4 }, value);
  if (kind === "checkbox") return h("input", { name, type: kind, checked: Boolean(value) });
  return h("input", { ...common, type: kind ?? "text", min: kind && 0, value });
}

/** @param {Field} field */
function labelled(field) {
  const input = control(field);
  if (field.kind === "checkbox") return h("div.field", h("label.check", input, field.label));
  return h(field.half ? "div.field.half" : "div.field", h("label", h("span", field.label), input), field.hint && h("small", field.hint));
}

/**
 * @param {Session} session
 * @param {Action} action
 * @param {Child} [otherButtons]
 */
export function actionForm(session, { verb, destroys, fields = [], calls, harmless, done }, otherButtons) {
  const curl = h("div");
  const outcome = h("div.outcome", { "aria-live": "polite" });
  const submit = h(destroys ? "button.destroy" : "button.primary", verb);
  const form = h("form.action", fields.length > 0 && h("div.fields", fields.map(labelled)), curl, h("div.actions", otherButtons, submit), outcome);

  const read = () => {
    const data = new FormData(form);
    const valueOf = (/** @type {Field} */ { name, kind }) => {
      const typed = String(data.get(name) ?? "");
      return (kind === "code" ? typed : typed.trim()) || undefined;
    };
    return Object.fromEntries(fields.map((field) => [field.name, valueOf(field)]));
  };
  const showCurl = () => patch(curl, copyable([calls(read())].flat().map((call) => session.curl(call)).join("\n"), "the curl line"));
  showCurl();
  form.oninput = showCurl;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true"; // a button that is really disabled would drop the keyboard's focus
    outcome.replaceChildren();
    try {
      const values = read();
      let answer;
      for (const call of [calls(values)].flat()) {
        answer = await session.call(call).catch((error) => (harmless && error.code === harmless ? null : Promise.reject(error)));
      }
      patch(outcome, done(answer, values) ?? []);
    } catch (error) {
      patch(outcome, problem(error));
    }
    submit.ariaDisabled = null;
  };
  return form;
}

/**
 * @param {string} title
 * @param {(close: () => void) => Child} content
 */
export function openDialog(title, content) {
  const dialog = h("dialog", { "aria-label": title });
  dialog.append(h("div.stack", h("h2", title), content(() => dialog.close())));
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks before acting.
 * @param {Session} session
 * @param {string} title
 * @param {string} consequence
 * @param {Action} action
 */
export function confirmAction(session, title, consequence, action) {
  const dialog = openDialog(title, (close) => {
    /** @type {Action["done"]} */
    const done = (answer, values) => {
      close();
      action.done(answer, values);
    };
    return [h("p.muted", consequence), actionForm(session, { ...action, done }, button("Cancel", close))];
  });
  // Where something is destroyed, Enter alone must not do it.
  const first = action.destroys ? ".actions button" : "input:not([readonly]), textarea, .primary";
  /** @type {HTMLElement | null} */ (dialog.querySelector(first))?.focus();
}
