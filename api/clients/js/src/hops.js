// Which bus message, if any, the running code is answering. Node.js follows a handler through every await and
// callback. A browser has no means to, so there the count holds until the handler first awaits.

export const MAX_HOPS = 8;

const AsyncLocalStorage = globalThis.process?.getBuiltinModule?.("node:async_hooks").AsyncLocalStorage;
/** @type {import("node:async_hooks").AsyncLocalStorage<number> | undefined} */
const storage = AsyncLocalStorage && new AsyncLocalStorage();
let synchronous = 0;

/** The hops that a message sent now carries. */
export const currentHops = () => storage?.getStore() ?? synchronous;

/**
 * @template T
 * @param {number} hops
 * @param {() => T} run
 */
export function withHops(hops, run) {
  // Once it has been used, the storage slows every promise in the program.
  if (hops === currentHops()) return run();
  if (storage) return storage.run(hops, run);
  const outer = synchronous;
  synchronous = hops;
  try {
    return run();
  } finally {
    synchronous = outer;
  }
}
