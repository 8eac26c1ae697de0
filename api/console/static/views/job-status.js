// How far a job has come: its state, its progress and the count of its children.

/** @import { ChildCounts, Message, Status } from "../../wire.js" */
import { h, svg } from "../ui/dom.js";
import { count, plural } from "../ui/format.js";
import { badge } from "../ui/parts.js";

/** A stored message's state is its own tone. @type {Record<string, string>} */
const ENDED_TONES = { done: "good", cancelled: "warn", expired: "warn", moved: "plain", removed: "plain" };

/**
 * The API counts a parent that waits as delayed. Unlike any other delayed message, it has no time to become ready.
 * @param {Message | Status} job
 */
const waitsForChildren = (job) => job.state === "delayed" && job.children !== undefined && !("ready_at" in job);

/** @param {Message | Status} job */
export function stateBadge(job) {
  if ("cancelling" in job) return badge("cancelling", "warn");
  return badge(waitsForChildren(job) ? "waiting for children" : job.state, ENDED_TONES[job.state] ?? job.state);
}

/** @param {ChildCounts} children */
export function childrenPhrase({ total, done, failed }) {
  if (total === 0) return "no child yet";
  return `${count(done)} of ${plural(total, "child", "children")} done${failed > 0 ? `, ${count(failed)} failed` : ""}`;
}

/** @param {Message | Status} job */
export function childrenLine(job) {
  if (!job.children) return undefined;
  const { total, done, failed } = job.children;
  const wantsMore = waitsForChildren(job) && done + failed === total;
  const shares = svg(
    "svg.shares",
    { viewBox: `0 0 ${Math.max(total, 1)} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("rect", { "data-tone": "good", width: done, height: 1 }),
    svg("rect", { "data-tone": "bad", x: done, width: failed, height: 1 }),
  );
  return h("div.measure", { "data-key": "children" }, h("span", "Children"), h("p", childrenPhrase(job.children), wantsMore && "; it waits for more to be added"), shares);
}

/**
 * Progress is the worker's own JSON. It gets a bar only if it says what the whole is.
 * @param {any} progress
 */
export function progressBar(progress) {
  const [value, max] = typeof progress?.percent === "number" ? [progress.percent, 100] : [progress?.done, progress?.total];
  return Number.isFinite(value) && Number.isFinite(max) && max > 0 && h("progress.use", { value, max, "data-tone": "ready", "aria-label": "Progress" });
}

/** @param {Message | Status} job */
export const progressLine = ({ progress, rawProgress }) =>
  rawProgress !== undefined && h("div.measure", { "data-key": "progress" }, h("span", "Progress"), h("code", rawProgress), progressBar(progress));
