// The dialog for what cannot be undone. It looks afresh and names what it will touch. Then it works part by part,
// can be cancelled between two, and reports what happened to each.

/** @import { Call, Get, Session } from "../session.js" */
/** @import { Child } from "./dom.js" */
/** @import { Field, Values } from "./fields.js" */
import { codeOf } from "../session.js";
import { Dialog } from "./dialog.js";
import { h, patch } from "./dom.js";
import { actionForm } from "./form.js";
import { count, seenAt } from "./format.js";
import { toast } from "./notices.js";
import { button, problem, table, warning } from "./parts.js";

/**
 * @typedef {object} Outcome
 * @property {string} text
 * @property {"good" | "warn" | "bad" | "plain"} tone good only if it went exactly as shown
 * @property {number} [messages] how many it changed, to be added up with the other parts
 * @property {Child} [details] shown below the report
 *
 * @typedef {Step | {name: string, skipped: Outcome}} Part one that is skipped is only reported
 *
 * @typedef {object} Step
 * @property {string} name
 * @property {Call} call
 * @property {(answer: any) => Outcome} outcome
 * @property {Record<string, Outcome>} [refusals] by code; any other failure stops the work
 * @property {(error: any) => string} [aftermath] how things stand after such a failure
 */

/**
 * @template Seen
 * @typedef {object} Confirmation
 * @property {string} title
 * @property {string} verb
 * @property {string} [dismiss] the label of the button that does nothing, for when "Cancel" would be taken for the verb
 * @property {boolean} [destroys] true if left out
 * @property {(get: Get, values: Values) => Promise<Seen>} look
 * @property {string[]} [looksAgainOn] the fields whose values `look` depends on
 * @property {(seen: Seen) => Field[]} [fields]
 * @property {(seen: Seen, values: Values) => Child} explain
 * @property {(seen: Seen, values: Values) => Part[]} parts
 * @property {(shown: Seen, now: Seen, values: Values) => boolean} [outgrown] for a call that may touch more than was
 *   shown. It is asked just before the call, after a second look.
 * @property {(messages: number, parts: number) => string} [total] sums up the outcomes that count messages
 * @property {() => void} done called however the work ended
 */

/** @type {Outcome} */
const NOT_TRIED = { text: "not tried", tone: "plain" };

/**
 * @param {any} error
 * @param {string} [aftermath]
 * @returns {Outcome}
 */
function failure(error, aftermath) {
  const verdict = codeOf(error) === "outcome_unknown" ? "may or may not have been done" : "failed";
  return { text: `${verdict} (${error.message})${aftermath ? `. ${aftermath}` : ""}`, tone: "bad" };
}

/** @param {Part[]} parts */
const callsOf = (parts) => parts.flatMap((part) => ("call" in part ? part.call : []));

/**
 * @template Seen
 * @param {Session} session
 * @param {Confirmation<Seen>} confirmation
 */
export function askToConfirm(session, { title, verb, dismiss = "Cancel", destroys = true, look, looksAgainOn = [], fields, explain, parts, outgrown, total, done }) {
  const dialog = new Dialog(title);
  const cancel = () => button(dismiss, dialog.close);
  const termsOf = (/** @type {Values} */ values) => JSON.stringify(looksAgainOn.map((name) => values[name] ?? ""));
  /** @type {Get} */
  const get = (call) => (dialog.isOpen ? session.call(call) : Promise.reject(new Error("The dialog was closed.")));
  const lookNow = async (/** @type {Values} */ values) => ({ seen: await look(get, values), at: new Date(), terms: termsOf(values) });

  async function ask() {
    dialog.show([h("p.muted", "Looking at what is there now…"), h("div.actions", cancel())]);
    /** @type {{seen: Seen, at: Date, terms: string}} */
    let shown;
    try {
      shown = await lookNow({});
    } catch (error) {
      return dialog.show([problem(error, "Nothing was done."), h("div.actions", cancel(), button("Try again", ask))]);
    }

    /** @param {Values} values */
    async function act(values) {
      if (outgrown) {
        const [before, now] = [shown, await lookNow(values)];
        if (!dialog.isOpen) return toast("Cancelled. Nothing was done.");
        shown = now;
        if (outgrown(before.seen, now.seen, values) || callsOf(parts(now.seen, values)).length === 0) {
          dialog.focus();
          return warning("Nothing was done, because this has changed since it was shown. What is there now is above.");
        }
      }
      await work(session, dialog, parts(shown.seen, values), total);
      done();
    }

    /** The terms of the latest look that was begun, and its failure. @type {{terms: string, failure?: unknown}} */
    let wanted = { terms: shown.terms };

    /** @param {Values} values */
    async function lookAgain(values) {
      const own = { terms: termsOf(values), failure: /** @type {unknown} */ (undefined) };
      wanted = own;
      try {
        const now = await lookNow(values);
        if (wanted === own) shown = now;
      } catch (error) {
        own.failure = error;
      }
      form.dispatchEvent(new Event("input"));
    }

    /** @param {Values} values */
    function explainNow(values) {
      if (termsOf(values) !== wanted.terms) void lookAgain(values);
      if (termsOf(values) !== shown.terms) return wanted.failure ? problem(wanted.failure) : h("p.muted", "Counting…");
      return [explain(shown.seen, values), h("p.muted", `As of ${seenAt(shown.at)}.`, outgrown && " It is checked again before anything is done.")];
    }

    const calls = (/** @type {Values} */ values) => (termsOf(values) === shown.terms ? callsOf(parts(shown.seen, values)) : []);
    const form = actionForm(session, { verb, destroys, fields: fields?.(shown.seen), explain: explainNow, calls, act }, cancel());
    dialog.show(form);
  }
  void ask();
}

