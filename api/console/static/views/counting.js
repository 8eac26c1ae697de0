// Counts what an action on a queue, or on one entity in it, would touch. The API's actions take no count, so each
// counts twice: to ask, and just before it acts.

/** @import { Message, Queue, State } from "../../wire.js" */
/** @import { Get } from "../session.js" */
/** @import { Field } from "../ui/fields.js" */
import { MIB, scanMessages, summaryCall } from "../scan.js";
import { count, plural } from "../ui/format.js";
import { STATES, capital, facts, warning } from "../ui/parts.js";

/**
 * @typedef {{subject: string, entity?: string}} Scope
 *
 * @typedef {object} Census
 * @property {Queue} queue
 * @property {Record<State, number>} counts
 * @property {boolean} atLeast there were too many to count
 * @property {Message[]} [messages] all of them, if they were read
 */

/** The most that a dialog reads of a queue. */
export const DIALOG_BUDGET = { messages: 10_000, bytes: 16 * MIB };

/** Without it, a queue that never stops growing could never be acted on. @type {Field} */
export const LATER_FIELD = { name: "later", label: "Go ahead even if more have arrived since they were counted", kind: "checkbox" };

/**
 * @param {Scope} scope
 * @returns {(get: Get) => Promise<Census>}
 */
export const counting = ({ subject, entity }) => async (get) => {
  /** @type {Queue} */
  const queue = await get(summaryCall(subject));
  if (!entity) return { queue, counts: queue, atLeast: false };
  const { items, whole } = await scanMessages(get, queue, { entity }, DIALOG_BUDGET);
  const counts = { ready: 0, locked: 0, delayed: 0, dead: 0 };
  for (const { state } of items) counts[state]++;
  return { queue, counts, atLeast: !whole, messages: whole ? items : undefined };
};

/** @param {Scope} scope */
export const nameOf = ({ subject, entity }) => (entity ? `entity “${entity}” in ${subject}` : subject);

/**
 * @param {Census} census
 * @param {string} state or "all"
 */
export const countIn = ({ counts }, state) => STATES.filter((each) => state === each || state === "all").reduce((sum, each) => sum + counts[each], 0);

/**
 * @param {number} number
 * @param {string} state or "all"
 */
export const messagesIn = (number, state) => plural(number, state === "all" ? "message" : `${state} message`);

/** @param {Census} census */
export const censusFacts = ({ counts, atLeast }) => facts(STATES.map((each) => [capital(each), `${count(counts[each])}${atLeast ? " or more" : ""}`]));

/**
 * The field that chooses a state. With rows ticked it starts empty, since the user may have meant only those.
 * @param {State[]} states
 * @param {{state: State | undefined, ticked: number}} view the state on show, and how many rows are ticked
 * @returns {Field}
 */
export function stateField(states, { state, ticked }) {
  return { name: "state", label: "State", value: ticked > 0 ? undefined : state, choices: ["", ...states, "all"].map((each) => [each, each ? capital(each) : "Choose…"]) };
}

/**
 * @param {string} action
 * @param {number} ticked
 * @param {string} [advice]
 */
export const ignoresTicks = (action, ticked, advice = "") => ticked > 0 && warning(`A ${action} ignores the ${plural(ticked, "row")} that you ticked. ${advice}`);

/** @param {number} counted */
export const whereCounted = (counted) => `where ${count(counted)} had been counted a moment before`;
