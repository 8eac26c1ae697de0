// A proxy before one node, which notes the calls and spoils those that a test chooses.

import { once } from "node:events";
import { createServer, request } from "node:http";

/**
 * Resolves with `{url, calls, largestBody, plan(...faults)}`. Each fault is spent on one call: "lose" hangs up once the
 * node has answered, and a number is a status to answer with in the node's place. Probes are passed on, and not noted.
 */
export async function startProxy(t, nodeUrl) {
  const faults = [];
  const proxy = { url: "", calls: [], largestBody: 0, plan: (...more) => faults.push(...more) };
  const server = createServer((incoming, outgoing) => {
    const isProbe = incoming.url === "/healthz";
    const fault = isProbe ? undefined : faults.shift();
    if (!isProbe) proxy.calls.push(`${incoming.method} ${incoming.url.split("?")[0]}`);
    proxy.largestBody = Math.max(proxy.largestBody, Number(incoming.headers["content-length"] ?? 0));
    if (typeof fault === "number") return incoming.resume().on("end", () => outgoing.writeHead(fault).end());
    const onward = request(nodeUrl + incoming.url, { method: incoming.method, headers: incoming.headers }, (answer) => {
      if (fault === "lose") answer.resume().on("end", () => outgoing.destroy());
      else answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    });
    onward.on("error", () => outgoing.destroy());
    outgoing.on("close", () => onward.destroy());
    return incoming.pipe(onward);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}
