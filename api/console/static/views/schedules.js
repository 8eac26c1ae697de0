// A project's schedules, with their next and last runs.

/** @import { Draft, Schedule } from "../../wire.js" */
/** @import { View } from "../main.js" */
/** @import { Values } from "../ui/fields.js" */
import { go, links } from "../links.js";
import { path, unlessMissing } from "../session.js";
import { h } from "../ui/dom.js";
import { list, millisecondsUntil, seenAt } from "../ui/format.js";
import { live } from "../ui/live.js";
import { META_FIELD, metaOf, metaText } from "../ui/meta.js";
import { emptyPage, pager } from "../ui/pager.js";
import { asCurl, badge, empty, facts, heading, note, search, table, warning, when } from "../ui/parts.js";
import { PAYLOAD_FIELD, formatField, payloadOf, preview, wholePayload } from "../ui/payload.js";
import { OPTION_FIELDS, REPLACE_MEANS } from "./push.js";
import { recordActions } from "./records.js";
import { queueLink, traits } from "./references.js";
import { findReplacements, warnOnce } from "./replacing.js";

const PAGE_SIZE = 50;

/** @param {Schedule} schedule */
const timing = ({ cron, every, timezone }) => (cron ? [h("code", cron), " ", h("small", timezone ?? "UTC")] : `every ${every}`);

/** @param {Schedule} schedule */
function nextRun({ paused, next_at: next }) {
  if (paused) return badge("paused", "warn");
  return next ? [millisecondsUntil(next) < 1000 ? "now" : when(next), h("small", seenAt(new Date(next)))] : when(next);
}

/**
 * A string is offered as plain text, unless it holds a carriage return, which a text area would lose.
 * @param {Draft} message
 * @returns {Values}
 */
function typedPayload({ binary, raw }) {
  if (binary) return { format: "bytes", payload: "" };
  const text = raw.startsWith('"') ? JSON.parse(raw) : undefined;
  return text === undefined || text.includes("\r") ? { format: "json", payload: raw } : { format: "text", payload: text };
}

/**
 * @param {Values} changes
 * @param {Draft} current
 */
function messageBody(changes, current) {
  const typed = { ...typedPayload(current), ...changes };
  const retyped = ("payload" in changes || "format" in changes) && typed.format !== "bytes";
  /** @type {Record<string, unknown>} */
  const message = { ...current, payload: undefined, raw: undefined };
  if (retyped && current.binary) Object.assign(message, { binary: undefined, meta: { ...current.meta, "content-type": undefined } });
  if ("meta" in changes) message.meta = metaOf(changes.meta);
  for (const name of ["subject", ...OPTION_FIELDS.map((field) => field.name)].filter((each) => each in changes)) {
    const text = changes[name];
    message[name] = text === "" ? undefined : name === "priority" || name === "max_attempts" ? Number(text) : text;
  }
  return `${JSON.stringify(message).slice(0, -1)},"payload":${retyped ? payloadOf(typed) : current.raw}}`;
}

