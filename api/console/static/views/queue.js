// One queue: its counts, what holds it back, its routes and consumers, its messages, its SQS attributes and its policy.

/** @import { Queue } from "../../wire.js" */
/** @import { View } from "../main.js" */
import { backTo, links } from "../links.js";
import { summaryCall } from "../scan.js";
import { h } from "../ui/dom.js";
import { age, count } from "../ui/format.js";
import { live } from "../ui/live.js";
import { STATES, asCurl, button, card, empty, heading, tiles } from "../ui/parts.js";
import { policyHolds } from "./held-back.js";
import { askToMove } from "./move.js";
import { askToPause } from "./pause.js";
import { policyFacts } from "./policies.js";
import { askToPurge } from "./purge.js";
import { askToPush } from "./push.js";
import { flowCards } from "./queue-flow.js";
import { messagesCard } from "./queue-messages.js";
import { sqsCards } from "./queue-sqs.js";
import { askToRedriveAll } from "./redrive.js";

/** @type {View} */
export function queueView(visit) {
  const { session, name: subject, options } = visit;
  const state = STATES.find((each) => each === options.state);
  const scope = { subject, entity: options.entity || undefined };
  const messages = session.can("inspect") ? messagesCard(visit, { ...scope, state }, changed) : undefined;
  const summary = live(visit, {
    load: (get) => get(summaryCall(subject)),
    draw: (/** @type {Queue} */ queue) => tiles(queue, messages && { linkTo: (each) => links.queue(subject, { state: each }), current: scope.entity ? undefined : state }),
  });

  function changed() {
    summary.refresh();
    messages?.reset();
  }

  /** @param {Queue} queue */
  function actions({ dead, policy }) {
    if (!messages) return undefined;
    const view = () => ({ state, ticked: messages.selected.size });
    const what = scope.entity ? " the entity" : "";
    return [
      session.can("configure") && button(policy?.paused ? "Resume" : "Pause", () => askToPause(session, subject, !policy?.paused, changed), "", "pause"),
      dead > 0 && button(scope.entity ? "Redrive the entity" : `Redrive ${count(dead)} dead`, () => askToRedriveAll(session, [scope], changed), "", "redrive"),
      button(`Move${what}`, () => askToMove(session, scope, view(), changed)),
      button(`Purge${what}`, () => askToPurge(session, scope, view(), changed), ".danger"),
      button("Push a message", () => askToPush(session, { ...scope, retains: Boolean(policy?.retain) }, changed), ".primary"),
    ];
  }

  return [
    heading(h("span.mono", subject), {
      above: h("a", { href: backTo(links.queues()) }, "← Queues"),
      below: summary.slot(({ oldest_ready_at: oldest }) => h("span", oldest ? `The oldest ready message has waited ${age(oldest)}.` : "No message is ready.")),
      actions: [summary.mark, summary.slot(actions)],
    }),
    h("section.warning.holds", { "aria-label": "Held back" }, summary.slot(policyHolds), messages?.hold),
    summary.element,
    flowCards(visit),
    messages?.element ?? card("Messages", [], empty("A monitor sees counts, never messages.")),
    summary.slot(sqsCards),
    summary.slot(({ policy = {} }) => card("Policy", messages && h("a", { href: links.admin() }, "Policies →"), policyFacts(policy), asCurl(session.curl(summaryCall(subject))))),
  ];
}
