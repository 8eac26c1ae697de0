// The messages for users' own unit tests.

import assert from "node:assert/strict";
import { test } from "node:test";
import { makeBusMessage, makeMessage } from "../src/testing.js";

test("a made message has the payload that a handler would get", () => {
  assert.deepEqual(makeMessage({ at: new Date(0) }).payload, { at: "1970-01-01T00:00:00.000Z" });
  const { payload, binary, attempts } = makeMessage(new Uint8Array([1]), { attempts: 3 });
  assert.deepEqual([payload, binary, attempts], [Buffer.from([1]), true, 3]);
  assert.equal(makeBusMessage([1], { subject: "a.b" }).raw, "[1]");
  assert.throws(() => makeMessage(1n), { code: "invalid_payload" });
});

test("a made message records how it was settled, and refuses what a real one would", async () => {
  const job = makeMessage(1);
  await assert.rejects(job.reply(2), { code: "invalid_request" });
  await job.delete();
  await assert.rejects(job.release(), { code: "lock_lost" });
  const request = makeMessage(1, { replyTo: "asker" });
  await assert.rejects(request.reply(1n), { code: "invalid_payload" });
  await request.reply(2);
  assert.deepEqual([job.outcome, request.outcome], [{ action: "delete" }, { action: "reply", payload: 2 }]);
});
