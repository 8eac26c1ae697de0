// The bus's live tail. Its rows scroll away, so whatever it has missed is also counted above them.

/** @import { Visit } from "../main.js" */
/** @import { BusMessage } from "../js/src/busq.js" */
import { areDown } from "../health.js";
import { isTransient } from "../js/src/errors.js";
import { pause } from "../js/src/signals.js";
import { links } from "../links.js";
import { splitPatterns } from "../patterns.js";
import { path } from "../session.js";
import { Dialog } from "../ui/dialog.js";
import { h, patch } from "../ui/dom.js";
import { clock, count, list, moment, patternList, plural, seenAt } from "../ui/format.js";
import { asCurl, badge, button, card, empty, facts, note, problem, search, warning } from "../ui/parts.js";
import { preview, wholePayload } from "../ui/payload.js";

const MAX_ROWS = 200;
const DRAW_INTERVAL_MS = 100;
const CONNECT_AGAIN_MS = 1000;

/** @param {Visit} visit */
export function tailCard(visit) {
  const { session, options } = visit;
  const controls = h("div.actions");
  const body = h("div", empty("Listen to a pattern to see sends, and copies of pushes, as they happen."));
  const retained = h("input", { type: "checkbox", checked: Boolean(options.retained) });
  let listening = new AbortController();

  /** @param {string} text */
  function listen(text) {
    listening.abort();
    listening = new AbortController();
    const typed = splitPatterns(text);
    const patterns = typed.length > 0 ? typed : session.patterns;
    // Not a navigation, which would clear the form beside the tail.
    history.replaceState(null, "", links.bus({ pattern: patterns.join(","), retained: retained.checked ? "true" : undefined }));
    body.replaceChildren(tail({ ...visit, signal: listening.signal }, patterns, retained.checked, controls));
  }

  visit.signal.addEventListener("abort", () => listening.abort());
  if (options.pattern) listen(options.pattern);
  const look = { label: "Pattern", value: options.pattern, placeholder: "Such as line1.>, or empty for all", verb: "Listen" };
  const form = search(look, listen);
  retained.onchange = () => body.querySelector(".tail") && form.requestSubmit();
  return card("Live tail", controls, h("div.padded.listen", form, h("label.check", retained, "Start with the retained values")), body);
}

/**
 * @param {Visit} visit
 * @param {string[]} patterns
 * @param {boolean} retained
 * @param {HTMLElement} controls
 */
