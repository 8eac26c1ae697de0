// Watches the cluster for as long as someone is signed in, so that trouble shows on every screen and the charts
// have a past.

/** @import { Cluster, Counters, Counts, Readiness } from "../wire.js" */
/** @import { Session } from "./session.js" */
/** @import { Sample } from "./ui/chart.js" */
import { BASE_URL, codeOf } from "./session.js";
import { record } from "./ui/chart.js";
import { followClock, list, seenAt } from "./ui/format.js";
import { repeat } from "./ui/live.js";

const INTERVAL_MS = 1000;
/** A node that is frozen closes no connection. Its silence raises the alarm, but a late answer is still taken. */
const SILENCE_MS = 4000;
const READINESS_TIMEOUT_MS = 20_000;
const MEMBERS_INTERVAL_MS = 30_000;

/**
 * @typedef {{id?: string, url: string}} Address
 * @typedef {{level: "bad" | "warn", title: string, advice: string, elsewhere?: Address[]}} Alarm
 * @typedef {{hasLeader: boolean, lacksQuorum?: boolean, down: string[], full?: string[], unready?: string[]}} Finding
 */

/** @param {string[]} ids */
export const areDown = (ids) => (ids.length === 1 ? `Node ${ids[0]} is unreachable` : `Nodes ${list(ids)} are unreachable`);

/**
 * @param {Finding} finding
 * @param {Address[]} elsewhere
 * @returns {Alarm[]}
 */
function alarmsOf({ hasLeader, lacksQuorum, down, full = [], unready = [] }, elsewhere) {
  /** @type {Alarm[]} */
  const alarms = [];
  if (!hasLeader) {
    const title = (lacksQuorum ? "No quorum" : "No leader") + (down.length > 0 ? `. ${areDown(down)}` : "");
    const advice = "Queue calls fail here until a majority of the nodes agree on a leader. The others may be up, with only this one cut off.";
    alarms.push({ level: "bad", title, advice, elsewhere });
  } else if (down.length > 0) {
    alarms.push({ level: "warn", title: areDown(down), advice: "Queues still work, but another loss may stop them." });
  }
  if (hasLeader && unready.length > 0) alarms.push({ level: "warn", title: "This node is not ready", advice: unready.join("; "), elsewhere });
  if (full.length > 0) {
    alarms.push({ level: "bad", title: `The disk is full on ${list(full)}`, advice: "Pushes are refused until there is room. Take, lock and delete still work." });
  }
  return alarms;
}

/** Dispatches "change" after each look. */
export class Health extends EventTarget {
  /** @type {Alarm[]} */
  alarms = [];
  /** As last seen, by a role that may. @type {Cluster | undefined} */
  cluster;
  /** The members that the console's node could not reach. @type {string[]} */
  down = [];
  /** Whether the latest look failed, so that all of the above is of `answeredAt`. */
  stale = false;
  answeredAt = new Date();
  /** The node that has stopped answering, when that is known. @type {string | undefined} */
  lostNode;
  /** Per second, across the cluster. @type {Sample<keyof Counters>[]} */
  rates = [];
  /** The project's messages by state, as the overview has seen them. @type {Sample<keyof Counts>[]} */
  depths = [];
  #clusterAt = 0;
  /** Behind a balancer, several nodes answer at the console's URL. @type {Set<string>} */
  #answering = new Set();
  /** The members, as any role may list them. @type {{node: string, nodes: {id: string, url: string}[]} | undefined} */
  #members;
  #membersAt = -Infinity;
  #session;

  /** @param {Session} session */
  constructor(session) {
    super();
    this.#session = session;
    this.refresh = repeat(session.closed, async () => {
      const silence = setTimeout(() => this.#lose(undefined), SILENCE_MS);
      try {
        const finding = await (session.can("watch") ? this.#askCluster() : this.#askReadiness());
        [this.stale, this.lostNode, this.answeredAt, this.down] = [false, undefined, new Date(), finding.down];
        this.alarms = alarmsOf(finding, this.#elsewhere());
        this.dispatchEvent(new Event("change"));
      } catch (error) {
        this.#lose(error);
      }
      clearTimeout(silence);
      return INTERVAL_MS;
    });
  }

  /** @param {any} error */
  #lose(error) {
    const refused = ["overloaded", "internal"].includes(codeOf(error) ?? "");
    this.stale = true;
    this.lostNode = !refused && this.#answering.size === 1 ? this.#members?.node : undefined;
    const silent = this.lostNode ? `Node ${this.lostNode}, which serves this console, does not answer` : `No node answers at ${BASE_URL}`;
    const cause = refused ? `${error.message}.` : "Check the node, and the way to it.";
    const advice = `Its last answer was at ${seenAt(this.answeredAt)}, so what you see is out of date. ${cause}`;
    this.alarms = [{ level: "bad", title: refused ? "The cluster's status cannot be read" : silent, advice, elsewhere: this.#elsewhere() }];
    this.dispatchEvent(new Event("change"));
  }

  /** @returns {Address[]} */
  #elsewhere() {
    const others = this.#members?.nodes.filter(({ id }) => this.#answering.size > 1 || id !== this.#members?.node) ?? [];
    return others.filter(({ url }) => url !== BASE_URL);
  }

  /** @param {{node: string, nodes: {id: string, url: string}[]}} members */
  #noteMembers(members) {
    // A node that has restarted knows no URL of a member that it has yet to hear from.
    for (const node of members.nodes) node.url ||= this.#members?.nodes.find(({ id }) => id === node.id)?.url ?? "";
    this.#members = members;
    this.#membersAt = performance.now();
    this.#answering.add(members.node);
  }

  /** @returns {Promise<Finding>} */
  async #askCluster() {
    /** @type {Cluster} */
    const cluster = await this.#session.call({ path: "/v1/cluster" }, this.#session.closed);
    const now = performance.now();
    if (this.cluster) record(this.rates, ratesBetween(this.cluster, cluster, (now - this.#clusterAt) / 1000));
    this.#noteMembers(cluster);
    this.cluster = cluster;
    this.#clusterAt = now;
    const voters = cluster.nodes.filter((node) => node.role !== "learner");
    const lacksQuorum = voters.filter((node) => node.reachable).length <= voters.length / 2;
    const hasLeader = Boolean(cluster.leader) && !lacksQuorum;
    if (hasLeader) followClock(Date.parse(cluster.time ?? ""));
    return {
      hasLeader,
      lacksQuorum,
      down: cluster.nodes.filter((node) => !node.reachable).map((node) => node.id),
      full: cluster.nodes.filter((node) => node.disk?.full).map((node) => node.id),
    };
  }

  /**
   * What any role may learn of the cluster.
   * @returns {Promise<Finding>}
   */
  async #askReadiness() {
    if (performance.now() - this.#membersAt > MEMBERS_INTERVAL_MS || this.#members?.nodes.some(({ url }) => !url)) {
      // Whatever keeps this call from working, the readiness below tells better.
      await this.#session.call({ path: "/v1/nodes" }, this.#session.closed).then((members) => this.#noteMembers(members), () => {});
    }
    const response = await fetch(`${BASE_URL}/readyz`, { signal: AbortSignal.timeout(READINESS_TIMEOUT_MS) });
    /** @type {Readiness} */
    const { checks, missing } = await response.json();
    const failing = checks.filter(({ ok }) => !ok);
    followClock(Date.parse(response.headers.get("Date") ?? ""));
    return { hasLeader: !failing.some(({ name }) => name === "leader"), down: missing ?? [], unready: failing.map(({ name, detail }) => detail ?? name) };
  }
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
