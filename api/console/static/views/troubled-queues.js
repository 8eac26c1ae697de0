// The queues that have lately been slowest, and those that have failed most.

/** @import { QueueFigures, StatsList } from "../../wire.js" */
/** @import { Visit } from "../main.js" */
import { MAX_PAGE } from "../scan.js";
import { h } from "../ui/dom.js";
import { count, millisecondsUntil, roughSpan, seenAt } from "../ui/format.js";
import { live } from "../ui/live.js";
import { asCurl, card, empty, note, table } from "../ui/parts.js";
import { queueLink } from "./references.js";

const MINUTES = 15;
const QUEUES_SHOWN = 5;

/** @typedef {[string, (queue: QueueFigures) => import("../ui/dom.js").Child, "number"]} Column */

/** @param {QueueFigures} queue */
const slowness = ({ wait_ms: wait, run_ms: run }) => wait.p99 + run.p99;

/** @param {QueueFigures} queue */
const failures = ({ failed, dead, expired }) => failed + dead + expired;

/** @param {number} milliseconds */
const timeCell = (milliseconds) => (milliseconds > 0 ? roughSpan(milliseconds) : h("span.zero", "–"));

/**
 * @param {number} value
 * @param {string} [tone]
 */
const countCell = (value, tone) => (value > 0 ? h("span.count", { "data-tone": tone }, count(value)) : h("span.zero", "0"));

/** @param {QueueFigures} queue */
function failedShare({ failed, done }) {
  const percent = (100 * failed) / (failed + done);
  return failed > 0 && h("span.muted", ` (${percent < 1 ? "<1" : Math.floor(percent)}%)`);
}

/** @type {Column[]} */
const SLOW_COLUMNS = [
  ["Waiting, 99%", ({ wait_ms: wait }) => timeCell(wait.p99), "number"],
  ["Running, 99%", ({ run_ms: run }) => timeCell(run.p99), "number"],
  ["Done", ({ done }) => countCell(done), "number"],
];

/** @type {Column[]} */
const FAILING_COLUMNS = [
  ["Failed attempts", (queue) => [countCell(queue.failed), failedShare(queue)], "number"],
  ["Dead", ({ dead }) => countCell(dead, "dead"), "number"],
  ["Expired", ({ expired }) => countCell(expired), "number"],
];

/**
 * @param {QueueFigures[]} queues
 * @param {{title: string, period: string, measure: (queue: QueueFigures) => number, columns: Column[], none: string, curl: string}} look
 */
function ranking(queues, { title, period, measure, columns, none, curl }) {
  const worst = queues.filter(measure).sort((a, b) => measure(b) - measure(a) || (a.subject < b.subject ? -1 : 1));
  const rows = table(worst.slice(0, QUEUES_SHOWN), ({ subject }) => subject, [["Queue", ({ subject }) => queueLink(subject), "main"], ...columns]);
  return card(
    title,
    h("span.muted", period),
    worst.length > 0 ? rows : empty(none),
    worst.length > QUEUES_SHOWN && note(`The worst ${QUEUES_SHOWN} of ${count(worst.length)}.`),
    asCurl(curl),
  );
}

/** @param {Visit} visit */
export function troubledQueues(visit) {
  const { session } = visit;
  // A node has figures for no more queues than one answer holds, so one call for each pattern serves both rankings.
  const calls = session.patterns.map((pattern) => ({ path: "/v1/stats", query: { pattern, minutes: MINUTES, max: MAX_PAGE } }));
  const curlBy = (/** @type {string} */ sort) => calls.map((call) => session.curl({ ...call, query: { ...call.query, sort, max: QUEUES_SHOWN } })).join("\n");
  const region = live(visit, {
    load: (get) => /** @type {Promise<StatsList[]>} */ (Promise.all(calls.map(get))),
    draw(lists) {
      const queues = [...new Map(lists.flatMap((list) => list.queues.map((queue) => [queue.subject, queue]))).values()];
      const [{ since }] = lists;
      const period = -millisecondsUntil(since) < MINUTES * 60_000 ? `since this node started, at ${seenAt(new Date(since))}` : `the last ${MINUTES} minutes`;
      return h(
        "div.troubled",
        ranking(queues, { title: "Slowest queues", period, measure: slowness, columns: SLOW_COLUMNS, none: "No wait or attempt has been timed.", curl: curlBy("wait") }),
        ranking(queues, { title: "Failing queues", period, measure: failures, columns: FAILING_COLUMNS, none: "Nothing has failed, died or expired.", curl: curlBy("failed") }),
      );
    },
  });
  return region.element;
}
