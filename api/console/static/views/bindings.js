// A project's bindings: which queues get a copy of which pushes.

/** @import { Binding, Queue } from "../../wire.js" */
/** @import { View } from "../main.js" */
/** @import { Get } from "../session.js" */
import { go, links } from "../links.js";
import { meets, splitPatterns } from "../patterns.js";
import { scan, summaryCall } from "../scan.js";
import { path, unlessForbidden } from "../session.js";
import { h } from "../ui/dom.js";
import { patternList, plural } from "../ui/format.js";
import { live } from "../ui/live.js";
import { emptyPage, pager } from "../ui/pager.js";
import { asCurl, empty, heading, note, search, table } from "../ui/parts.js";
import { recordActions } from "./records.js";
import { commaSeparated, patternLink, queueLink } from "./references.js";

const BINDINGS = { path: "/v1/bindings" };
const PAGE_SIZE = 50;

/**
 * The API neither finds nor filters them, and a project holds at most 10,000.
 * @type {(get: Get) => Promise<Binding[]>}
 */
export const allBindings = async (get) => (await scan(get, BINDINGS, "bindings", Infinity)).items;

/** @param {Binding} binding */
export const sources = ({ from }) => commaSeparated(from.map(patternLink));

/** @type {Record<NonNullable<Binding["when_full"]>, string>} */
const WHEN_FULL = { refuse: "Refuse the push", skip: "Skip the copy" };

/** @type {import("./records.js").Kind<Binding>} */
const BINDING = {
  noun: "binding",
  phrase: (subject) => `binding for ${subject}`,
  about: "Each push from now on to a matching subject is also stored in the queue.",
  key: { name: "subject", label: "Queue", placeholder: "such as billing.orders" },
  fields: () => [
    { name: "from", label: "Copies from", placeholder: "such as orders.>, refunds.*", hint: "Patterns, with commas between.", required: true },
    { name: "when_full", label: "When it cannot take a copy", choices: Object.entries(WHEN_FULL) },
  ],
  path: (subject) => path`/v1/bindings/${subject}`,
  find: async (get, subject) => (await allBindings(get)).find((binding) => binding.subject === subject),
  flatten: ({ from, when_full: whenFull = "refuse" }) => ({ from: from.join(", "), when_full: whenFull }),
  body: (changes, current) => JSON.stringify({ from: "from" in changes ? splitPatterns(changes.from) : current?.from, when_full: changes.when_full ?? current?.when_full }),
  async explainDeletion(get, { subject, from }) {
    // Making a binding takes no right to receive from its queue.
    /** @type {Queue | undefined} */
    const queue = await get(summaryCall(subject)).catch(unlessForbidden);
    return () => [
      h("p", "Pushes to ", h("strong", patternList(from)), ` are no longer copied to ${subject}`, queue && `, which holds ${plural(queue.ready + queue.locked + queue.delayed + queue.dead, "message")}`, "."),
      h("p", "A push to a copy-only subject is refused if no other binding takes it."),
    ];
  },
};

/**
 * @param {Get} get
 * @param {string} pattern
 * @param {string} [after]
 */
async function findBindings(get, pattern, after = "") {
  const found = (await allBindings(get)).filter(({ subject, from }) => subject > after && meets([subject, ...from], pattern));
  return { bindings: found.slice(0, PAGE_SIZE), next: found.length > PAGE_SIZE ? found[PAGE_SIZE - 1].subject : null };
}

/** @type {View} */
export function bindingsView(visit) {
  const { session, options: { pattern, after } } = visit;
  const listing = { ...BINDINGS, query: { after, max: PAGE_SIZE } };
  const actions = recordActions(session, BINDING, () => region.refresh());
  const region = live(visit, {
    load: (get) => (pattern ? findBindings(get, pattern, after) : get(listing)),
    draw(/** @type {{bindings: Binding[], next: string | null}} */ { bindings, next }) {
      const paging = { after, next, rows: bindings.length, linkTo: (/** @type {string | undefined} */ cursor) => links.bindings({ pattern, after: cursor }) };
      const none = pattern || session.limited ? "No binding is in sight." : "No bindings. With one for each service, every service gets every message.";
      return [
        bindings.length === 0
          ? emptyPage(paging, empty(none))
          : table(bindings, ({ subject }) => subject, [
              ["Queue", ({ subject }) => queueLink(subject), "main"],
              ["Copies from", sources],
              ["When it is full", ({ when_full: whenFull = "refuse" }) => WHEN_FULL[whenFull]],
              ["Last saved by", ({ by }) => by],
              ["", (binding) => actions.forRow(binding.subject, binding), "end"],
            ]),
        pattern && note([`Only those that copy from or to ${pattern} are listed. `, h("a", { href: links.bindings() }, "Show all")]),
        session.limited && note("Only those that this token could have made are listed."),
        pager(paging),
      ];
    },
  });
  const filter = { label: "Pattern", value: pattern, placeholder: "Filter by what is copied, or where to: orders.new or billing.>", verb: "Filter" };
  return [
    heading("Bindings", { below: `The queues of project ${session.project} that get a copy of other subjects' pushes.`, actions: [region.mark, actions.add] }),
    search(filter, (typed) => go(links.bindings({ pattern: typed }))),
    h("section.card", { "aria-label": "Bindings" }, region.element, asCurl(session.curl(listing))),
  ];
}
