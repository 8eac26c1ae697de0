// Payloads, shown and typed. Bytes are only ever offered as a download, whatever type they claim to have.

/** @import { Content } from "../../wire.js" */
/** @import { Field, Values } from "./fields.js" */
import { raw } from "../js/src/index.js";
import { h } from "./dom.js";
import { bytes } from "./format.js";
import { button, copyable } from "./parts.js";

/** A list shows this much of a payload. */
const PREVIEW_CHARACTERS = 400;

/** No type is here that a browser would open as a page, or a system would run. */
const EXTENSIONS = new Map([
  ["application/gzip", "gz"],
  ["application/pdf", "pdf"],
  ["application/zip", "zip"],
  ["image/jpeg", "jpg"],
  ["image/png", "png"],
  ["text/plain", "txt"],
]);

/** @type {(content: Content) => string} */
const base64Of = (content) => JSON.parse(content.raw);

/** @param {Content} content */
export const payloadSize = (content) => bytes(content.binary ? Math.floor((base64Of(content).replace(/=+$/, "").length * 3) / 4) : new Blob([content.raw]).size);

/** @param {Content} content */
const describeBytes = (content) => ["Bytes", payloadSize(content), content.meta?.["content-type"]].filter(Boolean).join(" · ");

/** @param {Content} content */
export function preview(content) {
  if (content.omitted) return h("span.preview.muted", "Too large for the bus");
  if (content.binary) return h("span.preview.muted", describeBytes(content));
  return h("code.preview", content.raw.length > PREVIEW_CHARACTERS ? `${content.raw.slice(0, PREVIEW_CHARACTERS)}…` : content.raw);
}

/**
 * @param {Content} content
 * @param {string} name of the file, without an extension
 */
function download(content, name) {
  const data = Uint8Array.from(atob(base64Of(content)), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
  const type = content.meta?.["content-type"]?.split(";")[0].trim().toLowerCase() ?? "";
  h("a", { href, download: `${name}.${EXTENSIONS.get(type) ?? "bin"}` }).click();
  URL.revokeObjectURL(href);
}

/**
 * @param {Content} content
 * @param {string} name for a download
 */
export function wholePayload(content, name) {
  if (content.omitted) return h("div.payload", h("p.muted", "The payload is too large for the bus. Its queue has it."));
  if (!content.binary) return h("div.payload", copyable(content.raw, "the payload"));
  return h("div.payload", h("div.bytes", h("span", describeBytes(content)), button("Download", () => download(content, name))));
}

/**
 * The JSON text of a payload that was typed.
 * @param {Values} values
 */
export const payloadOf = ({ payload, format }) => (format === "text" ? JSON.stringify(payload) : payload.trim() || "null");

/**
 * @param {string} [bytesLabel] offers bytes too
 * @returns {Field}
 */
export function formatField(bytesLabel) {
  /** @type {[string, string][]} */
  const choices = [["json", "JSON"], ["text", "Plain text"]];
  return { name: "format", label: "Format", choices: bytesLabel ? [...choices, ["bytes", bytesLabel]] : choices, half: true };
}

/** @type {Field} */
export const PAYLOAD_FIELD = {
  name: "payload",
  label: "Payload",
  kind: "code",
  placeholder: 'Such as {"speed": 1450}. Empty JSON is null.',
  shown: ({ format }) => format !== "bytes",
  check: (values) => raw(payloadOf(values)),
};
