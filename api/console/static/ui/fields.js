// The fields of a form, and their values.

import { h } from "./dom.js";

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
 * @typedef {Record<string, string>} Values a field left empty, or a box left unticked, is ""
 */

/** @type {Field[]} */
export const PAYLOAD_FIELDS = [
  { name: "payload", label: "Payload", kind: "code", placeholder: 'JSON, such as {"speed": 1450}. Left empty, it is null.' },
  { name: "text", label: "It is plain text, not JSON", kind: "checkbox" },
];

/** @param {Values} values */
export const payloadOf = ({ payload, text }) => (text ? JSON.stringify(payload) : payload.trim() || "null");

/** @param {Field} field */
function control({ name, kind, choices, value, placeholder, required, fixed }) {
  const common = { name, placeholder, "aria-required": required && "true", readonly: fixed, spellcheck: "false", autocapitalize: "off", autocomplete: "off" };
  if (choices) return h("select", common, choices.map(([each, label]) => h("option", { value: each, selected: each === value }, label)));
  if (kind === "code") return h("textarea", { ...common, rows: 4 }, value && new Text(value));
  if (kind === "checkbox") return h("input", { name, type: kind, checked: Boolean(value) });
  return h("input", { ...common, type: kind ?? "text", min: kind && 0, value });
}

/** @param {Field} field */
export function labelled(field) {
  const input = control(field);
  const label = field.kind === "checkbox" ? h("label.check", input, field.label) : h("label", h("span", field.label), input);
  return h(field.half ? "div.field.half" : "div.field", label, field.hint && h("small", field.hint));
}

/**
 * @param {HTMLFormElement} form
 * @param {Field[]} fields
 * @returns {Values}
 */
export function valuesOf(form, fields) {
  const data = new FormData(form);
  const valueOf = (/** @type {Field} */ { name, kind }) => {
    const typed = String(data.get(name) ?? "");
    return kind === "code" ? typed : typed.trim();
  };
  return Object.fromEntries(fields.map((field) => [field.name, valueOf(field)]));
}

/**
 * The browser's own check would pass a field that holds only spaces.
 * @param {Field[]} fields
 * @param {Values} values
 */
export const blankRequired = (fields, values) => fields.filter(({ name, required }) => required && !values[name]);
