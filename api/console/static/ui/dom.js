// Builds and updates the page. A string always becomes a text node: nothing in the console parses markup.

import { textNodes } from "./text.js";

/**
 * @typedef {Node | string | number | false | null | undefined | Children} Child
 * @typedef {{[index: number]: Child, length: number}} Children an array, which JSDoc cannot nest without end
 * @typedef {Record<string, string | number | boolean | undefined | (() => unknown)>} Attributes
 */

/**
 * @template {string} Selector
 * @typedef {Selector extends `${infer Tag}.${string}` ? Tag : Selector} TagOf
 */

/** @param {unknown[]} children */
const nodesOf = (children) =>
  children.flat(Infinity).flatMap((child) => (child instanceof Node ? child : child || child === 0 ? textNodes(String(child)) : []));

/**
 * @param {(tag: string) => Element} create
 * @param {string} selector
 * @param {(Attributes | Child)[]} rest
 */
function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length > 0) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? /** @type {Attributes} */ (rest.shift()) : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodesOf(rest)) element.append(node);
  return element;
}

/**
 * Makes an element from "tag.class.class", then its attributes if it has any, then its children.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {(Attributes | Child)[]} rest
 */
export function h(selector, ...rest) {
  const element = build((tag) => document.createElement(tag), selector, rest);
  return /** @type {TagOf<Selector> extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[TagOf<Selector>] : HTMLElement} */ (element);
}

/**
 * As h, for SVG.
 * @param {string} selector
 * @param {(Attributes | Child)[]} rest
 */
export const svg = (selector, ...rest) => build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);

/** @param {Node} node */
const identityOf = (node) => (node instanceof Element ? `${node.nodeName} ${node.classList[0]} ${node.getAttribute("data-key")}` : "");

/**
 * Gives an element new children by changing as little as it can, so that a refresh takes away neither the focus nor
 * a selection of text. An element stands only for one with its tag, first class and data-key, so the focus never
 * passes to another row or button. Of the handlers, it carries over onclick only.
 * @param {Element} parent
 * @param {Child} children
 */
export function patch(parent, children) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const old of [...parent.childNodes].reverse()) {
    const alike = unused.get(identityOf(old)) ?? [];
    alike.push(old);
    unused.set(identityOf(old), alike);
  }
  const wanted = nodesOf([children]).map((next) => {
    const old = unused.get(identityOf(next))?.pop();
    if (old instanceof Element && next instanceof Element) patchElement(old, next);
    else if (old && old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return old ?? next;
  });
  for (const surplus of [...unused.values()].flat()) surplus.remove();

  let place = parent.firstChild;
  for (const node of wanted) {
    // Moving an element drops its focus, so the others are moved past it instead.
    if (node === place || node.contains(document.activeElement)) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/**
 * @param {Element} old
 * @param {Element} next
 */
function patchElement(old, next) {
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old instanceof HTMLElement && next instanceof HTMLElement) old.onclick = next.onclick;
  if (old instanceof HTMLInputElement && next instanceof HTMLInputElement) old.checked = next.checked;
  patch(old, [...next.childNodes]);
}
