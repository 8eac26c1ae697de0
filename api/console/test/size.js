// The console with long lists, large messages and a small window.

import assert from "node:assert/strict";
import { test } from "node:test";
import { describeConsole, open } from "./rig.js";

const SMALL = { width: 1024, height: 700 };

const isInSight = (element) => {
  const { x, y, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
};

describeConsole("at size", () => {
  test("Previous leads back page by page, and going back keeps the pattern and the page", async (t) => {
    const { page, client, follow, see, visit } = await open(t);
    const ids = await client.pushBatch(Array.from({ length: 201 }, (_, n) => ({ subject: `many.${1000 + n}`, payload: 1 })));
    await visit("/queues?pattern=many.*");
    for (const first of ["many.1100", "many.1200"]) {
      await follow("Next page →");
      await see(first);
    }
    await page.getByRole("row").filter({ hasText: "many.1200" }).locator("a.count").click();
    await follow(ids[200]);
    await follow("← many.1200");
    assert.match(page.url(), /state=ready$/);
    await follow("← Queues");
    assert.equal(await page.getByLabel("Pattern").inputValue(), "many.*");
    await see("many.1200", page.getByRole("table"));
    for (const first of ["many.1100", "many.1000"]) {
      await follow("← Previous page");
      await see(first);
    }
  });

  test("a later page has its number, its range and totals that are as live as it says", async (t) => {
    const { page, client, follow, see, visit, fill, refresh } = await open(t);
    await client.pushBatch(Array.from({ length: 130 }, (_, n) => ({ subject: `many.${1000 + n}`, payload: 1 })));
    await visit("/queues?pattern=many.*");
    await see("Page 1, rows 1–100");
    await follow("Next page →");
    await see("Page 2, rows 101–130");
    await fill("many.1129", 7);
    await refresh();
    await page.getByRole("link", { name: "8", exact: true }).waitFor();
    assert.match(await page.locator(".tiles").textContent(), /^Ready137/);
  });

  test("actions stay in sight while a list or a dialog scrolls", async (t) => {
    const { page, dialog, press, visit, fill } = await open(t, { viewport: SMALL });
    const ids = await fill("jobs", 60);
    await visit("/queues/jobs");
    await page.getByLabel(`Select ${ids[30]}`).check();
    for (const name of ["Delete", "Purge", "Next page →"]) assert.ok(await page.getByText(name, { exact: true }).evaluate(isInSight), name);
    await page.setViewportSize({ ...SMALL, height: 420 });
    await visit("/admin");
    await press("Add a policy");
    assert.ok(await dialog.getByRole("button", { name: "Save" }).evaluate(isInSight));
  });

  test("the keyboard's focus stays with its row and its button", async (t) => {
    const { page, client, see, visit, fill, bury, refresh } = await open(t);
    const ids = await fill("jobs", 5);
    const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? (document.activeElement.matches("button") && document.activeElement.textContent));
    async function take(id) {
      await client.take("jobs");
      await refresh();
      await page.getByLabel(`Select ${id}`).waitFor({ state: "detached" });
    }
    await visit("/queues/jobs");
    await page.getByLabel(`Select ${ids[1]}`).focus();
    await take(ids[0]);
    assert.equal(await focused(), `Select ${ids[1]}`);
    await take(ids[1]);
    assert.equal(await focused(), false);

    await page.getByRole("button", { name: "Push a message" }).focus();
    await bury("jobs", 1);
    await refresh();
    await see("Redrive 1 dead");
    assert.equal(await focused(), "Push a message");

    await fill("quiet", 2);
    await visit("/");
    await page.getByRole("link", { name: "quiet" }).focus();
    await bury("quiet", 2);
    await refresh();
    await see("quiet", page.locator("tbody tr").first());
    assert.equal(await page.evaluate(() => document.activeElement.textContent), "quiet");
  });

  test("tokens are found by part of a name, past the API's largest page, and twins are told apart", async (t) => {
    const { page, dialog, cluster, project, press, follow, see, visit } = await open(t);
    const issue = (name) => cluster.issue({ name, role: "device", project });
    for (let batch = 0; batch < 20; batch++) await Promise.all(Array.from({ length: 50 }, () => issue(`sensor-${batch}`)));
    const twins = [await issue("Line1-Press"), await issue("Line1-Press")];
    await visit("/admin?tab=tokens");
    await page.getByLabel("Token name").fill("press");
    await press("Find");
    await see("Line1-Press");
    assert.deepEqual(await page.locator("td .id").allTextContents(), twins.map(({ id }) => id));
    await press("Revoke", page.getByRole("row").filter({ hasText: twins[1].id }));
    await see(twins[1].id, dialog);

    await visit("/admin?tab=tokens&name=sensor-1");
    await follow("Next page →");
    await see("sensor-10");
    assert.deepEqual(new Set(await page.locator("td.main").evaluateAll((all) => all.map((cell) => cell.firstChild.data))), new Set(["sensor-10"]));
  });

  test("a queue of large messages is fetched in small pages, seldom, and says so", async (t) => {
    const { page, press, see, visit, fill } = await open(t);
    for (let batch = 0; batch < 2; batch++) await fill("large", 20, { payload: "x".repeat(200_000) });
    const peeks = [];
    page.on("request", (request) => request.url().includes("/large/messages") && peeks.push(request));
    await visit("/queues/large");
    await see("xxx");
    const { responseBodySize } = await peeks[0].sizes();
    assert.ok(responseBodySize < 1_500_000, `a peek brought ${responseBodySize} bytes`);

    await fill("large", 1);
    await see("Ready41");
    await see(/Refreshed seldom, as of \d\d:/);
    assert.equal(peeks.length, 1);
    await Promise.all([page.waitForRequest("**/large/messages*"), press("Refresh")]);
  });

  test("nothing overflows at 1,024 px, or on a phone", async (t) => {
    const { page, cluster, client, project, see, visit, push, put, bury } = await open(t, { viewport: SMALL });
    const long = `plant.${"conveyor_".repeat(12)}`;
    const body = { max_attempts: 1000, max_messages: 1_000_000_000, retry_delay: "1m30s", max_retry_delay: "1h30m", default_expiry: "36500d", ordered: true };
    await client.call("PUT", `/v1/policies/${long}`, { body });
    await cluster.issue({ name: "n".repeat(60), project, send: [long], receive: [long, "a.>"], expiry: "300d" });
    await put(`bindings/copy.${long}`, { from: [long, `${long}.>`] });
    await put(`schedules/${long}`, { cron: "0,15,30,45 1-5 * * MON-FRI", timezone: "America/Argentina/Buenos_Aires", message: { subject: long, payload: long, entity: long } });
    const { id } = await push(long, long, { entity: long, priority: 9 });
    await bury(long, 1, long.repeat(5));
    const chain = Array.from({ length: 6 }, (_, level) => ({ subject: long, payload: long, children: 1, parent: level > 0 ? level - 1 : undefined }));
    const { ids: family } = await client.call("POST", "/v1/queues", { body: { messages: chain } });
    const places = [
      [`/messages/${family[0]}`, family[5]], ["/", "Failed attempts"], [`/queues/${long}`, "Throughput"],
      ["/admin", "36500d"], ["/admin?tab=tokens", "nnn"], ["/", long], ["/queues", "Oldest"], [`/queues/${long}`, `copy.${long}`], [`/messages/${id}`, "Pushed"],
      [`/messages?entity=${long}`, id], ["/dead", "The oldest"], ["/schedules", "Buenos_Aires"], ["/bindings", "Refuse the push"], ["/projects", "current"],
    ];
    for (const [place, sign] of places) {
      await page.setViewportSize(SMALL);
      await visit(place);
      await see(sign);
      for (const width of [SMALL.width, 360]) {
        await page.setViewportSize({ ...SMALL, width });
        const overflowing = await page.evaluate(() => [...document.querySelectorAll("html, .card")].filter((each) => each.scrollWidth > each.clientWidth).length);
        assert.equal(overflowing, 0, `${place} at ${width} px`);
      }
    }
  });
});
