// Why a queue's ready messages are not handed out. The server gives the reasons.

/** @import { Message, Queue } from "../../wire.js" */
/** @import { Child } from "../ui/dom.js" */
import { h } from "../ui/dom.js";
import { count, plural } from "../ui/format.js";
import { badge } from "../ui/parts.js";
import { commaSeparated, entityLink } from "./references.js";

const ENTITIES_NAMED = 5;

/**
 * @param {string} title
 * @param {Child} text
 */
export const hold = (title, text) => h("p", { "data-key": title }, h("strong", `${title}.`), " ", text);

/** For each reason in `held_by`: its title, its badge in a list, and what it means. @type {Record<string, [string, string, (queue: Queue) => string]>} */
const REASONS = {
  paused: ["Paused", "paused", () => "Nothing is handed out until an admin resumes this queue. Pushes and expiry go on."],
  rate: ["Limited by rate", "rate", ({ policy }) => `Its policy hands out at most ${policy?.rate}.`],
  max_locked: ["Limited by max locked", "max locked", ({ policy, locked }) => `Its policy allows ${plural(Number(policy?.max_locked), "locked message")}, and it has ${count(locked)}.`],
  ordered: ["Ordered", "ordered", ({ locked, delayed, available }) => `One message goes at a time.${available ? "" : orderedWait(locked, delayed)}`],
  entities: ["Waiting behind entities", "entities", () => "An entity's messages go one at a time, and none goes while one of them is locked or waits for a retry."],
};

/**
 * @param {number} locked
 * @param {number} delayed
 */
function orderedWait(locked, delayed) {
  if (locked > 0) return " The rest wait until the locked one is finished.";
  return delayed > 0 ? " None goes while an earlier one waits for its retry." : "";
}

/**
 * A queue is paused even when it has no ready message to hold back.
 * @param {Queue} queue
 */
const reasonsOf = ({ paused, held_by: heldBy = [] }) => (paused ? ["paused"] : heldBy).filter((reason) => reason in REASONS);

/** @param {Queue} queue */
export function holds(queue) {
  const { ready, available = ready } = queue;
  return [
    reasonsOf(queue).map((reason) => hold(REASONS[reason][0], REASONS[reason][2](queue))),
    available < ready && h("p.muted", `${count(available)} of the ${plural(ready, "ready message")} could be locked now.`),
  ];
}

/**
 * In a list, a limit is marked only while nothing gets past it.
 * @param {Queue} queue
 */
export const holdBadges = (queue) =>
  queue.paused || queue.available === 0 ? reasonsOf(queue).map((reason) => [" ", badge(reason === "paused" ? reason : `held: ${REASONS[reason][1]}`, "warn")]) : [];

/**
 * @param {string} subject
 * @param {Message[]} blocked the messages on the page that wait behind another of their entity
 */
export function blockedEntities(subject, blocked) {
  const entities = [...new Set(blocked.flatMap(({ entity }) => entity ?? []))];
  return (
    entities.length > 0 &&
    h(
      "p.muted",
      `On this page, ${plural(blocked.length, "ready message")} ${blocked.length === 1 ? "waits" : "wait"} behind another of `,
      commaSeparated(entities.slice(0, ENTITIES_NAMED).map((entity) => entityLink(subject, entity))),
      entities.length > ENTITIES_NAMED && ` and ${count(entities.length - ENTITIES_NAMED)} more`,
      ".",
    )
  );
}
