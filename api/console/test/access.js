// A token is offered only what it may do, and signing out ends it on every page.

import assert from "node:assert/strict";
import { test } from "node:test";
import { launchBrowser } from "../../clients/js/testing/browser.js";
import { until } from "../../clients/js/testing/cluster.js";
import { describeConsole, open } from "./rig.js";

describeConsole("access", () => {
  test("Back after Sign out gives the sign-in form, also from the browser's cache of pages", async (t) => {
    const { cluster, project } = await open(t, { signedIn: false });
    const browser = await launchBrowser({ backForwardCache: true });
    t.after(() => browser.close());
    const page = await browser.newPage();
    await page.addInitScript(() => addEventListener("pageshow", ({ persisted }) => persisted && (localStorage.restored = document.body.innerText)));
    await cluster.call("PUT", `/v1/projects/${project}`, { max_bytes: 1 });
    await page.goto(`${cluster.url}/#/messages`);
    await page.getByLabel("Token").fill(cluster.adminToken);
    await page.keyboard.press("Enter");
    await page.getByRole("combobox", { name: "Project" }).selectOption(project);
    await page.getByText(`Find those of project ${project}.`).waitFor();
    await page.getByRole("button", { name: "Sign out" }).click();

    // Playwright loses track of a page that comes from the cache, so the test asks the browser itself.
    const devtools = await page.context().newCDPSession(page);
    const evaluate = async (expression) => (await devtools.send("Runtime.evaluate", { expression })).result.value;
    await evaluate("history.back()");
    await until(() => evaluate("localStorage.restored !== undefined"), "the page to come from the cache");
    assert.equal(await evaluate("localStorage.restored"), "");
    await until(async () => /Sign in/.test(await evaluate("document.body.innerText")), "the sign-in form");
    assert.equal(await evaluate("location.search + sessionStorage.length"), "0");
  });

  for (const [name, token, sections] of [
    ["a confined monitor", { role: "monitor", receive: ["a.>"] }, ["Overview", "Queues"]],
    ["a monitor that may count nothing", { role: "monitor", receive: [] }, ["Overview"]],
    ["a service that only sends", { receive: [] }, ["Queues", "Schedules", "Bus", "Admin"]],
    ["a service that only receives", { send: [] }, ["Overview", "Queues", "Messages", "Dead messages", "Bus", "Admin"]],
    ["a confined admin", { role: "admin", receive: ["a.>"] }, ["Overview", "Queues", "Messages", "Dead messages", "Schedules", "Bindings", "Bus", "Admin"]],
  ]) {
    test(`${name} is offered no page that gives an error`, async (t) => {
      const { page, follow, visit, fill } = await open(t, { token, at: "/bus" });
      await Promise.all([fill("a.one", 1), fill("b.two", 1)]);
      const refused = [];
      page.on("response", (response) => response.status() === 403 && refused.push(response.url()));
      const nav = page.getByRole("navigation", { name: "Sections" });
      assert.deepEqual(await nav.getByRole("link").allTextContents(), sections);
      const loaded = () => until(() => page.evaluate(() => new Promise((done) => setTimeout(() => done(!document.querySelector(".loading"))))));
      for (const section of sections) {
        await follow(section, nav);
        await nav.locator("[aria-current]", { hasText: section }).waitFor();
        await loaded();
      }
      for (const place of ["/queues/a.one", "/queues/b.two", "/queues?pattern=b.>"]) {
        await visit(place);
        await loaded();
      }
      assert.deepEqual(refused, []);
    });
  }

  test("a service that only sends can push", async (t) => {
    const { dialog, press, see, enter, counts } = await open(t, { token: { receive: [] }, at: "/queues" });
    await press("Push a message");
    await enter({ Subject: "jobs" });
    await press("Push", dialog);
    await see("Pushed message");
    assert.equal((await counts("jobs")).ready, 1);
  });

  test("the list of tokens says what each role may do, and shows broadcasts", async (t) => {
    const { page, cluster, project, see, visit } = await open(t);
    await cluster.issue({ name: "screen", role: "viewer", project, broadcasts: false });
    await cluster.issue({ name: "panel", role: "operator", project, send: [] });
    await visit("/admin?tab=tokens");
    await see("panel");
    assert.deepEqual(await page.locator("td[data-label=May]").allTextContents(), [
      "hear >with no broadcasts",
      "send on the bus to nothinghear >with broadcasts across projects",
    ]);
  });

  test("a new token may send to everything or to nothing only when that is chosen", async (t) => {
    const { page, dialog, client, press, see, enter, visit } = await open(t);
    await visit("/admin?tab=tokens");
    await press("Issue a token");
    await enter({ Name: "worker" });
    await press("Issue", dialog);
    await see("Patterns to send to is required.", dialog);
    await enter({ "May send to": "Nothing", "May receive from": "Everything" });
    await press("Issue", dialog);
    await page.getByRole("dialog", { name: "Copy the token now" }).waitFor();
    const [{ send, receive }] = (await client.call("GET", "/v1/tokens")).tokens;
    assert.deepEqual({ send, receive }, { send: [], receive: [">"] });
  });
});
