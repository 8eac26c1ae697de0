// Builds and updates the page. A string always becomes a text node: nothing in the console parses markup.

/**
 * @typedef {Node | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | Leaf[] | (Leaf | Leaf[] | (Leaf | Leaf[])[])[]} Child
 * @typedef {Record<string, string | number | boolean | undefined | (() => unknown)>} Attributes
 */

/**
 * @template {string} Selector
 * @typedef {Selector extends `${infer Tag}.${string}` ? Tag : Selector} TagOf
 */

/** @param {unknown[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.flat(Infinity).filter((child) => child || child === 0));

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
  element.append(...present(rest));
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

/**
 * Gives an element new children by changing as little as it can, so that a refresh takes away neither the focus nor
 * a selection of text. Of the handlers, it carries over onclick only.
 * @param {Element} parent
 * @param {Child} children
 */
export function patch(parent, children) {
  const wanted = present([children]).map((child) => (child instanceof Node ? child : new Text(child)));
  const existing = [...parent.childNodes];
  for (const [index, next] of wanted.entries()) {
    const old = existing[index];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (old instanceof Element && next instanceof Element) patchElement(old, next);
    else if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  }
  for (const surplus of existing.slice(wanted.length)) surplus.remove();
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
