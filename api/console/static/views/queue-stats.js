// A queue's last hour, as charts.

/** @import { QueueMinute, QueueStats, StatsList } from "../../wire.js" */
/** @import { Visit } from "../main.js" */
import { path } from "../session.js";
import { h } from "../ui/dom.js";
import { seenAt } from "../ui/format.js";
import { live } from "../ui/live.js";
import { COUNTS, TIMES, minuteChart } from "../ui/minute-chart.js";
import { asCurl, note } from "../ui/parts.js";

/**
 * @param {"wait_ms" | "run_ms"} name
 * @returns {[string, string, (minute: QueueMinute) => number][]}
 */
const percentiles = (name) => [
  ["Median", "ready", (minute) => minute[name].p50],
  ["99%", "locked", (minute) => minute[name].p99],
];

/** @param {QueueStats & {since: string}} hour */
const charts = (hour) =>
  h(
    "div.charts",
    minuteChart("Throughput", COUNTS, hour, [
      ["Pushed", "ready", ({ pushed }) => pushed],
      ["Done", "good", ({ done }) => done],
    ]),
    minuteChart("Failures", COUNTS, hour, [
      ["Failed", "warn", ({ failed }) => failed],
      ["Dead", "dead", ({ dead }) => dead],
      ["Expired", "plain", ({ expired }) => expired],
    ]),
    minuteChart("Time waiting", TIMES, hour, percentiles("wait_ms")),
    minuteChart("Time running", TIMES, hour, percentiles("run_ms")),
  );

/** @param {Visit} visit */
export function lastHour(visit) {
  const { session, name: subject } = visit;
  const call = { path: path`/v1/queues/${subject}/stats` };
  const region = live(visit, {
    async load(get) {
      /** @type {[QueueStats, StatsList]} */
      const [{ minutes }, { since, queues }] = await Promise.all([get(call), get({ path: "/v1/stats", query: { pattern: subject } })]);
      return { minutes, since, active: queues.length > 0 };
    },
    draw(hour) {
      const partial = Date.parse(hour.since) > Date.parse(hour.minutes[0].at);
      const period = partial ? `since this node started, at ${seenAt(new Date(hour.since))}` : "in the last hour";
      if (!hour.active) return note(`No traffic has been counted ${period}.`);
      const about = `The legends give the totals ${period}, and the times of the worst minute. Failed counts attempts.`;
      return [charts(hour), h("div.caption", note(about), asCurl(session.curl(call)))];
    },
  });
  return h("section.hour", { "aria-label": "The last hour" }, region.element);
}
