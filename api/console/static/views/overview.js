// The screen for someone on call: the nodes, the rates, the depth, and the queues that want attention.

/** @import { Cluster, Member, QueuePage } from "../../wire.js" */
/** @import { Health } from "../health.js" */
/** @import { View } from "../main.js" */
import { links } from "../links.js";
import { chart, record } from "../ui/chart.js";
import { h, patch } from "../ui/dom.js";
import { age, bytes, count, plural } from "../ui/format.js";
import { live } from "../ui/live.js";
import { asCurl, badge, card, facts, heading, tiles } from "../ui/parts.js";
import { noQueues, queueTable } from "./queues.js";

/** The API lists queues by name, so the worst are sought among this many. */
const QUEUES_CONSIDERED = 500;
const QUEUES_SHOWN = 5;

/** @type {View} */
export function overviewView({ session, health, signal }) {
  const listing = { path: "/v1/queues", query: { pattern: session.widestPattern, max: QUEUES_CONSIDERED } };
  const summary = h("span");
  const nodes = h("div.nodes");
  const charts = h("div.charts");

  const drawHealth = () => {
    patch(summary, health.cluster ? describe(health, health.cluster) : `Project ${session.project}`);
    patch(nodes, health.cluster?.nodes.map(nodeCard));
    patch(charts, [session.can("watch") && rateCharts(health), depthChart(health, session.project)]);
  };
  health.addEventListener("change", drawHealth, { signal });
  drawHealth();

  const queues = live(signal, {
    async load() {
      /** @type {QueuePage} */
      const page = await session.call(listing, signal);
      record(health.depths, page.totals);
      return page;
    },
    draw: (page) => [
      tiles(page.totals),
      card(
        "Queues to watch",
        h("a", { href: links.queues() }, "All queues →"),
        page.queues.length > 0 ? queueTable(worstOf(page)) : noQueues(session, ">"),
        page.next && h("p.note", `The most dead and the longest wait, among the first ${count(page.queues.length)} queues by name.`),
        asCurl([session.can("watch") && session.curl({ path: "/v1/cluster" }), session.curl(listing)].filter(Boolean).join("\n")),
      ),
    ],
  });
  return [heading("Overview", { below: summary }), nodes, charts, queues.element];
}

/** @param {QueuePage} page */
function worstOf({ queues }) {
  const waitingSince = (/** @type {string | null} */ time) => (time ? Date.parse(time) : Number.MAX_SAFE_INTEGER);
  return queues.toSorted((a, b) => b.dead - a.dead || waitingSince(a.oldest_ready_at) - waitingSince(b.oldest_ready_at)).slice(0, QUEUES_SHOWN);
}

/**
 * @param {Health} health
 * @param {Cluster} cluster
 */
function describe({ alarms }, { nodes, node }) {
  const state = alarms.length === 0 ? badge("Healthy", "good") : alarms[0].level === "warn" ? badge("Degraded", "warn") : badge("Failing", "bad");
  return [state, ` ${nodes.filter((each) => each.reachable).length} of ${plural(nodes.length, "node")} up, as seen from ${node}`];
}

/** @param {Member} node */
function nodeCard({ id, url, address, role, reachable, lag, disk, version, started_at }) {
  const state = reachable ? badge(role, role === "leader" ? "ready" : "plain") : badge("unreachable", "bad");
  return h(
    "section.card.node",
    { "aria-label": `Node ${id}`, "data-tone": reachable && !disk?.full ? "good" : "bad" },
    h("header", h("h2", id), state),
    h("p.muted", [url || address, version].filter(Boolean).join(" · ")),
    reachable
      ? facts([
          ["Lag", count(lag)],
          ["Up", started_at && age(started_at)],
          ["Data", disk && bytes(disk.used_bytes)],
          ["Disk free", disk && (disk.full ? badge("full", "bad") : bytes(disk.free_bytes))],
        ])
      : h("p.lost", "No word from this node. Check its process and its network."),
  );
}

/** @param {Health} health */
function rateCharts({ rates }) {
  return [
    chart("Queue rates", "per second, all projects", rates, [
      ["Pushed", "ready", (rate) => rate.pushed],
      ["Finished", "good", (rate) => rate.deleted + rate.taken],
      ["Released", "locked", (rate) => rate.released],
    ]),
    chart("Bus and calls", "per second, all projects", rates, [
      ["Sent", "delayed", (rate) => rate.sent],
      ["Calls", "plain", (rate) => rate.calls],
      ["Errors", "dead", (rate) => rate.errors],
    ]),
  ];
}

/**
 * @param {Health} health
 * @param {string} project
 */
function depthChart({ depths }, project) {
  return chart("Depth", `messages in ${project}`, depths, [
    ["Ready", "ready", (counts) => counts.ready],
    ["Locked", "locked", (counts) => counts.locked],
    ["Dead", "dead", (counts) => counts.dead],
  ]);
}
