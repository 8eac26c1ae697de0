// Watches the cluster for as long as someone is signed in, so that trouble shows on every screen and the charts
// have a past.

/** @import { Cluster, Counters, Counts } from "../wire.js" */
/** @import { Session } from "./session.js" */
/** @import { Sample } from "./ui/chart.js" */
import { BASE_URL } from "./session.js";
import { record } from "./ui/chart.js";
import { repeat } from "./ui/live.js";

const INTERVAL_MS = 1000;
/** A node that is frozen closes no connection. */
const ANSWER_TIMEOUT_MS = 8000;

/** @typedef {{level: "bad" | "warn", title: string, advice: string}} Alarm */

/** @type {Alarm} */
const UNREACHABLE = {
  level: "bad",
  title: "This node does not answer",
  advice: "What you see is out of date. Check the network and the node, or open the console on another node.",
};

/** @param {string[]} ids */
const areDown = (ids) => (ids.length === 1 ? `Node ${ids[0]} is unreachable` : `Nodes ${new Intl.ListFormat("en").format(ids)} are unreachable`);

/**
 * @param {{hasLeader: boolean, down: string[], full?: string[]}} state
 * @returns {Alarm[]}
 */
function alarmsOf({ hasLeader, down, full = [] }) {
  /** @type {Alarm[]} */
  const alarms = [];
  if (!hasLeader) {
    const title = down.length > 0 ? `No quorum. ${areDown(down)}` : "No leader";
    alarms.push({ level: "bad", title, advice: "Queue calls fail until a majority of the nodes agree on a leader. The bus still works among those that are up." });
  } else if (down.length > 0) {
    alarms.push({ level: "warn", title: areDown(down), advice: "Queues still work, but another loss may stop them." });
  }
  if (full.length > 0) {
    alarms.push({ level: "bad", title: `The disk is full on ${full.join(", ")}`, advice: "Pushes are refused until there is room. Take, lock and delete still work." });
  }
  return alarms;
}

/** Dispatches "change" after each look. */
export class Health extends EventTarget {
  /** @type {Alarm[]} */
  alarms = [];
  /** @type {Cluster | undefined} */
  cluster;
  /** Per second, across the cluster. @type {Sample<keyof Counters>[]} */
  rates = [];
  /** The project's messages by state, as the overview has seen them. @type {Sample<keyof Counts>[]} */
  depths = [];
  #clusterAt = 0;
  #session;

  /**
   * @param {Session} session
   * @param {AbortSignal} signal
   */
  constructor(session, signal) {
    super();
    this.#session = session;
    repeat(INTERVAL_MS, signal, async () => {
      const timeout = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
      this.alarms = await (session.can("watch") ? this.#askCluster(timeout) : askReadiness(timeout)).catch(() => [UNREACHABLE]);
      this.dispatchEvent(new Event("change"));
    });
  }

  /** @param {AbortSignal} signal */
  async #askCluster(signal) {
    /** @type {Cluster} */
    const cluster = await this.#session.call({ path: "/v1/cluster" }, signal);
    const now = performance.now();
    if (this.cluster) record(this.rates, ratesBetween(this.cluster, cluster, (now - this.#clusterAt) / 1000));
    this.cluster = cluster;
    this.#clusterAt = now;
    const voters = cluster.nodes.filter((node) => node.role !== "learner");
    return alarmsOf({
      hasLeader: Boolean(cluster.leader) && voters.filter((node) => node.reachable).length > voters.length / 2,
      down: cluster.nodes.filter((node) => !node.reachable).map((node) => node.id),
      full: cluster.nodes.filter((node) => node.disk?.full).map((node) => node.id),
    });
  }
}

/**
 * What any role may learn of the cluster.
 * @param {AbortSignal} signal
 */
async function askReadiness(signal) {
  const { ready, missing } = await (await fetch(`${BASE_URL}/readyz`, { signal })).json();
  return alarmsOf({ hasLeader: ready, down: missing ?? [] });
}

/**
 * Compared node by node, since one that leaves, returns or restarts would make a jump in the sum.
 * @param {Cluster} before
 * @param {Cluster} after
 * @param {number} seconds
 */
function ratesBetween(before, after, seconds) {
  const rates = { calls: 0, errors: 0, pushed: 0, taken: 0, locked: 0, deleted: 0, released: 0, sent: 0 };
  for (const { id, counters } of after.nodes) {
    const earlier = before.nodes.find((node) => node.id === id)?.counters;
    if (!counters || !earlier) continue;
    for (const name of /** @type {(keyof Counters)[]} */ (Object.keys(rates))) rates[name] += Math.max(0, counters[name] - earlier[name]) / seconds;
  }
  return rates;
}
