// The queues under a pattern, a page at a time, so that their number does not matter.

/** @import { Queue, QueuePage, State } from "../../wire.js" */
/** @import { View } from "../main.js" */
/** @import { Session } from "../session.js" */
import { go, links } from "../links.js";
import { h } from "../ui/dom.js";
import { age, bytes, count } from "../ui/format.js";
import { live } from "../ui/live.js";
import { asCurl, button, copyable, empty, heading, pager, search, table, tiles } from "../ui/parts.js";
import { askToPush } from "./queue-actions.js";

const PAGE_SIZE = 100;

/** @type {View} */
export function queuesView({ session, options, signal }) {
  const pattern = options.pattern ?? session.widestPattern;
  const listing = { path: "/v1/queues", query: { pattern, after: options.after, max: PAGE_SIZE } };
  const list = live(signal, {
    load: () => session.call(listing, signal),
    draw: (/** @type {QueuePage} */ { queues, totals, next }) => [
      tiles(totals),
      h(
        "section.card",
        queues.length > 0 ? queueTable(queues) : noQueues(session, pattern),
        pager(options.after && links.queues({ pattern }), next && links.queues({ pattern, after: next })),
        asCurl(session.curl(listing)),
      ),
    ],
  });
  const push = () => askToPush(session, undefined, (subject) => go(links.queue(subject)));
  const filter = { label: "Pattern", value: options.pattern, placeholder: "Filter by pattern: orders.* or line1.>", verb: "Filter" };
  return [
    heading("Queues", { below: `Those of project ${session.project} that hold something.`, actions: session.can("inspect") && button("Push a message", push, ".primary") }),
    search(filter, (typed) => go(links.queues({ pattern: typed }))),
    list.element,
  ];
}

/** @param {Queue[]} queues */
export function queueTable(queues) {
  const countOf = (/** @type {State} */ state) => (/** @type {Queue} */ queue) =>
    queue[state] === 0 ? h("span.zero", "0") : h("a.count", { href: links.queue(queue.subject, { state }), "data-tone": state }, count(queue[state]));
  return table(queues, [
    ["Queue", ({ subject }) => h("a.mono", { href: links.queue(subject) }, subject), "main"],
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
 * @param {string} pattern
 */
export function noQueues(session, pattern) {
  if (pattern === ">") {
    const line = session.curl({ method: "POST", path: "/v1/queues/hello/messages", body: '{"hello":"world"}' });
    return empty("No queue holds anything. A queue appears with its first message:", copyable(line, "the curl line"));
  }
  const below = `${pattern}.>`;
  return empty(`No queue that matches ${pattern} holds anything.`, !pattern.endsWith(">") && h("a", { href: links.queues({ pattern: below }) }, `Try ${below}`));
}
