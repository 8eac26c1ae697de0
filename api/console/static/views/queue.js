// One queue: its counts, a peek at its messages, and its policy.

/** @import { Message, Queue } from "../../wire.js" */
/** @import { View } from "../main.js" */
import { links } from "../links.js";
import { path } from "../session.js";
import { h } from "../ui/dom.js";
import { age, count } from "../ui/format.js";
import { live } from "../ui/live.js";
import { STATES, asCurl, badge, button, capital, card, empty, heading, pager, preview, table, tiles, when } from "../ui/parts.js";
import { policyFacts } from "./policies.js";
import { askToDelete, askToPurge, askToPush, askToRedrive } from "./queue-actions.js";

const PAGE_SIZE = 50;

/** @type {View} */
export function queueView({ session, name: subject, options: { state, after }, signal }) {
  const mayPeek = session.can("inspect");
  const summary = { path: path`/v1/queues/${subject}` };
  const peek = { path: path`/v1/queues/${subject}/messages`, query: { state, after, max: PAGE_SIZE } };
  /** @type {Set<Message>} */
  const selected = new Set();

  const region = live(signal, {
    load: () => Promise.all([session.call(summary, signal), mayPeek && session.call(peek, signal)]),
    paused: () => selected.size > 0,
    draw: (/** @type {[Queue, {messages: Message[], next: string | null}]} */ [queue, page]) => [
      heading(h("span.mono", subject), {
        above: h("a", { href: links.queues() }, "← Queues"),
        below: queue.oldest_ready_at ? `The oldest ready message has waited ${age(queue.oldest_ready_at)}.` : "No message is waiting.",
        actions: mayPeek && queueActions(queue),
      }),
      tiles(queue, mayPeek ? { linkTo: (each) => links.queue(subject, { state: each }), current: state } : {}),
      mayPeek ? messagesCard(page) : card("Messages", [], empty("A monitor sees counts, never messages.")),
      card("Policy", mayPeek && h("a", { href: links.admin() }, "Policies →"), policyFacts(queue.policy ?? {}), asCurl(session.curl(summary))),
    ],
  });

  function changed() {
    selected.clear();
    region.refresh();
  }

  /** @param {Queue} queue */
  function queueActions(queue) {
    return [
      button("Purge", () => askToPurge(session, queue, state, changed), ".danger"),
      queue.dead > 0 && button(`Redrive ${count(queue.dead)} dead`, () => askToRedrive(session, subject, undefined, changed)),
      button("Push a message", () => askToPush(session, subject, changed), ".primary"),
    ];
  }

  /**
   * @param {Message[]} messages
   * @param {string} label
   */
  function tick(messages, label) {
    const checked = messages.every((message) => selected.has(message));
    const onclick = () => {
      for (const message of messages) selected[checked ? "delete" : "add"](message);
      region.redraw();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, onclick });
  }

  function selectionBar() {
    const dead = [...selected].filter((message) => message.state === "dead").map(({ id }) => id);
    if (selected.size === 0) return h("div.selection", h("span.muted", "Peeking changes nothing."));
    return h(
      "div.selection.active",
      h("span", h("strong", `${selected.size} selected`), " · refresh is paused"),
      dead.length > 0 && button("Redrive", () => askToRedrive(session, subject, dead, changed), ".small"),
      button("Delete", () => askToDelete(session, [...selected], changed), ".small.danger"),
      button("Clear", changed, ".small"),
    );
  }

  /** @param {{messages: Message[], next: string | null}} page */
  function messagesCard({ messages, next }) {
    const tab = (/** @type {string | undefined} */ each) =>
      h("a", { href: links.queue(subject, { state: each }), "aria-current": each === state && "true" }, capital(each ?? "all"));
    const rows = table(messages, [
      [tick(messages, "Select all"), (message) => tick([message], `Select ${message.id}`), "tick"],
      ["Id", ({ id }) => h("a.mono.id", { href: links.message(id, subject) }, id)],
      ["State", (message) => badge(message.state, message.state)],
      ["Payload", ({ raw, reason }) => [preview(raw), reason && h("span.reason", reason)], "wide"],
      ["Attempts", ({ attempts }) => count(attempts), "number"],
      ["Pushed", (message) => when(message.pushed_at), "number"],
    ]);
    return h(
      "section.card",
      { "aria-label": "Messages" },
      h("header", h("nav.tabs", { "aria-label": "States" }, [undefined, ...STATES].map(tab)), selectionBar()),
      messages.length > 0 ? rows : empty(state ? `No message is ${state}.` : "This queue holds nothing."),
      pager(after && links.queue(subject, { state }), next && links.queue(subject, { state, after: next })),
      asCurl(session.curl(peek)),
    );
  }

  return region.element;
}
