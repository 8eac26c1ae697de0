// Schedules: listed with their runs, added, changed and deleted.

import assert from "node:assert/strict";
import { test } from "node:test";
import { raw } from "../../clients/js/src/index.js";
import { until } from "../../clients/js/testing/cluster.js";
import { FRAGILE_PAYLOADS } from "../../clients/js/testing/payloads.js";
import { describeConsole, open } from "./rig.js";

describeConsole("schedules", () => {
  test("one is added, shown with its next run, and never added over another", async (t) => {
    const { page, dialog, client, press, see, enter, visit } = await open(t);
    const values = { Name: "nightly", "Cron line": "30 2 * * *", "Time zone": "Asia/Kolkata", Subject: "report", Payload: FRAGILE_PAYLOADS[0], Entity: "sales", "If one is waiting": "keep", Priority: "2" };
    await visit("/schedules");
    await press("Add a schedule");
    await enter({ ...values, Payload: '1,"hops":3' });
    await press("Save", dialog);
    await see("invalid_payload", dialog);
    await enter({ Payload: values.Payload, "Time zone": "Mars/Olympus" });
    await press("Save", dialog);
    await see("invalid_request", dialog);
    await enter({ "Time zone": values["Time zone"] });
    await press("Save", dialog);
    await see("Added the schedule named nightly.");

    const { message, next_at: next } = await client.call("GET", "/v1/schedules/nightly");
    assert.deepEqual([message.raw, message.entity, message.if_waiting, message.priority], [FRAGILE_PAYLOADS[0], "sales", "keep", 2]);
    assert.equal(await page.locator("td[data-label='Next run'] time").getAttribute("datetime"), next);
    assert.equal(next.slice(10), "T21:00:00.000Z");

    await press("Add a schedule");
    await enter({ Name: "nightly", "Cron line": "@hourly", Subject: "other" });
    await press("Save", dialog);
    await see("there is already a schedule named nightly", dialog);
  });

  test("a change keeps what was not touched: another's change, meta, the payload's text, and bytes", async (t) => {
    const { page, dialog, client, press, see, enter, visit, put } = await open(t);
    const stored = (name) => client.call("GET", `/v1/schedules/${name}`);
    const change = (name) => press("Change", page.getByRole("row").filter({ hasText: name }));
    const set = (subject) => put("schedules/exact", raw(`{"cron":"@yearly","message":{"subject":"${subject}","meta":{"a":"b"},"payload":${FRAGILE_PAYLOADS[2]}}}`));
    await Promise.all([set("first"), put("schedules/upload", { every: "1h", message: { subject: "files", payload: "AP8=", binary: true } })]);
    await visit("/schedules");
    await change("exact");
    await set("second");
    await enter({ Runs: "every", Interval: "15m" });
    await press("Save", dialog);
    await see("every 15m");
    const { cron, message } = await stored("exact");
    assert.deepEqual([cron, message.subject, message.meta, message.raw], [undefined, "second", { a: "b" }, FRAGILE_PAYLOADS[2]]);

    await change("upload");
    await enter({ Priority: "9" });
    await press("Save", dialog);
    await see("priority 9");
    await see("Bytes · 2 B");
    await change("upload");
    await enter({ Format: "text", Payload: "no longer bytes" });
    await press("Save", dialog);
    await see('"no longer bytes"', page.getByRole("table"));
    assert.equal((await stored("upload")).message.binary, undefined);
  });

  test("a change keeps plain text plain and an entity whole, sets meta, and says who saved last", async (t) => {
    const { page, dialog, client, press, see, enter, visit, put } = await open(t, { token: { name: "editor" } });
    const entity = "line one\r\nline two";
    await put("schedules/note", { cron: "@yearly", message: { subject: "notes", payload: 'say "hi"', entity, meta: { a: "b" } } });
    await visit("/schedules");
    await see("last saved by admin");
    assert.match(await page.locator("td[data-label='Next run'] small").textContent(), /^\d+ [A-Z][a-z]+ \d{4}, /);
    await press("Change");
    assert.deepEqual([await dialog.getByLabel("Format").inputValue(), await dialog.locator("[name=payload]").inputValue()], ["text", 'say "hi"']);
    await enter({ Payload: 'say "bye"', Meta: '{"a": 1}' });
    await press("Save", dialog);
    await see("Meta must be a JSON object of strings", dialog);
    await enter({ Meta: '{"a": "c"}' });
    await press("Save", dialog);
    await see("Saved payload and meta.");
    await see("last saved by editor");
    const { message } = await client.call("GET", "/v1/schedules/note");
    assert.deepEqual([message.payload, message.entity, message.meta], ['say "bye"', entity, { a: "c" }]);

    await visit(`/queues/notes?entity=${encodeURIComponent(entity)}`);
    await press("Filter");
    await press("Push a message");
    await press("Push", dialog);
    await see("Pushed message");
    assert.equal((await client.take("notes"))[0].entity, entity);
  });

  test("one is found by part of its name, paused and resumed", async (t) => {
    const { page, dialog, client, press, see, visit, put } = await open(t);
    for (const name of ["reports.Nightly", "cleanup"]) await put(`schedules/${name}`, { every: "1h", message: { subject: "jobs", payload: 1 } });
    await visit("/schedules");
    await page.getByLabel("Schedule name").fill("night");
    await press("Find");
    await see("Only those with “night”");
    assert.deepEqual(await page.locator("td.main .mono").allTextContents(), ["reports.Nightly"]);
    for (const paused of [true, false]) {
      await press("Change");
      await dialog.getByLabel("Paused").setChecked(paused);
      await press("Save", dialog);
      await see(paused ? "paused" : /^in /, page.locator("td[data-label='Next run']"));
      assert.equal(Boolean((await client.call("GET", "/v1/schedules/reports.Nightly")).paused), paused);
    }
  });

  test("a refused run shows its error, and a deletion shows the schedule as it is now", async (t) => {
    const { page, dialog, client, press, see, visit, put, fill } = await open(t);
    const set = (every) => put("schedules/tick", { every, message: { subject: "full", payload: 1 } });
    await Promise.all([put("policies/full", { max_messages: 1 }), fill("full", 1)]);
    await set("1s");
    const error = await until(async () => (await client.call("GET", "/v1/schedules/tick")).last_error, "a refused run");
    await visit("/schedules?name=tick");
    await see(error, page.getByRole("table"));
    await see("Only those with “tick” in their name are listed.");

    await press("Delete");
    await see("every 1s", dialog);
    await set("1h");
    await press("Delete", dialog);
    await see("Nothing was done", dialog);
    await see("every 1h", dialog);
    await press("Delete", dialog);
    await see("Schedule tick: deleted.");
    assert.deepEqual((await client.call("GET", "/v1/schedules")).schedules, []);
  });
});
