// One message, found by its id: its status, its children, its payload as stored, and its history.

/** @import { Event, History, Message, Status } from "../../wire.js" */
/** @import { View } from "../main.js" */
/** @import { Get } from "../session.js" */
import { backTo, links } from "../links.js";
import { path, unlessMissing, unlessUpgrading } from "../session.js";
import { h } from "../ui/dom.js";
import { count, moment } from "../ui/format.js";
import { live } from "../ui/live.js";
import { asCurl, badge, button, capital, card, empty, facts, heading, note, problem, table, when } from "../ui/parts.js";
import { payloadSize, wholePayload } from "../ui/payload.js";
import { childrenTree } from "./children.js";
import { childrenLine, progressLine, stateBadge } from "./job-status.js";
import { askToCancel, askToDelete, askToRedrive } from "./message-actions.js";
import { entityLink, messageLink, queueLink } from "./references.js";

/** @type {Record<string, string>} */
const TONES = {
  pushed: "ready", redriven: "ready", locked: "locked", extended: "locked", deleted: "good", taken: "good", replied: "good",
  dead: "dead", moved: "delayed", skipped: "warn", cancelling: "warn", cancelled: "warn",
};
const COPIES_SHOWN = 200;
const ENDINGS = ["deleted", "taken", "replied", "expired", "purged", "replaced", "cancelled"];

/**
 * @typedef {object} Found
 * @property {Message} [message]
 * @property {Status} [status]
 * @property {string} [subject]
 * @property {History} [history]
 * @property {unknown} [historyFailure]
 */

/** @param {string} id */
const historyCall = (id) => ({ path: path`/v1/messages/${id}/history` });

/** @param {string} id */
const copiesCall = (id) => ({ path: path`/v1/messages/${id}/copies` });

/** @param {string} id */
const statusCall = (id) => ({ path: path`/v1/messages/${id}/status` });

/** @param {string} id */
const messageCall = (id) => ({ path: path`/v1/messages/${id}` });

/**
 * @param {Get} get
 * @param {string} id
 * @returns {Promise<Found>}
 */
async function find(get, id) {
  /** @type {Message | undefined} */
  const message = await get(messageCall(id)).catch(unlessMissing);
  /** A stored message shows all that its status would. @type {Status | undefined} */
  const status = message ? undefined : await get(statusCall(id)).catch(unlessMissing).catch(unlessUpgrading);
  try {
    /** @type {History | undefined} */
    const history = await get(historyCall(id)).catch(unlessMissing);
    return { message, status, history, subject: message?.subject ?? history?.events[0]?.subject };
  } catch (historyFailure) {
    if (!message && !status) throw historyFailure;
    return { message, status, historyFailure, subject: message?.subject };
  }
}

/** @type {View} */
export function messageView(visit) {
  const { session, name: id } = visit;
  const tree = childrenTree(visit, () => region.refresh());
  const region = live(visit, {
    async load(get) {
      const found = await find(get, id);
      return { ...found, branch: (found.message ?? found.status)?.children && (await tree.load(get)) };
    },
    draw({ message, status, history, historyFailure, branch }) {
      if (!message && !status && !history) {
        return h("section.card", empty(`Project ${session.project} holds no message with this id, and no history of one. It may have left long ago, or be another project's.`));
      }
      const statusCurl = asCurl(session.curl(statusCall(id)));
      return h(
        "div.columns",
        h(
          "div.stack",
          message ? storedCard(message, statusCurl) : absentCard(status, history?.events.at(-1), statusCurl),
          branch && tree.draw(branch),
          message && contentCards(message, session.curl(messageCall(id))),
          status?.raw !== undefined && card("Answer", [], wholePayload({ raw: status.raw }, id)),
        ),
        card("History", [], historyFailure ? h("div.padded", problem(historyFailure)) : timeline(history), asCurl(session.curl(historyCall(id)))),
      );
    },
  });
  const copies = live(visit, { load: (get) => get(copiesCall(id)).catch(unlessMissing), draw: copiesCard });
  const back = region.slot(({ subject }) => h("a", { href: subject ? backTo(links.queue(subject)) : "#/messages" }, `← ${subject ?? "Messages"}`));
  const actions = region.slot(({ message }) => message && [
    message.state === "dead" && button("Redrive", () => askToRedrive(session, [message], region.refresh), ".primary"),
    !message.cancelling && button("Cancel", () => askToCancel(session, message, region.refresh), ".danger"),
    button("Delete", () => askToDelete(session, [message], region.refresh), ".danger"),
  ]);
  return [heading(["Message ", h("span.mono", id)], { above: back, actions: [region.mark, actions] }), region.element, copies.element];
}

