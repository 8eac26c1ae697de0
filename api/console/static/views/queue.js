// One queue: its counts, what holds it back, its last hour, its routes and consumers, its messages, its SQS attributes and its policy.

/** @import { Policy, Queue } from "../../wire.js" */
/** @import { View } from "../main.js" */
import { backTo, links } from "../links.js";
import { summaryCall } from "../scan.js";
import { h } from "../ui/dom.js";
import { age, count } from "../ui/format.js";
import { live } from "../ui/live.js";
import { STATES, asCurl, button, card, empty, heading, tiles } from "../ui/parts.js";
import { consumerHold, listConsumers } from "./consumers.js";
import { countScope } from "./counting.js";
import { holds } from "./held-back.js";
import { askToMove } from "./move.js";
import { askToEndExemption, askToPause, askToResume } from "./pause.js";
import { POLICIES, policyFacts } from "./policies.js";
import { askToPurge } from "./purge.js";
import { askToPush } from "./push.js";
import { consumersCard, routesCard } from "./queue-flow.js";
import { messagesCard } from "./queue-messages.js";
import { sqsCards } from "./queue-sqs.js";
import { lastHour } from "./queue-stats.js";
import { askToRedriveAll } from "./redrive.js";

/** @type {View} */
export function queueView(visit) {
  const { session, name: subject, options } = visit;
  if (!session.mayReceiveFrom(subject)) {
    const push = session.mayPushTo(subject) && button("Push a message", () => askToPush(session, { subject }, () => {}), ".primary");
    return [heading(h("span.mono", subject), { actions: push }), h("section.card", empty("This token may not receive from this queue, so it cannot see it."))];
  }
  const state = STATES.find((each) => each === options.state);
  const scope = { subject, entity: options.entity || undefined, reason: state === "dead" ? options.reason : undefined };
  const messages = session.can("inspect") ? messagesCard(visit, { ...scope, state }, changed) : undefined;
  const summary = live(visit, {
    async load(get) {
      /** @type {Promise<Queue>} */
      const reading = get(summaryCall(subject));
      /** @type {Promise<{policies: Policy[]} | undefined>} */
      const listing = Promise.resolve(messages && get(POLICIES));
      const counting = messages && scope.entity ? countScope(get, { subject, entity: scope.entity }) : undefined;
      const [queue, rules, ofEntity, consumers] = await Promise.all([reading, listing, counting, listConsumers(get, subject)]);
      const exempt = rules?.policies.some(({ pattern, paused }) => pattern === subject && paused === false);
      return { ...queue, shown: ofEntity ?? queue, exempt, consumers };
    },
    draw: ({ shown }) => tiles(shown, messages && { linkTo: (each) => links.queue(subject, { state: each, entity: scope.entity }), current: state }),
  });

  function changed() {
    summary.refresh();
    messages?.reset();
  }

  /** @param {Queue & {shown: {dead: number}}} queue */
  function actions({ shown: { dead }, policy }) {
    if (!messages) return undefined;
    const view = () => ({ state, ticked: messages.selected.size });
    const what = scope.reason !== undefined ? " these" : scope.entity ? " the entity" : "";
    return [
      session.can("configure") && button(policy?.paused ? "Resume" : "Pause", () => (policy?.paused ? askToResume : askToPause)(session, subject, changed), "", "pause"),
      dead > 0 && button(what ? `Redrive${what}` : `Redrive ${count(dead)} dead`, () => askToRedriveAll(session, [scope], changed), "", "redrive"),
      session.can("push") && button(`Move${what}`, () => askToMove(session, scope, view(), changed)),
      button(`Purge${what}`, () => askToPurge(session, scope, view(), changed), ".danger"),
      session.mayPushTo(subject) && button("Push a message", () => askToPush(session, scope, changed), ".primary"),
    ];
  }

  const exemption = () =>
    h(
      "section.warning.offer",
      { "aria-label": "Exemption" },
      h("p", h("strong", "Exempt from pauses."), " Its own policy sets paused to no, so a pause of a pattern does not hold it."),
      session.can("configure") && button("End the exemption", () => askToEndExemption(session, subject, changed), ".small"),
    );

  return [
    heading(h("span.mono", subject), {
      above: h("a", { href: backTo(links.queues()) }, "← Queues"),
      below: summary.slot(({ oldest_ready_at: oldest }) => h("span", oldest ? `The oldest ready message has waited ${age(oldest)}.` : "No message is ready.")),
      actions: [summary.mark, summary.slot(actions)],
    }),
    h("section.warning.holds", { "aria-label": "Held back" }, summary.slot((queue) => [consumerHold(queue, queue.consumers), holds(queue)]), messages?.hold),
    summary.slot(({ exempt }) => exempt && exemption()),
    summary.element,
    lastHour(visit),
    h("div.flow", messages && routesCard(visit), summary.slot(({ consumers }) => consumersCard(consumers))),
    messages?.element ?? card("Messages", [], empty("A monitor sees counts, never messages.")),
    summary.slot(sqsCards),
    summary.slot(({ policy = {} }) => card("Policy", messages && h("a", { href: links.admin() }, "Policies →"), policyFacts(policy), asCurl(session.curl(summaryCall(subject))))),
  ];
}
