// The console states only what it has just seen, and marks what is stale, partial or filtered.

import assert from "node:assert/strict";
import { test } from "node:test";
import { raw } from "../../clients/js/src/index.js";
import { startCluster, until } from "../../clients/js/testing/cluster.js";
import { describeConsole, open } from "./rig.js";

describeConsole("what the console states", () => {
  test("a token with several patterns sees under all of them, and is told that it sees no more", async (t) => {
    const { page, client, press, follow, see, visit, fill, bury } = await open(t, { token: { receive: ["a.>", "b.>", "a.x.>"] } });
    await Promise.all(["a.one", "b.two", "c.three"].map((subject) => fill(subject, 2)));
    await bury("b.two", 1);
    for (const place of ["/", "/queues"]) {
      await visit(place);
      await see("Dead1", page.locator(".tiles"));
      await see("Ready3", page.locator(".tiles"));
      await see("match a.> and b.> are counted and listed: this token may see no others");
    }
    await visit("/queues?pattern=*.two");
    await see("match a.two and b.two");
    assert.deepEqual(await page.locator("td.main a").allTextContents(), ["b.two"]);

    await follow("Bus");
    await see("Only those within a.> and b.> are listed");
    await press("Listen");
    await see(/^listening$/);
    await client.send("b.live", 1, { scope: "project" });
    await see("b.live", page.locator(".tail"));
  });

  test("overlapping patterns list each queue once, in order, and totals that may count twice say so", async (t) => {
    const { page, client, follow, see, visit } = await open(t, { token: { receive: ["a.*", "*.n7", "a-b.*"] } });
    const subjects = ["b.n7", ...Array.from({ length: 120 }, (_, n) => [`a.n${n}`, `a-b.N${n}`]).flat()];
    await client.pushBatch(subjects.map((subject) => ({ subject, payload: 1 })));
    await visit("/queues");
    await see("The totals count a queue once for each of these that it matches");
    const listed = [];
    for (const first of [0, 100, 200]) {
      if (first > 0) await follow("Next page →");
      await page.getByRole("link", { name: subjects.toSorted()[first], exact: true }).waitFor();
      listed.push(...(await page.locator("td.main a").allTextContents()));
    }
    assert.deepEqual(listed, subjects.toSorted());
    await visit("/queues?pattern=*.n7");
    await see("Ready2", page.locator(".tiles"));
  });

  test("an emptied later page does not say that the list is empty", async (t) => {
    const { page, cluster, client, project, follow, see, visit, fill, refresh } = await open(t);
    const ids = await fill("jobs", 51);
    await client.pushBatch(Array.from({ length: 101 }, (_, n) => ({ subject: `many.${1000 + n}`, payload: 1 })));
    const tokens = [];
    for (let n = 0; n < 51; n++) tokens.push(await cluster.issue({ name: `t${n}`, project }));
    for (const [place, last, path] of [
      ["/queues/jobs", ids[50], `/v1/queues/jobs/messages/${ids[50]}`],
      ["/queues?pattern=many.*", "many.1100", "/v1/queues/many.1100?state=all"],
      ["/admin?tab=tokens", "t50", `/v1/tokens/${tokens[50].id}`],
    ]) {
      await visit(place);
      await follow("Next page →");
      await see(last, page.getByRole("table"));
      await client.call("DELETE", path);
      await refresh();
      await see("Nothing is on this page now");
    }
  });

  test("a search for a token names its scope, however the project was reached", async (t) => {
    const { page, cluster, follow, see } = await open(t);
    await cluster.issue({ name: "stray", project: "elsewhere" });
    for (const search of ["", "?project=default"]) {
      await page.goto(`${cluster.url}/${search}#/admin?tab=tokens&name=stray`);
      await see("No token in project default has “stray” in its name.");
      await follow("Look in all projects");
      await see("elsewhere", page.getByRole("row").filter({ hasText: "stray" }));
    }
  });

  test("the tail counts what it lost and what it no longer shows", async (t) => {
    const { page, client, press, see, visit, hold } = await open(t);
    const flood = () => client.call("POST", "/v1/bus", { body: { messages: Array(1000).fill({ subject: "flood", payload: 1, scope: "project" }) } });
    const poll = await hold("GET", "**/v1/subscriptions/*/messages*");
    await visit("/bus?pattern=flood");
    const route = await poll.arrived;
    for (let batch = 0; batch < 11; batch++) await flood();
    // Drawing each poll's rows would take most of the test's time.
    await press("Pause");
    await route.continue();
    await see("10,000 heard");
    await see("1,000 messages came too fast");
    await press("Resume");
    await see("Showing 200 of the 10,000 heard");
    await press("Clear");
    await see("Showing 0 of the 10,000 heard");
    assert.equal(await page.getByText("Nothing has been heard").count(), 0);
  });

  test("what could not be refreshed, or is overdue, is marked as stale", async (t) => {
    const { page, see, visit, fill, refresh, hold } = await open(t);
    await fill("jobs", 1);
    await visit("/queues");
    await see("Ready1");
    const stale = page.getByText(/^Stale, as of \d\d:/);

    const hung = await hold("GET", "**/v1/queues?*");
    await refresh();
    const route = await hung.arrived;
    await stale.waitFor();
    await route.continue();
    await see(/^Live$/);

    await page.route("**/v1/queues?*", (route) => route.fulfill({ status: 404, contentType: "text/html", body: "<h1>Not Found</h1>" }));
    await refresh();
    await stale.waitFor();
    await see("404");
  });

  test("ages follow the cluster's clock, not the browser's", async (t) => {
    await Promise.all([undefined, { role: "service" }].map(async (token) => {
      const { page, see, visit, fill, refresh } = await open(t, { token, fresh: true });
      await page.clock.setSystemTime(Date.now() + 3 * 3_600_000);
      await refresh();
      await fill("jobs", 1);
      await visit("/queues/jobs");
      await see(/has waited \d+s/);
    }));
  });

  test("text reads in the order in which it is stored, and hides no character", async (t) => {
    const { page, client, see, visit } = await open(t);
    const tricky = "pay\u202e12";
    const text = `["${tricky}", "שלום", 3, 4, "a\u200bb"]`;
    const id = await client.push("odd", raw(text), { meta: { note: tricky } });
    await (await client.lock("odd"))[0].release({ dead: true, reason: tricky });
    const digitsAsDrawn = (element) => {
      const digits = [];
      for (const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT); walker.nextNode(); ) {
        for (const { 0: digit, index } of walker.currentNode.data.matchAll(/\d/g)) {
          const range = new Range();
          range.setStart(walker.currentNode, index);
          range.setEnd(walker.currentNode, index + 1);
          digits.push([range.getBoundingClientRect().left, digit]);
        }
      }
      return digits.sort(([a], [b]) => a - b).map(([, digit]) => digit).join("");
    };
    await visit("/queues/odd");
    assert.equal(await page.locator(".preview").evaluate(digitsAsDrawn), "1234");
    await visit(`/messages/${id}`);
    await see("exactly as stored");
    for (const [selector, digits] of [[".payload pre", "1234"], [".last-reason", "12"], ["dd code", "12"]]) {
      assert.equal(await page.locator(selector).evaluate(digitsAsDrawn), digits, selector);
    }
    const labels = await page.locator(".payload [data-codes]").evaluateAll((all) => all.map((each) => getComputedStyle(each, "::before").content));
    assert.deepEqual(labels, ['"U+202E"', '"U+200B"']);
    await page.getByLabel("Copy the payload").click();
    assert.equal(await page.evaluate(() => getSelection().toString()), text);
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

    await client.take("jobs");
    await until(() => client.call("GET", `/v1/messages/${id}/history`).then(() => false, () => true), "the history to expire");
    await refresh();
    await see("holds no message with this id");
  });
});
