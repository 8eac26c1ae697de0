// The small pieces that views are made of.

/** @import { State } from "../../wire.js" */
/** @import { Child } from "./dom.js" */
import { h } from "./dom.js";
import { bytes, count, moment, relative } from "./format.js";

/** @type {State[]} */
export const STATES = ["ready", "locked", "delayed", "dead"];

/** The attributes of a field for a project's name. */
export const PROJECT_NAME = { pattern: "\\s*[\\w\\-]+\\s*", title: "Letters, digits, _ and -" };

/** @param {string} word */
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

export const brand = () => h("a.brand", { href: "#/" }, h("img", { src: "console/icon.svg", alt: "", width: 28, height: 28 }), "busq");

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {"" | ".primary" | ".danger" | ".small" | ".small.danger"} [look]
 * @param {string} [key] for a button that stays the same one when its label changes
 */
export const button = (label, onclick, look = "", key = label) => h(`button${look}`, { type: "button", "data-key": key, onclick }, label);

/**
 * @param {Child} title
 * @param {{above?: Child, below?: Child, actions?: Child}} [more]
 */
export function heading(title, { above, below, actions } = {}) {
  return h("div.heading", h("div", above && h("p.crumbs", above), h("h1", title), below && h("p.muted", below)), h("div.actions", actions));
}

/**
 * @param {string} title
 * @param {Child} actions
 * @param {Child[]} body
 */
export const card = (title, actions, ...body) => h("section.card", { "aria-label": title }, h("header", h("h2", title), h("div.actions", actions)), ...body);

/**
 * @param {string} text
 * @param {Child} [help]
 */
export const empty = (text, help) => h("div.empty", h("p", text), help);

/**
 * Says what a list leaves out.
 * @param {Child} text
 */
export const note = (text) => text && h("p.note", text);

/** @param {Child} text */
export const warning = (text) => h("p.warning", text);

/**
 * @param {any} error
 * @param {Child} [advice]
 */
export function problem(error, advice) {
  const details = error.details !== undefined && h("pre", JSON.stringify(error.details, null, 2));
  return h("div.problem", { role: "alert" }, error.code && h("code", error.code), h("span", String(error.message)), details, advice && h("p", advice));
}

/**
 * @param {string} text
 * @param {string} [tone] a state, or good, warn or bad
 */
export const badge = (text, tone = "plain") => h("span.badge", { "data-tone": tone }, text);

/** @param {string | null | undefined} time */
export const when = (time) => (time ? h("time", { datetime: time, title: moment(new Date(time)) }, relative(time)) : h("span.muted", "never"));

/** @param {[string, Child][]} pairs those with no value are left out */
export const facts = (pairs) => h("dl.facts", pairs.map(([term, value]) => (value || value === 0) && h("div", h("dt", term), h("dd", value))));

/**
 * Text exactly as given, with a button to copy it.
 * @param {string} text
 * @param {string} what
 */
export function copyable(text, what) {
  /** @this {HTMLElement} */
  function copy() {
    // The clipboard's API is missing on plain HTTP; copying the selection works there too.
    getSelection()?.selectAllChildren(/** @type {Element} */ (this.previousElementSibling));
    if (navigator.clipboard) void navigator.clipboard.writeText(text);
    else document.execCommand("copy");
    this.textContent = "Copied";
  }
  return h("div.copyable", h("pre", { tabindex: 0 }, text), h("button.small", { type: "button", onclick: copy, "aria-label": `Copy ${what}` }, "Copy"));
}

/** @param {string} line */
export const asCurl = (line) => h("details.curl", h("summary", "As curl"), copyable(line, "the curl line"));

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf what stays the same about a row from one refresh to the next
 * @param {[title: string | HTMLElement, cell: (row: Row) => Child, look?: "main" | "number" | "wide" | "tick" | "end"][]} columns
 */
export function table(rows, keyOf, columns) {
  const labelOf = (/** @type {string | HTMLElement} */ title) => (typeof title === "string" ? title : undefined);
  const head = h("tr", columns.map(([title, , look]) => h("th", { scope: "col", class: look }, title)));
  const line = (/** @type {Row} */ row) =>
    h("tr", { "data-key": keyOf(row) }, columns.map(([title, cell, look]) => h("td", { class: look, "data-label": labelOf(title) }, cell(row))));
  return h("table", h("thead", head), h("tbody", rows.map(line)));
}

/**
 * @param {string} label
 * @param {[title: string, target: string, current: boolean][]} choices
 */
export const tabs = (label, choices) =>
  h("nav.tabs", { "aria-label": label }, choices.map(([title, href, current]) => h("a", { href, "aria-current": current && "true" }, title)));

/**
 * @param {Record<State, number> & {bytes?: number}} counts
 * @param {{linkTo?: (state: State) => string, current?: string}} [options]
 */
export function tiles(counts, { linkTo, current } = {}) {
  const tile = (/** @type {State} */ state) => {
    const attributes = { href: linkTo?.(state), "data-tone": state, "data-empty": counts[state] === 0, "aria-current": state === current && "true" };
    return h(linkTo ? "a.tile" : "div.tile", attributes, h("span", capital(state)), h("strong", count(counts[state])));
  };
  return h("div.tiles", STATES.map(tile), counts.bytes !== undefined && h("div.tile", h("span", "Size"), h("strong", bytes(counts.bytes))));
}

/** @typedef {{label: string, value?: string, placeholder: string, exact?: boolean}} SearchBox with `exact`, spaces at its ends count */

/**
 * A one-line search, which "/" reaches from the keyboard.
 * @param {SearchBox & {verb: string, also?: SearchBox}} look
 * @param {(...texts: string[]) => void} submit
 */
export function search({ verb, also, ...first }, submit) {
  const boxes = also ? [first, also] : [first];
  const inputs = boxes.map(({ label, value, placeholder }) => h("input", { type: "search", "aria-label": label, value, placeholder, spellcheck: "false", autocapitalize: "off" }));
  const form = h("form.search", { role: "search" }, inputs, h("button", verb));
  const untouched = inputs.map(({ value }) => value);
  /** @type {(box: SearchBox, index: number) => string} */
  const textOf = ({ value: given = "", exact }, index) => {
    const { value } = inputs[index];
    // A box drops the line breaks of the text that it was given.
    if (value === untouched[index]) return given;
    return exact ? value : value.trim();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    submit(...boxes.map(textOf));
  };
  return form;
}
