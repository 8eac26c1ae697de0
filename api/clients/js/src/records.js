// Policies, schedules and the like have the API's fields, in this language's spelling: names in camel case, durations in
// milliseconds and times as dates.

import { duration } from "./options.js";

/** @type {Record<string, number>} */
const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATIONS = new Set(["expiry", "default_expiry", "delay", "retry_delay", "max_retry_delay", "max_run", "every"]);
const TIMES = /(^|_)at$|^last_seen$|^locked_until$/;

/** @param {string} text such as 1h30m */
export function toMilliseconds(text) {
  if (text === "never") return Infinity;
  return [...text.matchAll(/([\d.]+)(ms|[smhd])/g)].reduce((sum, [, count, unit]) => sum + Number(count) * UNIT_MS[unit], 0);
}

/**
 * @param {object} wire
 * @returns {any}
 */
export function toRecord(wire) {
  const fields = Object.entries(wire).map(([name, value]) => {
    const camel = name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    if (DURATIONS.has(name)) return [`${camel}Ms`, toMilliseconds(value)];
    if (TIMES.test(name)) return [camel, value && new Date(value)];
    return [camel, value];
  });
  return Object.fromEntries(fields);
}

/**
 * @param {object} record
 * @returns {Record<string, unknown>}
 */
export function toWire(record) {
  const fields = Object.entries(record).map(([name, value]) => [
    name.replace(/Ms$/, "").replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
    name.endsWith("Ms") ? duration(name, value) : value,
  ]);
  return Object.fromEntries(fields);
}

/**
 * Reads one page of a list.
 * @param {import("./transport.js").Transport} transport
 * @param {string} name of the list, in its path and in its answer
 * @param {import("./busq.js").PageOptions} options
 * @param {(wire: any) => unknown} convert
 * @returns {Promise<any>}
 */
export async function readPage(transport, name, { signal, after, ...filters }, convert = toRecord) {
  const page = await transport.call({ method: "GET", path: `/v1/${name}`, query: { ...filters, after: after ?? undefined }, expect: name, signal });
  return { ...toRecord(page), [name]: page[name].map(convert) };
}
