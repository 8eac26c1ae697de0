// A line chart of the last minutes.

/** @import { Child } from "./dom.js" */
import { h, svg } from "./dom.js";
import { compact, span } from "./format.js";

/** The window starts short, so that a chart says something at once, and grows with what has been seen. */
const MIN_WINDOW_MS = 30_000;
const MAX_WINDOW_MS = 300_000;
/** Samples further apart than this are not joined: nobody was looking. */
const MAX_STEP_MS = 20_000;
/** The legend gives no figure that is older than this. */
const CURRENT_MS = 6000;
export const SIZE = 100;

/**
 * @template {string} Name
 * @typedef {{at: number, values: Record<Name, number>}} Sample
 */

/**
 * @template {string} Name
 * @param {Sample<Name>[]} samples
 * @param {Record<Name, number>} values
 */
export function record(samples, values) {
  const at = performance.now();
  samples.push({ at, values });
  while (samples[0].at < at - MAX_WINDOW_MS) samples.shift();
}

/**
 * A round number, with a round half, that is not below the value.
 * @param {number} value
 */
export function ceiling(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return magnitude * ([1, 2, 4, 6, 8].find((step) => step * magnitude >= Math.max(value, 2)) ?? 10);
}

/**
 * @template {string} Name
 * @param {string} title
 * @param {string} unit
 * @param {Sample<Name>[]} samples
 * @param {[label: string, tone: string, pick: (values: Record<Name, number>) => number][]} lines
 */
export function chart(title, unit, samples, lines) {
  const last = samples.findLast(({ at }) => performance.now() - at < CURRENT_MS);
  const end = last?.at ?? performance.now();
  const windowMs = Math.max(MIN_WINDOW_MS, end - (samples[0]?.at ?? end));
  const top = ceiling(Math.max(0, ...samples.flatMap(({ values }) => lines.map(([, , pick]) => pick(values)))));

  /** @type {Sample<Name>[][]} */
  const runs = [];
  for (const [index, sample] of samples.entries()) {
    if (index === 0 || sample.at - samples[index - 1].at > MAX_STEP_MS) runs.push([]);
    runs[runs.length - 1].push(sample);
  }
  const x = (/** @type {Sample<Name>} */ { at }) => (SIZE * (1 - (end - at) / windowMs)).toFixed(2);
  const shapes = lines.toReversed().map(([, tone, pick]) => {
    const traces = runs.map((run) => run.map((sample) => `${x(sample)},${(SIZE * (1 - pick(sample.values) / top)).toFixed(2)}`).join(" "));
    const areas = runs.map((run, index) => `M${x(run[0])},${SIZE} ${traces[index]} V${SIZE} Z`);
    return svg("g", { "data-tone": tone }, svg("path.area", { d: areas.join("") }), svg("path.line", { d: traces.map((trace) => `M${trace}`).join("") }));
  });

  return frame(title, unit, {
    legend: lines.map(([label, tone, pick]) => [label, tone, last ? compact(pick(last.values)) : "–"]),
    scale: [top, top / 2, 0].map(compact),
    start: `${span(windowMs)} ago`,
    shapes,
  });
}

/**
 * The card around a chart's shapes, which are drawn in a square of SIZE.
 * @param {string} title
 * @param {string} unit
 * @param {{legend: [label: string, tone: string, value: string][], scale: string[], start: string, shapes: Child}} parts
 *   `scale` labels the top, the middle and the bottom, and `start` the left edge
 */
export function frame(title, unit, { legend, scale, start, shapes }) {
  const grid = svg("path.grid", { d: [0, SIZE / 2, SIZE].map((y) => `M0,${y}H${SIZE}`).join("") });
  return h(
    "section.card.chart",
    { "aria-label": title },
    h("header", h("h2", title), h("span.muted", unit)),
    h("ul.legend", legend.map(([label, tone, value]) => h("li", { "data-tone": tone }, label, h("strong", value)))),
    h(
      "div.plot",
      { "aria-hidden": "true" },
      h("div.y", scale.map((label) => h("span", label))),
      svg("svg", { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none" }, grid, shapes),
      h("div.x", h("span", start), h("span", "now")),
    ),
  );
}
