// TLS and tokens, against stand-ins for a node.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { FetchHttp } from "../src/fetch-http.js";
import { Client } from "../src/index.js";

/** A key, and a certificate that it has signed for one subject alternative name. */
function makeCertificate(name) {
  const folder = mkdtempSync(join(tmpdir(), "busq-tls-"));
  try {
    const options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test -keyout key -out cert";
    execFileSync("openssl", [...options.split(" "), "-addext", `subjectAltName=${name}`], { cwd: folder, stdio: "pipe" });
    return { key: readFileSync(join(folder, "key")), cert: readFileSync(join(folder, "cert")) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Gives `respond` every call but the probes. Resolves with the server, its URL, and the headers of those calls. */
async function startStandIn(t, respond, certificate) {
  const calls = [];
  const server = certificate ? https.createServer(certificate) : http.createServer();
  server.on("request", (incoming, outgoing) => {
    if (incoming.url === "/healthz") return outgoing.end();
    calls.push(incoming.headers);
    return incoming.resume().on("end", () => respond(incoming, outgoing));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { server, calls, url: `${certificate ? "https" : "http"}://127.0.0.1:${server.address().port}` };
}

function connect(t, url, token = "secret") {
  const client = new Client({ url, token });
  t.after(() => client.close());
  return client;
}

function trust(t, { cert }) {
  https.globalAgent.options.ca = cert;
  t.after(() => delete https.globalAgent.options.ca);
}

const store = (incoming, outgoing) => outgoing.end('{"id":"stored"}');

test("calls go over HTTPS to a node that the program trusts", async (t) => {
  const certificate = makeCertificate("IP:127.0.0.1");
  const { url, calls } = await startStandIn(t, store, certificate);
  trust(t, certificate);
  const client = connect(t, url);
  for (const payload of [1, "x".repeat(200_000)]) assert.equal(await client.push("q", payload), "stored");
  assert.deepEqual(calls.map(({ authorization }) => authorization), ["Bearer secret", "Bearer secret"]);
});

test("the token goes to no node whose certificate is unknown or is another host's, or that lacks TLS", async (t) => {
  const misnamed = makeCertificate("DNS:other.test");
  trust(t, misnamed);
  for (const certificate of [makeCertificate("IP:127.0.0.1"), misnamed, undefined]) {
    const { url, calls } = await startStandIn(t, store, certificate);
    await assert.rejects(connect(t, url.replace("http:", "https:")).push("q", 1), { code: "untrusted" });
    assert.deepEqual(calls, []);
  }
});

test("an answer that is damaged under TLS counts as lost, and its push is repeated under its key", async (t) => {
  const certificate = makeCertificate("IP:127.0.0.1");
  const sockets = new Map();
  const damagedRecord = Buffer.concat([Buffer.from([23, 3, 3, 0, 32]), Buffer.alloc(32)]);
  const damageFirst = (incoming, outgoing) => {
    if (calls.length === 1) sockets.get(incoming.socket.remotePort).write(damagedRecord);
    else store(incoming, outgoing);
  };
  const { server, url, calls } = await startStandIn(t, damageFirst, certificate);
  server.on("connection", (socket) => sockets.set(socket.remotePort, socket));
  trust(t, certificate);
  assert.equal(await connect(t, url).push("q", 1), "stored");
  assert.equal(calls.length, 2);
  assert.equal(calls[1]["idempotency-key"], calls[0]["idempotency-key"]);
});

test("a push whose answer is lost is not repeated under a token that another call has fetched", async (t) => {
  const { server, url, calls } = await startStandIn(t, (incoming, outgoing) => {
    if (calls.length === 1) server.emit("held", outgoing);
    else if (incoming.headers.authorization === "Bearer new") store(incoming, outgoing);
    else outgoing.writeHead(401, { "Content-Type": "application/problem+json" }).end('{"code":"unauthorized"}');
  });
  const tokens = ["old", "new"];
  const client = connect(t, url, () => tokens.shift());
  const pushing = client.push("q", 1);
  const [held] = await once(server, "held");
  await client.call("GET", "/v1/whoami");
  held.destroy();
  await assert.rejects(pushing, { code: "outcome_unknown" });
  assert.deepEqual(calls.filter((headers) => headers["idempotency-key"]).map(({ authorization }) => authorization), ["Bearer old", "Bearer old"]);
});

const refuse = (outgoing, details) => outgoing.writeHead(401, { "Content-Type": "application/problem+json" }).end(JSON.stringify({ code: "unauthorized", details }));

test("a call is repeated with another token only where that is safe", async (t) => {
  const ROTATED = { rotated: true };
  const cases = [
    [[ROTATED, "store"], "stored"],
    [[null, "store"], "stored"],
    [["lose", ROTATED, "store"], "stored"],
    [["lose", null], "outcome_unknown"],
    [[{ sent: true }], "unauthorized"],
    [[null, null, null, null], "unauthorized"],
  ];
  for (const [answers, expected] of cases) {
    const { url, calls } = await startStandIn(t, (incoming, outgoing) => {
      const answer = answers[calls.length - 1];
      if (answer === "store") store(incoming, outgoing);
      else if (answer === "lose") outgoing.destroy();
      else refuse(outgoing, answer);
    });
    const outcome = await connect(t, url, () => `token${calls.length}`).push("q").catch(({ code }) => code);
    assert.deepEqual([outcome, calls.length], [expected, answers.length], JSON.stringify(answers));
  }
});

test("a call that is refused during the client's own rotation waits for the new secret", async (t) => {
  let polling;
  const { url, server } = await startStandIn(t, (incoming, outgoing) => {
    if (incoming.url === "/v1/whoami") outgoing.end('{"id":"own"}');
    else if (incoming.url.includes("/rotate")) {
      refuse(polling, { rotated: true });
      setTimeout(() => outgoing.end('{"token":"new"}'), 100);
    } else if (incoming.headers.authorization === "Bearer old") {
      polling = outgoing;
      server.emit("polling");
    } else store(incoming, outgoing);
  });
  const client = connect(t, url, "old");
  const pushing = client.push("q").catch(({ code }) => code);
  await once(server, "polling");
  await client.rotateToken(undefined, { overlapMs: 0 });
  assert.equal(await pushing, "stored");
});

function makeTokenFile(t, text) {
  const folder = mkdtempSync(join(tmpdir(), "busq-token-"));
  t.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "token"), text);
  return join(folder, "token");
}

test("a token file is read again after a refusal", async (t) => {
  let valid = "Bearer old";
  const { url, calls } = await startStandIn(t, (incoming, outgoing) => (incoming.headers.authorization === valid ? store(incoming, outgoing) : refuse(outgoing)));
  const tokenFile = makeTokenFile(t, "old\n");
  const client = new Client({ url, tokenFile });
  t.after(() => client.close());
  await client.push("q");
  valid = "Bearer new";
  await assert.rejects(client.push("q"), { code: "unauthorized" });
  writeFileSync(tokenFile, "new\n");
  assert.equal(await client.push("q"), "stored");
  assert.equal(calls.at(-1).authorization, "Bearer new");
});

test("a token file that is missing or empty fails at the start", (t) => {
  const empty = makeTokenFile(t, "\n");
  assert.throws(() => new Client({ tokenFile: empty }), { code: "unauthorized", message: /is empty/ });
  assert.throws(() => new Client({ tokenFile: `${empty}-missing` }), { code: "unauthorized", message: /ENOENT/ });
  assert.throws(() => new Client({ token: "secret", tokenFile: empty }), { code: "invalid_request" });
});

test("a push whose answer is lost, and whose repeat is unauthorized, does not claim to have stored nothing", async (t) => {
  const { url, calls } = await startStandIn(t, (_, outgoing) => (calls.length === 1 ? outgoing.destroy() : refuse(outgoing)));
  await assert.rejects(connect(t, url).push("q"), { code: "outcome_unknown" });
  assert.equal(calls.length, 2);
});

test("an endless answer is given up, by node:http and by fetch", async (t) => {
  const part = Buffer.alloc(1 << 20, " ");
  const { url } = await startStandIn(t, (_, outgoing) => outgoing.on("drain", () => outgoing.write(part)).write(part));
  await assert.rejects(connect(t, url).take("q"), { code: "outcome_unknown", message: /answer is over/ });
  let flight;
  const failure = await new Promise((fail) => (flight = new FetchHttp(url).start({ method: "GET", target: "/", headers: {} }, { progress() {}, fail })));
  flight.cancel();
  assert.match(failure.message, /answer is over/);
});
