/**
 * Calls back when any of the signals aborts. AbortSignal.any would do, but in Node.js 20 it leaks on a signal that
 * lives long.
 * @param {(AbortSignal | undefined)[]} signals
 * @param {(reason: unknown) => void} callback
 * @returns {() => void} stops listening
 */
export function onAbort(signals, callback) {
  const listener = () => callback(signals.find((signal) => signal?.aborted)?.reason);
  if (signals.some((signal) => signal?.aborted)) listener();
  for (const signal of signals) signal?.addEventListener("abort", listener);
  return () => signals.forEach((signal) => signal?.removeEventListener("abort", listener));
}

/**
 * Waits, but not past the signal's abort.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 */
export async function pause(milliseconds, signal) {
  let timer;
  let stopListening = () => {};
  await new Promise((resolve) => {
    timer = setTimeout(resolve, milliseconds);
    stopListening = onAbort([signal], resolve);
  });
  clearTimeout(timer);
  stopListening();
}