/** @param {string | undefined} reason */
const lastReason = (reason) => reason && h("p.last-reason", h("span", "Last reason"), reason);

/**
 * @param {Message} message
 * @param {HTMLElement} curl
 */
function storedCard(message, curl) {
  const { subject, entity, priority, origin, first_id: firstId, parent, max_attempts: maxAttempts } = message;
  const standing = facts([
    ["Parent", parent && messageLink(parent)],
    ["Entity", entity && entityLink(subject, entity)],
    ["Priority", priority],
    ["Attempts", count(message.attempts)],
    ["Pushed", when(message.pushed_at)],
    ["By", message.by],
    ["Expires", when(message.expires_at)],
    ["Lease ends", message.locked_until && when(message.locked_until)],
    ["Attempt must end", message.run_until && when(message.run_until)],
    ["Ready", message.ready_at && when(message.ready_at)],
    ["Max attempts", maxAttempts === 0 ? "no limit" : maxAttempts],
    ["Retry delay", message.retry_delay],
    ["Max run", message.max_run === "never" ? "no limit" : message.max_run],
    ["Origin", origin && queueLink(origin)],
    ["First id", firstId && messageLink(firstId)],
  ]);
  return card(
    "State",
    stateBadge(message),
    standing,
    progressLine(message),
    childrenLine(message),
    lastReason(message.reason),
    message.cancelling && note("It has been cancelled, and stays locked until its worker stops or its lease ends."),
    curl,
  );
}

/**
 * @param {Message} message
 * @param {string} curl
 */
function contentCards(message, curl) {
  const meta = Object.entries(message.meta ?? {});
  const size = h("span.muted", `${payloadSize(message)}, exactly as stored`);
  return [
    card("Payload", size, wholePayload(message, message.id), asCurl(curl)),
    meta.length > 0 && card("Meta", [], facts(meta.map(([name, value]) => [name, h("code", value)]))),
  ];
}

/** @param {{copies: Record<string, string>} | undefined} found */
function copiesCard(found) {
  const copies = Object.entries(found?.copies ?? {});
  const rows = table(copies.slice(0, COPIES_SHOWN), ([, id]) => id, [
    ["Queue", ([subject]) => queueLink(subject), "main"],
    ["Id", ([, id]) => h("a.mono.id", { href: links.message(id) }, id)],
  ]);
  const about = `The ${copies.length > COPIES_SHOWN ? `first ${COPIES_SHOWN} of ${count(copies.length)} ` : ""}messages of the same push that are still stored`;
  return copies.length > 0 && card("Copies", h("span.muted", about), rows);
}

/**
 * @param {Status | undefined} status
 * @param {Event | undefined} last
 * @param {HTMLElement} curl
 */
function absentCard(status, last, curl) {
  const how =
    last?.type === "moved" && last.reason
      ? ["This message has left its queue. One that is moved gets a new id. It was moved ", otherQueue(last, false), "."]
      : `This message has left its queue${last && ENDINGS.includes(last.type) ? ` (${last.type})` : ""}. History keeps no payloads.`;
  if (!status) return card("State", badge("gone"), note(how));
  const standing = facts([["Attempts", count(status.attempts)]]);
  return card("State", stateBadge(status), standing, progressLine(status), childrenLine(status), lastReason(status.reason), note(how), curl);
}

/**
 * The reason of a move or a skip is a queue's subject.
 * @param {Event} event
 * @param {boolean} first whether the message began with it
 */
const otherQueue = ({ type, reason = "" }, first) => (type === "skipped" ? [queueLink(reason), " went without its copy"] : [first ? "from " : "to ", queueLink(reason)]);

/** @param {History | undefined} history */
function timeline(history) {
  if (!history?.events.length) return empty("This message's history is no longer kept. Its retention is among the settings, under Admin.");
  /** @type {(event: Event, index: number) => HTMLElement} */
  const entry = (event, index) => {
    const { type, at, by, reason } = event;
    return h(
      "li",
      { "data-tone": TONES[type] ?? "plain" },
      h("p", h("strong", capital(type)), by && h("span.muted", ` by ${by}`)),
      h("time", { datetime: at }, moment(new Date(at))),
      reason && (type === "moved" || type === "skipped" ? h("p", otherQueue(event, index === 0 && !history.gap)) : h("span.reason", reason)),
    );
  };
  return h("ol.timeline", history.gap && h("li.muted", { "data-tone": "plain" }, "Earlier events are no longer kept."), history.events.map(entry));
}
