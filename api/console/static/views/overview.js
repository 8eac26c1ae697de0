// The screen for someone on call: the nodes, the rates, the depth, and the queues that want attention.

/** @import { Cluster, Member, QueuePage } from "../../wire.js" */
/** @import { Health } from "../health.js" */
/** @import { View } from "../main.js" */
import { links, onNode } from "../links.js";
import { chart, record } from "../ui/chart.js";
import { h, patch } from "../ui/dom.js";
import { age, bytes, count, plural, seenAt } from "../ui/format.js";
import { live } from "../ui/live.js";
import { asCurl, badge, card, facts, heading, note, tiles } from "../ui/parts.js";
import { quotaNotice } from "./projects.js";
import { queueListing } from "./queue-listing.js";
import { noQueues, queueTable } from "./queues.js";
import { troubledQueues } from "./troubled-queues.js";
import { upgradeNotice } from "./upgrade.js";

/** The API lists queues by name, so the worst are sought among this many. */
const QUEUES_CONSIDERED = 500;
const QUEUES_SHOWN = 5;

/** @type {View} */
export function overviewView(visit) {
  const { session, health, signal } = visit;
  const listing = queueListing(session, { max: QUEUES_CONSIDERED });
  const depthScope = session.project + (listing.scope ? ", as far as this token sees" : "");
  const summary = h("span");
  const upgrade = h("div.slot");
  const nodes = h("div.nodes");
  const charts = h("div.charts");

  const drawHealth = () => {
    const { cluster } = health;
    patch(summary, cluster ? describe(health, cluster) : `Project ${session.project}`);
    patch(upgrade, cluster && !health.stale && upgradeNotice(cluster));
    patch(nodes, cluster?.nodes.map((node) => (health.stale ? unseenNodeCard(node, health) : nodeCard(node))));
    charts.toggleAttribute("data-stale", health.stale);
    patch(charts, [session.can("watch") && rateCharts(health), session.can("count") && depthChart(health, depthScope)]);
  };
  health.addEventListener("change", drawHealth, { signal });
  drawHealth();
  const clusterParts = [heading("Overview", { below: summary }), upgrade, nodes, charts];
  if (!session.can("count")) return clusterParts;

  const queues = live(visit, {
    async load(get) {
      const page = await listing.loadWithConsumers(get);
      record(health.depths, page.totals);
      return page;
    },
    draw: (page) => [
      note(listing.caveat(page)),
      tiles(page.totals),
      card(
        "Queues to watch",
        [page.totals.dead > 0 && session.can("inspect") && h("a", { href: links.dead() }, "Dead messages →"), h("a", { href: links.queues() }, "All queues →")],
        page.queues.length > 0 ? queueTable(worstOf(page)) : noQueues(session, listing.scope),
        page.queues.length > QUEUES_SHOWN &&
          note(`The ${QUEUES_SHOWN} with the most dead and the longest wait, among ${page.next ? "only the first " : ""}${count(page.queues.length)} queues${page.next ? " by name" : ""}.`),
        asCurl([session.can("watch") && session.curl({ path: "/v1/cluster" }), listing.curl].filter(Boolean).join("\n")),
      ),
    ],
  });
  const queuesHeading = h("div.subheading", h("h2", `Messages in project ${session.project}`), queues.mark);
  return [clusterParts, queuesHeading, !session.confined && quotaNotice(visit), queues.element, troubledQueues(visit)];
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
function describe({ alarms, stale, answeredAt }, cluster) {
  const { nodes, node } = cluster;
  if (stale) return [badge("Unknown", "warn"), ` The nodes were last seen at ${seenAt(answeredAt)}, from ${node}`];
  const state = alarms.length === 0 ? badge("Healthy", "good") : alarms[0].level === "warn" ? badge("Degraded", "warn") : badge("Failing", "bad");
  return [state, ` ${nodes.filter((each) => each.reachable).length} of ${plural(nodes.length, "node")} up, as seen from ${node} · Format ${cluster.format}`];
}

/** @param {Member} node */
function whereabouts({ url, address, version }) {
  const href = onNode(url);
  return h("p.muted", href ? h("a", { href }, url) : address, version && ` · ${version}`);
}

/**
 * @param {Member} node
 * @param {Health} health
 */
function unseenNodeCard(node, { lostNode, answeredAt }) {
  const lost = node.id === lostNode;
  return h(
    "section.card.node",
    { "aria-label": `Node ${node.id}`, "data-key": node.id, "data-tone": lost ? "bad" : "plain" },
    h("header", h("h2", node.id), lost ? badge("no answer", "bad") : badge("unknown")),
    whereabouts(node),
    h("p.muted", `At ${seenAt(answeredAt)} it was ${node.reachable ? `up (${node.role})` : "unreachable"}.`),
  );
}

/** @param {Member} node */
function nodeCard(node) {
  const { id, role, reachable, lag, disk, started_at } = node;
  const state = reachable ? badge(role, role === "leader" ? "ready" : "plain") : badge("unreachable", "bad");
  return h(
    "section.card.node",
    { "aria-label": `Node ${id}`, "data-key": id, "data-tone": reachable && !disk?.full ? "good" : "bad" },
    h("header", h("h2", id), state),
    whereabouts(node),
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
 * @param {string} scope
 */
function depthChart({ depths }, scope) {
  return chart("Depth", `messages in ${scope}`, depths, [
    ["Ready", "ready", (counts) => counts.ready],
    ["Locked", "locked", (counts) => counts.locked],
    ["Dead", "dead", (counts) => counts.dead],
  ]);
}
