// One queue: its counts, a peek at its messages, and its policy.

/** @import { Message, Queue, State } from "../../wire.js" */
/** @import { View, Visit } from "../main.js" */
import { backTo, links } from "../links.js";
import { path } from "../session.js";
import { h } from "../ui/dom.js";
import { age, count } from "../ui/format.js";
import { live } from "../ui/live.js";
import { emptyPage, pager } from "../ui/pager.js";
import { STATES, asCurl, badge, button, capital, card, empty, heading, preview, table, tabs, tiles, when } from "../ui/parts.js";
import { askToDelete, askToRedrive } from "./message-actions.js";
import { policyFacts } from "./policies.js";
import { askToPush } from "./push.js";
import { askToPurge, askToRedriveAll } from "./queue-actions.js";

const PAGE_SIZE = 50;
/** A peek brings whole payloads, so a page of large messages has fewer of them. */
const PAGE_BYTES = 1024 * 1024;

/** @param {string} subject */
const summaryOf = (subject) => ({ path: path`/v1/queues/${subject}` });

/** @type {View} */
export function queueView(visit) {
  const { session, name: subject, options } = visit;
  const state = STATES.find((each) => each === options.state);
  const messages = session.can("inspect") ? messagesCard(visit, state, changed) : undefined;
  const summary = live(visit, {
    load: (get) => get(summaryOf(subject)),
    draw: (/** @type {Queue} */ queue) => tiles(queue, messages && { linkTo: (each) => links.queue(subject, { state: each }), current: state }),
  });

  function changed() {
    summary.refresh();
    messages?.reset();
  }

  /** @param {Queue} queue */
  const actions = ({ dead }) =>
    messages && [
      dead > 0 && button(`Redrive ${count(dead)} dead`, () => askToRedriveAll(session, subject, changed), "", "redrive"),
      button("Purge", () => askToPurge(session, subject, { state, ticked: messages.selected.size }, changed), ".danger"),
      button("Push a message", () => askToPush(session, subject, changed), ".primary"),
    ];

  return [
    heading(h("span.mono", subject), {
      above: h("a", { href: backTo(links.queues()) }, "← Queues"),
      below: summary.slot(({ oldest_ready_at: oldest }) => h("span", oldest ? `The oldest ready message has waited ${age(oldest)}.` : "No message is ready.")),
      actions: [summary.mark, summary.slot(actions)],
    }),
    summary.element,
    messages?.element ?? card("Messages", [], empty("A monitor sees counts, never messages.")),
    summary.slot(({ policy = {} }) => card("Policy", messages && h("a", { href: links.admin() }, "Policies →"), policyFacts(policy), asCurl(session.curl(summaryOf(subject))))),
  ];
}

/** @param {Queue} queue */
function pageSize(queue) {
  const averageBytes = queue.bytes / STATES.reduce((sum, each) => sum + queue[each], 0) || 1;
  return Math.min(PAGE_SIZE, Math.ceil(PAGE_BYTES / averageBytes));
}

/**
 * @param {Visit} visit
 * @param {State | undefined} state
 * @param {() => void} changed
 */
function messagesCard(visit, state, changed) {
  const { session, name: subject, options: { after } } = visit;
  const peek = (/** @type {number} */ max) => ({ path: path`/v1/queues/${subject}/messages`, query: { state, after, max } });
  /** The list stands still while this holds anything. @type {Set<Message>} */
  const selected = new Set();

  const region = live(visit, {
    /** @returns {Promise<{messages: Message[], next: string | null, max: number}>} */
    async load(get) {
      const max = pageSize(await get(summaryOf(subject)));
      return { ...(await get(peek(max))), max };
    },
    paused: () => selected.size > 0,
    draw({ messages, next, max }) {
      const paging = { after, next, linkTo: (/** @type {string | undefined} */ cursor) => links.queue(subject, { state, after: cursor }) };
      return [
        messages.length > 0 ? rows(messages) : emptyPage(paging, empty(state ? `No message is ${state}.` : "This queue holds nothing.")),
        pager(paging, messages.length > 0 && selectionBar(messages)),
        asCurl(session.curl(peek(max))),
      ];
    },
  });

  function reset() {
    selected.clear();
    region.redraw();
    region.refresh();
  }

  /**
   * @param {Message[]} messages
   * @param {string} label
   */
  function tick(messages, label) {
    const checked = messages.every((message) => selected.has(message));
    const onclick = () => {
      for (const message of messages) selected[checked ? "delete" : "add"](message);
      if (selected.size === 0) reset();
      else region.redraw();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, onclick });
  }

  /** @param {Message[]} messages */
  const rows = (messages) =>
    table(messages, ({ id }) => id, [
      [tick(messages, "Select all on this page"), (message) => tick([message], `Select ${message.id}`), "tick"],
      ["Id", ({ id }) => h("a.mono.id", { href: links.message(id, subject) }, id)],
      ["State", (message) => badge(message.state, message.state)],
      ["Payload", ({ raw, reason }) => [preview(raw), reason && h("span.reason", reason)], "wide"],
      ["Attempts", ({ attempts }) => count(attempts), "number"],
      ["Pushed", (message) => when(message.pushed_at), "number"],
    ]);

  /** @param {Message[]} messages */
  function selectionBar(messages) {
    const chosen = messages.filter((message) => selected.has(message));
    if (chosen.length === 0) return h("div.selection", h("span.muted", "Peeking changes nothing. Tick rows to delete or redrive them."));
    return h(
      "div.selection.active",
      h("span", h("strong", `${chosen.length} selected`), " · the list is paused"),
      chosen.some((message) => message.state === "dead") && button("Redrive", () => askToRedrive(session, chosen, changed), ".small"),
      button("Delete", () => askToDelete(session, chosen, changed), ".small.danger"),
      button("Clear", reset, ".small"),
    );
  }

  const states = tabs("States", [undefined, ...STATES].map((each) => [capital(each ?? "all"), links.queue(subject, { state: each }), each === state]));
  return { element: h("section.card", { "aria-label": "Messages" }, h("header", states, region.mark), region.element), selected, reset };
}
