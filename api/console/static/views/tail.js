// The bus's live tail. Its rows scroll away, so whatever it has missed is also counted above them.

/** @import { Visit } from "../main.js" */
/** @import { BusMessage } from "../js/src/busq.js" */
import { areDown } from "../health.js";
import { links } from "../links.js";
import { splitPatterns } from "../patterns.js";
import { path } from "../session.js";
import { Dialog } from "../ui/dialog.js";
import { h, patch } from "../ui/dom.js";
import { clock, count, list, patternList, plural } from "../ui/format.js";
import { asCurl, badge, button, card, copyable, empty, facts, note, preview, problem, search, warning } from "../ui/parts.js";

const MAX_ROWS = 200;
const DRAW_INTERVAL_MS = 100;

/** @param {Visit} visit */
export function tailCard(visit) {
  const { session, options } = visit;
  const controls = h("div.actions");
  const body = h("div", empty("Listen to a pattern to see sends, and copies of pushes, as they happen."));
  let listening = new AbortController();

  /** @param {string} text */
  function listen(text) {
    listening.abort();
    listening = new AbortController();
    // For a token that may hear nothing, the server's refusal of everything says so.
    const patterns = [splitPatterns(text), session.patterns].find(({ length }) => length > 0) ?? [">"];
    // Not a navigation, which would clear the form beside the tail.
    history.replaceState(null, "", links.bus(patterns.join(",")));
    body.replaceChildren(tail({ ...visit, signal: listening.signal }, patterns, controls));
  }

  visit.signal.addEventListener("abort", () => listening.abort());
  if (options.pattern) listen(options.pattern);
  const look = { label: "Pattern", value: options.pattern, placeholder: "Such as line1.>, or empty for all", verb: "Listen" };
  return card("Live tail", controls, h("div.padded", search(look, listen)), body);
}

/**
 * @param {Visit} visit
 * @param {string[]} patterns
 * @param {HTMLElement} controls
 */
function tail({ session, health, signal }, patterns, controls) {
  const losses = h("div.losses", { role: "status" });
  const rows = h("ol.tail");
  const extent = h("div");
  /** Waiting to be drawn. A busy bus costs a row only for what can be shown. @type {(BusMessage | string)[]} */
  const waiting = [];
  let [heard, lost, breaks, paused, status] = [0, 0, 0, false, "connecting"];
  /** The nodes that have been out of reach: what is sent through one is missed, and not counted. @type {Set<string>} */
  const cutOff = new Set();
  /** @type {unknown} */
  let failure;

  function draw() {
    if (!paused) rows.prepend(...waiting.splice(0).reverse().map((each) => (typeof each === "string" ? h("li.gap", each) : tailRow(each, session.project))));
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
    const lately = health.down.filter((id) => !cutOff.has(id));
    for (const id of lately) cutOff.add(id);
    if (lately.length > 0) add(`${areDown(lately)}.`);
  }
  async function subscribe() {
    const onStatus = (/** @type {string} */ news) => (status = news);
    // Its failure is also what `closed` resolves with.
    const subscription = await session.client.subscribe(patterns, add, { name: "console", onStatus, onGap, onError: () => {} });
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
  return h("div", losses, rows, extent, asCurl(patterns.map((pattern) => session.curl({ path: path`/v1/bus/${pattern}` }, "-N")).join("\n")));
}

/**
 * @param {BusMessage} message
 * @param {string} ownProject
 */
function tailRow(message, ownProject) {
  const { subject, raw, sentAt, queuedId, project, scope, hops, meta } = message;
  function open() {
    const dialog = new Dialog(subject);
    dialog.show([
      facts([["Sent", clock(sentAt)], ["Project", project], ["Scope", scope], ["Hops", hops], ...Object.entries(meta)]),
      h("div.payload", copyable(raw, "the payload")),
      h("div.actions", button("Close", dialog.close)),
    ]);
  }
  return h(
    "li",
    h("time", clock(sentAt)),
    h("div", h("button.link.mono", { type: "button", onclick: open }, subject), queuedId && badge("queued", "ready"), project !== ownProject && badge(`from ${project}`)),
    preview(raw),
  );
}
