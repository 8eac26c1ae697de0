// The view of the dead, and moving messages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { MARKUP, describeConsole, open } from "./rig.js";

describeConsole("repairing", () => {
  test("the dead are grouped by queue and reason, and redriven by either", async (t) => {
    const { page, dialog, client, press, follow, see, visit, fill, bury, counts } = await open(t);
    const [ids] = await Promise.all([fill("mail", 6), fill("print", 2), fill("healthy", 1)]);
    for (const [subject, count, reason] of [["mail", 1, MARKUP], ["mail", 3, "timeout"], ["mail", 1], ["print", 1, "timeout"]]) await bury(subject, count, reason);
    await visit("/dead");
    const mail = page.getByRole("region", { name: "mail" });
    await see("5 dead", mail);
    assert.deepEqual(await page.locator("main h2").allTextContents(), ["All queues, by reason", "mail 5 dead", "print 1 dead"]);
    assert.deepEqual(await mail.locator("td.main").allTextContents(), ["timeout", MARKUP, "No reason was given"]);
    await see("timeout42 queues", page.getByRole("region", { name: "All queues, by reason" }));

    await press("Redrive", mail.getByRole("row").filter({ hasText: "timeout" }));
    await see("This redrives 3 dead messages of mail", dialog);
    await client.call("POST", "/v1/queues/mail/redrive", { body: { ids: [ids[1]] } });
    await bury("mail", 1, "another cause");
    await bury("mail", 1, "timeout");
    await press("Redrive", dialog);
    await see("Queue mail: redrove 2 messages; 1 of the 3 counted had gone or changed state.", dialog);
    assert.deepEqual([(await counts("mail")).dead, (await counts("print")).dead], [4, 1]);
    await press("Close", dialog);

    await press("Redrive these 2 queues");
    await see("This redrives 5 dead messages of 2 queues", dialog);
    await bury("print", 1);
    await press("Redrive", dialog);
    await see("Redrove 5 messages in 2 queues.", dialog);
    assert.deepEqual(await dialog.locator("td").allTextContents(), ["Queue mail", "redrove 4 messages", "Queue print", "redrove 1 message"]);
    await press("Close", dialog);

    await follow("1", page.getByRole("region", { name: "print" }));
    await see("Only the dead with no reason are listed.");
    await press("Purge these");
    await press("Purge", dialog);
    await see("purged 1 dead message.");
  });

  test("every reason is counted, behind any number of others and over all queues", async (t) => {
    const { page, dialog, client, press, follow, see, visit, fill, bury, counts } = await open(t);
    for (const [count, reason] of [[1000, "timeout"], [5, "rare"]]) {
      await fill("a.many", count);
      await bury("a.many", count, reason);
    }
    await client.pushBatch(Array.from({ length: 60 }, (_, n) => ({ subject: `b.${10 + (n % 20)}`, payload: n })));
    await bury("b.*", 60, "rare");
    await visit("/dead");
    const all = page.getByRole("region", { name: "All queues, by reason" });
    await see("rare5", page.getByRole("region", { name: "a.many" }));
    await see("rare6521 queues", all);
    await see("Page 1, queues 1–20 of 21");
    await follow("Next page →");
    await see("b.29");

    await press("Redrive", all.getByRole("row").filter({ hasText: "rare" }));
    await press("Redrive", dialog);
    await see("Redrove 65 messages in 21 queues.", dialog);
    assert.deepEqual([(await counts("a.many")).dead, (await counts("b.29")).ready], [1000, 3]);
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
    await see("Queue old: moved 2 messages to new, and left 1 that could not be moved.");
    assert.deepEqual([(await counts("old")).locked, (await counts("old")).ready, (await counts("new")).ready], [1, 1, 2]);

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
