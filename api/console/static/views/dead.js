// A project's dead messages, by reason and by queue, from which to redrive. The server counts them.

/** @import { DeadReason } from "../../wire.js" */
/** @import { View } from "../main.js" */
/** @import { Child } from "../ui/dom.js" */
import { go, links } from "../links.js";
import { narrow } from "../patterns.js";
import { countReasons, reasonsCall } from "../scan.js";
import { h } from "../ui/dom.js";
import { count, patternList, plural } from "../ui/format.js";
import { live } from "../ui/live.js";
import { emptyPage, pager } from "../ui/pager.js";
import { asCurl, badge, button, card, empty, heading, note, search, table, warning, when } from "../ui/parts.js";
import { askToRedriveAll, askToRedriveReason, reasonText } from "./redrive.js";

const QUEUES_ON_A_PAGE = 20;
/** A table shows its commonest reasons, and folds the next ones away. */
const REASONS_SHOWN = 10;
const REASONS_FOLDED = 200;

/** @param {{count: number}[]} rows */
const sum = (rows) => rows.reduce((sofar, row) => sofar + row.count, 0);

/**
 * @param {DeadReason[]} rows
 * @param {"subject" | "reason"} field
 */
function groupBy(rows, field) {
  /** @type {Map<string, DeadReason[]>} */
  const groups = new Map(rows.map((row) => [row[field], []]));
  for (const row of rows) groups.get(row[field])?.push(row);
  return [...groups];
}

/**
 * @template {{reason: string, count: number}} Row
 * @param {Row[]} rows
 * @param {Parameters<typeof table<Row>>[2]} columns those after the reason
 * @returns {Child}
 */
function reasonTable(rows, columns) {
  const sorted = rows.toSorted((a, b) => b.count - a.count);
  const tableOf = (/** @type {Row[]} */ some) => table(some, ({ reason }) => reason, [["Reason", ({ reason }) => reasonText(reason), "main"], ...columns]);
  const rarer = sorted.slice(REASONS_SHOWN);
  const unlisted = rarer.slice(REASONS_FOLDED);
  return [
    tableOf(sorted.slice(0, REASONS_SHOWN)),
    rarer.length > 0 &&
      h(
        "details.more",
        h("summary", `${plural(rarer.length, "rarer reason")}, of ${plural(sum(rarer), "message")}`),
        tableOf(rarer.slice(0, REASONS_FOLDED)),
        unlisted.length > 0 && note(`The rarest ${count(unlisted.length)} are not listed here. Their queues list every message.`),
      ),
  ];
}

/** @type {View} */
export function deadView(visit) {
  const { session, options: { pattern = ">", after } } = visit;
  const patterns = narrow(pattern, session.patterns);
  const everything = patterns[0] === ">";
  /** @type {(within: string[], reason: string) => HTMLElement} */
  const redriveButton = (within, reason) => button("Redrive", () => askToRedriveReason(session, within, reason, region.refresh), ".small");

  /** @param {DeadReason[]} rows */
  function totalsCard(rows) {
    const totals = groupBy(rows, "reason").map(([reason, queues]) => ({ reason, count: sum(queues), queues }));
    const body = reasonTable(totals, [
      ["Messages", (total) => count(total.count), "number"],
      ["In", ({ queues }) => (queues.length === 1 ? h("span.mono", queues[0].subject) : plural(queues.length, "queue")), "wide"],
      ["", ({ reason }) => redriveButton(patterns, reason), "end"],
    ]);
    return h("div.reasons", card("All queues, by reason", badge(`${count(sum(rows))} dead`, "dead"), body));
  }

  /**
   * @param {[string, DeadReason[]]} queue
   * @returns {HTMLElement}
   */
  const queueCard = ([subject, rows]) =>
    h(
      "section.card.reasons",
      { "aria-label": subject, "data-key": subject },
      h(
        "header",
        h("h2", h("a.mono", { href: links.queue(subject, { state: "dead" }) }, subject), " ", badge(`${count(sum(rows))} dead`, "dead")),
        button("Redrive all", () => askToRedriveAll(session, [{ subject }], region.refresh), ".small"),
      ),
      reasonTable(rows, [
        ["Messages", (row) => h("a", { href: links.queue(subject, { state: "dead", reason: row.reason }) }, count(row.count)), "number"],
        ["The oldest", (row) => [h("a.mono", { href: links.message(row.oldest_id) }, row.oldest_id), h("small", "pushed ", when(row.oldest_pushed_at))], "wide"],
        ["", ({ reason }) => redriveButton([subject], reason), "end"],
      ]),
    );

  const region = live(visit, {
    async load(get) {
      const { items, whole } = await countReasons(get, patterns);
      const all = groupBy(items, "subject").sort(([a], [b]) => (a < b ? -1 : 1));
      const rest = all.filter(([subject]) => subject > (after ?? ""));
      const queues = rest.slice(0, QUEUES_ON_A_PAGE);
      return { items, whole, queues, total: all.length, next: rest.length > QUEUES_ON_A_PAGE ? queues[QUEUES_ON_A_PAGE - 1][0] : null };
    },
    draw({ items, whole, queues, total, next }) {
      const linkTo = (/** @type {string | undefined} */ cursor) => links.dead({ pattern: visit.options.pattern, after: cursor });
      const paging = { after, next, rows: queues.length, total, noun: "queues", linkTo };
      const scope = everything ? `project ${session.project}` : patternList(patterns) || "the queues that this token may see";
      return [
        !everything && note(`Only the dead of ${scope} are counted.`),
        !whole && warning(`There are too many dead to count at once: these figures stop in ${items.at(-1)?.subject}. Filter by a pattern to count the rest.`),
        total > 1 && totalsCard(items),
        queues.map(queueCard),
        h(
          "section.card.rest",
          queues.length === 0 && emptyPage(paging, empty(`No message is dead in ${scope}.`)),
          pager(paging),
          asCurl(patterns.map((each) => session.curl(reasonsCall(each))).join("\n")),
        ),
      ];
    },
  });
  const redriveAll = region.slot(({ queues }) => {
    const redrive = () => askToRedriveAll(session, queues.map(([subject]) => ({ subject })), region.refresh);
    return queues.length > 1 && button(`Redrive these ${queues.length} queues`, redrive, "", "redrive");
  });
  const filter = { label: "Pattern", value: visit.options.pattern, placeholder: "Filter by pattern: orders.* or line1.>", verb: "Filter" };
  return [
    heading("Dead messages", { below: `Those of project ${session.project}, by the reason for their death and by queue.`, actions: [region.mark, redriveAll] }),
    search(filter, (typed) => go(links.dead({ pattern: typed }))),
    region.element,
  ];
}
