/* global RED */
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, before, test } from "node:test";
import { describeInBrowser, launchBrowser } from "../../js/testing/browser.js";
import { startNodeRed } from "./node-red.js";

/** What each dialog must show for a new node, by the id of its field. */
const DEFAULTS = {
  "busq-message-in": { pattern: "", broadcasts: true, retained: false, group: "", limit: "100", reportEnd: true },
  "busq-message-out": { subject: "", scope: "all", mode: "send" },
  "busq-message-reply": { outcome: "ok" },
  "busq-queue-push": { subject: "", expiry: "", delay: "", ifWaiting: "add", maxAttempts: "", retryDelay: "", maxRun: "" },
  "busq-queue-in": { pattern: "", mode: "lock", lease: "10m", limit: "10" },
  "busq-queue-done": { action: "delete" },
  "busq-queue-progress": {},
  "busq-queue-status": { action: "status" },
};

describeInBrowser("in the editor", () => {
  let red, browser, page;
  const faults = [];

  before(async () => {
    const nodes = Object.keys(DEFAULTS).map((type) => ({ id: type, type, z: "tab", x: 99, y: 99, wires: [[]] }));
    [red, browser] = await Promise.all([startNodeRed({}, [{ id: "tab", type: "tab", label: "Test" }, ...nodes]), launchBrowser()]);
    page = await browser.newPage();
    page.on("pageerror", (error) => faults.push(error.stack));
    await page.goto(red.url);
    await page.waitForFunction(() => globalThis.RED?.workspaces?.active() === "tab");
  });
  after(() => Promise.all([browser?.close(), red?.stop()]));

  test("each node has a dialog with its defaults, and a help page", async () => {
    for (const [type, expected] of Object.entries(DEFAULTS)) {
      await page.evaluate((type) => {
        const node = RED.nodes.node(type);
        for (const [field, { value }] of Object.entries(node._def.defaults)) node[field] = value;
        RED.editor.edit(node);
      }, type);
      await page.locator("#node-input-name").waitFor();
      const shown = await page.locator("#dialog-form [id^=node-input-]:is(input, select):visible").evaluateAll((fields) =>
        fields.map((field) => [field.id.replace("node-input-", ""), field.type === "checkbox" ? field.checked : field.value]),
      );
      assert.deepEqual(Object.fromEntries(shown.filter(([field]) => field !== "name" && field !== "server")), expected);
      assert.match(await page.evaluate((type) => RED.nodes.getNodeHelp(type), type), /Details/);
      await page.click("#node-dialog-cancel");
      await page.locator("#dialog-form").waitFor({ state: "detached" });
    }
    assert.deepEqual(faults, []);
  });

  test("a Queue Push from before entities opens with their defaults, and saves what is typed", async () => {
    await page.evaluate(() => {
      RED.nodes.import([{ id: "older", type: "busq-queue-push", z: "tab", x: 99, y: 99, subject: "q", expiry: "", delay: "", wires: [[]] }]);
      RED.editor.edit(RED.nodes.node("older"));
    });
    await page.locator("#node-input-entity + .red-ui-typedInput-container input").fill("payload.device");
    await page.click("#node-dialog-ok");
    await page.locator("#dialog-form").waitFor({ state: "detached" });
    const saved = await page.evaluate(() => ["entity", "entityType", "ifWaiting", "priority", "at"].map((field) => RED.nodes.node("older")[field]));
    assert.deepEqual(saved, ["payload.device", "msg", "add", "", ""]);
  });

  test("a bad subject, pattern or duration is explained", async () => {
    const check = (type, field, value) =>
      page.evaluate((spec) => {
        const [node] = RED.nodes.import([spec], { generateIds: true, applyNodeDefaults: true }).nodes;
        RED.editor.validateNode(node);
        return node.validationErrors.filter((complaint) => !/server/i.test(complaint)).join();
      }, { id: "checked", type, z: "tab", x: 99, y: 99, [field]: value });
    assert.equal(await check("busq-message-in", "pattern", "line1.*.>"), "");
    assert.equal(await check("busq-message-in", "pattern", "${PATTERN}"), "");
    assert.match(await check("busq-message-in", "pattern", ""), /required/);
    assert.match(await check("busq-message-in", "pattern", "a.>.b"), /last segment/);
    assert.match(await check("busq-message-out", "subject", "Motor Start"), /may only contain/);
    assert.match(await check("busq-message-out", "subject", "a.*"), /only receivers/);
    assert.match(await check("busq-queue-push", "expiry", "30"), /with its unit/);
  });

  test("the example flows are offered, and every node in them is valid", async () => {
    const offered = await red.admin("GET", "/library/examples/flows/node-red-contrib-busq");
    assert.equal(offered.length, 3);
    for (const { fn } of offered) {
      const flow = JSON.parse(await readFile(new URL(`../examples/${fn}.json`, import.meta.url), "utf8"));
      const invalid = await page.evaluate((flow) => {
        const { nodes } = RED.nodes.import(flow, { generateIds: true });
        return nodes.filter((node) => !RED.editor.validateNode(node)).map((node) => node.type);
      }, flow);
      assert.deepEqual(invalid, [], fn);
    }
  });
});
