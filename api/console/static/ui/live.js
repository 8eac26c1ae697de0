// Keeps parts of the page up to date, and marks them when they are not.

/** @import { Get, Session } from "../session.js" */
/** @import { Child } from "./dom.js" */
import { h, patch } from "./dom.js";
import { seenAt } from "./format.js";
import { button, problem } from "./parts.js";

const REFRESH_MS = 2000;
/** A hidden tab still looks now and then, for the sake of the alarm in its title. */
const HIDDEN_INTERVAL_MS = 15_000;
/** What a region may cost while it stays open. One that costs more is refreshed less often. */
const BYTES_A_SECOND = 50_000;
const CALLS_A_SECOND = 5;
/** How late a refresh may be before what is shown counts as stale. */
const GRACE_MS = 4000;
const MARK_INTERVAL_MS = 1000;

/**
 * Runs a step again and again, never two at once, until the signal aborts.
 * @param {AbortSignal} signal
 * @param {() => Promise<number>} step resolves with the milliseconds until the next
 * @returns {() => void} asks for a step without delay
 */
export function repeat(signal, step) {
  let due = false;
  let wake = () => {};
  const hurry = () => {
    due = true;
    wake();
  };
  document.addEventListener("visibilitychange", () => document.hidden || hurry(), { signal });
  void (async () => {
    while (!signal.aborted) {
      due = false;
      const intervalMs = await step();
      if (due) continue;
      await new Promise((resolve) => {
        wake = () => resolve(undefined);
        setTimeout(wake, Math.max(intervalMs, document.hidden ? HIDDEN_INTERVAL_MS : 0));
      });
    }
  })();
  return hurry;
}

/**
 * A region that loads and draws itself again and again. When a load fails or is late, it dims what it last had.
 *
 * A view places both `element` and `mark`, which says how fresh the region is. `slot` shows the same data somewhere
 * else. None of the three may be put inside something that is itself redrawn.
 * @template Data
 * @param {{session: Session, signal: AbortSignal}} visit
 * @param {{load: (get: Get) => Promise<Data>, draw: (data: Data) => Child, paused?: () => boolean}} how
 */
export function live({ session, signal }, { load, draw, paused = () => false }) {
  const trouble = h("div.trouble");
  const body = h("div.stack", h("p.loading", "Loading…"));
  const mark = h("span.freshness");
  /** @type {[HTMLElement, (data: Data) => Child][]} */
  const outputs = [[body, draw]];
  /** @type {{data: Data, at: Date, intervalMs: number} | undefined} */
  let last;
  let failed = false;

  function drawMark() {
    if (!last) return;
    const stale = failed || (!paused() && Date.now() - last.at.getTime() > last.intervalMs + GRACE_MS);
    const asOf = `as of ${seenAt(last.at)}`;
    for (const [element] of outputs) element.toggleAttribute("data-stale", stale);
    mark.dataset.tone = stale ? "warn" : paused() || last.intervalMs > REFRESH_MS ? "plain" : "good";
    if (stale) patch(mark, `Stale, ${asOf}`);
    else if (paused()) patch(mark, `Paused, ${asOf}`);
    else patch(mark, last.intervalMs > REFRESH_MS ? [`Refreshed seldom, ${asOf}`, button("Refresh", refresh, ".small")] : "Live");
  }

  function redraw() {
    for (const [element, drawPart] of outputs) patch(element, last && drawPart(last.data));
    drawMark();
  }

  async function meteredLoad() {
    let [calls, bytes] = [0, 0];
    const data = await load(async (call) => {
      const answer = await session.call(call, signal);
      calls++;
      // The client gives each payload twice: parsed, and as its text.
      bytes += JSON.stringify(answer, (name, value) => (name === "payload" ? undefined : value)).length;
      return answer;
    });
    return { data, at: new Date(), intervalMs: Math.max(REFRESH_MS, 1000 * Math.max(bytes / BYTES_A_SECOND, calls / CALLS_A_SECOND)) };
  }

  const refresh = repeat(signal, async () => {
    if (paused()) return REFRESH_MS;
    try {
      const loaded = await meteredLoad();
      if (paused()) return REFRESH_MS;
      [last, failed] = [loaded, false];
      patch(trouble, []);
    } catch (error) {
      failed = true;
      patch(trouble, problem(error));
      if (!last) patch(body, []);
      drawMark();
      return REFRESH_MS;
    }
    redraw();
    return last.intervalMs;
  });
  const marking = setInterval(drawMark, MARK_INTERVAL_MS);
  signal.addEventListener("abort", () => clearInterval(marking));

  /** @param {(data: Data) => Child} drawPart */
  function slot(drawPart) {
    const element = h("div.slot");
    outputs.push([element, drawPart]);
    return element;
  }

  return { element: h("div.live", trouble, body), mark, slot, refresh, redraw };
}
