// The notice that names the members which keep the cluster from raising its format.

/** @import { Cluster } from "../../wire.js" */
import { h } from "../ui/dom.js";
import { list } from "../ui/format.js";

/** @param {Cluster} cluster */
export function upgradeNotice({ format, nodes }) {
  const newest = Math.max(...nodes.map((node) => node.max_format ?? 0));
  const blockers = nodes.flatMap(({ id, reachable, max_format: known = 0 }) => {
    if (!reachable) return `${id} is unreachable`;
    return known < newest ? `${id} runs an older busq` : [];
  });
  if (newest <= Number(format) || blockers.length === 0) return undefined;
  return h(
    "section.warning",
    { "aria-label": "Upgrade" },
    h("strong", `The upgrade to format ${newest} is held back: ${list(blockers)}.`),
    " It happens by itself once every member is up on the newer busq. Until then, calls that need it are refused.",
  );
}
