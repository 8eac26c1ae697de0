// The queues under a pattern, a page at a time, so that their number does not matter.

/** @import { Queue, State } from "../../wire.js" */
/** @import { View } from "../main.js" */
/** @import { Session } from "../session.js" */
import { go, links } from "../links.js";
import { h } from "../ui/dom.js";
import { age, bytes, count } from "../ui/format.js";
import { live } from "../ui/live.js";
import { emptyPage, pager } from "../ui/pager.js";
import { asCurl, badge, button, copyable, empty, heading, note, search, table, tiles } from "../ui/parts.js";
import { holdBadges } from "./held-back.js";
import { askToPush } from "./push.js";
import { queueListing } from "./queue-listing.js";
import { queueLink } from "./references.js";

const PAGE_SIZE = 100;

/** @type {View} */
export function queuesView(visit) {
  const { session, options: { pattern, after } } = visit;
  const pushed = (/** @type {string} */ subject) => session.mayReceiveFrom(subject) && go(links.queue(subject));
  const push = session.can("push") && button("Push a message", () => askToPush(session, {}, pushed), ".primary");
  if (!session.can("count")) return [heading("Queues", { actions: push }), h("section.card", empty("This token may push, but may not see any queue."))];
  const listing = queueListing(session, { pattern, after, max: PAGE_SIZE });
  const region = live(visit, {
    load: listing.loadWithConsumers,
    draw(page) {
      const paging = { after, next: page.next, rows: page.queues.length, linkTo: (/** @type {string | undefined} */ cursor) => links.queues({ pattern, after: cursor }) };
      const deeper = pattern && !pattern.endsWith(">") && h("a", { href: links.queues({ pattern: `${pattern}.>` }) }, `Try ${pattern}.>`);
      const rows = page.queues.length > 0 ? queueTable(page.queues) : emptyPage(paging, noQueues(session, listing.scope, deeper));
      return [note(listing.caveat(page)), tiles(page.totals), h("section.card", rows, pager(paging), asCurl(listing.curl))];
    },
  });
  const filter = { label: "Pattern", value: pattern, placeholder: "Filter by pattern: orders.* or line1.>", verb: "Filter" };
  return [
    heading("Queues", {
      below: `Those of project ${session.project} that hold something.`,
      actions: [region.mark, push],
    }),
    search(filter, (typed) => go(links.queues({ pattern: typed }))),
    region.element,
  ];
}

/** @param {(Queue & {unconsumed?: boolean})[]} queues */
export function queueTable(queues) {
  const countOf = (/** @type {State} */ state) => (/** @type {Queue} */ queue) =>
    queue[state] === 0 ? h("span.zero", "0") : h("a.count", { href: links.queue(queue.subject, { state }), "data-tone": state }, count(queue[state]));
  return table(queues, ({ subject }) => subject, [
    ["Queue", (queue) => [queueLink(queue.subject), holdBadges(queue), queue.unconsumed && [" ", badge("no consumer")]], "main"],
    ["Ready", countOf("ready"), "number"],
    ["Locked", countOf("locked"), "number"],
    ["Delayed", countOf("delayed"), "number"],
    ["Dead", countOf("dead"), "number"],
    ["Oldest", (queue) => (queue.oldest_ready_at ? age(queue.oldest_ready_at) : h("span.zero", "–")), "number"],
    ["Size", (queue) => bytes(queue.bytes), "number"],
  ]);
}

/**
 * @param {Session} session
 * @param {string | undefined} scope the patterns that were listed, if not everything was
 * @param {import("../ui/dom.js").Child} [help]
 */
export function noQueues(session, scope, help) {
  if (scope) return empty(`No queue that matches ${scope} holds anything.`, help);
  const line = session.curl({ method: "POST", path: "/v1/queues/hello/messages", body: '{"hello":"world"}' });
  return empty("No queue holds anything. A queue appears with its first message.", session.mayPushTo("hello") && copyable(line, "the curl line"));
}
