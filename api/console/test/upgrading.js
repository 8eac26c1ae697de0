// The console on a data folder of the first release, and beside its binaries.

import assert from "node:assert/strict";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { freePort, startCluster, until } from "../../clients/js/testing/cluster.js";
import { describeConsole, open } from "./rig.js";

const FORMAT_1 = join(import.meta.dirname, "../../../cmd/busq/testdata/released/v1/data");

async function startAtFormat1(t) {
  const folder = mkdtempSync(join(tmpdir(), "busq-format-1-"));
  cpSync(FORMAT_1, folder, { recursive: true });
  const peer = `127.0.0.1:${await freePort()}`;
  const cluster = await startCluster({ size: 1, flags: ["--data", folder, "--peer-listen", peer, "--peers", `n1=${peer}`] });
  t.after(() => cluster.stop().then(() => rmSync(folder, { recursive: true })));
  return cluster;
}

describeConsole("upgrades and history", () => {
  test("before the upgrade the console works, and says what needs it", async (t) => {
    const cluster = await startAtFormat1(t);
    const { page, dialog, project, press, see, enter, visit, signIn, refresh, fill, bury, counts } = await open(t, { cluster, at: "/" });
    await see("Format 1");
    await fill("jobs", 2);
    await bury("jobs", 2, "broken");
    await visit("/dead");
    await press("Redrive");
    await press("Redrive", dialog);
    await see("Queue jobs: redrove 2 messages.");

    await visit("/queues/jobs");
    await press("Push a message");
    await see(/To use .*“Entity”.*, an admin must first run busq cluster upgrade/, dialog);
    await press("Push", dialog);
    await see("Ready3");
    for (const [opener, what] of [["Pause", "pausing"], ["Move", "a move"]]) {
      await press(opener);
      await see(`To use ${what}, an admin must first run`, dialog);
      await press("Cancel", dialog);
    }
    await see("To use bindings and schedules");
    const consumers = page.getByRole("region", { name: "Consumers" });
    await see("admin on jobs", consumers);
    assert.doesNotMatch(await consumers.textContent(), /upgrade/);
    assert.equal(await page.locator(".problem").count(), 0);

    await visit("/projects");
    await press("Set limit", page.getByRole("row").filter({ hasText: "current" }));
    await see("To use “Limit”, an admin must first run", dialog);

    await visit("/admin");
    await press("Add a policy");
    await see("“Max locked”", dialog);
    await enter({ Pattern: "jobs", "Max attempts": "3" });
    await press("Save", dialog);
    await see("Added the policy for jobs.");
    for (const [place, what] of [["/bindings", "bindings"], ["/bus?pattern=>&retained=true", "retained values"], ["/schedules", "schedules"]]) {
      await visit(place);
      await see(`To use ${what}, an admin must first run`);
    }

    // A service may not ask for the format, and hears of it from the refusal.
    await press("Sign out");
    await signIn((await cluster.issue({ project })).token);
    await press("Add a schedule");
    await enter({ Name: "nightly", "Cron line": "@daily", Subject: "jobs" });
    await press("Save", dialog);
    await see("busq cluster upgrade", dialog);
    await cluster.call("POST", "/v1/cluster/upgrade");
    await press("Save", dialog);
    await see("Added the schedule named nightly.");
    await refresh();
    await see("@daily", page.getByRole("table"));
    assert.equal((await counts("jobs")).ready, 3);
  });

  test("an upgrade is shown as waiting or blocked, and an admin makes it after a warning", async (t) => {
    const cluster = await startAtFormat1(t);
    const { page, dialog, press, see, signIn } = await open(t, { cluster, token: { role: "monitor" }, at: "/" });
    const notice = page.getByRole("region", { name: "Upgrade" });
    await see("Format 1");
    await see("An upgrade to format 2 is waiting", notice);
    await see("busq cluster upgrade", notice);
    assert.equal(await notice.getByRole("button").count(), 0, "a monitor may not upgrade");
    await press("Sign out");
    await signIn(cluster.adminToken);

    await press("Upgrade");
    await see("There is no way back", dialog);
    await cluster.call("POST", "/v1/cluster/nodes", { id: "n2", address: `127.0.0.1:${await freePort()}` });
    await press("Upgrade", dialog);
    await see("Nothing was done", dialog);
    await press("Cancel", dialog);
    await see("The upgrade to format 2 is blocked: n2 is unreachable", notice);
    assert.equal(await notice.getByRole("button").count(), 0);
    assert.equal((await cluster.call("GET", "/v1/cluster")).format, 1);

    await cluster.call("DELETE", "/v1/cluster/nodes/n2");
    await press("Upgrade");
    await press("Upgrade", dialog);
    await see("Cluster: upgraded to format 2.");
    await notice.waitFor({ state: "detached" });
    await see("Format 2", page.locator(".heading"));
    assert.equal((await cluster.call("GET", "/v1/cluster")).format, 2);
  });

  test("a member that runs an older binary is named", async (t) => {
    const { page, see, visit, refresh } = await open(t);
    await page.route("**/v1/cluster", async (route) => {
      const { nodes: [node], ...cluster } = await (await route.fetch()).json();
      await route.fulfill({ json: { ...cluster, format: 1, nodes: [node, { ...node, id: "n2", role: "follower", max_format: 1 }] } });
    });
    await visit("/");
    await refresh();
    await see("is blocked: n2 runs an older busq");
  });

  test("a stored message is shown although its history has expired", async (t) => {
    const cluster = await startCluster({ size: 1 });
    t.after(cluster.stop);
    const { page, client, see, visit, refresh } = await open(t, { cluster });
    await client.call("PATCH", "/v1/settings", { body: { history_retention: "100ms" } });
    const id = await client.push("jobs", "still here");
    await until(async () => (await client.call("GET", `/v1/messages/${id}/history`)).events.length === 0, "the history to expire");
    await visit(`/messages/${id}`);
    await see("no longer kept");
    assert.equal(await page.getByRole("region", { name: "State" }).locator(".badge").textContent(), "ready");
    await see("still here");
    await see("← jobs");

    await page.route("**/history", (route) => route.abort());
    await refresh();
    await see("unavailable", page.getByRole("region", { name: "History" }));
    assert.equal(await page.locator("[data-stale]").count(), 0);
    await page.unrouteAll();

    const problem = { status: 409, code: "upgrade_needed", detail: "the leader runs an older busq" };
    await page.route(`**/v1/messages/${id}`, (route) => route.fulfill({ status: 409, contentType: "application/problem+json", json: problem }));
    await refresh();
    await see("This message is stored, but");
    await visit(`/messages/${id}?queue=jobs`);
    await see("still here");
    await page.unrouteAll();

    await client.take("jobs");
    await until(() => client.call("GET", `/v1/messages/${id}/history`).then(() => false, () => true), "the history to expire");
    await refresh();
    await see("holds no message with this id");
  });
});