function tail({ session, health, signal }, patterns, retained, controls) {
  const losses = h("div.losses", { role: "status" });
  const rows = h("ol.tail");
  const extent = h("div");
  /** Waiting to be drawn. A busy bus costs a row only for what can be shown. @type {(BusMessage | string)[]} */
  const waiting = [];
  let [heard, lost, breaks, paused, status] = [0, 0, 0, false, "connecting"];
  /** The nodes that have been out of reach: what is sent through one is missed, and not counted. @type {Set<string>} */
  const cutOff = new Set();
  /** Those that were out of reach at the last look. @type {string[]} */
  let down = [];
  /** @type {unknown} */
  let failure;

  function draw() {
    if (!paused) rows.prepend(...waiting.splice(0).reverse().map((each) => (typeof each === "string" ? h("li.gap", each) : tailRow(each, session))));
    while (rows.children.length > MAX_ROWS) rows.lastChild?.remove();
    const shown = rows.querySelectorAll("li:not(.gap)").length;
    const trouble = status !== "connected" ? status : health.stale && "no answer";
    const missed = [
      lost > 0 && `${plural(lost, "message")} came too fast, and never reached this page.`,
      breaks > 0 && `The connection broke ${breaks === 1 ? "once" : `${count(breaks)} times`}, and what was sent meanwhile was missed.`,
      cutOff.size > 0 && `What was sent through ${list([...cutOff])} while out of reach was missed.`,
    ].filter(Boolean);
    patch(controls, [
      h("span.muted", `${count(heard)} heard`),
      trouble ? badge(trouble, "warn") : badge(paused ? "paused" : "listening", paused ? "plain" : "good"),
      button(paused ? "Resume" : "Pause", () => (paused = !paused), ".small", "pause"),
      button("Clear", () => rows.replaceChildren(), ".small"),
    ]);
    patch(losses, [failure ? problem(failure) : [], missed.length > 0 && warning(missed.join(" "))]);
    if (heard === 0) patch(extent, !failure && empty(`Nothing has been heard on ${patternList(patterns)} yet.`));
    else patch(extent, note(`Showing ${count(shown)} of the ${count(heard)} heard on ${patternList(patterns)}. Only the latest ${MAX_ROWS} rows are kept.`));
  }
  /** @param {BusMessage | string} entry */
  function add(entry) {
    if (typeof entry !== "string") heard++;
    if (waiting.push(entry) > MAX_ROWS) waiting.shift();
  }
  /** @param {{dropped: number}} gap */
  function onGap({ dropped }) {
    lost += dropped;
    if (dropped === 0) breaks++;
    add(dropped > 0 ? `${plural(dropped, "message")} lost here.` : "Reconnected. Messages may have been missed here.");
  }
  function noteCutOff() {
    const lately = health.down.filter((id) => !down.includes(id));
    down = health.down;
    for (const id of lately) cutOff.add(id);
    if (lately.length > 0) add(`${areDown(lately)}.`);
  }
  /** The client makes a subscription again when it is lost, but not one that could never be made. */
  async function connect() {
    const onStatus = (/** @type {string} */ news) => (status = news);
    // A later failure is what `closed` resolves with.
    const options = { name: "console", retained: retained || undefined, onStatus, onGap, onError: () => {} };
    for (let late = false; ; late = true) {
      try {
        const subscription = await session.client.subscribe(patterns, add, options);
        if (late) add("Connected. What was sent before this was missed.");
        return subscription;
      } catch (error) {
        if (!isTransient(error)) throw error;
        status = "no answer, trying again";
        await pause(CONNECT_AGAIN_MS, signal);
      }
    }
  }
  async function subscribe() {
    const subscription = await connect();
    if (signal.aborted) return subscription.close();
    signal.addEventListener("abort", () => subscription.close());
    const error = await subscription.closed;
    if (error) throw error;
  }

  const drawing = setInterval(draw, DRAW_INTERVAL_MS);
  signal.addEventListener("abort", () => clearInterval(drawing));
  health.addEventListener("change", noteCutOff, { signal });
  session.watch(subscribe()).catch((error) => ([status, failure] = ["stopped", error]));
  draw();
  return h("div", losses, rows, extent, asCurl(patterns.map((pattern) => session.curl({ path: path`/v1/bus/${pattern}`, query: { retained: retained || undefined } }, "-N")).join("\n")));
}

/** @param {string} how */
const removal = (how) => `The retained value ${how === "expired" ? "expired" : `was ${how}`}.`;

/**
 * @param {BusMessage} message
 * @param {Visit["session"]} session
 */
function tailRow(message, session) {
  const { subject, sentAt, by, queuedId, project, scope, hops, meta, entity, priority, origin, retained, removed } = message;
  function open() {
    const dialog = new Dialog(subject);
    dialog.show([
      facts([["Sent", moment(sentAt)], ["By", by], ["Project", project], ["Scope", scope], ["Hops", hops], ["Entity", entity], ["Priority", priority], ["Origin", origin], ...Object.entries(meta)]),
      removed ? h("p", removal(removed)) : wholePayload(message, queuedId ?? subject),
      h("div.actions", session.can("inspect") && queuedId && h("a", { href: links.message(queuedId) }, "Open the message"), button("Close", dialog.close)),
    ]);
  }
  return h(
    "li",
    // A retained value may be days old, which the time of day alone would hide.
    h("time", retained ? seenAt(sentAt) : clock(sentAt)),
    h(
      "div",
      h("button.link.mono", { type: "button", onclick: open }, subject),
      entity && h("code.muted", entity),
      removed ? badge("removed", "warn") : retained ? badge("retained", "delayed") : queuedId && badge("queued", "ready"),
      project !== session.project && badge(`from ${project}`),
    ),
    removed ? h("span.preview.muted", removal(removed)) : preview(message),
  );
}
