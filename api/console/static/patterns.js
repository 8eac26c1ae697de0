// What patterns have in common. A token may receive from several, and the API lists under one at a time.

/**
 * The pattern of the subjects that match both, if any do.
 * @param {string} first
 * @param {string} second
 */
export function intersect(first, second) {
  const [a, b] = [first.split("."), second.split(".")];
  const common = [];
  for (let i = 0; i < Math.min(a.length, b.length); i++) {
    if (b[i] === ">" && i === b.length - 1) return [...common, ...a.slice(i)].join(".");
    if (a[i] === ">" && i === a.length - 1) return [...common, ...b.slice(i)].join(".");
    if (a[i] !== b[i] && a[i] !== "*" && b[i] !== "*") return undefined;
    common.push(a[i] === "*" ? b[i] : a[i]);
  }
  return a.length === b.length ? common.join(".") : undefined;
}

/**
 * The patterns that cover as much of `wanted` as is allowed. None lies inside another.
 * @param {string} wanted
 * @param {string[]} allowed
 */
export function narrow(wanted, allowed) {
  const common = [...new Set(allowed.flatMap((each) => intersect(wanted, each) ?? []))];
  return common.filter((inner) => !common.some((outer) => outer !== inner && intersect(inner, outer) === inner));
}

/**
 * Whether some subject matches both `wanted` and one of the patterns.
 * @param {string[]} patterns
 * @param {string} wanted
 */
export const meets = (patterns, wanted) => patterns.some((each) => intersect(each, wanted) !== undefined);

/**
 * Whether `wanted` lies wholly within one of the patterns.
 * @param {string[]} patterns
 * @param {string} wanted
 */
export const covers = (patterns, wanted) => patterns.some((each) => intersect(each, wanted) === wanted);

/** @param {string[]} patterns */
export const overlap = (patterns) => patterns.some((first, index) => meets(patterns.slice(index + 1), first));

/** @param {string} text patterns, with commas or spaces between */
export const splitPatterns = (text) => text.split(/[\s,]+/).filter(Boolean);
