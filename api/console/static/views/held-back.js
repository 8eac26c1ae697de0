// Why a queue's ready messages are not handed out, as far as its policy, its counts and a peek show it.

/** @import { Message, Queue } from "../../wire.js" */
/** @import { Get } from "../session.js" */
/** @import { Child } from "../ui/dom.js" */
import { MAX_PAGE, MIB, scanMessages } from "../scan.js";
import { h } from "../ui/dom.js";
import { count, plural } from "../ui/format.js";
import { commaSeparated, entityLink } from "./references.js";

const ENTITIES_NAMED = 5;
const BUDGET = { messages: MAX_PAGE, bytes: MIB / 2 };

/**
 * @param {string} title
 * @param {Child} text
 */
const hold = (title, text) => h("p", { "data-key": title }, h("strong", `${title}.`), " ", text);

/** @param {Queue} queue */
export function policyHolds({ ready, locked, policy = {} }) {
  const { paused, max_locked: maxLocked, ordered, rate } = policy;
  if (paused) return hold("Paused", "Nothing is handed out until an admin resumes this queue. Pushes and expiry go on.");
  if (ready === 0) return undefined;
  return [
    Number(maxLocked) > 0 && locked >= Number(maxLocked) && hold("At max locked", `Its policy allows ${plural(Number(maxLocked), "locked message")}, and it has ${count(locked)}. The rest wait.`),
    ordered && locked > 0 && hold("Ordered", "The rest wait until the locked message is finished."),
    // The API does not tell how much of the allowance is left.
    rate && hold("Limited by rate", `Its policy hands out at most ${rate}, so ready messages may wait although workers are idle.`),
  ];
}

/** @typedef {{waiting: Message[], whole: boolean}} Blocked without `whole`, more may be waiting than are known */

/**
 * The ready messages on a page whose entity has one that is locked or waits for a retry.
 * @param {Get} get
 * @param {Queue} queue
 * @param {Message[]} page
 * @param {string | undefined} entity the only one on the page, if it is filtered
 * @returns {Promise<Blocked>}
 */
export async function findBlocked(get, queue, page, entity) {
  const ready = page.filter((message) => message.state === "ready" && message.entity);
  const states = /** @type {const} */ (["locked", "delayed"]).filter((state) => ready.length > 0 && queue[state] > 0);
  const scans = await Promise.all(states.map((state) => scanMessages(get, queue, { state, entity }, BUDGET)));
  // A delayed push blocks nothing.
  const blockers = [...page, ...scans.flatMap(({ items }) => items)].filter(({ state, attempts }) => state === "locked" || (state === "delayed" && attempts > 0));
  const busy = new Set(blockers.map((message) => message.entity));
  const blocking = new Set(blockers.map(({ id }) => id));
  return { waiting: ready.filter((message) => busy.has(message.entity) && !blocking.has(message.id)), whole: scans.every(({ whole }) => whole) };
}

/**
 * @param {string} subject
 * @param {Blocked} blocked
 */
export function entityHold(subject, { waiting, whole }) {
  const entities = [...new Set(waiting.map(({ entity }) => String(entity)))];
  return (
    waiting.length > 0 &&
    hold("Waiting behind entities", [
      `On this page, ${whole ? "" : "at least "}${plural(waiting.length, "ready message")} ${waiting.length === 1 ? "waits" : "wait"} behind a locked message or a retry of `,
      commaSeparated(entities.slice(0, ENTITIES_NAMED).map((entity) => entityLink(subject, entity))),
      entities.length > ENTITIES_NAMED && ` and ${count(entities.length - ENTITIES_NAMED)} more`,
      ".",
    ])
  );
}
