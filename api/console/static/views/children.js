// The tree of a message's children that are still stored.

/** @import { Message } from "../../wire.js" */
/** @import { Visit } from "../main.js" */
/** @import { Get } from "../session.js" */
import { links } from "../links.js";
import { path, unlessMissing } from "../session.js";
import { h } from "../ui/dom.js";
import { emptyPage, pager } from "../ui/pager.js";
import { asCurl, card, empty, table } from "../ui/parts.js";
import { preview } from "../ui/payload.js";
import { progressBar } from "./job-status.js";
import { idCell, stateCell } from "./queue-messages.js";
import { queueLink } from "./references.js";

/** How many of the message's own children make a page, and how many are listed below each of those. */
const PAGE_SIZE = 25;
const NESTED_SIZE = 10;
/** How many parents in the tree are open before the user opens any. Each costs a call at every refresh. */
const OPEN_AT_FIRST = 4;

/**
 * @typedef {object} Row
 * @property {Message} message
 * @property {number} depth
 * @property {boolean} open
 * @property {boolean} partial it is open, and has more children than are listed below it
 *
 * @typedef {{rows: Row[], next: string | null}} Branch
 */

/**
 * @param {string} id
 * @param {{after?: string, max: number}} query
 */
const childrenCall = (id, query) => ({ path: path`/v1/messages/${id}/children`, query });

/**
 * @param {Visit} visit
 * @param {() => void} reload
 */
export function childrenTree({ session, name: id, options: { after } }, reload) {
  const firstCall = childrenCall(id, { after, max: PAGE_SIZE });
  /** Whether the user has opened or closed a parent, by its id. @type {Map<string, boolean>} */
  const chosen = new Map();

  /** @param {Get} get */
  function load(get) {
    let opened = 0;
    /** @type {(call: ReturnType<typeof childrenCall>, depth: number) => Promise<Branch>} */
    async function branch(call, depth) {
      /** A parent may have ended since it was listed. @type {{messages: Message[], next: string | null}} */
      const { messages, next } = (await get(call).catch(unlessMissing)) ?? { messages: [], next: null };
      const rows = [];
      for (const message of messages) {
        const openAtFirst = Boolean(message.children?.total) && ++opened <= OPEN_AT_FIRST;
        const open = chosen.get(message.id) ?? openAtFirst;
        const below = open ? await branch(childrenCall(message.id, { max: NESTED_SIZE }), depth + 1) : undefined;
        rows.push({ message, depth, open, partial: Boolean(below?.next) }, ...(below?.rows ?? []));
      }
      return { rows, next };
    }
    return branch(firstCall, 0);
  }

  /** @param {Row} row */
  function nameCell({ message, depth, open, partial }) {
    const onclick = () => {
      chosen.set(message.id, !open);
      reload();
    };
    const toggle = message.children?.total
      ? h("button.toggle", { type: "button", "aria-expanded": String(open), "aria-label": `Children of ${message.id}`, onclick })
      : h("span.toggle");
    const more = partial && h("small", h("a", { href: links.message(message.id) }, "See all its children"));
    const indents = Array.from({ length: depth }, () => h("span.indent"));
    return h("div", indents, toggle, h("div", idCell(message), h("small", queueLink(message.subject)), more));
  }

  /** @param {Row} row */
  const workCell = ({ message }) => [
    preview(message),
    message.rawProgress !== undefined && [h("small.traits", "progress ", h("code", message.rawProgress)), progressBar(message.progress)],
    message.reason && h("span.reason", message.reason),
  ];

  /** @param {Branch} branch */
  function draw({ rows, next }) {
    const own = rows.filter(({ depth }) => depth === 0);
    const paging = { after, next, rows: own.length, linkTo: (/** @type {string | undefined} */ cursor) => links.message(id, { after: cursor }) };
    const listed = table(rows, ({ message }) => message.id, [
      ["Child", nameCell, "main"],
      ["State", ({ message }) => stateCell(message)],
      ["Payload", workCell, "wide"],
    ]);
    return card(
      "Children",
      h("span.muted", session.confined ? "Those that are still stored, in the queues that this token may see" : "Those that are still stored"),
      rows.length > 0 ? h("div.tree", listed) : emptyPage(paging, empty("No child is stored.")),
      (after || next) && pager(paging),
      asCurl(session.curl(firstCall)),
    );
  }

  return { load, draw };
}
