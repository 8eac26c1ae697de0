// Sends jobs, and works them off with sqs-consumer. Each fails once, and one outlasts its visibility timeout on heartbeats.
import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { CreateQueueCommand, SendMessageBatchCommand, SQSClient } from "@aws-sdk/client-sqs";
import { Consumer } from "sqs-consumer";

const sqs = new SQSClient({ endpoint: process.env.AWS_ENDPOINT_URL });
const { QueueUrl } = await sqs.send(new CreateQueueCommand({ QueueName: "jobs" }));
const jobs = ["slow", ..."abcdefghi"];
const Entries = jobs.map((job) => ({
  Id: job,
  MessageBody: job,
  MessageAttributes: { Job: { DataType: "String", StringValue: job } },
}));
await sqs.send(new SendMessageBatchCommand({ QueueUrl, Entries }));

const working = new Set();
const consumer = Consumer.create({
  sqs,
  queueUrl: QueueUrl,
  batchSize: 10,
  visibilityTimeout: 10,
  heartbeatInterval: 1,
  terminateVisibilityTimeout: true,
  messageAttributeNames: ["All"],
  messageSystemAttributeNames: ["ApproximateReceiveCount"],
  async handleMessage(message) {
    if (message.Attributes.ApproximateReceiveCount === "1") throw new Error("the first try fails");
    working.add(message);
    if (message.Body === "slow") await sleep(10_500);
    working.delete(message);
    return message;
  },
});
const done = [];
// The library may send a last heartbeat while it deletes a job, and SQS refuses that one too.
consumer.on("error", (error, message) => assert.ok(message && !working.has(message), error));
consumer.on("message_processed", (message) => {
  if (done.push(message.MessageAttributes.Job.StringValue) === jobs.length) consumer.stop({ abort: true });
});
consumer.start();
await once(consumer, "stopped");
assert.deepEqual(done.toSorted(), jobs.toSorted());
