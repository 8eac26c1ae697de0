// The bus: a live tail, a form to send or ask, and who is listening.

/** @import { Listener } from "../../wire.js" */
/** @import { View, Visit } from "../main.js" */
/** @import { BusMessage } from "../js/src/busq.js" */
/** @import { Session } from "../session.js" */
import { go, links } from "../links.js";
import { path } from "../session.js";
import { h, patch } from "../ui/dom.js";
import { PAYLOAD_FIELDS, actionForm, openDialog, payloadOf } from "../ui/form.js";
import { clock, count, plural } from "../ui/format.js";
import { live } from "../ui/live.js";
import { asCurl, badge, button, card, copyable, empty, facts, heading, preview, problem, search, table } from "../ui/parts.js";

const MAX_ROWS = 200;
const DRAW_INTERVAL_MS = 100;

/** @type {View} */
export function busView(visit) {
  const { session } = visit;
  const left = h("div.stack", tailCard(visit), session.can("inspect") && listenersCard(visit));
  return [
    heading("Bus", { below: "Nothing here is stored: only those listening now hear it." }),
    session.can("send") ? h("div.columns", left, card("Send or ask", [], h("div.padded", sendForm(session)))) : left,
  ];
}

/** @param {Visit} visit */
function tailCard({ session, options: { pattern }, signal }) {
  const look = { label: "Pattern", value: pattern, placeholder: `A pattern, such as line1.> (empty is ${session.widestPattern})`, verb: "Listen" };
  const chooser = h("div.padded", search(look, (typed) => go(links.bus(typed || session.widestPattern))));
  if (!pattern) return card("Live tail", [], chooser, empty("Listen to a pattern to see sends, and copies of pushes, as they happen."));

  const controls = h("div.actions");
  const notice = h("div.trouble");
  const rows = h("ol.tail");
  /** Waiting to be drawn. A busy bus costs a row only for what can be shown. @type {(BusMessage | string)[]} */
  let fresh = [];
  let [heard, paused, status] = [0, false, "connecting"];

  function draw() {
    if (!paused) rows.prepend(...fresh.splice(0).reverse().map((each) => (typeof each === "string" ? h("li.gap", each) : tailRow(each, session.project))));
    while (rows.children.length > MAX_ROWS) rows.lastChild?.remove();
    patch(controls, [
      h("span.muted", `${count(heard)} heard`),
      status === "connected" ? badge(paused ? "paused" : "listening", paused ? "plain" : "good") : badge(status, "warn"),
      button(paused ? "Resume" : "Pause", () => (paused = !paused), ".small"),
      button("Clear", () => rows.replaceChildren(), ".small"),
    ]);
  }
  /** @param {BusMessage | string} entry */
  function add(entry) {
    if (typeof entry !== "string") heard++;
    if (fresh.push(entry) > MAX_ROWS) fresh = fresh.slice(1);
  }
  /** @param {unknown} error */
  function fail(error) {
    status = "stopped";
    patch(notice, problem(error));
  }

  const drawing = setInterval(draw, DRAW_INTERVAL_MS);
  signal.addEventListener("abort", () => clearInterval(drawing));
  session.client
    .subscribe(pattern, add, {
      name: "console",
      onStatus: (news) => (status = news),
      onGap: ({ dropped }) => add(dropped > 0 ? `${plural(dropped, "message")} came too fast and were lost.` : "Reconnected. Messages may have been missed here."),
      onError: fail,
    })
    .then((subscription) => (signal.aborted ? subscription.close() : signal.addEventListener("abort", () => subscription.close())), fail);
  draw();
  return card("Live tail", controls, chooser, notice, rows, empty(`Nothing has been heard on ${pattern} yet.`), asCurl(session.curl({ path: path`/v1/bus/${pattern}` }, "-N")));
}

/**
 * @param {BusMessage} message
 * @param {string} ownProject
 */
function tailRow(message, ownProject) {
  const { subject, raw, sentAt, queuedId, project, scope, hops, meta } = message;
  const open = () =>
    openDialog(subject, (close) => [
      facts([["Sent", clock(sentAt)], ["Project", project], ["Scope", scope], ["Hops", hops], ...Object.entries(meta)]),
      h("div.payload", copyable(raw, "the payload")),
      h("div.actions", button("Close", close)),
    ]);
  return h(
    "li",
    h("time", clock(sentAt)),
    h("div", h("button.link.mono", { type: "button", onclick: open }, subject), queuedId && badge("queued", "ready"), project !== ownProject && badge(`from ${project}`)),
    preview(raw),
  );
}

/** @param {Session} session */
function sendForm(session) {
  /** @type {[string, string][]} */
  const scopes = [["project", "This project"], ["all", "All projects"]];
  return actionForm(session, {
    verb: "Send",
    fields: [
      { name: "subject", label: "Subject", placeholder: "line1.motor.start", required: true },
      ...PAYLOAD_FIELDS,
      { name: "kind", label: "Kind", choices: [["send", "Send"], ["ask", "Ask for a reply"]], half: true },
      { name: "scope", label: "Scope", choices: session.who.broadcasts ? scopes : scopes.slice(0, 1), half: true },
    ],
    calls: ({ subject = "SUBJECT", kind, scope, ...values }) => ({
      method: "POST",
      path: path`/v1/bus/${subject}` + (kind === "ask" ? "/request" : ""),
      query: { scope },
      body: payloadOf(values),
    }),
    done: (answer, { kind }) =>
      kind === "ask"
        ? [h("p.success", `Reply from project ${answer.project}:`), h("div.payload", copyable(answer.raw, "the reply"))]
        : h("p.success", answer.receivers === 0 ? "Sent, but nobody is listening." : `Sent to ${plural(answer.receivers, "receiver")}.`),
  });
}

/** @param {Visit} visit */
function listenersCard({ session, signal }) {
  const listing = { path: "/v1/subscriptions" };
  const region = live(signal, {
    load: () => session.call(listing, signal),
    draw: (/** @type {{subscriptions: Listener[]}} */ { subscriptions }) => [
      subscriptions.length === 0
        ? empty(`Nobody in project ${session.project} is listening.`)
        : table(subscriptions.slice(0, MAX_ROWS), [
            ["Listener", ({ name, by, present }) => [name || by, " ", !present && badge("absent", "warn")], "main"],
            ["Patterns", ({ patterns }) => h("code", patterns.join(", "))],
            ["Hears", ({ requests, group }) => (requests ? "requests too" : "sends") + (group ? `, in group ${group}` : "")],
            ["Token", ({ by }) => by],
            ["Node", ({ node }) => node],
          ]),
      subscriptions.length > MAX_ROWS && h("p.note", `The first ${MAX_ROWS} of ${count(subscriptions.length)}.`),
    ],
  });
  return card("Who is listening", [], region.element, asCurl(session.curl(listing)));
}
