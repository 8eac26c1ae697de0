import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { startNodeRed } from "../node-red/test/node-red.js";
import { describeInBrowser, launchBrowser } from "../js/testing/browser.js";
import { startCluster, until } from "../js/testing/cluster.js";

const here = (path) => join(import.meta.dirname, path);
const PYTHON = process.env.BUSQ_PYTHON ?? here("../../../.tools/venv/bin/python");

/** Runs a program until the test ends, and resolves with the first line that it prints. */
async function firstLine(t, program, script, env) {
  const child = spawn(program, [here(script)], { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => child.kill());
  await once(child, "spawn");
  for await (const line of createInterface(child.stdout)) return line;
  throw new Error(`${script} ended without printing anything`);
}

describeInBrowser("the example", () => {
  test("a button asks a flow, which queues a command for a connector that updates every screen and can be cancelled", { timeout: 180_000 }, async (t) => {
    const cluster = await startCluster({ size: 1 });
    t.after(() => cluster.stop());
    const env = { BUSQ_URL: cluster.url, BUSQ_TOKEN: (await cluster.issue()).token };
    const red = await startNodeRed(env, JSON.parse(await readFile(here("flow.json"), "utf8")));
    t.after(() => red.stop());
    await until(async () => (await cluster.call("GET", "/v1/subscriptions")).subscriptions.length === 2, "the flow to listen");

    const link = await firstLine(t, process.execPath, "serve.js", { ...env, BUSQ_TOKEN: cluster.adminToken });
    const browser = await launchBrowser();
    t.after(() => browser.close());
    const screens = [await browser.newPage(), await browser.newPage()];
    for (const screen of screens) {
      await screen.goto(link);
      await screen.locator("form button:enabled").waitFor();
    }

    const press = async (rpm, answer) => {
      await screens[0].getByLabel("Speed").fill(rpm);
      await screens[0].getByRole("button", { name: "Start" }).click();
      await screens[0].getByText(answer).waitFor();
    };
    await press("9000", "Not queued: the speed must be from 1 to 3000 rpm");
    await press("500", /^Queued as \S+/);
    const queue = () => cluster.call("GET", "/v1/queues/commands.motor");
    assert.equal((await queue()).ready, 1);
    assert.equal(await screens[1].locator("#state").textContent(), "no news yet");

    assert.equal(await firstLine(t, PYTHON, "connector.py", env), "started the motor at 500 rpm");
    for (const screen of screens) await screen.getByText("running at 500 rpm").waitFor();
    const latecomer = await browser.newPage();
    await latecomer.goto(link);
    await latecomer.getByText("running at 500 rpm").waitFor();
    await until(() => queue().then(({ ready, locked }) => ready + locked === 0), "the command to be deleted");

    await press("3000", /^Queued as \S+/);
    await screens[1].getByText(/speeding up: [1-9]/).waitFor();
    await screens[1].getByRole("button", { name: "Cancel" }).click();
    for (const text of ["cancelled", "stopped"]) await screens[0].getByText(text, { exact: true }).waitFor();

    await cluster.call("DELETE", "/v1/queues/motor.state?state=all");
    await latecomer.getByText("state unknown").waitFor();
  });
});