/**
 * @param {Session} session
 * @param {Dialog} dialog
 * @param {Part[]} parts
 * @param {Confirmation<unknown>["total"]} total
 */
async function work(session, dialog, parts, total) {
  const progress = h("div.stack", { role: "status" });
  /** @type {Outcome[]} */
  const outcomes = [];
  let stopped = false;

  function draw() {
    const text = stopped ? "Stopping. The call that is under way cannot be taken back." : `${count(outcomes.length)} of ${count(parts.length)} done.`;
    patch(progress, [h("progress", { max: parts.length, value: outcomes.length }), h("p", text)]);
  }
  function stop() {
    stopped = true;
    draw();
  }

  /**
   * @param {Step} step
   * @returns {Promise<Outcome>}
   */
  async function attempt({ call, outcome, refusals, aftermath }) {
    if (stopped || !dialog.isOpen) return NOT_TRIED;
    draw();
    try {
      return outcome(await session.call(call));
    } catch (/** @type {any} */ error) {
      const refusal = refusals?.[error.code];
      stopped ||= !refusal;
      return refusal ?? failure(error, aftermath?.(error));
    }
  }

  dialog.dropQuestionMark();
  dialog.show([progress, h("div.actions", button("Cancel", stop))]);
  for (const part of parts) outcomes.push("skipped" in part ? part.skipped : await attempt(part));
  if (!session.closed.aborted) report(dialog, parts.map(({ name }, index) => ({ name, ...outcomes[index] })), total);
}

/**
 * @param {Outcome[]} outcomes
 * @param {Confirmation<unknown>["total"]} total
 */
function tally(outcomes, total) {
  const counting = outcomes.filter(({ messages }) => messages !== undefined);
  const texts = outcomes.filter(({ messages }) => messages === undefined).map(({ text }) => text);
  const sum = counting.reduce((sofar, { messages = 0 }) => sofar + messages, 0);
  const others = [...new Set(texts)].map((text) => `${count(texts.filter((each) => each === text).length)} ${text}`);
  return [...(total && counting.length > 0 ? [total(sum, counting.length)] : []), ...others].join("; ");
}

/**
 * @param {Dialog} dialog
 * @param {(Outcome & {name: string})[]} results
 * @param {Confirmation<unknown>["total"]} total
 */
function report(dialog, results, total) {
  const [first] = results;
  const summary = results.length === 1 ? `${first.name}: ${first.text}.` : `${tally(results, total)}.`;
  if (results.length === 1 && first.tone === "good") {
    dialog.close();
    return toast(summary);
  }
  const rows = table(results, ({ name }) => name, [
    ["What", ({ name }) => name, "main"],
    ["Outcome", ({ text, tone }) => h("span.toned", { "data-tone": tone }, text)],
  ]);
  dialog.show([
    h("p.summary", { role: "status" }, summary),
    results.length > 1 && h("div.listing", { tabindex: 0 }, rows),
    results.map(({ details }) => details),
    h("div.actions", button("Close", dialog.close)),
  ]);
  dialog.tellIfClosed(summary);
}
