// When the console's own node dies, it says which, and goes on through another or links to them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startCluster } from "../../clients/js/testing/cluster.js";
import { NEEDS_NGINX, startNginx } from "./nginx.js";
import { describeConsole, open as openConsole } from "./rig.js";

describeConsole("losing nodes", () => {
  async function start(t) {
    const cluster = await startCluster();
    t.after(cluster.stop);
    const leader = await cluster.leader();
    return { cluster, leader, followers: cluster.nodes.filter((node) => node !== leader), open: (options) => openConsole(t, { cluster, ...options }) };
  }
  const alarm = ({ page, see }, text) => see(text, page.locator(".alarms"));
  const linksOf = ({ page }) => page.locator(".alarms a").evaluateAll((all) => all.map(({ href }) => href));

  test("its own node's death is named, with links to the others that carry no token", async (t) => {
    const { leader, followers, open } = await start(t);
    const admin = await open({ url: leader.url, at: "/" });
    const { page, see, project } = admin;
    await see("3 of 3 nodes up");
    await see("Ready0");
    await leader.kill();
    await alarm(admin, "does not answer");
    assert.doesNotMatch(await page.locator("main").textContent(), /3 of 3 nodes up/);
    await alarm(admin, `Node ${leader.id}, which serves this console, does not answer`);
    assert.deepEqual(await page.locator(".node .badge").allTextContents(), ["n1", "n2", "n3"].map((id) => (id === leader.id ? "no answer" : "unknown")));
    await see("Stale, as of");
    const links = await linksOf(admin);
    assert.deepEqual(links, followers.map(({ url }) => `${url}/?project=${project}#/`));

    const other = await open({ url: followers[0].url, at: "/" });
    await other.see(`2 of 3 nodes up, as seen from ${followers[0].id}`);

    await leader.start();
    await see(`3 of 3 nodes up, as seen from ${leader.id}`);
    await see(/^Live$/);
  });

  test("a service on a leader that dies is given links to the other nodes", async (t) => {
    const { leader, followers, open } = await start(t);
    const service = await open({ url: leader.url, token: {}, at: "/" });
    await service.page.waitForResponse("**/readyz");
    await leader.kill();
    await service.page.locator(".alarm.bad").waitFor();
    assert.deepEqual((await linksOf(service)).map((link) => new URL(link).origin), followers.map(({ url }) => url));
  });

  test("any role, on any screen, hears of a lost node, a lost quorum and its own node's silence", async (t) => {
    const { leader, followers: [own, other], open } = await start(t);
    const [admin, service] = await Promise.all([open({ url: own.url, at: "/" }), open({ url: own.url, token: {}, at: "/bus?pattern=>" })]);
    await admin.see("3 of 3 nodes up");
    await service.see(/^listening$/);
    await other.kill();
    for (const each of [admin, service]) await alarm(each, `Node ${other.id} is unreachable`);
    await admin.see("unreachable", admin.page.getByRole("region", { name: `Node ${other.id}` }));
    await service.see(`What was sent through ${other.id} while out of reach was missed`);
    await service.see(`Those on ${other.id} cannot be seen from here`);

    await leader.kill();
    await alarm(admin, "No quorum");
    await alarm(service, "No leader");

    own.signal("SIGSTOP");
    await alarm(admin, `Node ${own.id}, which serves this console, does not answer`);
    await alarm(service, `Node ${own.id}, which serves this console, does not answer`);
    await service.see("no answer", service.page.getByRole("region", { name: "Live tail" }).locator("header"));
    assert.deepEqual((await linksOf(service)).map((link) => new URL(link).origin).sort(), [leader.url, other.url].sort());
  });

  test("a tail that is started in an outage connects, and marks each later gap", async (t) => {
    const { followers: [own, other], open } = await start(t);
    const admin = await open({ url: own.url, at: "/bus" });
    const { page, client, press, see } = admin;
    const gaps = page.locator(".tail .gap");
    await own.kill();
    await press("Listen");
    await see("no answer, trying again");
    await own.start();
    await see("Connected. What was sent before this was missed.");
    await client.send("after", 1, { scope: "project" });
    await see("after", page.locator(".tail"));

    await page.locator(".alarm").waitFor({ state: "detached" });
    await press("Clear");
    for (const outage of [0, 1]) {
      await other.kill();
      await gaps.filter({ hasText: `Node ${other.id} is unreachable.` }).nth(outage).waitFor();
      await other.start();
      await page.locator(".alarm").waitFor({ state: "detached" });
    }
  });

  test("behind nginx's path prefix it works, goes on through another node, and knows nginx's answers from busq's", NEEDS_NGINX, async (t) => {
    const { cluster, leader, followers: [first], open } = await start(t);
    const url = await startNginx(t, [first, leader]);
    const admin = await open({ url, at: "/bus?pattern=jobs.>" });
    const { page, dialog, press, follow, see, counts } = admin;
    await see(/^listening$/);
    await first.kill();
    await alarm(admin, `Node ${first.id} is unreachable`);
    await see("The connection broke once");

    await follow("Queues");
    await press("Push a message");
    await dialog.getByLabel("Subject").fill("jobs.print");
    await see(`${url}/v1/queues/jobs.print/messages`, dialog);
    await press("Push", dialog);
    await page.getByLabel("Select all").check();
    assert.equal((await counts("jobs.print")).ready, 1);
    await press("Delete");
    await press("Delete", dialog);
    await see("This queue holds nothing.");

    await admin.visit("/queues/x%2F..%2Fjobs.print");
    await see("invalid_subject");

    await follow("Overview");
    await see(`as seen from ${leader.id}`);
    await see("Queues to watch");
    await leader.kill();
    await alarm(admin, `No node answers at ${url}`);
    await see("Stale, as of");
    assert.deepEqual((await linksOf(admin)).map((link) => new URL(link).origin), cluster.urls);
  });
});
