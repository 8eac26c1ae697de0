// One message, found by its id: its payload as stored, and its history.

/** @import { Event, Message } from "../../wire.js" */
/** @import { View } from "../main.js" */
import { backTo, go, links } from "../links.js";
import { path, unlessMissing } from "../session.js";
import { h } from "../ui/dom.js";
import { bytes, count, moment } from "../ui/format.js";
import { live } from "../ui/live.js";
import { asCurl, badge, button, capital, card, copyable, empty, facts, heading, search, when } from "../ui/parts.js";
import { askToDelete, askToRedrive, messagePath } from "./message-actions.js";

/** @type {Record<string, string>} */
const TONES = { pushed: "ready", redriven: "ready", locked: "locked", extended: "locked", deleted: "good", taken: "good", replied: "good", dead: "dead" };

/** @param {string} [id] */
function finder(id) {
  return search({ label: "Message id", value: id, placeholder: "A message's id", verb: "Find" }, (typed) => typed && go(links.message(typed, undefined)));
}

/** @type {View} */
export function findView({ session }) {
  return [
    heading("Messages", { below: `Find a message of project ${session.project} by its id, also after it has gone.` }),
    finder(),
    h("section.card", empty("A push answers with the message's id. If you have none:", h("a", { href: links.queues() }, "Browse the queues"))),
  ];
}

/** @type {View} */
export function messageView(visit) {
  const { session, name: id, options } = visit;
  const historyCall = { path: path`/v1/messages/${id}/history` };

  const region = live(visit, {
    async load(get) {
      /** @type {{events: Event[], gap?: boolean} | undefined} */
      const history = await get(historyCall).catch(unlessMissing);
      // An id does not say which queue it is of. The history does, or the link that led here.
      const subject = history?.events[0]?.subject ?? options.queue;
      /** @type {Message | undefined} */
      const message = subject && (await get({ path: messagePath({ subject, id }) }).catch(unlessMissing));
      return { history, subject, message };
    },
    draw: ({ history, message }) =>
      history || message
        ? h(
            "div.columns",
            h("div.stack", message ? messageCards(message, session.curl({ path: messagePath(message) })) : goneCard(history?.events.at(-1))),
            card("History", [], timeline(history), asCurl(session.curl(historyCall))),
          )
        : h("section.card", empty(`Project ${session.project} knows no message with this id. It may be another project's, or its history may have aged out.`)),
  });
  const back = region.slot(({ subject }) => h("a", { href: subject ? backTo(links.queue(subject)) : "#/messages" }, `← ${subject ?? "Messages"}`));
  const actions = region.slot(({ message }) => message && [
    message.state === "dead" && button("Redrive", () => askToRedrive(session, [message], region.refresh), ".primary"),
    button("Delete", () => askToDelete(session, [message], region.refresh), ".danger"),
  ]);
  return [heading(["Message ", h("span.mono", id)], { above: back, actions: [region.mark, actions] }), region.element];
}

/**
 * @param {Message} message
 * @param {string} curl
 */
function messageCards(message, curl) {
  const meta = Object.entries(message.meta ?? {});
  const standing = facts([
    ["Attempts", count(message.attempts)],
    ["Pushed", when(message.pushed_at)],
    ["Expires", when(message.expires_at)],
    ["Lease ends", message.locked_until && when(message.locked_until)],
    ["Ready", message.ready_at && when(message.ready_at)],
  ]);
  const size = h("span.muted", `${bytes(new Blob([message.raw]).size)}, exactly as stored`);
  return [
    card("State", badge(message.state, message.state), standing, message.reason && h("p.last-reason", h("span", "Last reason"), message.reason)),
    card("Payload", size, h("div.payload", copyable(message.raw, "the payload")), asCurl(curl)),
    meta.length > 0 && card("Meta", [], facts(meta.map(([name, value]) => [name, h("code", value)]))),
  ];
}

/** @param {Event | undefined} fate */
function goneCard(fate) {
  return card("State", badge("gone"), empty(`This message has left its queue${fate ? ` (${fate.type})` : ""}. History keeps no payloads.`));
}

/** @param {{events: Event[], gap?: boolean} | undefined} history */
function timeline(history) {
  if (!history) return empty("No history is kept for this message. Its retention is set under Admin.");
  const entry = (/** @type {Event} */ { type, at, by, reason }) =>
    h(
      "li",
      { "data-tone": TONES[type] ?? "plain" },
      h("p", h("strong", capital(type)), by && h("span.muted", ` by ${by}`)),
      h("time", { datetime: at, title: at }, moment(new Date(at))),
      reason && h("span.reason", reason),
    );
  return h("ol.timeline", history.gap && h("li.muted", { "data-tone": "plain" }, "Earlier events are no longer kept."), history.events.map(entry));
}
