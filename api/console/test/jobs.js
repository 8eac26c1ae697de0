// Entities, priorities, bytes, and the policies that hold a queue back.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { MARKUP, describeConsole, open } from "./rig.js";

describeConsole("jobs", () => {
  test("pushes with options, and names what a replacement removes before it does", async (t) => {
    const { page, dialog, press, see, enter, visit, push, peek, bury } = await open(t);
    const entity = ` ${MARKUP} a+b&c`;
    await visit("/queues/carts");
    await press("Push a message");
    await enter({ Payload: "1", Entity: entity, Meta: '{"order_id": "a&b=ü"}', Priority: "7", Expiry: "never", "Or ready at, in your time zone": "2099-01-02T03:04:05" });
    await press("Push", dialog);
    await see("priority 7", page.getByRole("table"));
    const [first] = await peek("carts");
    assert.deepEqual([first.entity, first.priority, first.state, first.meta], [entity, 7, "delayed", { order_id: "a&b=ü" }]);
    assert.equal(Math.round(Date.parse(first.ready_at) / 60_000), Math.round(new Date(2099, 0, 2, 3, 4, 5) / 60_000));

    await press("Push a message");
    await enter({ Entity: entity, "If one is waiting": "keep" });
    await press("Push", dialog);
    await see(`Kept message ${first.id}`);

    await press("Push a message");
    await enter({ Payload: "2", Entity: entity, "If one is waiting": "replace" });
    await press("Push", dialog);
    await see("Nothing was pushed yet: this would remove 1 delayed message of entity", dialog);
    await push("carts", 3, { entity });
    await bury("carts", 1);
    await press("Push", dialog);
    await see("would remove 1 delayed message and 1 dead message", dialog);
    await press("Push", dialog);
    await see("which replaced 2.");
    assert.deepEqual((await peek("carts")).map(({ raw }) => raw), ["2"]);
    assert.equal(await page.locator("main img, main b").count(), 0);

    await visit(`/messages/${first.id}`);
    await see("has left its queue (replaced)");
    assert.deepEqual(await page.locator(".timeline strong").allTextContents(), ["Pushed", "Replaced"]);
  });

  test("pushes a file, and offers bytes as a download, never as a page", async (t) => {
    const { page, dialog, press, follow, see, enter, visit, peek } = await open(t);
    const buffer = Buffer.concat([Buffer.from(`<script>alert(1)</script>${MARKUP}`), Buffer.from([0, 255, 13, 10])]);
    await visit("/queues/files");
    await press("Push a message");
    await enter({ Format: "bytes" });
    await press("Push", dialog);
    await see("File is required.", dialog);
    await dialog.locator("[type=file]").setInputFiles({ name: "it's.html", mimeType: "text/html", buffer });
    await see(String.raw`-H 'Content-Type: text/html' --data-binary '@./it'\''s.html'`, dialog);
    await press("Push", dialog);
    await see(`Bytes · ${buffer.length} B · text/html`, page.getByRole("table"));

    const [{ id }] = await peek("files");
    await follow(id);
    const [download] = await Promise.all([page.waitForEvent("download"), press("Download")]);
    assert.equal(download.suggestedFilename(), `${id}.bin`);
    assert.deepEqual(await readFile(await download.path()), buffer);
    assert.doesNotMatch(await page.locator("main").textContent(), /alert/);
    assert.equal(await page.locator("main :is(iframe, embed, object, img)").count(), 0);
  });

  test("finds an entity in every queue, and redrives and purges only its messages", async (t) => {
    const { page, dialog, press, follow, see, enter, push, fill, peek, bury } = await open(t);
    const entity = "温度 a+b";
    for (const each of [entity, "other"]) await push("mail", each, { entity: each });
    await bury("mail", 2);
    await Promise.all([push("reminders", 1, { entity, delay: "1h" }), push("reminders", 2, { entity: "other", delay: "1h" }), fill("plain", 1)]);
    await page.getByRole("searchbox", { name: "Entity" }).fill(entity);
    await press("Search");
    await see("Searched 3 queues.");
    assert.deepEqual(await page.locator("td[data-label=Queue]").allTextContents(), ["mail", "reminders"]);

    await follow("mail");
    await see(`Only entity “${entity}” is counted above and listed.`);
    await press("Redrive the entity");
    await see("This redrives 1 dead message", dialog);
    await press("Redrive", dialog);
    await see("redrove 1 message.");
    assert.deepEqual((await peek("mail")).map(({ state }) => state), ["ready", "dead"]);

    await page.goBack();
    await follow("reminders");
    await press("Purge the entity");
    await enter({ State: "delayed" });
    await see(`This deletes 1 delayed message from entity “${entity}” in reminders`, dialog);
    await push("reminders", 3, { entity, delay: "1h" });
    await press("Purge", dialog);
    await see("purged 1 delayed message.");
    assert.deepEqual((await peek("reminders")).map(({ raw }) => raw), ["2", "3"]);

    await page.locator(".tiles").getByRole("link", { name: "Delayed 1" }).click();
    await page.locator(".tabs [aria-current]", { hasText: "Delayed" }).waitFor();
    await see(/due in (59m|1h)/, page.getByRole("table"));
    assert.deepEqual(await page.locator(".preview").allTextContents(), ["3"]);
  });

  test("pausing and resuming leave the other fields, and the other queues, as they were", async (t) => {
    const { page, dialog, client, press, see, enter, visit, put, fill, refresh } = await open(t);
    const policies = async () => (await client.call("GET", "/v1/policies")).policies;
    const held = page.getByRole("region", { name: "Held back" });
    async function choose(verb, meanwhile) {
      await press(verb);
      await see("holds 2 ready messages", dialog);
      await meanwhile?.();
      await press(verb, dialog);
      await held.getByText("Paused.").waitFor({ state: verb === "Pause" ? "visible" : "hidden" });
    }
    await fill("jobs.a", 2);
    await visit("/queues/jobs.a");
    await choose("Pause");
    await see("Paused.", held);
    assert.deepEqual(await client.lock("jobs.a"), []);
    await choose("Resume");
    assert.deepEqual(await policies(), []);

    await choose("Pause", () => put("policies/jobs.a", { max_attempts: 3 }));
    assert.deepEqual(await policies(), [{ pattern: "jobs.a", max_attempts: 3, paused: true }]);
    await put("policies/jobs.*", { paused: true });
    await refresh();
    await choose("Resume", () => enter({ "Which queues": "exempt" }));
    assert.deepEqual(await policies(), [{ pattern: "jobs.*", paused: true }, { pattern: "jobs.a", max_attempts: 3, paused: false }]);
    await press("End the exemption");
    await see("The policy for jobs.* then pauses it.", dialog);
    await press("End it", dialog);
    await see("Paused.", held);

    await choose("Resume", () => enter({ "Which queues": "Every queue under jobs.*" }));
    assert.deepEqual(await policies(), [{ pattern: "jobs.a", max_attempts: 3 }]);
    assert.equal((await client.lock("jobs.a")).length, 1);
  });

  test("says why ready messages wait, for as long as they do", async (t) => {
    const { page, client, see, visit, push, put, refresh } = await open(t, { token: {} });
    const held = page.getByRole("region", { name: "Held back" });
    await push("jobs", 0, { entity: "free", delay: "1h" });
    for (const entity of ["retrying", "running", "retrying", "running", "free"]) await push("jobs", 0, { entity });
    const [retrying, running] = await client.lock("jobs", { max: 2 });
    await retrying.release({ delayMs: 3_600_000 });
    await put("policies/jobs", { max_locked: 1, rate: "10/1s" });
    await visit("/queues/jobs?state=ready");
    await see("Limited by max locked. Its policy allows 1 locked message, and it has 1.", held);
    await see("0 of the 3 ready messages could be locked now.", held);
    assert.doesNotMatch(await held.textContent(), /rate/);
    await see("2 ready messages wait behind another of retrying, running.", held);
    assert.deepEqual(await page.locator("td[data-label=State]").allTextContents(), ["readybehind its entity", "readybehind its entity", "ready"]);
    assert.equal(await page.getByRole("button", { name: "Pause" }).count(), 0, "only an admin sets policies");

    await running.delete();
    await refresh();
    await see("1 ready message waits behind another of retrying.", held);
    await see("1 of the 3 ready messages could be locked now.", held);
  });

  test("says why an ordered queue waits for a retry, and an entity after an uncounted release", async (t) => {
    const { page, client, see, visit, fill, put } = await open(t);
    const held = page.getByRole("region", { name: "Held back" });
    await Promise.all([put("policies/line", { ordered: true }), put("policies/resting", { paused: true })]);
    await Promise.all([fill("line", 2), fill("carts", 2, { entity: "cart-7" }), fill("resting", 1, { delayMs: 3_600_000 })]);
    await (await client.lock("line"))[0].release({ delayMs: 3_600_000 });
    const [{ receipt }] = await client.lock("carts");
    await client.call("POST", "/v1/locks/release", { query: { delay: "1h", count: false }, body: { receipts: [receipt] } });
    await visit("/queues/line");
    await see("None goes while an earlier one waits for its retry.", held);
    await visit("/queues/carts");
    await see("Waiting behind entities.", held);
    await see("1 ready message waits behind another of cart-7.", held);
    await visit("/queues");
    await see("resting");
    assert.deepEqual(await page.locator("td.main").allTextContents(), ["carts held: entities", "line held: ordered", "resting paused"]);
  });

  test("a push from the list and a schedule both warn of what retain and replace would remove", async (t) => {
    const { dialog, press, see, enter, visit, push, put, peek } = await open(t);
    await Promise.all([put("policies/state.*", { retain: true }), put("bindings/state.copy", { from: ["events"] })]);
    await Promise.all([push("state.oven", 20), push("events", 1), push("carts", 1, { entity: "cart-7" })]);
    for (const [subject, removed] of [["state.oven", "the retained value with no entity in state.oven"], ["events", "1 ready message of entity “events” in state.copy"]]) {
      await visit("/queues");
      await press("Push a message");
      await enter({ Subject: subject, Payload: "21" });
      await press("Push", dialog);
      await see(`Nothing was pushed yet: this would remove ${removed}`, dialog);
      await press("Cancel", dialog);
    }
    assert.deepEqual((await peek("state.oven")).map(({ raw }) => raw), ["20"]);

    await visit("/schedules");
    await press("Add a schedule");
    await enter({ Name: "sweep", "Cron line": "@yearly", Subject: "carts", Entity: "cart-7", "If one is waiting": "replace" });
    await press("Save", dialog);
    await see("each run replaces entity “cart-7” in carts. A run now would remove 1 ready message", dialog);
    await press("Save", dialog);
    await see("Added the schedule named sweep.");
  });

  test("sets every field of a policy", async (t) => {
    const { page, dialog, client, press, see, enter, visit } = await open(t);
    await visit("/admin");
    await press("Add a policy");
    await enter({ Pattern: "a.>", "Max locked": "3", Rate: "0/1s", "Max payload": "1048576", Paused: "yes", "Copy only": "no", Retain: "yes" });
    await press("Save", dialog);
    await see("is not a rate", dialog);
    await enter({ Rate: "10/1s" });
    await press("Save", dialog);
    await see("Max payload1 MiB", page.getByRole("table"));
    const stored = { pattern: "a.>", max_locked: 3, rate: "10/1s", max_payload: 1048576, paused: true, copy_only: false, retain: true };
    assert.deepEqual((await client.call("GET", "/v1/policies")).policies, [stored]);
  });
});
