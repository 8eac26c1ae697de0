/**
 * Each signal gets one listener for all its callbacks, since Node.js warns of a leak at the eleventh.
 * @type {WeakMap<AbortSignal, Set<(reason: unknown) => void>>}
 */
const callbacksBySignal = new WeakMap();

const doNothing = () => {};

/** @param {Event} event */
function callAll({ target }) {
  const signal = /** @type {AbortSignal} */ (target);
  for (const callback of callbacksBySignal.get(signal) ?? []) callback(signal.reason);
}

/**
 * Calls back when the signal aborts, or at once if it has.
 * @param {AbortSignal | undefined} signal
 * @param {(reason: unknown) => void} callback
 * @returns {() => void} stops listening
 */
export function onAbort(signal, callback) {
  if (signal?.aborted) callback(signal.reason);
  if (!signal || signal.aborted) return doNothing;
  const callbacks = callbacksBySignal.get(signal) ?? new Set();
  if (callbacks.size === 0) {
    callbacksBySignal.set(signal, callbacks);
    signal.addEventListener("abort", callAll);
  }
  callbacks.add(callback);
  return () => {
    callbacks.delete(callback);
    if (callbacks.size === 0) signal.removeEventListener("abort", callAll);
  };
}

/** A timer that is set for longer fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * Waits, but not past the abort of any of the signals.
 * @param {number} milliseconds
 * @param {...(AbortSignal | undefined)} signals
 */
export async function pause(milliseconds, ...signals) {
  let timer;
  /** @type {(() => void)[]} */
  let listeners = [];
  await new Promise((resolve) => {
    timer = setTimeout(resolve, Math.min(milliseconds, MAX_TIMER_MS));
    listeners = signals.map((signal) => onAbort(signal, resolve));
  });
  clearTimeout(timer);
  for (const stopListening of listeners) stopListening();
}
