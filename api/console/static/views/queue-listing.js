// Lists the queues under a pattern, as far as the token may see them. The API takes one pattern that lies within one
// of the token's, so a token with several needs a call for each.

/** @import { Counts, QueuePage } from "../../wire.js" */
/** @import { Get, Session } from "../session.js" */
import { narrow, overlap } from "../patterns.js";
import { patternList } from "../ui/format.js";
import { lacksConsumer, listConsumers } from "./consumers.js";

/** @typedef {QueuePage & {overcounts: boolean}} Listing with `overcounts`, the totals may count a queue twice */

/**
 * @param {Counts[]} all
 * @returns {Counts}
 */
function sum(all) {
  const total = (/** @type {keyof Counts} */ name) => all.reduce((sofar, counts) => sofar + counts[name], 0);
  return { ready: total("ready"), locked: total("locked"), delayed: total("delayed"), dead: total("dead"), bytes: total("bytes") };
}

/**
 * @param {Session} session
 * @param {{pattern?: string, after?: string, max: number}} options
 */
export function queueListing(session, { pattern = ">", after, max }) {
  const patterns = narrow(pattern, session.patterns);
  const calls = patterns.map((each) => ({ path: "/v1/queues", query: { pattern: each, after, max } }));
  const narrowed = patterns.length > 1 || patterns[0] !== pattern;

  /**
   * @param {Get} get
   * @returns {Promise<Listing>}
   */
  async function load(get) {
    // The totals of a later page may be 10 s old, and those of a first page never are.
    const firstPages = after ? calls.map((call) => ({ ...call, query: { ...call.query, after: undefined, max: 1 } })) : [];
    /** @type {QueuePage[][]} */
    const [pages, fresh] = await Promise.all([calls, firstPages].map((each) => Promise.all(each.map(get))));
    // Past the earliest point at which a page ended, that pattern's queues are not known.
    const [end] = pages.flatMap(({ next }) => next ?? []).sort();
    const bySubject = new Map(pages.flatMap(({ queues }) => queues.map((queue) => [queue.subject, queue])));
    const known = [...bySubject.values()].filter(({ subject }) => !end || subject <= end).sort((a, b) => (a.subject < b.subject ? -1 : 1));
    const next = known.length > max ? known[max - 1].subject : (end ?? null);
    const whole = !after && !end;
    return { queues: known.slice(0, max), next, totals: sum(whole ? known : (after ? fresh : pages).map(({ totals }) => totals)), overcounts: !whole && overlap(patterns) };
  }

  /**
   * Also says which queues nobody consumes. One with locked messages may have a worker that a new leader has not met.
   * @param {Get} get
   */
  async function loadWithConsumers(get) {
    const [listing, ...scans] = await Promise.all([load(get), ...patterns.map((each) => listConsumers(get, each))]);
    const consumers = { items: scans.flatMap(({ items }) => items), whole: scans.every(({ whole }) => whole) };
    return { ...listing, queues: listing.queues.map((queue) => ({ ...queue, unconsumed: queue.locked === 0 && lacksConsumer(queue, consumers) })) };
  }

  return {
    load,
    loadWithConsumers,
    curl: calls.map((call) => session.curl(call)).join("\n"),
    /** What is listed, if it is not the whole project. */
    scope: patterns[0] === ">" ? undefined : patternList(patterns) || "this token's patterns",
    /** @param {Listing} listing */
    caveat({ overcounts }) {
      if (patterns.length === 0) return `This token may see no queue that matches ${pattern}.`;
      if (patterns[0] === ">") return undefined;
      return [
        `Only the queues that match ${patternList(patterns)} are counted and listed${narrowed ? ": this token may see no others" : ""}.`,
        overcounts && " The totals count a queue once for each of these that it matches.",
      ];
    },
  };
}
