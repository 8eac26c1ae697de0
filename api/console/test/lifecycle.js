// A job's life as the console shows it: status, progress, children, cancelling, and each queue's figures.

import assert from "node:assert/strict";
import { test } from "node:test";
import { raw } from "../../clients/js/src/index.js";
import { until } from "../../clients/js/testing/cluster.js";
import { MARKUP, describeConsole, open } from "./rig.js";

const region = (page, name) => page.getByRole("region", { name, exact: true });

const report = (client, { receipt }, progress) => client.call("POST", "/v1/locks/extend", { body: raw(`{"receipts":["${receipt}"],"progress":${progress}}`) });

describeConsole("a job's life", () => {
  test("a message shows its limits, its sender and its progress, and then how it ended", async (t) => {
    const { page, client, dialog, press, see, visit, push, refresh } = await open(t);
    const { id } = await push("render", 1, { max_attempts: 0, retry_delay: "5s", max_run: "10m" });
    const [locked] = await client.lock("render");
    await visit(`/messages/${id}`);
    const state = region(page, "State");
    for (const text of ["Byadmin", "Max attemptsno limit", "Retry delay5s", "Max run10m", /Attempt must endin 9m/]) await see(text, state);

    const progress = `{"done":3,"total":4,"row":12345678901234567890,"note":${JSON.stringify(MARKUP)}}`;
    await report(client, locked, progress);
    await refresh();
    await see(progress, state);
    assert.equal(await state.getByRole("progressbar").evaluate(({ position }) => position), 0.75);
    assert.equal(await page.locator("main img, main b").count(), 0);

    await press("Cancel");
    await see("Its worker is told to stop", dialog);
    await press("Keep it", dialog);
    assert.equal((await client.call("GET", `/v1/messages/${id}`)).cancelling, undefined);
    await press("Cancel");
    await press("Cancel the message", dialog);
    await see(/^cancelling$/, state);
    await client.release([locked.receipt]);
    await refresh();
    await see(/^cancelled$/, state);
  });

  test("a cancel that comes too late says so, and an answered request shows its answer", async (t) => {
    const { page, client, dialog, press, see, visit } = await open(t);
    const { id } = await client.call("POST", "/v1/queues/export/request", { body: 1, query: { wait: "0s" } });
    const [{ replyTo }] = await client.lock("export");
    await visit(`/messages/${id}`);
    await press("Cancel");
    await see("This cancels 1 message", dialog);
    await client.call("POST", `/v1/replies/${replyTo}`, { body: { payload: MARKUP } });
    await press("Cancel the message", dialog);
    await see("not cancelled, because it had already ended (done)", dialog);
    await press("Close", dialog);
    await see(/^done$/, region(page, "State"));
    await see(JSON.stringify(MARKUP), region(page, "Answer"));
  });

  test("a waiting parent shows its tree as it changes, and cancelling it cancels all below", async (t) => {
    const { page, client, dialog, press, follow, see, visit, bury, counts, refresh } = await open(t);
    const messages = [
      { subject: "publish", payload: "film", children: 3 },
      { subject: "transcode", payload: 360, parent: 0 },
      { subject: "transcode", payload: 720, parent: 0 },
      { subject: "subtitles", payload: "all", parent: 0, children: 1 },
      { subject: "translate", payload: MARKUP, parent: 3 },
    ];
    const { ids } = await client.call("POST", "/v1/queues", { body: { messages } });
    await visit("/queues/publish");
    await see("waiting for children", region(page, "Messages"));
    await follow(ids[0]);
    const tree = region(page, "Children");
    const listed = () => tree.locator("a.id").allTextContents();
    await see(JSON.stringify(MARKUP), tree);
    assert.deepEqual(await listed(), ids.slice(1));
    await press(`Children of ${ids[3]}`);
    await until(async () => !(await listed()).includes(ids[4]), "the branch to close");

    await client.take("transcode");
    await bury("transcode", 1, "no codec");
    await refresh();
    await see("1 of 3 children done, 1 failed", region(page, "State"));
    await see("no codec", tree);
    assert.deepEqual(await listed(), [ids[2], ids[3]]);

    await follow(ids[3]);
    await follow(ids[0]);
    await see("1 of 3 children done");
    await press("Cancel");
    await see("Its 3 children, and all below them, are cancelled too", dialog);
    await press("Cancel the message", dialog);
    await see(/^cancelled$/, region(page, "State"));
    await until(async () => (await counts("translate")).ready === 0, "the grandchild to go");
  });

  test("many children come in pages", async (t) => {
    const { page, client, follow, see, visit, push } = await open(t);
    const { id } = await push("imported", 1, { children: 40 });
    await client.call("POST", "/v1/queues", { body: { messages: Array.from({ length: 30 }, (_, payload) => ({ subject: "rows", payload, parent: id })) } });
    await visit(`/messages/${id}`);
    await follow("Next page →");
    await see("Page 2, rows 26–30");
    assert.equal(await region(page, "Children").locator("a.id").count(), 5);
  });

  test("the forms take a job's limits, its children and its parent", async (t) => {
    const { client, dialog, press, see, enter, visit, peek } = await open(t, { at: "/queues/publish" });
    await press("Push a message");
    await enter({ "Max attempts": "0", "Retry delay": "2s", "Max run": "10ms", Children: "1" });
    await press("Push", dialog);
    await see("max_run", dialog.getByRole("alert"));
    await enter({ "Max run": "1m" });
    await press("Push", dialog);
    await see("no child yet");
    const [parent] = await peek("publish");
    assert.deepEqual([parent.max_attempts, parent.retry_delay, parent.max_run], [0, "2s", "1m"]);
    await press("Push a message");
    await enter({ Parent: parent.id });
    await press("Push", dialog);
    await see(`child of ${parent.id}`);

    await visit("/admin");
    await press("Add a policy");
    await enter({ Pattern: "publish", "Max run": "5m" });
    await press("Save", dialog);
    await see("Max run5m");

    await visit("/schedules");
    await press("Add a schedule");
    await enter({ Name: "nightly", "Cron line": "@daily", Subject: "report", "Max attempts": "0", "Max run": "1h" });
    await press("Save", dialog);
    await see("last saved by");
    const { message } = await client.call("GET", "/v1/schedules/nightly");
    assert.deepEqual([message.max_attempts, message.max_run], [0, "1h"]);
  });
});

