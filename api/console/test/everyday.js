// An operator's everyday work in the console.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { Client, raw } from "../../clients/js/src/index.js";
import { until } from "../../clients/js/testing/cluster.js";
import { FRAGILE_PAYLOADS } from "../../clients/js/testing/payloads.js";
import { MARKUP, describeConsole, open } from "./rig.js";

describeConsole("everyday work", () => {
  test("shows payloads exactly as stored, and pushes them exactly as typed", async (t) => {
    const { page, dialog, client, press, see, visit } = await open(t);
    for (const text of FRAGILE_PAYLOADS) {
      const id = await client.push("exact", raw(text));
      await visit("/messages");
      await until(async () => (await page.getByLabel("Message id").inputValue()) === "", "the last message to leave the page");
      await page.keyboard.press("/");
      await page.keyboard.type(`${id}\n`);
      assert.equal(await page.locator(".payload pre").textContent(), text);
    }
    await visit("/queues/typed");
    await press("Push a message");
    await dialog.getByLabel("Expiry").fill("5");
    await press("Push", dialog);
    await see(/expiry.* is not a duration/, dialog);
    await dialog.getByLabel("Expiry").fill("1d1.5h");
    await dialog.getByLabel("Payload").fill("{not json");
    await press("Push", dialog);
    await see("invalid_payload", dialog);
    await dialog.getByLabel("Payload").fill(FRAGILE_PAYLOADS[1]);
    await press("Push", dialog);
    await see(FRAGILE_PAYLOADS[1], page.getByRole("table"));
    const [pushed] = await client.take("typed");
    assert.deepEqual([pushed.raw, pushed.expiresAt - pushed.pushedAt], [FRAGILE_PAYLOADS[1], 25.5 * 3_600_000]);
  });

  test("shows markup as text, and redrives a dead message", async (t) => {
    const { page, dialog, client, press, see, visit } = await open(t);
    const id = await client.push("orders.new", MARKUP, { meta: { note: MARKUP } });
    await (await client.lock("orders.new"))[0].release({ dead: true, reason: MARKUP });
    await visit("/queues");
    await page.getByRole("link", { name: "1", exact: true }).click();
    await see(MARKUP, page.locator(".reason"));
    assert.match(page.url(), /#\/queues\/orders\.new\?state=dead$/);
    await page.getByRole("link", { name: id }).click();
    for (const title of ["State", "Payload", "Meta", "History"]) await see(MARKUP, page.getByRole("region", { name: title }));
    assert.equal(await page.locator("main img, main b").count(), 0);

    await press("Redrive");
    await press("Redrive", dialog);
    await see("Redriven", page.locator(".timeline"));
    assert.deepEqual(await page.locator(".timeline strong").allTextContents(), ["Pushed", "Locked", "Released", "Dead", "Redriven"]);
    assert.deepEqual((await client.take("orders.new")).map((message) => [message.id, message.attempts]), [[id, 1]]);
    await see("has left its queue (taken)");
  });

  test("pauses while rows are selected, and asks before it deletes or purges", async (t) => {
    const { page, dialog, client, press, see, visit, refresh } = await open(t);
    const [first] = await client.pushBatch(["first", "second"].map((payload) => ({ subject: "jobs", payload })));
    await visit("/queues/jobs");
    await page.getByLabel(`Select ${first}`).check();
    await client.push("jobs", "third");
    await refresh();
    await see("Ready3", page.locator(".tiles"));
    await see("Paused, as of");
    assert.equal(await page.locator("tbody tr").count(), 2);
    await press("Delete");
    await press("Delete", dialog);
    await see("third");
    assert.deepEqual(await page.locator(".preview").allTextContents(), ['"second"', '"third"']);

    await visit("/queues/jobs?state=ready");
    await page.locator("[aria-current]", { hasText: /^Ready$/ }).waitFor();
    await press("Purge");
    await see("2 ready messages", dialog);
    await page.keyboard.press("Enter");
    await dialog.waitFor({ state: "detached" });
    await press("Purge");
    await press("Purge", dialog);
    await see("purged 2 ready messages.");
    await see("No message is ready.", page.getByRole("region", { name: "Messages" }));
  });

  test("shows a curl line that does what the button would", async (t) => {
    const { dialog, cluster, client, press, visit } = await open(t);
    await visit("/queues/quoted");
    await press("Push a message");
    await dialog.getByLabel("Payload").fill(`${MARKUP} $HOME`);
    await dialog.getByLabel("Format").selectOption("text");
    const line = await dialog.locator("pre").textContent();
    assert.ok(!line.includes(cluster.adminToken));
    await promisify(execFile)("sh", ["-c", line], { env: { PATH: process.env.PATH, BUSQ_TOKEN: cluster.adminToken } });
    assert.equal((await client.take("quoted"))[0].payload, `${MARKUP} $HOME`);
  });

  test("filters and pages queues, within a phone's width", async (t) => {
    const { page, client, see, visit } = await open(t, { viewport: { width: 360, height: 740 } });
    const long = `other.${"x".repeat(190)}`;
    const [id] = await client.pushBatch([long, ...Array.from({ length: 101 }, (_, n) => `many.${1000 + n}`)].map((subject) => ({ subject, payload: long })));
    await visit("/queues");
    await page.getByRole("searchbox").fill("many.*");
    await page.keyboard.press("Enter");
    await see("101", page.locator(".tiles"));
    await page.getByRole("link", { name: "Next page" }).click();
    await see("many.1100");
    assert.equal(await page.locator("tbody tr").count(), 1);
    for (const [place, sign] of [[`/queues/${long}`, "Max attempts"], [`/messages/${id}`, "exactly as stored"], ["/bus", "Live tail"]]) {
      await visit(place);
      await see(sign);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, place);
    }
  });

  test("tails the bus, lists who listens, sends and asks", async (t) => {
    const { page, client, press, see, visit } = await open(t);
    await client.respond("echo", (message) => raw(message.raw), { name: MARKUP });
    await visit("/bus?pattern=line1.>");
    await see(/^listening$/);
    await see(MARKUP, page.getByRole("region", { name: "Who is listening" }));
    await page.getByLabel("Subject").fill("line1.start");
    await page.getByLabel("Payload").fill(FRAGILE_PAYLOADS[1]);
    await press("Send");
    await see("Sent to 1 receiver");
    await see(FRAGILE_PAYLOADS[1], page.locator(".tail"));
    await page.getByLabel("Subject").fill("echo");
    await page.getByLabel("Kind").selectOption("ask");
    await press("Send");
    assert.equal(await page.locator(".outcome pre").textContent(), FRAGILE_PAYLOADS[1]);
    await visit("/queues");
    await until(async () => (await client.send("line1.start", null, { scope: "project" })) === 0, "the tail to stop listening");
  });

  test("changes settings and policies, and issues and revokes a token", async (t) => {
    const { page, dialog, cluster, client, press, follow, see, visit } = await open(t);
    await visit("/admin?tab=settings");
    await press("Change");
    await dialog.getByLabel("Default expiry").fill("30d");
    await press("Save", dialog);
    await see("30d", page.getByRole("region", { name: "Cluster settings" }));

    await follow("Policies");
    await press("Add a policy");
    await dialog.getByLabel("Pattern").fill("orders.>");
    await dialog.getByLabel("Max attempts").fill("3");
    await dialog.getByLabel("Ordered").selectOption("yes");
    await press("Save", dialog);
    await see("Added the policy for orders.>.");
    assert.deepEqual((await client.call("GET", "/v1/policies")).policies, [{ pattern: "orders.>", max_attempts: 3, ordered: true }]);

    await follow("Tokens");
    await press("Issue a token");
    await dialog.getByLabel("Name").fill(MARKUP);
    await dialog.getByLabel("Patterns to send to").fill("a.>, b");
    await dialog.getByLabel("May receive from").selectOption("Everything");
    await press("Issue", dialog);
    const device = new Client({ url: cluster.url, token: await page.getByRole("dialog", { name: "Copy the token now" }).locator("pre").textContent() });
    const { name, role, send } = await device.call("GET", "/v1/whoami");
    assert.deepEqual({ name, role, send }, { name: MARKUP, role: "device", send: ["a.>", "b"] });
    await press("Done", dialog);
    await press("Revoke", page.getByRole("row").filter({ hasText: MARKUP }));
    await press("Revoke", dialog);
    await until(() => device.call("GET", "/v1/whoami").then(() => false, (error) => error.code === "unauthorized"));
  });

  test("shows each role what it may see, and signs out one that is revoked", async (t) => {
    const { page, cluster, client, issued, press, see, visit, signIn } = await open(t, { token: { role: "monitor" } });
    const sections = () => page.getByRole("navigation", { name: "Sections" }).getByRole("link").allTextContents();
    assert.deepEqual(await sections(), ["Overview", "Queues", "Projects"]);
    await client.push("private");
    await visit("/queues/private");
    await see("A monitor sees counts, never messages.");
    await see("None has been seen", page.getByRole("region", { name: "Consumers" }));
    await cluster.call("DELETE", `/v1/tokens/${issued.id}`);
    await see("expired or was revoked");
    await signIn("not-a-token");
    await see("not valid here");

    await signIn((await cluster.issue({ role: "viewer" })).token);
    await see("may not see it. Its role is viewer.");
    assert.deepEqual(await sections(), ["Bus"]);
    await press("Sign out");
    await page.reload();
    await see("Sign in");
  });
});
