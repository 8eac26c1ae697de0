// Tokens: list, issue and revoke.

/** @import { Token } from "../../wire.js" */
/** @import { Visit } from "../main.js" */
/** @import { Values } from "../ui/form.js" */
import { go, links } from "../links.js";
import { path } from "../session.js";
import { h } from "../ui/dom.js";
import { confirmAction, openDialog } from "../ui/form.js";
import { live } from "../ui/live.js";
import { asCurl, badge, button, card, copyable, empty, pager, search, table, toast, when } from "../ui/parts.js";

const PAGE_SIZE = 50;

/** @type {[string, string][]} */
const SERVICES_ROLES = [
  ["device", "device: a worker or a connector"],
  ["operator", "operator: a screen that also sends"],
  ["viewer", "viewer: a screen that listens"],
];

/** @type {[string, string][]} */
const ADMINS_ROLES = [...SERVICES_ROLES, ["service", "service: a script or a back end"], ["monitor", "monitor: counts, never payloads"], ["admin", "admin: everything"]];

/** @param {Values} values */
function bodyOf({ name = "NAME", role, expiry, send, receive, broadcasts }, /** @type {string} */ project) {
  const patterns = (/** @type {string | undefined} */ text) => text?.split(/[\s,]+/).filter(Boolean);
  const spansProjects = role === "admin" || role === "monitor";
  return JSON.stringify({ name, role, project: spansProjects ? undefined : project, expiry, send: patterns(send), receive: patterns(receive), broadcasts: broadcasts ? undefined : false });
}

/** @param {string[]} patterns */
const limit = (patterns) => (patterns.length === 0 ? h("span.muted", "nothing") : h("code", patterns.join(", ")));

/** @param {Visit} visit */
export function tokensCard({ session, options: { name, after }, signal }) {
  const listing = { path: "/v1/tokens", query: { name, after, max: PAGE_SIZE } };

  function issue() {
    confirmAction(session, "Issue a token", `For project ${session.project}. A limit left empty is the same as yours.`, {
      verb: "Issue",
      fields: [
        { name: "name", label: "Name", placeholder: "line1-connector", required: true, half: true },
        { name: "expiry", label: "Expiry", placeholder: "such as 30d", half: true },
        { name: "role", label: "Role", choices: session.can("configure") ? ADMINS_ROLES : SERVICES_ROLES },
        { name: "send", label: "May send to", placeholder: "line1.>, alarms.*", half: true },
        { name: "receive", label: "May receive from", placeholder: "commands.line1.>", half: true },
        { name: "broadcasts", label: "Sends and hears across projects", kind: "checkbox", value: session.who.broadcasts ? "on" : undefined },
      ],
      calls: (values) => ({ method: "POST", path: "/v1/tokens", body: bodyOf(values, session.project) }),
      done({ token }) {
        region.refresh();
        openDialog("Copy the token now", (close) => [
          h("p.muted", "It is stored only as a hash, so it cannot be shown again."),
          copyable(token, "the token"),
          h("div.actions", button("Done", close, ".primary")),
        ]);
      },
    });
  }

  /** @param {Token} token */
  function revoke(token) {
    confirmAction(session, `Revoke ${token.name}?`, "It stops within a second, and so does every token that it issued. This cannot be undone.", {
      verb: "Revoke",
      destroys: true,
      calls: () => ({ method: "DELETE", path: path`/v1/tokens/${token.id}` }),
      done() {
        toast("Revoked the token.");
        region.refresh();
      },
    });
  }

  const region = live(signal, {
    load: () => session.call(listing, signal),
    draw: (/** @type {{tokens: Token[], next: string | null}} */ { tokens, next }) => [
      tokens.length === 0
        ? empty(name ? `No token is named ${name}.` : "No tokens yet. Give each worker, script and screen its own, so that it can be revoked alone.")
        : table(tokens, [
            ["Name", (token) => token.name, "main"],
            ["Role", ({ role }) => badge(role)],
            ["Project", ({ project }) => project],
            ["Sends to", ({ send }) => limit(send)],
            ["Receives from", ({ receive }) => limit(receive)],
            ["Expires", (token) => when(token.expires_at)],
            ["", (token) => button("Revoke", () => revoke(token), ".small.danger"), "end"],
          ]),
      pager(after && links.admin({ name }), next && links.admin({ name, after: next })),
    ],
  });
  const finder = search({ label: "Token name", value: name, placeholder: "A token's name", verb: "Find" }, (typed) => go(links.admin({ name: typed })));
  return card("Tokens", [finder, button("Issue a token", issue, ".small")], region.element, asCurl(session.curl(listing)));
}
