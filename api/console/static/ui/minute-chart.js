// A chart of figures by minute. Each minute is a level step, so that one on its own can be seen.

import { SIZE, ceiling, frame } from "./chart.js";
import { svg } from "./dom.js";
import { compact, count, roughSpan, timeUnit } from "./format.js";

const MINUTE_MS = 60_000;
/** A node that has just started gets a chart of this many minutes, so that its first figures can be seen. */
const FEWEST_MINUTES = 10;

/**
 * @typedef {object} Scale
 * @property {string} unit
 * @property {(highest: number) => number} top a round value that is not below the highest
 * @property {(value: number) => string} brief
 * @property {(value: number) => string} exact
 * @property {(values: number[]) => number} overall what the legend gives for the whole chart
 * @property {boolean} zeroIsNone a minute with 0 has no measurement, and is left out
 */

/** @type {Scale} */
export const COUNTS = {
  unit: "per minute",
  top: ceiling,
  brief: compact,
  exact: count,
  overall: (values) => values.reduce((sum, value) => sum + value, 0),
  zeroIsNone: false,
};

/** @param {number} milliseconds */
const timeOrNone = (milliseconds) => (milliseconds > 0 ? roughSpan(milliseconds) : "–");

/** @type {Scale} */
export const TIMES = {
  unit: "by minute",
  top(highest) {
    const [, size] = timeUnit(highest);
    return ceiling(highest / size) * size;
  },
  brief: timeOrNone,
  exact: timeOrNone,
  overall: (values) => Math.max(...values),
  zeroIsNone: true,
};

/**
 * @template {{at: string}} Minute
 * @param {string} title
 * @param {Scale} scale
 * @param {{minutes: Minute[], since: string}} figures the last minute is not over, and nothing is known before `since`
 * @param {[label: string, tone: string, pick: (minute: Minute) => number][]} lines
 */
export function minuteChart(title, scale, { minutes: hour, since }, lines) {
  const known = Math.max(1, hour.filter(({ at }) => Date.parse(at) + MINUTE_MS > Date.parse(since)).length);
  const minutes = hour.slice(-Math.max(known, FEWEST_MINUTES));
  const unknown = minutes.length - known;
  const top = scale.top(Math.max(...lines.flatMap(([, , pick]) => minutes.map(pick))));
  const x = (/** @type {number} */ index) => ((SIZE * index) / minutes.length).toFixed(2);
  const y = (/** @type {number} */ value) => (SIZE * (1 - value / top)).toFixed(2);

  const steps = lines.toReversed().map(([, tone, pick]) => {
    const values = minutes.map(pick);
    // A line that is zero throughout is left out, since it would only hide the others.
    const drawn = (/** @type {number} */ index) => index >= unknown && (values[index] > 0 || (!scale.zeroIsNone && values.some(Boolean)));
    const outline = values.map((value, index) => {
      const from = drawn(index - 1) ? values[index - 1] : value;
      return drawn(index) ? `M${x(index)},${y(from)}V${y(value)}H${x(index + 1)}` : "";
    });
    const area = values.map((value, index) => (value > 0 ? `M${x(index)},${SIZE}V${y(value)}H${x(index + 1)}V${SIZE}Z` : ""));
    return svg(
      "g",
      { "data-tone": tone },
      svg("path.area", { d: area.join("") }),
      svg("path.line", { d: outline.slice(0, -1).join("") }),
      svg("path.line.unfinished", { d: outline.at(-1) }),
    );
  });

  /** @type {(minute: Minute, index: number) => Element} */
  const tooltip = (minute, index) => {
    const time = new Date(minute.at).toLocaleTimeString("en-GB", { timeStyle: "short" });
    const values = index < unknown ? ["before this node started"] : lines.map(([label, , pick]) => `${label} ${scale.exact(pick(minute))}`);
    const text = [index === minutes.length - 1 ? `${time}, so far` : time, ...values].join("\n");
    return svg("rect.minute", { x: x(index), width: x(1), height: SIZE }, svg("title", text));
  };

  return frame(title, scale.unit, {
    legend: lines.map(([label, tone, pick]) => [label, tone, scale.brief(scale.overall(minutes.map(pick)))]),
    scale: [scale.brief(top), scale.brief(top / 2), "0"],
    start: `${roughSpan(minutes.length * MINUTE_MS)} ago`,
    shapes: [svg("path.unknown", { d: `M0,0H${x(unknown)}V${SIZE}H0Z` }), steps, minutes.map(tooltip)],
  });
}
