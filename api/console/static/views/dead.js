// A project's dead messages, by queue and by reason, from which to redrive.

/** @import { Message, Queue } from "../../wire.js" */
/** @import { View } from "../main.js" */
/** @import { Scan } from "../scan.js" */
import { go, links } from "../links.js";
import { MAX_PAGE, MIB, scanMessages } from "../scan.js";
import { h } from "../ui/dom.js";
import { count, plural } from "../ui/format.js";
import { live } from "../ui/live.js";
import { emptyPage, pager } from "../ui/pager.js";
import { asCurl, badge, button, empty, heading, note, search, table, when } from "../ui/parts.js";
import { preview } from "../ui/payload.js";
import { queueListing } from "./queue-listing.js";
import { askToRedriveAll, askToRedriveReason, reasonText } from "./redrive.js";

const PAGE_SIZE = 20;
/** Shared among the queues on a page. */
const PAGE_BYTES = 4 * MIB;
const REASONS_SHOWN = 10;

/**
 * The commonest reason first.
 * @param {Message[]} messages
 */
function byReason(messages) {
  /** @type {Map<string, Message[]>} */
  const groups = new Map(messages.map(({ reason = "" }) => [reason, []]));
  for (const message of messages) groups.get(message.reason ?? "")?.push(message);
  return [...groups].sort(([, a], [, b]) => b.length - a.length);
}

/** @type {View} */
export function deadView(visit) {
  const { session, options: { pattern, after } } = visit;
  const listing = queueListing(session, { pattern, state: "dead", after, max: PAGE_SIZE });

  /**
   * @param {Queue & Scan<Message>} queue
   * @returns {HTMLElement}
   */
  function queueCard({ subject, dead, items, whole }) {
    const groups = byReason(items);
    const rest = groups.slice(REASONS_SHOWN);
    const href = links.queue(subject, { state: "dead" });
    return h(
      "section.card.reasons",
      { "aria-label": subject, "data-key": subject },
      h(
        "header",
        h("h2", h("a.mono", { href }, subject), " ", badge(`${count(whole ? items.length : dead)} dead`, "dead")),
        button("Redrive all", () => askToRedriveAll(session, [{ subject }], region.refresh), ".small"),
      ),
      table(groups.slice(0, REASONS_SHOWN), ([reason]) => reason, [
        ["Reason", ([reason]) => reasonText(reason), "main"],
        ["Messages", ([, { length }]) => `${count(length)}${whole ? "" : " or more"}`, "number"],
        ["The oldest", ([, [oldest]]) => h("a", { href: links.message(oldest.id) }, preview(oldest)), "wide"],
        ["Pushed", ([, [oldest]]) => when(oldest.pushed_at), "number"],
        ["", ([reason]) => button("Redrive", () => askToRedriveReason(session, subject, reason, region.refresh), ".small"), "end"],
      ]),
      (rest.length > 0 || !whole) &&
        note([
          !whole && `Only the oldest ${count(items.length)} were read. `,
          rest.length > 0 && `${plural(rest.length, "rarer reason")}, of ${plural(rest.flatMap(([, messages]) => messages).length, "message")}, left out. `,
          h("a", { href }, "List every one"),
        ]),
    );
  }

  const region = live(visit, {
    async load(get) {
      const page = await listing.load(get);
      const withDead = page.queues.filter(({ dead }) => dead > 0);
      const budget = { messages: MAX_PAGE, bytes: PAGE_BYTES / withDead.length };
      const queues = await Promise.all(withDead.map(async (queue) => ({ ...queue, ...(await scanMessages(get, queue, { state: "dead" }, budget)) })));
      return { page, queues: queues.filter(({ items, whole }) => items.length > 0 || !whole) };
    },
    draw({ page, queues }) {
      const paging = { after, next: page.next, rows: queues.length, noun: "queues", linkTo: (/** @type {string | undefined} */ cursor) => links.dead({ pattern, after: cursor }) };
      const none = `No message is dead in ${listing.scope ?? `project ${session.project}`}.`;
      return [
        note(listing.caveat(page)),
        (after || page.next) && note(`This page has ${count(queues.reduce((sum, { dead }) => sum + dead, 0))} of the ${count(page.totals.dead)} dead.`),
        queues.map(queueCard),
        h("section.card.rest", queues.length === 0 && emptyPage(paging, empty(none)), pager(paging), asCurl(listing.curl)),
      ];
    },
  });
  const redriveAll = region.slot(({ queues }) => {
    const redrive = () => askToRedriveAll(session, queues.map(({ subject }) => ({ subject })), region.refresh);
    return queues.length > 1 && button(`Redrive these ${queues.length} queues`, redrive, "", "redrive");
  });
  return [
    heading("Dead messages", { below: `Those of project ${session.project}, by queue and by the last reason that a worker gave.`, actions: [region.mark, redriveAll] }),
    search({ label: "Pattern", value: pattern, placeholder: "Filter by pattern: orders.* or line1.>", verb: "Filter" }, (typed) => go(links.dead({ pattern: typed }))),
    region.element,
  ];
}
