// A form saves what was typed and nothing else, once, and never hides that it failed.

import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../../clients/js/testing/cluster.js";
import { describeConsole, open } from "./rig.js";

describeConsole("forms", () => {
  test("a required field of only spaces saves nothing", async (t) => {
    const { page, dialog, press, see, visit } = await open(t);
    const writes = [];
    page.on("request", (request) => request.method() !== "GET" && writes.push(request.url()));
    for (const [place, opener, label, verb] of [
      ["/queues", "Push a message", "Subject", "Push"],
      ["/admin", "Add a policy", "Pattern", "Save"],
      ["/admin?tab=tokens", "Issue a token", "Name", "Issue"],
      ["/admin?tab=settings", "Change", "Default expiry", "Save"],
      ["/bus", undefined, "Subject", "Send"],
    ]) {
      await visit(place);
      if (opener) await press(opener);
      const form = opener ? dialog : page;
      await form.getByLabel(label).fill("  ");
      await press(verb, form);
      await until(async () => writes.length > 0 || form.getByText(`${label} is required.`).isVisible());
      assert.deepEqual(writes, []);
    }
    await see("/v1/bus/SUBJECT");
  });

  test("pushing again after a lost answer stores one message, even from a new dialog", async (t) => {
    const { dialog, press, see, visit, counts, hold } = await open(t);
    async function push() {
      await press("Push a message");
      await dialog.getByLabel("Payload").fill("7");
      await press("Push", dialog);
    }
    await visit("/queues/jobs");
    const first = await hold("POST");
    await push();
    const route = await first.arrived;
    await route.fetch();
    await route.abort();
    await see("outcome_unknown", dialog);
    await press("Cancel", dialog);
    for (const stored of [1, 2]) {
      await push();
      await dialog.waitFor({ state: "detached" });
      assert.equal((await counts("jobs")).ready, stored);
    }
  });

  test("a save that fails after its dialog was closed says so, and keeps what was typed", async (t) => {
    const { page, dialog, press, follow, see, visit, hold } = await open(t);
    await visit("/admin");
    await press("Add a policy");
    await dialog.getByLabel("Pattern").fill("jobs");
    await dialog.getByLabel("Default expiry").fill("soon");
    const save = await hold("PUT");
    await press("Save", dialog);
    const route = await save.arrived;
    await page.keyboard.press("Escape");
    await follow("Bus");
    await route.continue();
    await see("Add a policy: it failed.");
    await press("Show");
    await see("is not a duration", dialog);
    await dialog.getByLabel("Default expiry").fill("1h");
    await press("Save", dialog);
    await see("Added the policy for jobs.");
  });

  test("adding a policy never replaces one", async (t) => {
    const { dialog, client, press, visit } = await open(t);
    await visit("/admin");
    await press("Add a policy");
    await client.call("PUT", "/v1/policies/jobs", { body: { max_attempts: 3 } });
    await dialog.getByLabel("Pattern").fill("jobs");
    await dialog.getByLabel("Max messages").fill("10");
    await press("Save", dialog);
    await until(async () => (await dialog.count()) === 0 || dialog.getByText("there is already a policy for jobs").isVisible());
    assert.deepEqual((await client.call("GET", "/v1/policies")).policies, [{ pattern: "jobs", max_attempts: 3 }]);
  });

  test("saving a policy keeps another admin's change, and asks before it replaces one", async (t) => {
    const { page, dialog, client, press, see, visit } = await open(t);
    const set = (body) => client.call("PUT", "/v1/policies/jobs", { body });
    const stored = async () => (await client.call("GET", "/v1/policies")).policies;
    const change = () => press("Change", page.getByRole("table"));
    await set({ max_attempts: 3, retry_delay: "5s", ordered: true });
    await visit("/admin");
    await change();
    await set({ max_attempts: 7, retry_delay: "5s", ordered: true, default_expiry: "1h" });
    await dialog.getByLabel("Max messages").fill("10");
    await dialog.getByLabel("Retry delay", { exact: true }).fill("");
    await press("Save", dialog);
    await dialog.waitFor({ state: "detached" });
    assert.deepEqual(await stored(), [{ pattern: "jobs", max_attempts: 7, max_messages: 10, ordered: true, default_expiry: "1h" }]);

    await change();
    await set({ max_attempts: 8 });
    await dialog.getByLabel("Max attempts").fill("1");
    await press("Save", dialog);
    await see("Max attempts is now 8", dialog);
    assert.deepEqual(await stored(), [{ pattern: "jobs", max_attempts: 8 }]);
    await press("Save", dialog);
    await see("Saved max attempts.");
    assert.deepEqual(await stored(), [{ pattern: "jobs", max_attempts: 1 }]);

    await change();
    await client.call("DELETE", "/v1/policies/jobs");
    await dialog.getByLabel("Max attempts").fill("2");
    await press("Save", dialog);
    await see("has been deleted since you opened this", dialog);
    assert.deepEqual(await stored(), []);
  });

  test("saving the settings keeps another admin's change", async (t) => {
    const { dialog, client, press, visit } = await open(t);
    await visit("/admin?tab=settings");
    await press("Change");
    await client.call("PATCH", "/v1/settings", { body: { history_retention: "3d" } });
    await dialog.getByLabel("Default expiry").fill("40d");
    await press("Save", dialog);
    await dialog.waitFor({ state: "detached" });
    assert.deepEqual(await client.call("GET", "/v1/settings"), { default_expiry: "40d", history_retention: "3d" });
  });

  test("signing in twice leaves nothing that calls after Sign out", async (t) => {
    const { page, secret, press, see, signIn, hold, refresh } = await open(t, { signedIn: false, at: "/" });
    const first = await hold("GET", "**/v1/whoami");
    await signIn(secret);
    const route = await first.arrived;
    await page.keyboard.press("Enter");
    await route.continue();
    await see("1 of 1 node up");
    await press("Sign out");
    await see("Sign in");

    const calls = [];
    page.on("request", (request) => request.headers().authorization && calls.push(request.url()));
    await refresh();
    await page.evaluate(() => fetch("healthz"));
    assert.deepEqual(calls, []);
  });

  test("Listen keeps the Send form, and hears only the new pattern", async (t) => {
    const { page, client, press, see, visit } = await open(t);
    await visit("/bus?pattern=old");
    await see(/^listening$/);
    await page.getByLabel("Payload").fill('{"half": "written"');
    await page.getByLabel("Pattern").fill("new");
    await press("Listen");
    await see("Nothing has been heard on new");
    assert.equal(await page.getByLabel("Payload").inputValue(), '{"half": "written"');
    await until(async () => (await client.send("old", 1, { scope: "project" })) === 0, "the old tail to end");
  });
});
