// Where a queue's messages come from, where they are copied to, and who consumes it.

/** @import { Consumer, Queue, Schedule } from "../../wire.js" */
/** @import { Visit } from "../main.js" */
/** @import { Scan } from "../scan.js" */
/** @import { Child } from "../ui/dom.js" */
import { links } from "../links.js";
import { meets } from "../patterns.js";
import { MAX_PAGE, scan, summaryCall } from "../scan.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { live } from "../ui/live.js";
import { badge, card } from "../ui/parts.js";
import { allBindings, sources } from "./bindings.js";
import { consumerLines } from "./consumers.js";
import { queueLink } from "./references.js";

const MAX_LINES = 5;

/**
 * @param {Child[]} items
 * @param {Child} none
 */
function lines(items, none) {
  if (items.length === 0) return h("p.muted", none);
  const line = (/** @type {Child} */ item) => h("li", item);
  const rest = items.slice(MAX_LINES);
  return [h("ul", items.slice(0, MAX_LINES).map(line)), rest.length > 0 && h("details", h("summary", `${count(rest.length)} more`), h("ul", rest.map(line)))];
}

/** @param {Visit} visit */
export function routesCard(visit) {
  const { session, name: subject } = visit;
  const region = live(visit, {
    async load(get) {
      /** @type {[Queue, Awaited<ReturnType<typeof allBindings>>, Scan<Schedule>]} */
      const [{ policy }, bindings, schedules] = await Promise.all([get(summaryCall(subject)), allBindings(get), scan(get, { path: "/v1/schedules", query: { subject } }, "schedules", MAX_PAGE)]);
      return { copyOnly: policy?.copy_only, bindings, schedules };
    },
    draw({ copyOnly, bindings, schedules }) {
      const own = bindings.find((binding) => binding.subject === subject);
      const incoming = [
        copyOnly ? "Pushes, which are only copied, not stored here" : "Pushes to this subject",
        ...(own ? [["Copies of ", sources(own)]] : []),
        ...schedules.items.map(({ name, paused, last_error: error }) => [
          "Schedule ",
          h("a.mono", { href: links.schedules({ name }) }, name),
          " ",
          paused ? badge("paused", "warn") : error && badge("refused", "bad"),
        ]),
      ];
      const outgoing = bindings
        .filter((binding) => binding !== own && meets(binding.from, subject))
        .map((binding) => [queueLink(binding.subject), binding.when_full === "skip" && h("span.muted", ", unless it is full")]);
      const none = session.limited ? "No binding in sight." : copyOnly ? "No binding, so a push is refused." : "No other queue.";
      return [
        h("div.routes", h("div", h("h3", "Comes from"), lines(incoming, "")), h("div", h("h3", "Pushes are copied to"), lines(outgoing, none))),
        !schedules.whole && h("small", `Only the first ${count(schedules.items.length)} of its schedules are listed.`),
        session.limited && h("small", "Only the bindings and schedules that this token could have made are shown."),
      ];
    },
  });
  return card("Routes", [region.mark, session.can("push") && h("a", { href: links.bindings({ pattern: subject }) }, "Bindings →")], region.element);
}

/** @param {Scan<Consumer>} consumers */
export const consumersCard = ({ items, whole }) =>
  card("Consumers", [], h(
    "div.live",
    lines(consumerLines(items), "None has been seen to take or lock in the last hour, or since the leader last changed."),
    !whole && h("small", `Only the first ${count(items.length)}.`),
  ));
