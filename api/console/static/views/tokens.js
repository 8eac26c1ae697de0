// The list of tokens.

/** @import { Token } from "../../wire.js" */
/** @import { Get } from "../session.js" */
/** @import { Tab } from "./admin.js" */
import { go, links } from "../links.js";
import { roleCan } from "../session.js";
import { h } from "../ui/dom.js";
import { live } from "../ui/live.js";
import { emptyPage, pager } from "../ui/pager.js";
import { asCurl, badge, button, empty, note, search, table, tabs, when } from "../ui/parts.js";
import { askToIssue, askToRevoke, askToRotate, eachToken, projectOf } from "./token-actions.js";

const PAGE_SIZE = 50;

/**
 * @param {string} verb
 * @param {string[]} patterns
 */
const right = (verb, patterns) => h("p", h("span.muted", `${verb} `), patterns.length === 0 ? h("span.muted", "nothing") : h("code", patterns.join(", ")));

/**
 * A token's patterns count only for what its role may do at all.
 * @param {Token} token
 */
function rights({ role, send, receive, broadcasts }) {
  if (!roleCan(role, "listen")) return right("count the queues under", receive);
  const onlyBus = role === "viewer" || role === "operator";
  return [
    roleCan(role, "send") && right(onlyBus ? "send on the bus to" : "send to", send),
    right(onlyBus ? "hear" : "receive from", receive),
    h("small", broadcasts ? "with broadcasts across projects" : "with no broadcasts"),
  ];
}

/**
 * The API finds only whole names, so the console reads on until it has a page of matches.
 * @param {Get} get
 * @param {string} text
 * @param {{everyProject: boolean, after?: string}} from
 */
async function findTokens(get, text, from) {
  /** @type {Token[]} */
  const tokens = [];
  for await (const token of eachToken(get, from)) {
    if (token.id !== text && !token.name.toLowerCase().includes(text.toLowerCase())) continue;
    if (tokens.length === PAGE_SIZE) return { tokens, next: tokens[PAGE_SIZE - 1].id };
    tokens.push(token);
  }
  return { tokens, next: null };
}

/** @type {Tab} */
export function tokensTab(visit) {
  const { session, options: { name, projects, after } } = visit;
  const isAdmin = session.can("configure");
  const everyProject = isAdmin && projects === "all";
  const scope = everyProject ? "any project" : `project ${session.project}`;
  const listing = { path: "/v1/tokens", query: { after, max: PAGE_SIZE }, everyProject };
  const linkWith = (/** @type {Parameters<typeof links.admin>[0]} */ changes) => links.admin({ tab: "tokens", name, projects, ...changes });

  /** @param {Token} token */
  const actions = (token) => [
    button("Rotate", () => askToRotate(session, token, region.refresh), ".small"),
    button("Revoke", () => askToRevoke(session, token, region.refresh), ".small.danger"),
  ];

  /** @type {(tokens: Token[]) => HTMLElement} */
  const rows = (tokens) =>
    table(tokens, ({ id }) => id, [
      ["Name", (token) => [token.name, " ", token.id === session.who.id && badge("yours", "ready"), h("small.mono.id", token.id)], "main"],
      ["Role", (token) => [badge(token.role), h("small", projectOf(token))]],
      ["May", rights],
      ["Issued", (token) => when(token.issued_at), "number"],
      ["Expires", (token) => when(token.expires_at), "number"],
      ["", actions, "end"],
    ]);

  function none() {
    const wider = isAdmin && !everyProject && h("a", { href: linkWith({ projects: "all" }) }, "Look in all projects");
    const which = isAdmin ? `No token in ${scope}` : `No token in ${scope} that yours may manage`;
    return empty(name ? `${which} has “${name}” in its name.` : `${which} is in force. Give each worker, script and screen its own, so that it can be revoked alone.`, wider);
  }

  const region = live(visit, {
    load: (get) => (name ? findTokens(get, name, { everyProject, after }) : get(listing)),
    draw(/** @type {{tokens: Token[], next: string | null}} */ { tokens, next }) {
      const paging = { after, next, rows: tokens.length, linkTo: (/** @type {string | undefined} */ cursor) => linkWith({ after: cursor }) };
      if (tokens.length === 0) return [emptyPage(paging, none()), pager(paging)];
      return [name && note(`Only the tokens in ${scope} with “${name}” in their name, or as their id.`), rows(tokens), pager(paging)];
    },
  });

  const finder = search({ label: "Token name", value: name, placeholder: "Part of a name, or an id", verb: "Find" }, (typed) => go(linkWith({ name: typed })));
  const scopes = tabs("Projects", [[`Project ${session.project}`, linkWith({ projects: undefined }), !everyProject], ["All projects", linkWith({ projects: "all" }), everyProject]]);
  return {
    about: `The tokens of ${everyProject ? "all projects" : scope}, oldest first.${isAdmin ? "" : " Only those that yours could have issued are listed."}`,
    actions: [region.mark, button("Issue a token", () => askToIssue(session, region.refresh), ".primary")],
    body: h("section.card", { "aria-label": "Tokens" }, h("header", finder, isAdmin && scopes), region.element, asCurl(session.curl(listing))),
  };
}
