// A destructive dialog names exactly what it will touch, with a fresh count, and reports what happened to each part.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../../clients/js/src/index.js";
import { until } from "../../clients/js/testing/cluster.js";
import { describeConsole, open } from "./rig.js";

const outcomesIn = (dialog) => dialog.locator("td[data-label=Outcome]").allTextContents();

describeConsole("destructive dialogs", () => {
  test("a bulk delete goes on past a locked message, and counts none that a worker ran", async (t) => {
    const { page, dialog, client, press, see, visit, fill, counts } = await open(t);
    const ids = await fill("jobs", 5);
    await visit("/queues/jobs");
    await page.getByLabel("Select all").check();
    await client.take("jobs");
    await press("Delete");
    await dialog.getByRole("button", { name: "Delete" }).waitFor();
    const shown = await dialog.textContent();
    await client.take("jobs");
    await client.lock("jobs");
    await press("Delete", dialog);

    await see("2 already gone, perhaps run by a worker; 1 left, having changed state since it was shown; 2 deleted.", dialog);
    assert.match(shown, /This deletes 4 messages of the 5 chosen, in jobs of project/);
    assert.deepEqual(await dialog.locator("td.main").allTextContents(), ids.map((id) => `Message ${id}`));
    assert.deepEqual((await outcomesIn(dialog)).map((text) => text.split(",")[0]), ["already gone", "already gone", "left", "deleted", "deleted"]);
    const { ready, locked } = await counts("jobs");
    assert.deepEqual({ ready, locked }, { ready: 0, locked: 1 });

    await press("Close", dialog);
    await page.getByLabel(`Select ${ids[2]}`).check();
    await press("Delete");
    await see("This deletes 0 messages", dialog);
    await dialog.getByLabel("Also those that a worker has locked").check();
    await press("Delete", dialog);
    await see(`Message ${ids[2]}: deleted.`);
  });

  test("Cancel, Escape and a lost answer each stop a bulk delete, and it says how far it got", async (t) => {
    const { page, dialog, press, see, visit, fill, counts, hold } = await open(t);
    await fill("jobs", 6);
    await visit("/queues/jobs");
    async function start(rows) {
      await page.locator("tbody tr").nth(rows).waitFor({ state: "detached" });
      await page.getByLabel("Select all").check();
      await press("Delete");
      const first = await hold("DELETE");
      await press("Delete", dialog);
      return first.arrived;
    }

    let route = await start(6);
    await press("Cancel", dialog);
    await route.continue();
    await see("1 deleted; 5 not tried.", dialog);
    await press("Close", dialog);

    route = await start(5);
    await page.keyboard.press("Escape");
    await route.continue();
    await see("Delete 5 messages: 1 deleted; 4 not tried.");
    await press("Show");
    assert.deepEqual(await outcomesIn(dialog), ["deleted", ...Array(4).fill("not tried")]);
    await press("Close", dialog);

    route = await start(4);
    await route.fetch();
    await route.abort();
    await see(/^1 may or may not have been done \(.+\); 3 not tried\.$/, dialog);
    assert.equal((await counts("jobs")).ready, 3);
  });

  test("a purge chooses no state for ticked rows", async (t) => {
    const { page, dialog, press, see, visit, fill, bury } = await open(t);
    const [dead] = await fill("jobs", 3);
    await bury("jobs", 1);
    await visit("/queues/jobs");
    await page.getByLabel(`Select ${dead}`).check();
    await press("Purge");
    assert.equal(await dialog.getByLabel("State").inputValue(), "");
    await see("ignores the 1 row that you ticked", dialog);
    assert.ok(await dialog.getByRole("button", { name: "Purge" }).isDisabled());
  });

  test("a purge counts afresh, and takes only what it showed unless told to", async (t) => {
    const { page, dialog, client, press, see, visit, fill, peek, counts } = await open(t);
    await fill("jobs", 2);
    await visit("/queues/jobs");
    await page.getByLabel("Select all").check();
    await fill("jobs", 500);
    await press("Purge");
    await dialog.getByLabel("State").selectOption("ready");
    await see("This deletes 502 ready messages from jobs", dialog);

    // The count stays the same, and the messages do not.
    await client.take("jobs", { max: 8 });
    const unseen = await fill("jobs", 8);
    await dialog.getByRole("button", { name: "Purge" }).dblclick({ delay: 100 });
    await see("purged 494 ready messages; 8 of the 502 counted had gone or changed state.", dialog);
    assert.deepEqual((await peek("jobs")).map(({ id }) => id), unseen);

    await press("Close", dialog);
    await press("Purge");
    await dialog.getByLabel("State").selectOption("ready");
    await dialog.getByLabel("Also those that have arrived").check();
    await fill("jobs", 1);
    await press("Purge", dialog);
    await see("purged 9 ready messages, where 8 had been counted", dialog);
    assert.equal((await counts("jobs")).ready, 0);
  });

  test("a purge of the dead spares an older message that died while its dialog was open", async (t) => {
    const { dialog, client, press, see, visit, fill, bury, peek } = await open(t);
    const [older, redriven] = await fill("jobs", 3);
    const [running] = await client.lock("jobs");
    await bury("jobs", 2);
    await visit("/queues/jobs?state=dead");
    await press("Purge");
    await see("This deletes 2 dead messages", dialog);
    await running.release({ dead: true });
    await client.call("POST", "/v1/queues/jobs/redrive", { body: { ids: [redriven] } });
    await press("Purge", dialog);
    await see("purged 1 dead message;", dialog);
    assert.deepEqual((await peek("jobs")).map(({ id, state }) => [id, state]), [[older, "dead"], [redriven, "ready"]]);
  });

  test("Delete and Redrive leave a message that changed while their dialog was open", async (t) => {
    const { dialog, client, press, see, visit, fill, bury, peek } = await open(t);
    const [id] = await fill("jobs", 1);
    const redrive = () => client.call("POST", "/v1/queues/jobs/redrive");
    await bury("jobs", 1, "first");
    await visit(`/messages/${id}`);
    await press("Redrive");
    await see("This redrives 1 message", dialog);
    await redrive();
    await bury("jobs", 1, "second");
    await press("Redrive", dialog);
    await see("left, having changed state since it was shown", dialog);
    await press("Close", dialog);

    await press("Delete");
    await see("This deletes 1 message", dialog);
    await redrive();
    await press("Delete", dialog);
    await see("left, having changed state since it was shown", dialog);
    assert.deepEqual((await peek("jobs")).map(({ state }) => state), ["ready"]);
  });

  test("an entity's purge is counted exactly, however large its messages are", async (t) => {
    const { dialog, press, see, enter, visit, fill, put, push } = await open(t);
    await put("policies/files", { max_payload: 4_000_000 });
    for (let n = 0; n < 6; n++) await push("files", "x".repeat(3_500_000), { entity: "scan" });
    await fill("files", 1, { entity: "scan", delayMs: 3_600_000 });
    await visit("/queues/files?entity=scan&state=dead");
    await press("Purge the entity");
    await enter({ State: "delayed" });
    await see("This deletes 1 delayed message from", dialog);
  });

  test("a redrive says how many it left dead, and why", async (t) => {
    const { page, dialog, client, press, see, visit, fill, counts } = await open(t);
    await fill("jobs", 2);
    await fill("jobs", 2, { expiryMs: 3000 });
    const locked = await client.lock("jobs", { max: 4 });
    await client.release(locked.map(({ receipt }) => receipt), { dead: true });
    await visit("/queues/jobs?state=dead");
    await until(() => Date.now() > locked[3].expiresAt, "the expiry");
    for (const { id } of [locked[0], locked[2]]) await page.getByLabel(`Select ${id}`).check();
    await press("Redrive");
    await see("This redrives 1 message of the 2 chosen", dialog);
    await press("Redrive", dialog);
    await see("1 redriven; 1 left dead, being past its expiry.", dialog);
    await press("Close", dialog);

    await press("Redrive 3 dead");
    await press("Redrive", dialog);
    await see("redrove 1 message, and left 2 dead that are past their expiry", dialog);
    await press("Close", dialog);
    await press("Redrive 2 dead");
    await dialog.getByLabel("past their expiry").check();
    await press("Redrive", dialog);
    await see("Queue jobs: redrove 2 messages.");
    assert.equal((await counts("jobs")).ready, 4);
  });

  test("revoking names the tokens that end with it", async (t) => {
    const { page, dialog, cluster, project, press, follow, see, visit } = await open(t, { fresh: true });
    const site = new Client({ url: cluster.url, token: (await cluster.issue({ name: "site", project })).token });
    const issue = (name) => site.call("POST", "/v1/tokens", { body: { name, role: "device" } });
    await site.call("PUT", "/v1/schedules/nightly", { body: { cron: "@yearly", message: { subject: "jobs", payload: 1 } } });
    await Promise.all([issue("press-7"), cluster.issue({ name: "bystander", project })]);
    await visit("/admin?tab=tokens");
    await press("Revoke", page.getByRole("row").filter({ hasText: "site" }));
    await see("press-7", dialog);
    await issue("press-8");
    await press("Revoke", dialog);
    await see("Nothing was done", dialog);
    assert.deepEqual(await dialog.locator("td.main").allTextContents(), ["press-7", "press-8"]);
    await press("Revoke", dialog);
    await see("Token site: revoked, with 2 tokens issued through it. 1 rule saved under their names goes on until deleted.", dialog);
    await follow("nightly", dialog);
    await see("last saved by site");
  });

  test("deleting a policy shows what it sets now, and how many queues it matches", async (t) => {
    const { dialog, client, press, see, visit, fill } = await open(t);
    const set = (body) => client.call("PUT", "/v1/policies/jobs.*", { body });
    await Promise.all([set({ max_attempts: 3 }), fill("jobs.a", 1), fill("jobs.b", 1), fill("other", 1)]);
    await visit("/admin");
    await press("Delete");
    await see("It matches 2 queues", dialog);
    await set({ max_attempts: 9 });
    await press("Delete", dialog);
    await see("Max attempts9", dialog);
    await press("Delete", dialog);
    await see("Policy jobs.*: deleted.");
    assert.deepEqual((await client.call("GET", "/v1/policies")).policies, []);
  });
});
