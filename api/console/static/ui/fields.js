// The fields of a form, and their values.

import { h } from "./dom.js";

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {"code" | "lines" | "checkbox" | "number" | "datetime-local" | "file"} [kind] a line of text, if left out
 * @property {[value: string, label: string][]} [choices]
 * @property {string} [value]
 * @property {string} [placeholder]
 * @property {string} [hint]
 * @property {boolean} [required]
 * @property {boolean} [fixed]
 * @property {boolean} [half] it shares its row with the next
 * @property {boolean} [startsRow] it never shares the row of the field before it
 * @property {boolean} [exact] spaces at its ends are part of it
 * @property {(values: Values) => boolean} [shown] while it is not, its value is ""
 * @property {(values: Values) => unknown} [check] throws if its value cannot be sent
 * @property {(file: File | undefined) => void} [chosen] told of a file, whose value is only its name
 *
 * @typedef {Record<string, string>} Values a field left empty, or a box left unticked, is ""
 */

/**
 * A time field's value, which is in the browser's zone, for the API.
 * @param {string} value
 */
export const timeOf = (value) => (value ? new Date(value).toISOString() : undefined);

/** @param {Field} field */
function control({ name, kind, choices, value, placeholder, required, fixed, chosen }) {
  const common = { name, placeholder, "aria-required": required && "true", readonly: fixed, spellcheck: "false", autocapitalize: "off", autocomplete: "off" };
  if (choices) return h("select", common, choices.map(([each, label]) => h("option", { value: each, selected: each === value }, label)));
  if (kind === "code") return h("textarea", { ...common, rows: 4 }, value && new Text(value));
  // A one-line field would drop the line breaks of its value.
  if (kind === "lines" || /[\r\n]/.test(value ?? "")) return h("textarea", { ...common, rows: 2 }, value && new Text(value));
  if (kind === "checkbox") return h("input", { name, type: kind, checked: Boolean(value) });
  if (kind === "datetime-local") return h("input", { ...common, type: kind, step: 1, max: "9999-12-31T00:00" });
  const input = h("input", { ...common, type: kind ?? "text", min: kind === "number" && 0, value });
  if (chosen) input.oninput = () => chosen(input.files?.[0]);
  return input;
}

/** @param {Field} field */
export function labelled(field) {
  const input = control(field);
  const label = field.kind === "checkbox" ? h("label.check", input, field.label) : h("label", h("span", field.label), input);
  return h(field.half ? "div.field.half" : "div.field", { "data-starts-row": field.startsRow }, label, field.hint && h("small", field.hint));
}

/**
 * @param {HTMLFormElement} form
 * @param {Field[]} fields
 * @returns {Values}
 */
export function valuesOf(form, fields) {
  const data = new FormData(form);
  const valueOf = (/** @type {Field} */ { name, kind, exact, value }) => {
    const typed = data.get(name) ?? "";
    if (typed instanceof File) return typed.name;
    // A text area gives each line's end as \n, which must not count as a change.
    if (typed === value?.replace(/\r\n?/g, "\n")) return value;
    return kind === "code" || exact ? typed : typed.trim();
  };
  const values = Object.fromEntries(fields.map((field) => [field.name, valueOf(field)]));
  for (const field of fields) if (!isShown(field, values)) values[field.name] = "";
  return values;
}

/**
 * @param {Field} field
 * @param {Values} values
 */
export const isShown = ({ shown }, values) => shown?.(values) ?? true;

/**
 * The browser's own check would pass a field that holds only spaces.
 * @param {Field[]} fields
 * @param {Values} values
 */
export const blankRequired = (fields, values) => fields.filter((field) => field.required && isShown(field, values) && !values[field.name]);
