// The view of the dead, and moving messages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { MARKUP, describeConsole, open } from "./rig.js";

describeConsole("repairing", () => {
  test("the dead are grouped by queue and reason, and redriven by either", async (t) => {
    const { page, dialog, press, see, visit, fill, bury, counts } = await open(t);
    await Promise.all([fill("mail", 6), fill("print", 2), fill("healthy", 1)]);
    for (const [subject, count, reason] of [["mail", 1, MARKUP], ["mail", 3, "timeout"], ["mail", 1], ["print", 1, "timeout"]]) await bury(subject, count, reason);
    await visit("/dead");
    const mail = page.getByRole("region", { name: "mail" });
    await see("5 dead", mail);
    assert.deepEqual(await page.locator("main h2").allTextContents(), ["mail 5 dead", "print 1 dead"]);
    assert.deepEqual(await mail.locator("td.main").allTextContents(), ["timeout", MARKUP, "No reason was given"]);

    await press("Redrive", mail.getByRole("row").filter({ hasText: "timeout" }));
    await see("This redrives 3 messages in mail", dialog);
    await bury("mail", 1, "timeout");
    await press("Redrive", dialog);
    await see("Queue mail: redrove 3 messages.");
    assert.deepEqual([(await counts("mail")).dead, (await counts("print")).dead], [3, 1]);

    await press("Redrive these 2 queues");
    await see("hold 4 dead messages", dialog);
    await bury("print", 1);
    await press("Redrive", dialog);
    await see("Nothing was done", dialog);
    await press("Redrive", dialog);
    await see("Queue print", dialog);
    assert.deepEqual(await dialog.locator("td").allTextContents(), ["Queue mail", "redrove 3 messages", "Queue print", "redrove 2 messages"]);
    await see("No message is dead in project");
  });

  test("the view of the dead says what it has not read, and a redrive reads on", async (t) => {
    const { page, dialog, client, press, follow, see, visit, fill, bury, counts } = await open(t);
    for (const count of [1000, 5]) {
      await fill("a.many", count);
      await bury("a.many", count, "timeout");
    }
    await client.pushBatch(Array.from({ length: 20 }, (_, n) => ({ subject: `b.${10 + n}`, payload: n })));
    await bury("b.*", 20);
    await visit("/dead");
    await see("This page has 1,024 of the 1,025 dead.");
    const many = page.getByRole("region", { name: "a.many" });
    await see("1,000 or more", many);
    await see("Only the oldest 1,000 were read.", many);
    await follow("Next page →");
    await see("This page has 1 of the 1,025 dead.");

    await visit("/dead?pattern=a.>");
    await press("Redrive", many);
    await see("This redrives 1,005 messages", dialog);
    await press("Redrive", dialog);
    await see("redrove 5 messages", dialog);
    assert.equal((await counts("a.many")).ready, 1005);
  });

  test("a move counts afresh, leaves the locked, and its messages tell where they went and came from", async (t) => {
    const { page, dialog, client, press, follow, see, enter, visit, fill, bury, peek, counts } = await open(t);
    const [first] = await fill("old", 3);
    await bury("old", 1);
    await client.lock("old");
    await visit("/queues/old");
    await press("Move");
    await enter({ "To the queue": "new", State: "all", "Pushed until": "2001-01-01T00:00" });
    await see("This moves 0 messages", dialog);
    await enter({ "Pushed until": "", "Pushed since, in your time zone": "2001-01-01T00:00" });
    await see("This moves 2 messages from old to new", dialog);
    await fill("old", 1);
    await press("Move", dialog);
    await see("Nothing was done", dialog);
    await press("Move", dialog);
    await see("Queue old: moved 3 messages to new.");
    assert.deepEqual([(await counts("old")).locked, (await counts("new")).ready], [1, 3]);

    await visit(`/messages/${(await peek("new"))[0].id}`);
    await see("from old", page.locator(".timeline"));
    await follow(first);
    await see("It was moved to new");
  });

  test("a move that is stopped says how far it got, and neither it nor one whose answer was lost copies twice", async (t) => {
    const { dialog, press, see, enter, visit, fill, put, counts, hold } = await open(t);
    await Promise.all([fill("archive", 3), put("policies/small", { max_messages: 2 })]);
    await visit("/queues/archive?state=ready");
    async function copy(to) {
      await press("Move");
      await enter({ "To the queue": to });
      await dialog.getByLabel("Keep them here").check();
      await see(`This copies 3 ready messages from archive to ${to}`, dialog);
      await press("Move", dialog);
    }
    await copy("small");
    await see(/failed \(.+\)\. It stopped after 2 messages\./, dialog);
    await press("Close", dialog);
    await put("policies/small", {});
    await copy("small");
    await see("copied 3 ready messages to small.");

    const first = await hold("POST");
    await copy("replay");
    const route = await first.arrived;
    await route.fetch();
    await route.abort();
    await see(/may or may not have been done .+ The same move, from this page and within 10 minutes, finishes it/, dialog);
    await press("Close", dialog);
    await copy("replay");
    await see("copied 3 ready messages to replay.");
    assert.deepEqual(await Promise.all(["archive", "small", "replay"].map(async (subject) => (await counts(subject)).ready)), [3, 3, 3]);
  });
});
