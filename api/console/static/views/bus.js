// The bus: a live tail, a form to send or ask, and who is listening.

/** @import { Listener } from "../../wire.js" */
/** @import { View, Visit } from "../main.js" */
/** @import { Session } from "../session.js" */
import { raw } from "../js/src/index.js";
import { path } from "../session.js";
import { h } from "../ui/dom.js";
import { actionForm } from "../ui/form.js";
import { count, list, patternList, plural, seenAt } from "../ui/format.js";
import { live } from "../ui/live.js";
import { asCurl, badge, card, copyable, empty, heading, note, table } from "../ui/parts.js";
import { PAYLOAD_FIELD, formatField, payloadOf } from "../ui/payload.js";
import { tailCard } from "./tail.js";

const MAX_LISTENERS = 200;

/** @type {View} */
export function busView(visit) {
  const { session } = visit;
  const tail = session.can("listen") ? tailCard(visit) : card("Live tail", [], empty("This token may send, but may not hear anything."));
  return [
    heading("Bus", { below: "A send is not stored: only those listening now hear it." }),
    session.can("send") ? h("div.columns", tail, card("Send or ask", [], h("div.padded", sendForm(session)))) : tail,
    session.can("inspect") && listenersCard(visit),
  ];
}

/** @param {Session} session */
function sendForm(session) {
  /** @type {[string, string][]} */
  const scopes = [["project", "This project"], ["all", "All projects"]];
  return actionForm(session, {
    verb: "Send",
    fields: [
      { name: "subject", label: "Subject", placeholder: "such as line1.motor.start", required: true },
      { ...formatField(), half: false },
      PAYLOAD_FIELD,
      { name: "kind", label: "Kind", choices: [["send", "Send"], ["ask", "Ask for a reply"]], half: true },
      { name: "scope", label: "Scope", choices: session.who.broadcasts ? scopes : scopes.slice(0, 1), half: true },
    ],
    calls: ({ subject, kind, scope, ...values }) => ({
      method: "POST",
      path: path`/v1/bus/${subject}` + (kind === "ask" ? "/request" : ""),
      query: { scope },
      body: payloadOf(values),
    }),
    ifUnknown: "If you send it again, it may be heard twice.",
    // The client's own methods see to it that a send happens at most once.
    async act({ subject, kind, scope, ...values }) {
      const [payload, options] = [raw(payloadOf(values)), { scope: /** @type {"project" | "all"} */ (scope) }];
      if (kind === "ask") {
        const reply = await session.watch(session.client.requestReply(subject, payload, options));
        return [h("p.success", `Reply at ${seenAt(new Date())}, from project ${reply.project}:`), h("div.payload", copyable(reply.raw, "the reply"))];
      }
      const receivers = await session.watch(session.client.send(subject, payload, options));
      return h("p.success", receivers === 0 ? `Sent at ${seenAt(new Date())}, but nobody was listening.` : `Sent to ${plural(receivers, "receiver")} at ${seenAt(new Date())}.`);
    },
  });
}

/** @param {Visit} visit */
function listenersCard(visit) {
  const { session, health } = visit;
  const listing = { path: "/v1/subscriptions" };
  const region = live(visit, {
    load: (get) => get(listing),
    draw: (/** @type {{subscriptions: Listener[]}} */ { subscriptions }) => [
      subscriptions.length === 0
        ? empty(session.confined || health.down.length > 0 ? "No listener is in sight." : `Nobody in project ${session.project} is listening.`)
        : table(subscriptions.slice(0, MAX_LISTENERS), ({ node, by, name }) => `${node} ${by} ${name}`, [
            ["Listener", ({ name, by, present }) => [name || by, " ", !present && badge("absent", "warn")], "main"],
            ["Patterns", ({ patterns }) => h("code", patterns.join(", "))],
            ["Hears", ({ requests, group }) => (requests ? "requests too" : "sends") + (group ? `, in group ${group}` : "")],
            ["Token", ({ by }) => by],
            ["Node", ({ node }) => node],
          ]),
      subscriptions.length > MAX_LISTENERS && note(`The first ${MAX_LISTENERS} of ${count(subscriptions.length)}.`),
      session.confined && note(`Only those within ${patternList(session.patterns) || "this token's patterns"} are listed: this token may see no others.`),
      health.down.length > 0 && note(`Those on ${list(health.down)} cannot be seen from here.`),
    ],
  });
  return card("Who is listening", region.mark, region.element, asCurl(session.curl(listing)));
}
