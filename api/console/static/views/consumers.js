// Who consumes a queue, and whether they are still at it.

/** @import { Consumer, Queue } from "../../wire.js" */
/** @import { Scan } from "../scan.js" */
/** @import { Get } from "../session.js" */
import { meets } from "../patterns.js";
import { MAX_PAGE, scan } from "../scan.js";
import { h } from "../ui/dom.js";
import { age, count, millisecondsUntil, plural } from "../ui/format.js";
import { badge, when } from "../ui/parts.js";
import { hold } from "./held-back.js";

/** A consumer that called this recently is taken to be between two calls. */
const RECENT_MS = 10_000;

/**
 * @param {Get} get
 * @param {string} pattern
 * @returns {Promise<Scan<Consumer>>}
 */
export const listConsumers = (get, pattern) => scan(get, { path: "/v1/consumers", query: { pattern } }, "consumers", MAX_PAGE);

/** @param {Consumer} consumer */
const isActive = ({ waiting, locked_until: lockedUntil, last_seen: lastSeen }) =>
  waiting > 0 || Boolean(lockedUntil) || -millisecondsUntil(String(lastSeen)) < RECENT_MS;

/**
 * A retained value is meant to stay, and a paused queue is marked as that.
 * @param {Queue} queue
 * @param {Scan<Consumer>} consumers
 */
export const lacksConsumer = ({ subject, ready, paused, retain }, { items, whole }) =>
  whole && ready > 0 && !paused && !retain && !items.some((consumer) => isActive(consumer) && meets([consumer.pattern], subject));

/**
 * @param {Queue} queue
 * @param {Scan<Consumer>} consumers
 */
export function consumerHold(queue, consumers) {
  if (!lacksConsumer(queue, consumers)) return undefined;
  if (queue.locked === 0) return hold("Nobody is consuming", "No worker is waiting for a message, holds one, or has just called.");
  // A new leader does not know who holds the locks that its predecessor gave.
  return hold("No consumer is known to be working", `${count(queue.locked)} locked, but no worker is waiting or has just called.`);
}

/** @param {Consumer} consumer */
function standing(consumer) {
  const { waiting, locked_until: lockedUntil, last_seen: lastSeen } = consumer;
  if (waiting > 0) return badge(`${plural(waiting, "call")} waiting`, "good");
  if (lockedUntil) return [badge("working", "good"), h("span.muted", " lease ends ", when(lockedUntil))];
  return isActive(consumer) ? [badge("just called"), " ", h("span.muted", when(lastSeen))] : badge(`silent for ${age(String(lastSeen))}`, "warn");
}

/** `busq link NAME` gives its locks this prefix and its name as their consumer. */
const LINK_PREFIX = "link.";

/**
 * A consumer chooses its own name, so its token's is shown too.
 * @param {Consumer} consumer
 */
function nameOf({ name, by }) {
  if (!name) return h("strong", by);
  const own = name.startsWith(LINK_PREFIX) ? ["Link ", h("strong", name.slice(LINK_PREFIX.length))] : h("strong", name);
  return [own, h("span.muted", ` (token ${by})`)];
}

/**
 * Those that are active come first.
 * @param {Consumer[]} consumers
 */
export const consumerLines = (consumers) =>
  consumers
    .toSorted((a, b) => Number(isActive(b)) - Number(isActive(a)))
    .map((consumer) => [nameOf(consumer), h("span.muted", " on "), h("code", consumer.pattern), " ", standing(consumer)]);
