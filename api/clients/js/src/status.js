// Following a job from its push to its end, and cancelling it.

/** @import * as api from "./busq.js" */
/** @import { Transport } from "./transport.js" */
import { isTransient } from "./errors.js";
import { checkId, checkOptions } from "./options.js";
import { pause } from "./signals.js";
import { inBrowser } from "./tab.js";
import { LONG_POLL_MS, MAX_BACKOFF_MS } from "./transport.js";

/** A browser has six connections to a host, so a page that held one for each job would soon make no other call. */
const BROWSER_POLL_INTERVAL_MS = 500;
const UNFINISHED_STATES = ["ready", "delayed", "locked"];

/**
 * @param {any} wire
 * @returns {api.JobStatus}
 */
const toStatus = (wire) => ({ ...wire, finished: !UNFINISHED_STATES.includes(wire.state) });

/**
 * @param {Transport} transport
 * @param {string} id
 * @param {api.StatusOptions} options
 */
export async function status(transport, id, options = {}) {
  checkOptions(options, "after waitMs signal");
  const { after, ...terms } = options;
  return toStatus(await transport.call({ method: "GET", path: `/v1/messages/${checkId(id)}/status`, query: { after }, expect: "cursor", ...terms }));
}

/**
 * @param {Transport} transport
 * @param {string} id
 * @param {api.CallOptions} options
 */
export async function* follow(transport, id, options = {}) {
  checkOptions(options, "signal");
  const { signal } = options;
  let last = await status(transport, id, { signal });
  yield last;
  while (!last.finished) {
    last = await nextStatus(transport, id, last.cursor, signal);
    yield last;
  }
}

/**
 * Waits for a change, through any outage.
 * @param {Transport} transport
 * @param {string} id
 * @param {string} after
 * @param {AbortSignal | undefined} signal
 */
async function nextStatus(transport, id, after, signal) {
  for (;;) {
    if (inBrowser()) await pause(BROWSER_POLL_INTERVAL_MS, signal);
    try {
      const next = await status(transport, id, { after, waitMs: inBrowser() ? 0 : LONG_POLL_MS, signal });
      if (next.cursor !== after) return next;
    } catch (error) {
      if (!isTransient(error)) throw error;
      await pause(MAX_BACKOFF_MS, signal);
    }
  }
}

/**
 * @param {Transport} transport
 * @param {string} id
 * @param {api.CallOptions} options
 */
export async function cancel(transport, id, options = {}) {
  checkOptions(options, "signal");
  return toStatus(await transport.call({ method: "POST", path: `/v1/messages/${checkId(id)}/cancel`, expect: "cursor", ...options }));
}