describeConsole("a queue's figures", () => {
  test("a monitor sees the last hour of a queue as charts", async (t) => {
    const { page, client, see, fill, bury, refresh } = await open(t, { token: { role: "monitor" }, at: "/queues/mail" });
    await see("No traffic has been counted since this node started");
    await fill("mail", 5);
    await client.take("mail", { max: 2 });
    await bury("mail", 1);
    await refresh();
    await see("Pushed5Done2", region(page, "Throughput"));
    await see("Failed1Dead1Expired0", region(page, "Failures"));
    await see(/Median[\d.]+m?s/, region(page, "Time waiting"));
    assert.match(await region(page, "Time running").locator("rect").last().textContent(), /so far\nMedian/);
    assert.equal(await page.locator("path[d*=NaN], path[d*=undefined]").count(), 0);
  });

  test("the overview names the slow and the failing queues, with one call for each of the token's patterns", async (t) => {
    const { page, client, see, visit, fill, bury } = await open(t, { token: { receive: ["a.>", "*.slow"] } });
    await Promise.all([fill("a.slow", 1), fill("a.failing", 4), fill("a.shaky", 1), fill("b.unseen", 9)]);
    await Promise.all([client.take("a.failing"), bury("a.shaky", 1), bury("b.unseen", 9)]);
    await bury("a.failing", 3);
    await client.lock("a.slow", { leaseMs: 1000 });
    await client.take("a.slow", { waitMs: 20_000 });
    const asked = new Set();
    page.on("request", (request) => request.url().includes("/stats") && asked.add(request.url()));
    await visit("/");
    const failing = region(page, "Failing queues");
    await see("3 (75%)", failing);
    assert.deepEqual(await failing.getByRole("link").allTextContents(), ["a.failing", "a.shaky", "a.slow"]);
    assert.equal(await region(page, "Slowest queues").getByRole("link").first().textContent(), "a.slow");
    assert.equal(asked.size, 2);
  });
});

describeConsole("tokens and links", () => {
  const statusWith = async (cluster, token) => (await fetch(`${cluster.url}/v1/whoami`, { headers: { Authorization: `Bearer ${token}` } })).status;
  const shownSecret = (page) => page.getByRole("dialog", { name: "Copy the token now" }).locator("pre").textContent();

  test("a rotation shows the new secret once, and the old one lasts for the overlap", async (t) => {
    const { page, cluster, project, dialog, press, see, visit } = await open(t);
    const { token: old } = await cluster.issue({ name: MARKUP, role: "device", project });
    await visit("/admin?tab=tokens");
    await press("Rotate");
    await see(`Rotate ${MARKUP}`, dialog);
    await press("Rotate", dialog);
    const fresh = await shownSecret(page);
    assert.notEqual(fresh, old);
    assert.deepEqual([await statusWith(cluster, old), await statusWith(cluster, fresh)], [200, 200]);
  });

  test("rotating the token that is signed in keeps the session, even with no overlap", async (t) => {
    const { page, cluster, secret, dialog, press, see, enter, visit } = await open(t, { token: { role: "admin", name: "on call" }, fresh: true });
    await visit("/admin?tab=tokens&projects=all&name=on+call");
    await press("Rotate");
    await enter({ "The old secret works for": "0s" });
    await press("Rotate", dialog);
    await shownSecret(page);
    await press("Done", dialog);
    assert.equal(await statusWith(cluster, secret), 401);
    await visit("/queues");
    await see("No queue holds anything");
    await page.reload();
    await see("No queue holds anything");
  });

  test("a link is listed among the consumers by its name", async (t) => {
    const { page, client, see, visit } = await open(t);
    await client.call("POST", "/v1/queues/outbox/lock", { query: { consumer: "link.centre" } });
    await visit("/queues/outbox");
    await see("Link centre (token admin) on outbox", region(page, "Consumers"));
  });
});
