// What surrounds every view: the navigation, the alarms, the project and the theme.

/** @import { Project } from "../wire.js" */
/** @import { Alarm, Health } from "./health.js" */
/** @import { Section } from "./main.js" */
/** @import { Session } from "./session.js" */
/** @import { Child } from "./ui/dom.js" */
import { currentPlace, go, inProject, links, onNode } from "./links.js";
import { h, patch } from "./ui/dom.js";
import { notices } from "./ui/notices.js";
import { PROJECT_NAME, brand, button } from "./ui/parts.js";

const THEME_KEY = "busq-theme";
const PROJECTS_OFFERED = 200;

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "system";
}

function themeChooser() {
  const options = ["system", "light", "dark"].map((theme) => h("option", { selected: theme === document.documentElement.dataset.theme }, theme));
  const select = h("select", { "aria-label": "Theme" }, options);
  select.onchange = () => {
    localStorage.setItem(THEME_KEY, select.value);
    applyTheme();
  };
  return h("label.theme", h("span", "Theme"), select);
}

/** @param {Session} session */
function projectChooser(session) {
  const field = (/** @type {HTMLElement} */ control) => h("label.project", h("span", "Project"), control);
  if (!session.can("watch")) return field(h("input", { value: session.project, readonly: true }));
  const enter = (/** @type {string} */ project) => location.assign(inProject(project, `#/${currentPlace().section}`));
  if (session.confined) {
    // It may act in any project, but may not list them.
    const input = h("input", { value: session.project, "aria-label": "Project", required: true, ...PROJECT_NAME });
    input.onchange = () => input.reportValidity() && enter(input.value.trim());
    return field(input);
  }
  const select = h("select", { "aria-label": "Project" });

  /** @param {string[]} names */
  function offer(names) {
    const options = [...new Set([session.project, ...names])].sort().map((name) => h("option", { "data-key": name }, name));
    patch(select, [options, h("option", { value: "" }, "Other…")]);
    select.value = session.project;
  }
  async function load() {
    // "Other…" leads to the page that has the rest, or says why they cannot be listed.
    const page = await session.call({ path: "/v1/projects", query: { max: PROJECTS_OFFERED } }, session.closed).catch(() => undefined);
    if (page) offer(page.projects.map((/** @type {Project} */ { name }) => name));
  }

  offer([]);
  void load();
  select.onfocus = load;
  select.onchange = () => {
    const chosen = select.value;
    select.value = session.project;
    if (chosen) enter(chosen);
    else go(links.projects());
  };
  return field(select);
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  if (event.key !== "/" || (event.target instanceof Element && event.target.closest("input, textarea, select, dialog"))) return;
  const search = document.querySelector("input[type=search]");
  if (!(search instanceof HTMLInputElement)) return;
  event.preventDefault();
  search.select();
}

/** @param {Alarm} alarm */
function alarmBanner({ level, title, advice, elsewhere = [] }) {
  const others = elsewhere.flatMap(({ id, url }) => {
    const href = onNode(url);
    return href ? h("a", { href, "data-key": url }, id ? `${id} at ${url}` : url) : [];
  });
  return h(`div.alarm.${level}`, h("strong", title), h("span", advice), others.length > 0 && h("p", "Sign in on another node:", others));
}

/** @param {{session: Session, health: Health, sections: Section[], signOut: () => void}} parts */
export function shell({ session, health, sections, signOut }) {
  const signal = session.closed;
  const nav = h("nav", { "aria-label": "Sections" });
  const alarms = h("div.alarms", { role: "alert" });
  const main = h("main", { tabindex: -1 });
  const who = h("div.who", h("strong", session.who.name), h("span", session.who.role));
  const header = h("header.side", brand(), nav, projectChooser(session), h("div.account", themeChooser(), who, button("Sign out", signOut)));

  function drawAlarms() {
    patch(alarms, health.alarms.map(alarmBanner));
    // A tab in the background shows it too.
    document.title = (health.alarms.length > 0 ? "⚠ " : "") + document.title.replace("⚠ ", "");
  }
  health.addEventListener("change", drawAlarms, { signal });
  addEventListener("keydown", focusSearch, { signal });

  // A view's heading stays in sight, just below the alarms.
  const sizes = new ResizeObserver(() => document.documentElement.style.setProperty("--alarms-height", `${alarms.offsetHeight}px`));
  sizes.observe(alarms);
  signal.addEventListener("abort", () => {
    sizes.disconnect();
    notices.replaceChildren();
  });

  return {
    elements: [h("div.frame", header, h("div.content", alarms, main)), notices],
    /**
     * @param {Section | undefined} current
     * @param {Child} view
     */
    show(current, view) {
      patch(nav, sections.map((section) => h("a", { href: `#/${section.id}`, "aria-current": section === current && "page" }, section.title)));
      drawAlarms();
      main.replaceChildren(h("div.view", view));
      main.focus({ preventScroll: true });
      scrollTo(0, 0);
    },
  };
}
