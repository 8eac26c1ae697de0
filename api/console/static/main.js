// Starts the console: signs in, then shows the view that the URL names for as long as it names it.

/** @import { Ability } from "./session.js" */
import { Health } from "./health.js";
import { currentPlace, rememberPlace } from "./links.js";
import { Session, codeOf } from "./session.js";
import { applyTheme, shell } from "./shell.js";
import { closeDialogs } from "./ui/dialog.js";
import { h } from "./ui/dom.js";
import { empty, heading } from "./ui/parts.js";
import { adminView } from "./views/admin.js";
import { bindingsView } from "./views/bindings.js";
import { busView } from "./views/bus.js";
import { deadView } from "./views/dead.js";
import { findView } from "./views/find.js";
import { messageView } from "./views/message.js";
import { overviewView } from "./views/overview.js";
import { projectsView } from "./views/projects.js";
import { queueView } from "./views/queue.js";
import { queuesView } from "./views/queues.js";
import { schedulesView } from "./views/schedules.js";
import { signInView } from "./views/sign-in.js";

/**
 * What a view is given. The signal aborts when the user leaves it.
 * @typedef {{session: Session, health: Health, name: string, options: Record<string, string | undefined>, signal: AbortSignal}} Visit
 * @typedef {(visit: Visit) => import("./ui/dom.js").Child} View
 * @typedef {{id: string, title: string, needs: Ability, list: View, one?: View}} Section
 */

/** @type {Section[]} */
const SECTIONS = [
  { id: "", title: "Overview", needs: "count", list: overviewView },
  { id: "queues", title: "Queues", needs: "count", list: queuesView, one: queueView },
  { id: "messages", title: "Messages", needs: "inspect", list: findView, one: messageView },
  { id: "dead", title: "Dead messages", needs: "inspect", list: deadView },
  { id: "schedules", title: "Schedules", needs: "inspect", list: schedulesView },
  { id: "bindings", title: "Bindings", needs: "inspect", list: bindingsView },
  { id: "bus", title: "Bus", needs: "listen", list: busView },
  { id: "projects", title: "Projects", needs: "watch", list: projectsView },
  { id: "admin", title: "Admin", needs: "inspect", list: adminView },
];

const REFUSED = new Error("The token has expired or was revoked.");

/** @param {unknown} [failure] why the user is here again */
function askForToken(failure) {
  document.title = "Sign in · busq";
  document.body.replaceChildren(signInView(async (token) => enter(await Session.open(token)), failure));
  document.querySelector("input")?.focus();
}

/** @param {Session} session */
function enter(session) {
  let visit = new AbortController();
  const sections = SECTIONS.filter(({ needs }) => session.can(needs));
  const health = new Health(session);
  const frame = shell({ session, health, sections, signOut: () => leave() });

  /** @param {unknown} [why] */
  function leave(why) {
    visit.abort();
    session.close();
    askForToken(why);
  }

  function show() {
    visit.abort();
    visit = new AbortController();
    closeDialogs();
    rememberPlace();
    const { section: id, name, options } = currentPlace();
    const section = id === "" ? sections[0] : sections.find((each) => each.id === id);
    const view = (name ? section?.one : section?.list) ?? nowhereView;
    document.title = [name, section?.title, "busq"].filter(Boolean).join(" · ");
    frame.show(section, view({ session, health, name, options, signal: visit.signal }));
  }

  addEventListener("hashchange", show, { signal: session.closed });
  session.addEventListener("refused", () => leave(REFUSED), { signal: session.closed });
  document.body.replaceChildren(...frame.elements);
  show();
}

/** @type {View} */
function nowhereView({ session }) {
  const why = `There is no such page, or a token with the role ${session.who.role} may not see it.`;
  return [heading("Nothing here"), h("section.card", empty(why, h("a", { href: "#/" }, "Go to the start")))];
}

async function start() {
  applyTheme();
  const token = Session.savedToken();
  if (!token) return askForToken();
  try {
    enter(await Session.open(token));
  } catch (error) {
    askForToken(codeOf(error) === "unauthorized" ? REFUSED : error);
  }
}

await start();
