// Finding messages: one by its id, or an entity's in the queues under a pattern.

/** @import { View, Visit } from "../main.js" */
import { go, links } from "../links.js";
import { MIB, peekCall, scanMessages } from "../scan.js";
import { h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { live } from "../ui/live.js";
import { pager } from "../ui/pager.js";
import { asCurl, card, empty, heading, note, search, table, when } from "../ui/parts.js";
import { queueListing } from "./queue-listing.js";
import { idCell, payloadCell, stateCell } from "./queue-messages.js";
import { commaSeparated } from "./references.js";

/** The API finds an entity in one queue at a time, so a page looks in this many. */
const QUEUES_SEARCHED = 50;
const EACH_QUEUE = { messages: 20, bytes: MIB / 4 };

/** @type {View} */
export function findView(visit) {
  const { session, options: { entity, pattern } } = visit;
  const byId = search({ label: "Message id", placeholder: "The id that its push answered with", verb: "Find" }, (id) => id && go(links.message(id)));
  const byEntity = search(
    { label: "Entity", value: entity, placeholder: "An entity, such as cart-7", exact: true, verb: "Search", also: { label: "Pattern", value: pattern, placeholder: "In all queues, or such as orders.>" } },
    (typed, within) => go(links.entity({ entity: typed, pattern: within })),
  );
  const found = entity ? entityMessages(visit, entity) : undefined;
  return [
    heading("Messages", { below: `Find those of project ${session.project}.`, actions: h("a", { href: links.queues() }, "Browse the queues →") }),
    card("By id", h("span.muted", "Also after it has gone"), h("div.padded", byId)),
    card("By entity", found?.mark, h("div.padded", byEntity), h("div.found", found?.element)),
  ];
}

/**
 * @param {Visit} visit
 * @param {string} entity
 */
function entityMessages(visit, entity) {
  const { session, options: { pattern, after } } = visit;
  const listing = queueListing(session, { pattern, after, max: QUEUES_SEARCHED });
  const inQueue = (/** @type {{subject: string}} */ { subject }) => h("a.mono", { href: links.queue(subject, { entity }) }, subject);
  return live(visit, {
    async load(get) {
      const { queues, next } = await listing.load(get);
      return { next, queues: await Promise.all(queues.map(async (queue) => ({ ...queue, ...(await scanMessages(get, queue, { entity }, EACH_QUEUE)) }))) };
    },
    draw({ queues, next }) {
      const messages = queues.flatMap(({ items }) => items);
      const cut = queues.filter(({ whole }) => !whole);
      const searched = `${plural(queues.length, "queue")}${listing.scope ? ` under ${listing.scope}` : ""}`;
      return [
        messages.length === 0
          ? empty(`No message of entity “${entity}” is in the queues that were searched.`)
          : table(messages, ({ id }) => id, [
              ["Id", idCell],
              ["Queue", inQueue, "main"],
              ["State", stateCell],
              ["Payload", payloadCell, "wide"],
              ["Pushed", (message) => when(message.pushed_at), "number"],
            ]),
        note([
          after || next ? `Searched only ${searched}, by name. The other pages search the rest.` : `Searched ${searched}.`,
          cut.length > 0 && [" There are more in ", commaSeparated(cut.map(inQueue)), "."],
        ]),
        pager({ after, next, rows: queues.length, noun: "queues", linkTo: (cursor) => links.entity({ entity, pattern, after: cursor }) }),
        asCurl(session.curl(peekCall(messages[0]?.subject ?? "SUBJECT", { entity }))),
      ];
    },
  });
}
