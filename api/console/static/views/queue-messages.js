// A peek at a queue's messages, by state, entity and reason, from which to choose some.

/** @import { Message, Queue, State } from "../../wire.js" */
/** @import { Visit } from "../main.js" */
/** @import { Scope } from "./counting.js" */
import { go, links } from "../links.js";
import { MIB, affordable, peekCall, summaryCall } from "../scan.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { live } from "../ui/live.js";
import { emptyPage, pager } from "../ui/pager.js";
import { STATES, asCurl, button, capital, empty, note, search, table, tabs, when } from "../ui/parts.js";
import { preview } from "../ui/payload.js";
import { countIn, reasonPhrase } from "./counting.js";
import { blockedEntities } from "./held-back.js";
import { childrenPhrase, stateBadge } from "./job-status.js";
import { askToDelete, askToRedrive } from "./message-actions.js";
import { traits } from "./references.js";

const PAGE = { messages: 50, bytes: MIB };

/** @param {Message} message */
export const idCell = ({ id }) => h("a.mono.id", { href: links.message(id) }, id);

/**
 * A message's state, and when that ends by itself.
 * @param {Message} message
 */
export const stateCell = (message) => [
  stateBadge(message),
  message.children && h("small.id", childrenPhrase(message.children)),
  message.ready_at && h("small.id", "due ", when(message.ready_at)),
  message.locked_until && h("small.id", "lease ends ", when(message.locked_until)),
];

/** @param {Message} message */
export const payloadCell = (message) => [preview(message), traits(message), message.reason && h("span.reason", message.reason)];

/**
 * @param {Visit} visit
 * @param {Scope & {state: State | undefined}} filter
 * @param {() => void} changed
 */
export function messagesCard(visit, { subject, state, entity, reason }, changed) {
  const { session, options: { after } } = visit;
  const peek = (/** @type {number} */ max, from = after) => peekCall(subject, { state, entity, reason, after: from, max });
  /** The list stands still while this holds anything. @type {Set<Message>} */
  const selected = new Set();

  const region = live(visit, {
    async load(get) {
      /** @type {Queue} */
      const queue = await get(summaryCall(subject));
      const max = affordable(queue, PAGE);
      /** @type {{messages: Message[], blocked?: string[], next: string | null}} */
      let page = await get(peek(max));
      // A search by reason stops after a while, even if it has found nothing yet.
      while (page.messages.length === 0 && page.next) page = await get(peek(max, page.next));
      const total = entity || reason !== undefined ? undefined : countIn(queue, state ?? "all");
      return { ...page, max, total, blocked: page.messages.filter(({ id }) => page.blocked?.includes(id)) };
    },
    paused: () => selected.size > 0,
    draw({ messages, next, max, total, blocked }) {
      const paging = { after, next, rows: messages.length, total, linkTo: (/** @type {string | undefined} */ cursor) => links.queue(subject, { state, entity, reason, after: cursor }) };
      const none = reason !== undefined ? `No dead message has ${reasonPhrase(reason)}.` : entity ? `This entity has no ${state ?? "stored"} message here.` : state ? `No message is ${state}.` : "This queue holds nothing.";
      return [
        entity && note([`Only entity “${entity}” is counted above and listed. `, h("a", { href: links.queue(subject, { state, reason }) }, "Show all")]),
        reason !== undefined && note([`Only the dead with ${reasonPhrase(reason)} are listed. `, h("a", { href: links.queue(subject, { state, entity }) }, "Show all the dead")]),
        messages.length > 0 ? rows(messages, blocked) : emptyPage(paging, empty(none)),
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

  /**
   * @param {Message[]} messages
   * @param {Message[]} blocked
   */
  const rows = (messages, blocked) =>
    table(messages, ({ id }) => id, [
      [tick(messages, "Select all on this page"), (message) => tick([message], `Select ${message.id}`), "tick"],
      ["Id", idCell],
      ["State", (message) => [stateCell(message), blocked.includes(message) && h("small.id", "behind its entity")]],
      ["Payload", payloadCell, "wide"],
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

  const states = tabs("States", [undefined, ...STATES].map((each) => [capital(each ?? "all"), links.queue(subject, { state: each, entity }), each === state]));
  const finder = search({ label: "Entity", value: entity, placeholder: "Filter by entity", verb: "Filter", exact: true }, (typed) => go(links.queue(subject, { state, reason, entity: typed })));
  return {
    element: h("section.card", { "aria-label": "Messages" }, h("header", states, finder, region.mark), region.element),
    hold: region.slot(({ blocked }) => blockedEntities(subject, blocked)),
    selected,
    reset,
  };
}
