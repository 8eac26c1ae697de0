// The console while a cluster's members are being replaced by a newer release.

import { test } from "node:test";
import { describeConsole, open } from "./rig.js";

describeConsole("upgrades", () => {
  test("the members that hold an upgrade back are named, for as long as they do", async (t) => {
    const { page, see, visit, refresh } = await open(t);
    const notice = page.getByRole("region", { name: "Upgrade" });
    await page.route("**/v1/cluster", async (route) => {
      const { nodes: [node], ...cluster } = await (await route.fetch()).json();
      const format = node.max_format - 1;
      const older = { ...node, id: "n2", role: "follower", max_format: format };
      const lost = { id: "n3", url: "", role: "follower", reachable: false };
      await route.fulfill({ json: { ...cluster, format, nodes: [node, older, lost] } });
    });
    await visit("/");
    await refresh();
    await see("is held back: n2 runs an older busq and n3 is unreachable.", notice);
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await notice.waitFor({ state: "detached" });
  });
});