/** @type {import("./records.js").Kind<Schedule>} */
const SCHEDULE = {
  noun: "schedule",
  phrase: (name) => `schedule named ${name}`,
  about: "It pushes its message once at each due time, in the name of the token that saved it last.",
  key: { name: "name", label: "Name", placeholder: "such as reports.nightly" },
  fields: (schedule) => [
    { name: "kind", label: "Runs", choices: [["cron", "At the times of a cron line"], ["every", "At an interval"]], half: true },
    { name: "cron", label: "Cron line", placeholder: "such as 0 2 * * * or @daily", required: true, half: true, shown: ({ kind }) => kind === "cron" },
    { name: "timezone", label: "Time zone", placeholder: "UTC, or such as Europe/Berlin", shown: ({ kind }) => kind === "cron" },
    { name: "every", label: "Interval", placeholder: "such as 15m", required: true, half: true, shown: ({ kind }) => kind === "every" },
    { name: "subject", label: "Subject", placeholder: "such as jobs.report", required: true, half: true },
    formatField(schedule?.message.binary ? "The bytes that it has" : undefined),
    PAYLOAD_FIELD,
    ...OPTION_FIELDS,
    META_FIELD,
    { name: "paused", label: "Paused: it pushes nothing, and does not make up for those runs", kind: "checkbox" },
  ],
  path: (name) => path`/v1/schedules/${name}`,
  find: (get, name) => get({ path: SCHEDULE.path(name) }).catch(unlessMissing),
  flatten: ({ cron, every, timezone, paused, message }) => ({
    ...message,
    paused: paused ? "on" : "",
    ...typedPayload(message),
    ...(cron ? { kind: "cron", cron, timezone } : { kind: "every", every }),
    meta: metaText(message.meta),
    if_waiting: message.if_waiting === "add" ? "" : message.if_waiting,
  }),
  body(changes, current) {
    const { cron, every, timezone, paused } = { ...current, ...changes };
    const timing = JSON.stringify({ cron: cron || undefined, every: every || undefined, timezone: timezone || undefined, paused: paused ? true : undefined });
    return `${timing.slice(0, -1)},"message":${messageBody(changes, current?.message ?? { subject: "", raw: "null" })}}`;
  },
  explain: (values) => values.if_waiting === "replace" && warning(`Each run replaces. ${REPLACE_MEANS}`),
  guard(session, stored) {
    const warn = warnOnce();
    const before = stored && SCHEDULE.flatten(stored);
    return async (values) => {
      if (before && ["subject", "entity", "if_waiting"].every((name) => values[name] === (before[name] ?? ""))) return;
      const replacements = await findReplacements(session, values);
      const removed = replacements.flatMap(({ now }) => now ?? []);
      const first = removed.length > 0 ? ` A run now would remove ${list(removed)}.` : "";
      warn(replacements.length > 0 && `Nothing was saved yet: each run replaces ${list(replacements.map(({ target }) => target))}.${first} Save again to go ahead.`);
    };
  },
  explainDeletion: async (_get, schedule) => () => [
    facts([["Runs", timing(schedule)], ["Next run", nextRun(schedule)], ["Pushes to", h("code", schedule.message.subject)], ["Last saved by", schedule.by]]),
    wholePayload(schedule.message, schedule.name),
  ],
};

/** @type {View} */
export function schedulesView(visit) {
  const { session, options: { name, after } } = visit;
  const listing = { path: "/v1/schedules", query: { search: name, after, max: PAGE_SIZE } };
  const actions = recordActions(session, SCHEDULE, () => region.refresh());
  const region = live(visit, {
    async load(get) {
      let page = await get(listing);
      // A search stops after a while, even if it has found nothing yet.
      while (page.schedules.length === 0 && page.next) page = await get({ ...listing, query: { ...listing.query, after: page.next } });
      return page;
    },
    draw(/** @type {{schedules: Schedule[], next: string | null}} */ { schedules, next }) {
      const paging = { after, next, rows: schedules.length, linkTo: (/** @type {string | undefined} */ cursor) => links.schedules({ name, after: cursor }) };
      const none = name || session.limited ? "No schedule is in sight." : "No schedules. One pushes a message at set times, such as for a nightly report.";
      return [
        schedules.length === 0
          ? emptyPage(paging, empty(none))
          : table(schedules, (schedule) => schedule.name, [
              ["Name", (schedule) => [h("span.mono", schedule.name), schedule.by && h("small", `last saved by ${schedule.by}`)], "main"],
              ["Runs", timing],
              ["Pushes", ({ message, last_error: error }) => [queueLink(message.subject), preview(message), traits(message), error && h("span.refusal", error)], "wide"],
              ["Next run", nextRun, "number"],
              ["Last run", ({ last_at: last, last_error: error }) => [when(last), error && h("small", badge("refused", "bad"))], "number"],
              ["", (schedule) => actions.forRow(schedule.name, schedule), "end"],
            ]),
        name && note([`Only those with “${name}” in their name are listed. `, h("a", { href: links.schedules() }, "Show all")]),
        session.limited && note("Only those that this token could have made are listed."),
        pager(paging),
      ];
    },
  });
  return [
    heading("Schedules", { below: `Those of project ${session.project}. Runs are shown in your time zone.`, actions: [region.mark, actions.add] }),
    search({ label: "Schedule name", value: name, placeholder: "Part of a schedule's name", verb: "Find" }, (typed) => go(links.schedules({ name: typed }))),
    h("section.card.schedules", { "aria-label": "Schedules" }, region.element, asCurl(session.curl(listing))),
  ];
}
