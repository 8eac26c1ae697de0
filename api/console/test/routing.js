// Bindings, consumers, retained values and projects.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../../clients/js/src/index.js";
import { MARKUP, describeConsole, open } from "./rig.js";

describeConsole("routing", () => {
  test("a binding is added, changed, found and deleted", async (t) => {
    const { page, dialog, client, press, see, enter, visit, put } = await open(t);
    const stored = async () => (await client.call("GET", "/v1/bindings")).bindings.map(({ subject, from, when_full }) => [subject, from, when_full]);
    await put("bindings/audit", { from: ["users.>"] });
    await visit("/bindings?pattern=orders.new");
    await press("Add a binding");
    await enter({ Queue: "audit", "Copies from": "orders.>, refunds.*" });
    await press("Save", dialog);
    await see("there is already a binding for audit", dialog);
    await enter({ Queue: "billing" });
    await press("Save", dialog);
    await see("Only those that copy from or to orders.new are listed.");

    await press("Change");
    await put("bindings/billing", { from: ["orders.*"] });
    await enter({ "When it cannot take a copy": "skip" });
    await press("Save", dialog);
    await see("Skip the copy", page.getByRole("table"));
    assert.deepEqual(await stored(), [["audit", ["users.>"], "refuse"], ["billing", ["orders.*"], "skip"]]);

    await client.push("orders.new");
    await press("Delete");
    await see("Pushes to orders.* are no longer copied to billing, which holds 1 message.", dialog);
    await press("Delete", dialog);
    await see("Binding billing: deleted.");
    assert.deepEqual(await stored(), [["audit", ["users.>"], "refuse"]]);
  });

  test("a queue shows where its messages come from, where they are copied to, and who consumes it", async (t) => {
    const { page, dialog, cluster, project, press, follow, see, visit, put, fill, peek, refresh } = await open(t);
    const [routes, consumers] = ["Routes", "Consumers"].map((name) => page.getByRole("region", { name }));
    await Promise.all([
      put("bindings/billing", { from: ["orders.>"] }),
      put("bindings/mail", { from: ["orders.*"], when_full: "skip" }),
      put("bindings/unrelated", { from: ["users.*"] }),
      put("policies/mail", { max_messages: 1 }),
      put("schedules/monthly", { cron: "@monthly", message: { subject: "billing", payload: 1 } }),
      fill("mail", 1),
    ]);
    await visit("/queues/orders.new");
    await see("mail, unless it is full", routes);
    assert.deepEqual(await routes.getByRole("listitem").allTextContents(), ["Pushes to this subject", "billing", "mail, unless it is full"]);
    await press("Push a message");
    await press("Push", dialog);
    await see("Copied to billing.");
    await follow((await peek("orders.new"))[0].id);
    await see("mail went without its copy", page.locator(".timeline"));
    await follow((await peek("billing"))[0].id, page.getByRole("region", { name: "Copies" }));
    await see("← billing");
    await see("orders.new", page.getByRole("region", { name: "Copies" }));

    await visit("/queues/billing");
    await see("Copies of orders.>", routes);
    await see("Schedule monthly", routes);
    await see("origin orders.new", page.getByRole("table"));
    await see("None has been seen", consumers);
    const worker = new Client({ url: cluster.url, token: (await cluster.issue({ name: MARKUP, role: "device", project })).token });
    t.after(() => worker.close());
    await worker.lock("*");
    await refresh();
    await see(`${MARKUP} on *`, consumers);
  });

  test("a stopped worker is told from a busy one, and a queue that nobody consumes says so", async (t) => {
    const { page, cluster, project, see, visit, fill, refresh } = await open(t);
    const [held, consumers] = ["Held back", "Consumers"].map((name) => page.getByRole("region", { name }));
    async function lockAs(name) {
      const worker = new Client({ url: cluster.url, token: (await cluster.issue({ name, role: "device", project })).token });
      t.after(() => worker.close());
      return (await worker.lock("jobs", { leaseMs: 600_000 }))[0];
    }
    await fill("jobs", 3);
    await visit("/queues");
    await see("jobs no consumer");
    await (await lockAs("stopped")).delete();
    const job = await lockAs("busy");
    await visit("/queues/jobs");
    await see(/stopped on jobs silent for \d+s/, consumers);
    await see(/busy on jobs working lease ends in 9m/, consumers);
    assert.equal(await held.isVisible(), false);
    await job.delete();
    await refresh();
    await see("Nobody is consuming.", held);
  });

  test("a project gets a limit before its first message, and its overview says when it is full", async (t) => {
    const { page, dialog, project, press, see, enter, visit, signIn, cluster, push } = await open(t, { at: "/projects" });
    await press("Set limit", page.getByRole("row").filter({ hasText: "current" }));
    await enter({ Limit: "4 KiB" });
    await press("Save", dialog);
    await see("0% of 4.0 KiB");
    await push("jobs", "x".repeat(3000));
    await assert.rejects(push("jobs", "x".repeat(3000)), { code: "project_full" });
    await press("Sign out");
    await signIn((await cluster.issue({ project })).token);
    await see("Sign out");
    await visit("/");
    await see(`Project ${project} is full.`);
  });

  test("a confined token is told that it may not see every route", async (t) => {
    const { page, see, visit, put } = await open(t, { token: { send: ["orders.>"], receive: ["orders.>"] } });
    await put("bindings/billing", { from: ["orders.>"] });
    await visit("/queues/orders.new");
    await see("No binding in sight.");
    await see("Only the bindings and schedules that this token could have made");
    await see("None has been seen");
    for (const [place, text] of [["/bindings", "No binding is in sight."], ["/schedules", "No schedule is in sight."]]) {
      await visit(place);
      await see(text);
      await see("Only those that this token could have made are listed.");
    }
    assert.equal(await page.locator(".problem").count(), 0);
  });

  test("the tail starts with retained values when asked to, and marks them, bytes and what was omitted", async (t) => {
    const { page, dialog, client, press, see, visit, put, push } = await open(t);
    const tail = page.locator(".tail");
    await put("policies/plant.*", { retain: true, max_payload: 1_000_000 });
    for (const value of [20, 21]) await push("plant.temperature", value, { entity: "oven" });
    await visit("/bus?pattern=plant.>");
    await see("Nothing has been heard");
    await page.getByLabel("Start with the retained values").check();
    await see("ovenretained21", tail);
    assert.match(page.url(), /retained=true/);

    await push("plant.large", "x".repeat(300_000));
    await client.call("POST", "/v1/queues", { body: { messages: [{ subject: "plant.photo", payload: "AP8=", binary: true, meta: { "content-type": "image/png" } }] } });
    await see("Bytes · 2 B · image/png", tail);
    await see("Too large for the bus", tail);
    assert.deepEqual(await tail.locator(".badge").allTextContents(), ["queued", "queued", "retained"]);
    await client.call("DELETE", "/v1/queues/plant.temperature", { query: { state: "all" } });
    await see("ovenremovedThe retained value was purged.", tail);
    await press("plant.photo");
    const [download] = await Promise.all([page.waitForEvent("download"), press("Download", dialog)]);
    assert.match(download.suggestedFilename(), /\.png$/);
  });

  test("projects are chosen from a list, and show their use and their limit", async (t) => {
    const { page, dialog, cluster, project, press, see, enter, fill, push, refresh } = await open(t, { fresh: true });
    const other = `${project}-other`;
    const chooser = page.getByRole("combobox", { name: "Project" });
    const row = page.getByRole("row").filter({ hasText: "current" });
    await Promise.all([fill("jobs", 1, { payload: "x".repeat(3000) }), cluster.call("PUT", `/v1/projects/${other}`, { max_bytes: 1000 })]);
    await chooser.selectOption("Other…");
    await press("Set limit", row);
    await enter({ Limit: "lots" });
    await press("Save", dialog);
    await see("Limit is not a size", dialog);
    await enter({ Limit: "2 KiB" });
    await see("no more than it holds", dialog);
    await enter({ Limit: "4 KiB" });
    await press("Save", dialog);
    await see(/7\d% of 4.0 KiB/, row);
    await assert.rejects(push("jobs", "x".repeat(3000)), { code: "project_full" });

    await press("Set limit", row);
    await enter({ Limit: "" });
    await press("Save", dialog);
    await refresh();
    await see("no limit", row);

    await chooser.focus();
    await chooser.selectOption(other);
    await see(other, row);
    await page.getByLabel("Project name").fill("not-yet-used");
    await press("Open");
    await see("Messages in project not-yet-used");
    assert.equal(await chooser.inputValue(), "not-yet-used");
  });
});
