// A queue that was created through the SQS API.

import assert from "node:assert/strict";
import { createHash, createHmac } from "node:crypto";
import { test } from "node:test";
import { MARKUP, describeConsole, open } from "./rig.js";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");

/** Calls the SQS API with a token's keys, signed with Signature Version 4. */
async function callSQS(url, token, action, input) {
  const keys = await (await fetch(`${url}/v1/sqs-credentials`, { headers: { Authorization: `Bearer ${token}` } })).json();
  const [body, stamp, target] = [JSON.stringify(input), new Date().toISOString().replace(/[-:]|\.\d+/g, ""), `AmazonSQS.${action}`];
  const [scope, signed] = [`${stamp.slice(0, 8)}/us-east-1/sqs/aws4_request`, "host;x-amz-date;x-amz-target"];
  const canonical = `POST\n/\n\nhost:${new URL(url).host}\nx-amz-date:${stamp}\nx-amz-target:${target}\n\n${signed}\n${sha256(body)}`;
  const parts = [...scope.split("/"), `AWS4-HMAC-SHA256\n${stamp}\n${scope}\n${sha256(canonical)}`];
  const signature = parts.reduce((key, part) => createHmac("sha256", key).update(part).digest(), `AWS4${keys.secret_access_key}`).toString("hex");
  const authorization = `AWS4-HMAC-SHA256 Credential=${keys.access_key_id}/${scope}, SignedHeaders=${signed}, Signature=${signature}`;
  const headers = { authorization, "content-type": "application/x-amz-json-1.0", "x-amz-date": stamp, "x-amz-target": target };
  const response = await fetch(url, { method: "POST", headers, body });
  assert.equal(response.status, 200, await response.text());
}

describeConsole("the SQS API", () => {
  test("a queue shows its attributes and tags, as text, for as long as it exists there", async (t) => {
    const { page, cluster, secret, see, visit, refresh, counts } = await open(t, { token: { name: "worker", role: "service" }, viewport: { width: 360, height: 700 } });
    const sqs = (action, input) => callSQS(cluster.nodes[0].url, secret, action, input);
    const [attributes, tags] = ["SQS attributes", "SQS tags"].map((name) => page.getByRole("region", { name }));
    const long = "x".repeat(128);
    await sqs("CreateQueue", { QueueName: "orders", Attributes: { VisibilityTimeout: "45" }, tags: { team: MARKUP, bare: "", [long]: long } });
    await visit("/queues/orders");
    await see("VisibilityTimeout45", attributes);
    await see("MessageRetentionPeriod345600", attributes);
    assert.deepEqual(await tags.locator("dl > div").allTextContents(), ["bareempty", `team${MARKUP}`, long + long]);
    assert.ok(await tags.evaluate((card) => card.scrollWidth <= card.clientWidth && card.clientWidth <= innerWidth));

    await sqs("DeleteQueue", { QueueUrl: "orders" });
    await refresh();
    await attributes.waitFor({ state: "detached" });
    assert.equal((await counts("orders")).sqs, undefined);
  });
});
