// What has been set on a queue through the SQS API.

/** @import { Queue } from "../../wire.js" */
import { h } from "../ui/dom.js";
import { card, facts, note } from "../ui/parts.js";

/** @param {Record<string, string>} values */
const byName = (values) => facts(Object.keys(values).sort().map((name) => [name, values[name] || h("span.muted", "empty")]));

/** @param {Queue} queue */
export function sqsCards({ sqs }) {
  if (!sqs) return undefined;
  return [
    card("SQS attributes", [], byName(sqs.attributes), note("These apply to calls through the SQS API, and are changed there.")),
    Object.keys(sqs.tags).length > 0 && card("SQS tags", [], byName(sqs.tags)),
  ];
}
