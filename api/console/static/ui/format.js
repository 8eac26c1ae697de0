const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value */
export const compact = (value) => brief.format(value < 10 ? Math.round(value * 10) / 10 : Math.round(value));

/**
 * @param {number} value
 * @param {string} noun
 * @param {string} [nouns]
 */
export const plural = (value, noun, nouns = `${noun}s`) => `${count(value)} ${value === 1 ? noun : nouns}`;

/** @param {string[]} items */
export const list = (items) => new Intl.ListFormat("en-GB").format(items);

const MAX_PATTERNS_NAMED = 10;

/** @param {string[]} patterns a token may have a hundred */
export const patternList = (patterns) =>
  list(patterns.length > MAX_PATTERNS_NAMED ? [...patterns.slice(0, MAX_PATTERNS_NAMED), plural(patterns.length - MAX_PATTERNS_NAMED, "more pattern")] : patterns);

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, size)) / 10));
  const scaled = size / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${UNITS[power]}`;
}

/**
 * In the largest unit that needs no rounding.
 * @param {number} size
 */
export function exactBytes(size) {
  const power = UNITS.findLastIndex((_, each) => size % 1024 ** each === 0);
  return `${size / 1024 ** power} ${UNITS[power]}`;
}

/**
 * Reads what `bytes` writes, or a bare number. Anything else is NaN.
 * @param {string} text
 */
export function parseBytes(text) {
  const [, number, unit] = /^(\d+(?:\.\d+)?) *([a-z]*)$/i.exec(text) ?? [];
  const power = UNITS.findIndex((each) => each.toLowerCase() === (unit || "B").toLowerCase());
  return power < 0 ? NaN : Math.ceil(Number(number) * 1024 ** power);
}

/** @param {number} milliseconds */
export function span(milliseconds) {
  const seconds = Math.floor(Math.max(0, milliseconds) / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${seconds}s`;
  if (hours === 0) return `${minutes}m ${seconds % 60}s`;
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

const TIME_UNITS = /** @type {const} */ ([["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000], ["ms", 1]]);

/**
 * The largest unit of which a time has at least one, and that unit's milliseconds.
 * @param {number} milliseconds
 */
export const timeUnit = (milliseconds) => TIME_UNITS.find(([, size]) => milliseconds >= size) ?? TIME_UNITS[4];

/**
 * A measured time, to two or three digits.
 * @param {number} milliseconds
 */
export function roughSpan(milliseconds) {
  const [name, size] = timeUnit(milliseconds);
  return compact(milliseconds / size) + name;
}

/** Below this, a difference between two clocks cannot be told from the time that an answer took. */
const MIN_CLOCK_OFFSET_MS = 5000;
let clockOffsetMs = 0;

/**
 * Ages and deadlines are reckoned by the cluster's clock, since the browser's may be wrong.
 * @param {number} time what the cluster's clock has just read
 */
export function followClock(time) {
  const offsetMs = time - Date.now();
  clockOffsetMs = Math.abs(offsetMs) >= MIN_CLOCK_OFFSET_MS ? offsetMs : 0;
}

/** @param {string} time */
export const millisecondsUntil = (time) => Date.parse(time) - Date.now() - clockOffsetMs;

/** @param {string} time */
export const age = (time) => span(-millisecondsUntil(time));

/** @param {string} time */
export function relative(time) {
  const ahead = millisecondsUntil(time);
  return ahead >= 1000 ? `in ${span(ahead)}` : `${span(-ahead)} ago`;
}

/**
 * In the browser's time zone, to the millisecond.
 * @param {Date} time
 */
export const clock = (time) => time.toLocaleTimeString("en-GB", { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 });

/**
 * Every date on the page is written this way.
 * @param {Date} time
 */
const day = (time) => time.toLocaleDateString("en-GB", { dateStyle: "medium" });

/**
 * To the second. A time that is not of today says its day.
 * @param {Date} time
 */
export const seenAt = (time) => (day(time) === day(new Date()) ? "" : `${day(time)}, `) + time.toLocaleTimeString("en-GB");

/** @param {Date} time */
export const moment = (time) => `${day(time)}, ${clock(time)}`;
