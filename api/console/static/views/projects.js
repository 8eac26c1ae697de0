// The cluster's projects, with what each holds and may hold.

/** @import { Project } from "../../wire.js" */
/** @import { View, Visit } from "../main.js" */
/** @import { Session } from "../session.js" */
import { inProject, links } from "../links.js";
import { path } from "../session.js";
import { h } from "../ui/dom.js";
import { askToEdit } from "../ui/edit.js";
import { bytes, count, exactBytes, parseBytes } from "../ui/format.js";
import { live } from "../ui/live.js";
import { emptyPage, pager } from "../ui/pager.js";
import { PROJECT_NAME, STATES, asCurl, badge, button, capital, empty, heading, search, table, warning } from "../ui/parts.js";

const PROJECTS = { path: "/v1/projects" };
const PAGE_SIZE = 100;
const NEARLY_FULL = 0.9;

/** @param {string} name */
const projectCall = (name) => ({ path: path`/v1/projects/${name}` });

/**
 * Pushes are refused before the very last byte is used, so a project is full once a message like its others does not fit.
 * @param {Project} project
 */
function isFull({ totals, max_bytes: max }) {
  const messages = STATES.reduce((sum, state) => sum + totals[state], 0);
  return max > 0 && max - totals.bytes < Math.max(1, messages && totals.bytes / messages);
}

/** @param {Project} project */
function limit(project) {
  const { totals, max_bytes: max } = project;
  if (max === 0) return h("span.zero", "no limit");
  const share = totals.bytes / max;
  const tone = isFull(project) ? "bad" : share >= NEARLY_FULL ? "warn" : "ready";
  const bar = h("progress.use", { max, value: totals.bytes, "data-tone": tone, "aria-hidden": "true" });
  return [`${Math.floor(share * 100)}% of ${bytes(max)}`, bar];
}

/**
 * The overview's line about the project's limit.
 * @param {Visit} visit
 */
export function quotaNotice(visit) {
  const { session } = visit;
  const region = live(visit, {
    load: (get) => get(projectCall(session.project)),
    /** @returns {HTMLElement | false} */
    draw(/** @type {Project} */ project) {
      const change = session.can("configure") && button("Set limit", () => askToLimit(session, project, region.refresh), ".small");
      const full = isFull(project);
      const text = full
        ? [h("strong", `Project ${project.name} is full.`), " Pushes that do not fit are refused until it holds less. It uses ", limit(project)]
        : [project.max_bytes > 0 ? "The project uses " : "The project has ", limit(project)];
      return (project.max_bytes > 0 || change) && h(full ? "section.problem.offer.quota" : "section.card.offer.quota", { "aria-label": "Limit" }, h("div", text), change);
    },
  });
  return region.element;
}

/** @param {string} text */
const limitOf = (text) => (text ? parseBytes(text) : 0);

/**
 * @param {Session} session
 * @param {Project} record
 * @param {() => void} done
 */
function askToLimit(session, record, done) {
  const { name, totals } = record;
  askToEdit(session, {
    title: `Limit project ${name}`,
    consequence: `A push that would take it past the limit is refused. Copies, the dead, answers and schedules count. It held ${bytes(totals.bytes)} when this was opened.`,
    fields: [{
      name: "max_bytes",
      label: "Limit",
      placeholder: "none, or such as 10 GiB",
      check(values) {
        if (Number.isNaN(limitOf(values.max_bytes))) throw new Error("Limit is not a size: give a number of bytes, or a number with KiB, MiB, GiB or TiB.");
      },
    }],
    record,
    flatten: ({ max_bytes: max }) => ({ max_bytes: max > 0 ? exactBytes(max) : "" }),
    reread: () => session.call(projectCall(name)),
    explain: ({ max_bytes: text }) => limitOf(text) > 0 && limitOf(text) <= totals.bytes && warning("That is no more than it holds, so pushes are refused until it holds less. No message is deleted."),
    save: ({ max_bytes: text }) => ({ ...projectCall(name), method: "PUT", body: JSON.stringify({ max_bytes: limitOf(text) }) }),
    done,
  });
}

/** @type {View} */
export function projectsView(visit) {
  const { session, options: { after } } = visit;
  const listing = { ...PROJECTS, query: { after, max: PAGE_SIZE } };
  /** @type {Parameters<typeof table<Project>>[2]} */
  const counts = STATES.map((state) => [capital(state), ({ totals }) => h(totals[state] > 0 ? "span.count" : "span.zero", { "data-tone": state }, count(totals[state])), "number"]);
  /** @type {(project: Project) => HTMLElement} */
  const limitButton = (project) => button("Set limit", () => askToLimit(session, project, region.refresh), ".small");
  const region = live(visit, {
    async load(get) {
      const [page, current] = await Promise.all([get(listing), get(projectCall(session.project))]);
      // The API lists only the projects that have been used, and the current one may be waiting for its first limit.
      const listed = after || page.projects.some((/** @type {Project} */ { name }) => name === current.name);
      return listed ? page : { ...page, projects: [current, ...page.projects] };
    },
    draw(/** @type {{projects: Project[], next: string | null}} */ { projects, next }) {
      const paging = { after, next, rows: projects.length, linkTo: (/** @type {string | undefined} */ cursor) => links.projects({ after: cursor }) };
      return [
        projects.length === 0
          ? emptyPage(paging, empty("No project has been used yet."))
          : table(projects, ({ name }) => name, [
              ["Project", (project) => [h("a", { href: inProject(project.name, "#/") }, project.name), " ", project.name === session.project && badge("current", "ready"), " ", isFull(project) && badge("full", "bad")], "main"],
              ...counts,
              ["Size", ({ totals }) => bytes(totals.bytes), "number"],
              ["Limit", limit, "number"],
              ["", (project) => session.can("configure") && limitButton(project), "end"],
            ]),
        pager(paging),
      ];
    },
  });
  const opener = search({ label: "Project name", placeholder: "Open a project by its name, even one not yet used", verb: "Open" }, (name) => location.assign(inProject(name, "#/")));
  Object.assign(opener.elements[0], { required: true, ...PROJECT_NAME });
  return [
    heading("Projects", { below: "Those that have been used, or have a limit, and the current one. Open another to give it a limit.", actions: region.mark }),
    opener,
    h("section.card", { "aria-label": "Projects" }, region.element, asCurl(session.curl(listing))),
  ];
}
