// The notice that the cluster could use a newer format, and the upgrade to it.

/** @import { Cluster } from "../../wire.js" */
/** @import { Visit } from "../main.js" */
import { formatOf } from "../health.js";
import { askToConfirm } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { list } from "../ui/format.js";
import { button, warning } from "../ui/parts.js";

/**
 * The upgrade that some member knows of, if there is one, and what stands in its way.
 * @param {Cluster} cluster
 */
function pendingUpgrade(cluster) {
  const target = Math.max(...cluster.nodes.map((node) => node.max_format ?? 1));
  const blockers = cluster.nodes.flatMap(({ id, reachable, max_format = 1 }) =>
    !reachable ? `${id} is unreachable` : max_format < target ? `${id} runs an older busq` : [],
  );
  return target > formatOf(cluster) ? { target, blockers } : undefined;
}

/** @param {{target: number, blockers: string[]}} upgrade */
const blocked = ({ target, blockers }) => `The upgrade to format ${target} is blocked: ${list(blockers)}.`;

/**
 * @param {Visit} visit
 * @param {Cluster} cluster
 */
export function upgradeNotice(visit, cluster) {
  const upgrade = pendingUpgrade(cluster);
  if (!upgrade) return undefined;
  const waiting = upgrade.blockers.length === 0;
  const command = h("code", "busq cluster upgrade");
  return h(
    "section.warning.upgrade",
    { "aria-label": "Upgrade" },
    waiting
      ? h("p", h("strong", `An upgrade to format ${upgrade.target} is waiting.`), " What needs it is refused until an admin runs ", command, ".")
      : h("p", h("strong", blocked(upgrade)), " Once every member is up on the newer busq, an admin can run ", command, "."),
    waiting && visit.session.can("configure") && button("Upgrade", () => askToUpgrade(visit)),
  );
}

/** @param {Visit} visit */
function askToUpgrade({ session, health }) {
  askToConfirm(session, {
    title: "Upgrade the cluster?",
    verb: "Upgrade",
    look: (get) => get({ path: "/v1/cluster" }),
    explain(/** @type {Cluster} */ cluster) {
      const upgrade = pendingUpgrade(cluster);
      if (!upgrade) return h("p", `The cluster is already at format ${formatOf(cluster)}.`);
      if (upgrade.blockers.length > 0) return h("p", blocked(upgrade));
      return [
        h("p", `This takes every project, on ${list(cluster.nodes.map(({ id }) => id))}, from format ${formatOf(cluster)} to format ${upgrade.target}. Nothing stops meanwhile.`),
        warning([h("strong", "There is no way back."), " An older busq will refuse the nodes' data, and any backup made from now on. Take a backup first."]),
      ];
    },
    outgrown: (shown, now) => pendingUpgrade(shown)?.target !== pendingUpgrade(now)?.target,
    parts(cluster) {
      if (pendingUpgrade(cluster)?.blockers.length !== 0) return [];
      return [{ name: "Cluster", call: { method: "POST", path: "/v1/cluster/upgrade" }, outcome: ({ format }) => ({ text: `upgraded to format ${format}`, tone: "good" }) }];
    },
    done: health.refresh,
  });
}
