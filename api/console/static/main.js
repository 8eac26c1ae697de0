// Starts the console: signs in, then shows the view that the URL names for as long as it names it.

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
 * @typedef {{id: string, title: string, needs: (session: Session) => boolean, list: View, one?: View}} Section
 */

/** @type {Section[]} */
const SECTIONS = [
  { id: "", title: "Overview", needs: (session) => session.can("count") || session.can("watch"), list: overviewView },
  { id: "queues", title: "Queues", needs: (session) => session.can("count") || session.can("push"), list: queuesView, one: queueView },
  { id: "messages", title: "Messages", needs: (session) => session.can("inspect"), list: findView, one: messageView },
  { id: "dead", title: "Dead messages", needs: (session) => session.can("inspect"), list: deadView },
  { id: "schedules", title: "Schedules", needs: (session) => session.can("push"), list: schedulesView },
  { id: "bindings", title: "Bindings", needs: (session) => session.can("inspect") && session.can("push"), list: bindingsView },
  { id: "bus", title: "Bus", needs: (session) => session.can("listen") || session.can("send"), list: busView },
  { id: "projects", title: "Projects", needs: (session) => session.can("watch") && !session.confined, list: projectsView },
  { id: "admin", title: "Admin", needs: (session) => session.can("manage"), list: adminView },
];

/** Aborts when the user leaves this page for another. */
const pageLife = new AbortController();

const REFUSED = new Error("The token has expired or was revoked.");

/** @param {unknown} [failure] why the user is here again */
function askForToken(failure) {
  document.title = "Sign in · busq";
  document.body.replaceChildren(signInView(async (token) => enter(await Session.open(token, pageLife.signal)), failure));
  document.querySelector("input")?.focus();
}

/** @param {Session} session */
function enter(session) {
  let visit = new AbortController();
  const sections = SECTIONS.filter(({ needs }) => needs(session));
  const health = new Health(session);
  const frame = shell({ session, health, sections, signOut: () => leave() });

  /** @param {unknown} [why] */
  function leave(why) {
    session.close();
    Session.forget();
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
  pageLife.signal.addEventListener("abort", () => session.close(), { signal: session.closed });
  session.closed.addEventListener("abort", () => visit.abort());
  session.addEventListener("refused", () => leave(REFUSED), { signal: session.closed });
  document.body.replaceChildren(...frame.elements);
  show();
}

/** @type {View} */
function nowhereView({ session }) {
  const why = `There is no such page, or this token may not see it. Its role is ${session.who.role}${session.limited ? ", and its patterns confine it" : ""}.`;
  return [heading("Nothing here"), h("section.card", empty(why, h("a", { href: "#/" }, "Go to the start")))];
}

async function start() {
  applyTheme();
  const token = Session.savedToken();
  if (!token) return askForToken();
  try {
    enter(await Session.open(token, pageLife.signal));
  } catch (error) {
    askForToken(codeOf(error) === "unauthorized" ? REFUSED : error);
  }
}

// A browser may keep a page that was left, and show it again on Back, even if the user has signed out since. So such a
// page keeps neither its session nor its content, and starts afresh.
addEventListener("pagehide", () => {
  pageLife.abort();
  document.body.replaceChildren();
});
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

await start();
