// Keeps parts of the page up to date.

/** @import { Child } from "./dom.js" */
import { h, patch } from "./dom.js";
import { problem } from "./parts.js";

const REFRESH_MS = 2000;
/** A hidden tab still looks now and then, for the sake of the alarm in its title. */
const HIDDEN_INTERVAL_MS = 15_000;

/**
 * Runs a step now and after each interval, never two at once, until the signal aborts.
 * @param {number} intervalMs
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} step
 * @returns {() => void} asks for a step without delay
 */
export function repeat(intervalMs, signal, step) {
  let due = false;
  let wake = () => {};
  const hurry = () => {
    due = true;
    wake();
  };
  document.addEventListener("visibilitychange", hurry, { signal });
  void (async () => {
    while (!signal.aborted) {
      due = false;
      await step();
      if (due) continue;
      await new Promise((resolve) => {
        wake = () => resolve(undefined);
        setTimeout(wake, document.hidden ? HIDDEN_INTERVAL_MS : intervalMs);
      });
    }
  })();
  return hurry;
}

/**
 * A region that loads and draws itself again and again. When a load fails it says why, and dims what it last had.
 * @template Data
 * @param {AbortSignal} signal
 * @param {{load: () => Promise<Data>, draw: (data: Data) => Child, paused?: () => boolean}} how
 */
export function live(signal, { load, draw, paused = () => false }) {
  const trouble = h("div.trouble");
  const body = h("div.stack", h("p.loading", "Loading…"));
  /** @type {Data | undefined} */
  let data;
  const redraw = () => patch(body, data && draw(data));
  const refresh = repeat(REFRESH_MS, signal, async () => {
    if (paused()) return;
    try {
      const loaded = await load();
      if (paused()) return;
      data = loaded;
      patch(trouble, []);
    } catch (error) {
      patch(trouble, problem(error));
    }
    redraw();
  });
  return { element: h("div.live", trouble, body), refresh, redraw };
}
