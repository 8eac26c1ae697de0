// The client in Chromium, on a page whose origin is not the node's.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { after, before, test } from "node:test";
import { describeInBrowser, launchBrowser, serveSite } from "../testing/browser.js";
import { freePort, startCluster, until } from "../testing/cluster.js";
import { Client, raw } from "../src/index.js";

/* global client, heard, gaps -- the page's, as openTab makes them */

describeInBrowser("a screen", () => {
  let cluster, browser, site, backEnd;
  before(async () => {
    [cluster, browser, site] = await Promise.all([startCluster({ size: 1 }), launchBrowser(), serveSite()]);
    backEnd = new Client({ url: cluster.url, token: cluster.adminToken });
  });
  after(async () => {
    await backEnd.close();
    await Promise.all([browser.close(), site.stop(), cluster.stop()]);
  });

  /** The tabs of one window share its connections. `issued` lists the tokens that they have asked for. */
  async function openWindow(t) {
    const context = await browser.newContext();
    t.after(() => context.close());
    const issued = [];
    await context.exposeFunction("freshToken", async () => {
      const token = await cluster.issue({ role: "operator" });
      issued.push(token);
      return token.token;
    });
    async function openTab(url = cluster.url) {
      const page = await context.newPage();
      await page.goto(site.url);
      await page.evaluate(async (url) => {
        const { Client } = await import("/busq/index.js");
        Object.assign(window, { heard: [], gaps: [] });
        window.client = new Client({ url, token: window.freshToken, onGap: (gap) => gaps.push(gap), onError: (error) => heard.push(error.code) });
      }, url);
      return page;
    }
    return { openTab, issued };
  }

  const heardIn = (page, count) => until(() => page.evaluate((count) => heard.length >= count && heard, count), `${count} messages`);

  test("hears sends and never requests, and asks past a node that is down", async (t) => {
    const page = await (await openWindow(t)).openTab([`http://127.0.0.1:${await freePort()}`, cluster.url]);
    await backEnd.respond("speed", ({ payload }) => payload * 2);
    assert.equal(await page.evaluate(() => client.request("speed", 21, { scope: "project", timeoutMs: 30_000 })), 42);
    await page.evaluate(() => client.onMessage("line.*", (message) => heard.push(message.raw)).ready);
    await assert.rejects(backEnd.request("line.one"), { code: "no_receiver" });
    await backEnd.send("line.one", raw("9007199254740993"));
    assert.deepEqual(await heardIn(page, 1), ["9007199254740993"]);
    assert.equal(await page.evaluate(() => client.request("nobody").catch((error) => error.code)), "no_receiver");
    await page.goto("about:blank");
    await until(async () => (await backEnd.send("line.one")) === 0, "the subscription to end with its page");
  });

  test("pushes a file, and takes it as bytes", async (t) => {
    const page = await (await openWindow(t)).openTab();
    const taken = await page.evaluate(async ({ url, token }) => {
      const device = new client.constructor({ url, token });
      const bytes = new Uint8Array(200_000).map((_, at) => at);
      await device.pushReport("uploads", new File([bytes], "a.png", { type: "image/png" }));
      await device.pushBatch([{ subject: "uploads", payload: bytes }]);
      return (await device.take("uploads", { max: 2 })).map(({ payload, meta }) => [String(payload) === String(bytes), meta]);
    }, { url: cluster.url, token: (await cluster.issue({ role: "device" })).token });
    assert.deepEqual(taken, [[true, { "content-type": "image/png" }], [true, {}]]);
  });

  test("keeps the scopes tab, view and component inside the tab", async (t) => {
    const { openTab, issued } = await openWindow(t);
    const page = await openTab();
    const receivers = await page.evaluate(async () => {
      for (const [view, component] of [["left", "pump"], ["left", "valve"], ["right", "fan"]]) {
        client.onMessage("ui.>", ({ payload }) => heard.push(`${payload} ${component}`), { view, component, local: true });
      }
      return [
        await client.send("ui.a", "tab", { scope: "tab" }),
        await client.send("ui.a", "view", { scope: "view", view: "left" }),
        await client.send("ui.a", "component", { scope: "component", component: "fan" }),
        await client.send("other", "tab", { scope: "tab" }),
        await client.send("ui.a", null, { scope: "view" }).catch((error) => error.code),
        await client.send("ui a", null, { scope: "tab" }).catch((error) => error.code),
      ];
    });
    assert.deepEqual(receivers, [3, 2, 1, 0, "invalid_request", "invalid_subject"]);
    assert.deepEqual(await heardIn(page, 6), ["tab pump", "tab valve", "tab fan", "view pump", "view valve", "component fan"]);
    assert.deepEqual(issued, [], "no call to the server needed a token");
  });

  for (const scope of ["tab", "project"]) {
    test(`ends a loop in scope ${scope} at the hop limit`, async (t) => {
      const page = await (await openWindow(t)).openTab();
      await page.evaluate(async (scope) => {
        await client.onMessage(`loop.${scope}`, ({ subject, hops }) => heard.push(hops) && client.send(subject, null, { scope })).ready;
        await client.send(`loop.${scope}`, null, { scope });
      }, scope);
      assert.deepEqual(await heardIn(page, 10), [0, 1, 2, 3, 4, 5, 6, 7, 8, "hop_limit"]);
    });
  }

  test("gets a fresh token when its own ends, and reports the gap", async (t) => {
    const { openTab, issued } = await openWindow(t);
    const page = await openTab();
    await page.evaluate(() => client.onMessage("renewed", (message) => heard.push(message.payload)).ready);
    await cluster.call("DELETE", `/v1/tokens/${issued[0].id}`);
    await until(() => page.evaluate(() => gaps.length === 1));
    await backEnd.send("renewed", "still here");
    assert.deepEqual(await heardIn(page, 1), ["still here"]);
    assert.equal(issued.length, 2);
  });

  /** Passes bytes on to the node, except that `tamper` may put others in the place of an answer, or null to cut it. */
  async function link(t, tamper) {
    const sockets = new Set();
    const server = createServer((near) => {
      const far = connect(new URL(cluster.url).port, "127.0.0.1");
      let request = "";
      near.on("data", (data) => {
        if (/^[A-Z]+ \//.test(data)) request = String(data);
        far.write(data);
      });
      far.on("data", (data) => {
        const passed = tamper(request, data);
        if (passed === null) near.destroy();
        else near.write(passed);
      });
      for (const socket of [near, far]) sockets.add(socket.on("error", () => {}).on("close", () => [near, far].forEach((each) => each.destroy())));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const cutAll = () => sockets.forEach((socket) => socket.destroy());
    t.after(() => server.close() && cutAll());
    return { url: `http://127.0.0.1:${server.address().port}`, cutAll };
  }

  test("a send or a request whose answer is lost happens once, although the browser repeats it", async (t) => {
    let losing = false;
    const { url } = await link(t, (request, answer) => {
      if (!losing || !request.startsWith("POST")) return answer;
      losing = false;
      return null;
    });
    const page = await (await openWindow(t)).openTab(url);
    const arrived = [];
    await backEnd.subscribe("once.send", ({ payload }) => arrived.push(payload));
    await backEnd.respond("once.request", ({ payload }) => arrived.push(payload));
    for (const verb of ["send", "request"]) {
      const call = (payload) => page.evaluate(([verb, payload]) => client[verb](`once.${verb}`, payload).then(() => "done", (error) => error.code), [verb, payload]);
      await call("before"); // the browser repeats only on a connection that it has used
      losing = true;
      const outcome = await call("lost");
      await call("after");
      await until(() => arrived.includes("after"));
      assert.deepEqual([outcome, arrived.splice(0)], ["outcome_unknown", ["before", "lost", "after"]]);
    }
  });

  test("a redirect is not followed", async (t) => {
    const redirect = "HTTP/1.1 302 Found\r\nAccess-Control-Allow-Origin: *\r\nLocation: /healthz\r\nContent-Length: 0\r\n\r\n";
    const { url } = await link(t, (request, answer) => (request.startsWith("POST") ? redirect : answer));
    const page = await (await openWindow(t)).openTab(url);
    assert.equal(await page.evaluate(() => client.call("POST", "/v1/bus/moved").catch((error) => error.code)), "bad_answer");
  });

  test("an EventSource is told of the gap when it reconnects, even before its first message", async (t) => {
    const { url, cutAll } = await link(t, (_, answer) => answer);
    const page = await (await openWindow(t)).openTab();
    const { token } = await cluster.issue({ role: "viewer" });
    await page.evaluate((url) => {
      const source = new EventSource(url);
      for (const type of ["open", "dropped", "message"]) source.addEventListener(type, () => heard.push(type));
    }, `${url}/v1/bus/streamed?access_token=${token}`);
    await heardIn(page, 1);
    cutAll();
    await heardIn(page, 3);
    await backEnd.send("streamed");
    assert.deepEqual(await heardIn(page, 4), ["open", "open", "dropped", "message"]);
  });

  test("a worker hears of cancels and of maxRunMs, and neither its watch nor eight followed jobs hold a connection", async (t) => {
    const page = await (await openWindow(t)).openTab();
    const { token } = await cluster.issue({ role: "device" });
    const ids = await backEnd.pushBatch(Array.from({ length: 8 }, (_, n) => ({ subject: "render", maxAttempts: 1, maxRunMs: n === 0 ? 3000 : undefined })));
    const heldCalls = [];
    page.on("request", (request) => /(watch|status)\?.*wait=/.test(request.url()) && heldCalls.push(request.url()));
    const run = async ({ url, token, ids }) => {
      const { Client } = await import("/busq/index.js");
      const device = new Client({ url, token });
      const causes = {};
      function handle(message, { signal }) {
        void message.progress("begun");
        return new Promise((_, reject) => (signal.onabort = () => reject(signal.reason))).finally(() => (causes[message.id] = signal.reason.code));
      }
      const worker = device.work("render", handle, { concurrency: ids.length });
      async function cancelOnceBegun(id) {
        for await (const { state, progress } of device.follow(id)) {
          if (progress && state === "locked" && id !== ids[0]) await device.cancel(id);
        }
      }
      await Promise.all(ids.map(cancelOnceBegun));
      await worker.close();
      return ids.map((id) => causes[id]);
    };
    assert.deepEqual(await page.evaluate(run, { url: cluster.url, token, ids }), ["max_run", ...Array(7).fill("cancelled")]);
    assert.deepEqual(heldCalls, []);
  });

  test("eight tabs of ten patterns each leave the browser connections to spare", async (t) => {
    const { openTab } = await openWindow(t);
    const tabs = await Promise.all(Array.from({ length: 8 }, () => openTab()));
    const heldPolls = new Set();
    for (const tab of tabs) {
      tab.on("request", (request) => request.url().includes("wait=") && heldPolls.add(request));
      for (const end of ["requestfinished", "requestfailed"]) tab.on(end, (request) => heldPolls.delete(request));
    }
    const listen = () => Promise.all(Array.from({ length: 10 }, (_, n) => client.onMessage(`tabs.${n}`, ({ payload }) => heard.push(payload)).ready));
    await Promise.all(tabs.map((tab) => tab.evaluate(listen)));
    await until(() => heldPolls.size === 3, "only three polls to be held open");

    const { subscriptions } = await cluster.call("GET", "/v1/subscriptions");
    assert.deepEqual(subscriptions.filter(({ patterns }) => patterns.includes("tabs.0")).map(({ patterns }) => patterns.length), Array(8).fill(10));
    // With no connection to spare, a send would wait for a poll to end, which takes longer than this.
    for (const [n, tab] of tabs.entries()) {
      assert.equal(await tab.evaluate((n) => client.send(`tabs.${n}`, n, { signal: AbortSignal.timeout(15_000) }), n), 8);
    }
    for (const tab of tabs) assert.deepEqual(await heardIn(tab, 8), [0, 1, 2, 3, 4, 5, 6, 7]);
  });
});
