// Paging. The API's cursors lead only forward, so the tab remembers from which page each was reached. A page's number,
// and that of its first row, are in its URL.

/** @import { Child } from "./dom.js" */
import { currentPlace } from "../links.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { empty } from "./parts.js";

/**
 * @typedef {object} Paging
 * @property {string | undefined} after this page's cursor
 * @property {string | null} next
 * @property {number} rows how many this page has
 * @property {number} [total] how many all the pages have, if that is known
 * @property {string} [noun] what is counted, if that is not rows
 * @property {(after: string | undefined) => string} linkTo
 */

/** @param {string} link */
const keyOf = (link) => `busq-page-before:${link}`;

/**
 * The foot of a list, which stays in view while the list scrolls.
 * @param {Paging} paging
 * @param {Child} [actions]
 */
export function pager({ after, next, rows, total, noun = "rows", linkTo }, actions) {
  const { options } = currentPlace();
  const [page, row] = after ? [Number(options.page), Number(options.row)] : [1, 1];
  // A link that was not made here may have a cursor and no numbers.
  const numbered = page > 0 && row > 0;
  const nextLink = next && linkTo(next) + (numbered ? `&page=${page + 1}&row=${row + rows}` : "");
  const previous = after && sessionStorage.getItem(keyOf(linkTo(after)));
  const remember = () => next && sessionStorage.setItem(keyOf(linkTo(next)), location.hash);
  const range = rows > 0 ? `, ${noun} ${count(row)}–${count(row + rows - 1)}` : "";
  // Rows that have left earlier pages since those were seen still count in the range.
  const outOf = total !== undefined && rows > 0 && total >= row + rows - 1 ? ` of ${count(total)}` : "";
  const pages = [
    (after || next) && h("span.muted", numbered ? `Page ${count(page)}${range}${outOf}` : "A later page"),
    after && h("a", { href: linkTo(undefined), "data-key": "first" }, "First page"),
    previous && h("a", { href: previous, "data-key": "previous" }, "← Previous page"),
    nextLink && h("a", { href: nextLink, "data-key": "next", onclick: remember }, "Next page →"),
  ];
  return (actions || after || next) && h("div.foot", actions, h("nav.pager", { "aria-label": "Pages" }, pages));
}

/**
 * What to show for a page with no rows. Only a list's sole page can tell that the list is empty.
 * @param {Paging} paging
 * @param {Child} emptyList
 */
export const emptyPage = ({ after, next }, emptyList) => (after || next ? empty("Nothing is on this page now. The other pages may hold more.") : emptyList);
