// How one view names what another shows.

/** @import { Content } from "../../wire.js" */
/** @import { Child } from "../ui/dom.js" */
import { links } from "../links.js";
import { h } from "../ui/dom.js";

/** @param {string} subject */
export const queueLink = (subject) => h("a.mono", { href: links.queue(subject) }, subject);

/** @param {string} pattern */
export const patternLink = (pattern) => h("a.mono", { href: links.queues({ pattern }) }, pattern);

/** @param {string} id */
export const messageLink = (id) => h("a.mono", { href: links.message(id) }, id);

/** @param {Child[]} items */
export const commaSeparated = (items) => items.map((item, index) => [index > 0 && ", ", item]);

/**
 * @param {string} subject
 * @param {string} entity
 */
export const entityLink = (subject, entity) => h("a.mono", { href: links.queue(subject, { entity }) }, entity);

/**
 * A line, under a message's payload in a list, with the options that it has.
 * @param {Content & {subject: string, first_id?: string, if_waiting?: string, parent?: unknown}} message
 */
export function traits({ subject, entity, if_waiting: ifWaiting, priority, origin, first_id: firstId, parent }) {
  const all = [
    entity && h("span", "entity ", entityLink(subject, entity)),
    ifWaiting && h("span", `if waiting, ${ifWaiting}`),
    priority && h("span", `priority ${priority}`),
    origin && h("span", "origin ", queueLink(origin)),
    typeof parent === "string" && h("span", "child of ", messageLink(parent)),
    firstId && h("span", "first id ", messageLink(firstId)),
  ].filter(Boolean);
  return all.length > 0 && h("small.traits", all);
}
