// What the dialogs that act on many messages share. The server counts them, and gives the position of that count. The
// action names the position as `as_of`, so it leaves whatever has arrived or changed its state since.

/** @import { Count, State } from "../../wire.js" */
/** @import { Get } from "../session.js" */
/** @import { Field, Values } from "../ui/fields.js" */
import { countMessages } from "../scan.js";
import { count, plural } from "../ui/format.js";
import { STATES, capital, facts, warning } from "../ui/parts.js";

/** @typedef {{subject: string, entity?: string, reason?: string}} Scope with a reason, only the dead are in it */

/** Without it, messages that workers keep retrying could never be acted on. @type {Field} */
export const LATER_FIELD = { name: "later", label: "Also those that have arrived or changed since they were counted", kind: "checkbox" };

/**
 * @param {Get} get
 * @param {Scope} scope
 * @param {{since?: string, until?: string}} [pushed]
 */
export const countScope = (get, { subject, entity, reason }, pushed) =>
  countMessages(get, subject, { state: reason === undefined ? undefined : "dead", entity, reason, ...pushed });

/**
 * The options that confine an action to a scope, and to what was counted in it.
 * @param {Scope} scope
 * @param {string | undefined} asOf
 * @param {Values} values
 */
export const confinedTo = ({ entity, reason }, asOf, { later }) => ({ entity, reason, as_of: later ? undefined : asOf });

/** @param {string} reason */
export const reasonPhrase = (reason) => (reason ? `the reason “${reason}”` : "no reason");

/** @param {Scope} scope */
export const nameOf = ({ subject, entity, reason }) =>
  (entity ? `entity “${entity}” in ${subject}` : subject) + (reason === undefined ? "" : `, with ${reasonPhrase(reason)}`);

/**
 * @param {Record<State, number>} counts
 * @param {string} state or "all"
 */
export const countIn = (counts, state) => STATES.filter((each) => state === each || state === "all").reduce((sum, each) => sum + counts[each], 0);

/**
 * @param {number} number
 * @param {string} state or "all"
 */
export const messagesIn = (number, state) => plural(number, state === "all" ? "message" : `${state} message`);

/**
 * @param {Scope} scope
 * @param {Count} counts
 */
export const countFacts = ({ reason }, counts) => reason === undefined && facts(STATES.map((each) => [capital(each), count(counts[each])]));

/**
 * The field that chooses a state. With rows ticked it starts empty, since the user may have meant only those.
 * @param {Scope} scope
 * @param {State[]} states
 * @param {{state: State | undefined, ticked: number}} view the state on show, and how many rows are ticked
 * @returns {Field}
 */
export function stateField({ reason }, states, { state, ticked }) {
  const choices = reason === undefined ? ["", ...states, "all"] : ["", "dead"];
  return { name: "state", label: "State", value: ticked > 0 ? undefined : state, choices: choices.map((each) => [each, each ? capital(each) : "Choose…"]) };
}

/**
 * @param {string} action
 * @param {number} ticked
 * @param {string} [advice]
 */
export const ignoresTicks = (action, ticked, advice = "") => ticked > 0 && warning(`A ${action} ignores the ${plural(ticked, "row")} that you ticked. ${advice}`);

/**
 * Why an action reached another number of messages than was counted. It is empty if the two are equal.
 * @param {number} reached
 * @param {number} counted
 */
export function difference(reached, counted) {
  if (reached > counted) return `, where ${count(counted)} had been counted`;
  return reached < counted ? `; ${count(counted - reached)} of the ${count(counted)} counted had gone or changed state` : "";
}
