// The console in Chromium, on real nodes.

import assert from "node:assert/strict";
import { after } from "node:test";
import { Client } from "../../clients/js/src/index.js";
import { describeInBrowser, launchBrowser } from "../../clients/js/testing/browser.js";
import { startCluster } from "../../clients/js/testing/cluster.js";

export const MARKUP = "<img src=x onerror=alert(1)><b>it's bold</b>";

const DESKTOP = { width: 1280, height: 720 };

let browser, loneNode;
let projects = 0;
/** Pages that earlier tests have left signed out. */
const spare = [];

after(() => Promise.all([browser?.then((each) => each.close()), loneNode?.then((each) => each.stop())]));

/** A suite whose tests run side by side. */
export const describeConsole = (name, define) => describeInBrowser(name, { concurrency: 3 }, define);

async function signOut(page) {
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await page.evaluate(() => [...document.querySelectorAll("button")].find((each) => each.textContent === "Sign out")?.click());
  page.removeAllListeners("request").removeAllListeners("console").removeAllListeners("pageerror");
}

/**
 * Opens the console, in a project of the test's own, as the admin or with a `token` issued with those fields. It is
 * on a node that tests share, unless a `cluster` is given. A test that changes the page for good asks for a `fresh` one.
 * The test fails if the page throws, breaks its policy or fetches from anywhere but `url`.
 */
export async function open(t, { cluster, url, token, viewport = DESKTOP, at = "/messages", signedIn = true, fresh = false } = {}) {
  browser ??= launchBrowser();
  cluster ??= await (loneNode ??= startCluster({ size: 1 }));
  url ??= cluster.nodes[0].url;
  const project = `p${++projects}`;
  const issued = token && (await cluster.issue({ project, ...token }));
  const secret = issued?.token ?? cluster.adminToken;
  const client = new Client({ url: cluster.url, token: cluster.adminToken, project });
  const page = (!fresh && spare.pop()) || (await (await browser).newPage());
  const loaded = page.url().startsWith(`${url}/`);
  // The last calls of an earlier test would count as fetches from elsewhere.
  if (!loaded && page.url() !== "about:blank") await page.goto("about:blank");
  await page.setViewportSize(viewport);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (line) => /Content.Security.Policy/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => !request.url().startsWith(`${url}/`) && faults.push(request.url()));
  t.after(async () => {
    await Promise.all([fresh ? page.close() : signOut(page).then(() => spare.push(page)), client.close()]);
    assert.deepEqual(faults, []);
  });

  const tools = {
    page,
    cluster,
    client,
    project,
    issued,
    secret,
    dialog: page.getByRole("dialog"),
    press: (name, within = page) => within.getByRole("button", { name, exact: true }).click(),
    follow: (name, within = page) => within.getByRole("link", { name, exact: true }).click(),
    see: (text, within = page) => within.getByText(text).first().waitFor(),
    visit: (place) => page.goto(`${url}/?project=${project}#${place}`),
    /** Has every region load now, as it does when its tab comes to the front. */
    refresh: () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange"))),
    async signIn(text) {
      await page.getByLabel("Token").fill(text);
      await page.keyboard.press("Enter");
    },
    counts: (subject) => client.call("GET", `/v1/queues/${subject}`),
    /** Pushes `count` messages, and resolves with their ids. */
    fill: (subject, count, more) => client.pushBatch(Array.from({ length: count }, (_, payload) => ({ subject, payload, ...more }))),
    /** Pushes with the API's own options, and resolves with its answer. */
    push: (subject, body, query) => client.call("POST", `/v1/queues/${subject}/messages`, { body, query }),
    put: (path, body) => client.call("PUT", `/v1/${path}`, { body }),
    peek: async (subject) => (await client.call("GET", `/v1/queues/${subject}/messages`)).messages,
    /** Fills in a dialog's fields, by their labels. */
    async enter(values) {
      for (const [label, value] of Object.entries(values)) {
        const field = tools.dialog.locator("label").filter({ has: page.getByText(label, { exact: true }) }).locator("input, select, textarea");
        await ((await field.evaluate(({ tagName }) => tagName)) === "SELECT" ? field.selectOption(value) : field.fill(value));
      }
    },
    /** Makes the oldest ready messages dead. */
    async bury(subject, max, reason) {
      const locked = await client.lock(subject, { max });
      await client.release(locked.map(({ receipt }) => receipt), { dead: true, reason });
    },
    /** Holds back the page's next call with this method. Resolves, once it is made, with its route. */
    async hold(method, glob = "**/v1/**") {
      let held = false;
      let arrive;
      const arrived = new Promise((resolve) => (arrive = resolve));
      await page.route(glob, (route) => {
        if (held || route.request().method() !== method) return route.fallback();
        held = true;
        arrive(route);
      });
      return { arrived };
    },
  };
  if (loaded) await page.evaluate((target) => history.replaceState(null, "", target), `?project=${project}#${at}`);
  else await tools.visit(at);
  if (signedIn) {
    await tools.signIn(secret);
    await tools.see("Sign out");
  }
  return tools;
}
