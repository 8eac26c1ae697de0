// Finds the queues in which a push would replace messages: by its own `replace`, or because they retain.

/** @import { Policy, Queue } from "../../wire.js" */
/** @import { Get, Session } from "../session.js" */
/** @import { Values } from "../ui/fields.js" */
import { meets } from "../patterns.js";
import { countMessages, summaryCall } from "../scan.js";
import { list, plural } from "../ui/format.js";
import { allBindings } from "./bindings.js";
import { POLICIES } from "./policies.js";

/** Of a push's queues, this many are counted in. */
const QUEUES_COUNTED = 10;

/**
 * @typedef {object} Replacement
 * @property {string} target which messages each such push removes
 * @property {string | undefined} now what it would remove at present, if anything
 */

/**
 * @param {Session} session
 * @param {Get} get
 * @param {string} queueSubject the push's own queue, or one that gets a copy
 * @param {Values} push
 * @returns {Promise<Replacement[]>}
 */
async function replacementIn(session, get, queueSubject, { subject, entity, if_waiting: ifWaiting }) {
  const isCopy = queueSubject !== subject;
  /** @type {Queue | undefined} */
  const queue = session.mayReceiveFrom(queueSubject) ? await get(summaryCall(queueSubject)) : undefined;
  if (queue && ((!isCopy && queue.policy?.copy_only) || (!queue.retain && ifWaiting !== "replace"))) return [];
  // In a queue that retains, a copy with no entity has its origin as one.
  const name = entity || (isCopy ? subject : undefined);
  const target = name ? `entity “${name}” in ${queueSubject}` : `the retained value with no entity in ${queueSubject}`;
  if (!queue) return [{ target, now: `${name ? "the messages of " : ""}${target}, which this token may not count` }];

  const counts = name ? await countMessages(get, queueSubject, { entity: name }) : queue;
  const states = /** @type {const} */ (["ready", "delayed", "dead"]).filter((state) => counts[state] > 0);
  if (states.length === 0) return [{ target, now: undefined }];
  if (!name) return [{ target, now: `${target}, if there is one` }];
  // Elsewhere, a copy replaces only the copies that have its origin.
  const bound = isCopy && !queue.retain ? "up to " : "";
  return [{ target, now: `${bound}${list(states.map((state) => plural(counts[state], `${state} message`)))} of ${target}` }];
}

/**
 * @param {Session} session
 * @param {Values} push its subject, entity and if_waiting
 * @returns {Promise<Replacement[]>}
 */
export async function findReplacements(session, push) {
  /** @type {Get} */
  const get = (call) => session.call(call);
  const replaces = push.if_waiting === "replace";
  // The server refuses such a push, and says why.
  if (replaces && !push.entity) return [];
  /** @type {{policies: Policy[]}} */
  const { policies } = await get(POLICIES);
  const retaining = policies.filter(({ retain }) => retain).map(({ pattern }) => String(pattern));
  if (!replaces && retaining.length === 0) return [];

  const copiedTo = (await allBindings(get)).filter(({ from }) => meets(from, push.subject)).map(({ subject }) => subject);
  const queues = [...new Set([push.subject, ...copiedTo])].filter((subject) => replaces || meets(retaining, subject));
  const found = await Promise.all(queues.slice(0, QUEUES_COUNTED).map((subject) => replacementIn(session, get, subject, push)));
  const rest = `its like in ${plural(queues.length - QUEUES_COUNTED, "more queue")}`;
  return [...found.flat(), ...(queues.length > QUEUES_COUNTED ? [{ target: rest, now: rest }] : [])];
}

/**
 * Makes a check that throws a warning the first time that it is given, so that acting takes a second press.
 * @returns {(warning: string | false) => void}
 */
export function warnOnce() {
  /** @type {string | undefined} */
  let told;
  return (warning) => {
    if (!warning || warning === told) return;
    told = warning;
    throw new Error(warning);
  };
}
