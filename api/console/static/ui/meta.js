// A message's meta, as it is typed into a form.

/** @import { Field } from "./fields.js" */

/**
 * The entries that were typed. It is undefined if there are none, or if the text is not a JSON object of strings.
 * @param {string} text
 * @returns {Record<string, string> | undefined}
 */
export function metaOf(text) {
  try {
    const meta = JSON.parse(text);
    return typeof meta === "object" && !Array.isArray(meta) && Object.values(meta).every((value) => typeof value === "string") ? meta : undefined;
  } catch {
    return undefined;
  }
}

/** @param {Record<string, string>} [meta] */
export const metaText = (meta = {}) => (Object.keys(meta).length > 0 ? JSON.stringify(meta) : "");

/** @type {Field} */
export const META_FIELD = {
  name: "meta",
  label: "Meta",
  kind: "lines",
  placeholder: 'none, or such as {"tenant": "acme"}',
  check({ meta }) {
    if (meta && !metaOf(meta)) throw new Error('Meta must be a JSON object of strings, such as {"tenant": "acme"}.');
  },
};
