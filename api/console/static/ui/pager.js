// Paging. The API's cursors lead only forward, so the tab remembers from which page each was reached.

/** @import { Child } from "./dom.js" */
import { h } from "./dom.js";
import { empty } from "./parts.js";

/**
 * @typedef {object} Paging
 * @property {string | undefined} after this page's cursor
 * @property {string | null} next
 * @property {(after: string | undefined) => string} linkTo
 */

/** @param {string} link */
const keyOf = (link) => `busq-page-before:${link}`;

/**
 * The foot of a list, which stays in view while the list scrolls.
 * @param {Paging} paging
 * @param {Child} [actions]
 */
export function pager({ after, next, linkTo }, actions) {
  const previous = after && sessionStorage.getItem(keyOf(linkTo(after)));
  const remember = () => next && sessionStorage.setItem(keyOf(linkTo(next)), linkTo(after));
  const pages = [
    after && h("a", { href: linkTo(undefined), "data-key": "first" }, "First page"),
    previous && h("a", { href: previous, "data-key": "previous" }, "← Previous page"),
    next && h("a", { href: linkTo(next), "data-key": "next", onclick: remember }, "Next page →"),
  ];
  return (actions || after || next) && h("div.foot", actions, h("nav.pager", { "aria-label": "Pages" }, pages));
}

/**
 * What to show for a page with no rows. Only a list's sole page can tell that the list is empty.
 * @param {Paging} paging
 * @param {Child} emptyList
 */
export const emptyPage = ({ after, next }, emptyList) => (after || next ? empty("Nothing is on this page now. The other pages may hold more.") : emptyList);
