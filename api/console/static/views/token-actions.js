// Issuing, rotating and revoking tokens.

/** @import { RulesLeft, Token } from "../../wire.js" */
/** @import { Outcome } from "../ui/confirm.js" */
/** @import { Get, Session } from "../session.js" */
/** @import { Field, Values } from "../ui/fields.js" */
import { inProject, links } from "../links.js";
import { splitPatterns } from "../patterns.js";
import { MAX_PAGE } from "../scan.js";
import { path, roleCan } from "../session.js";
import { askToConfirm } from "../ui/confirm.js";
import { Dialog, askToAct } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { count, patternList, plural } from "../ui/format.js";
import { button, copyable, facts, note, table, warning, when } from "../ui/parts.js";

const MAX_NAMED = 100;

/** @type {[string, string][]} */
const SERVICES_ROLES = [
  ["device", "device: a worker or a connector"],
  ["operator", "operator: a screen that also sends"],
  ["viewer", "viewer: a screen that listens"],
];

/** @type {[string, string][]} */
const ADMINS_ROLES = [...SERVICES_ROLES, ["service", "service: a script or a back end"], ["monitor", "monitor: counts, never payloads"], ["admin", "admin: everything"]];

/** @param {string} role */
const spansProjects = (role) => role === "admin" || role === "monitor";

/** @param {Token} token */
export const projectOf = ({ role, project }) => (spansProjects(role) ? "every project" : project);

/**
 * Goes through the tokens that the session may list, oldest first.
 * @param {Get} get
 * @param {{everyProject: boolean, after?: string | null}} from
 * @returns {AsyncGenerator<Token>}
 */
export async function* eachToken(get, { everyProject, after }) {
  do {
    const page = await get({ path: "/v1/tokens", query: { after: after ?? undefined, max: MAX_PAGE }, everyProject });
    yield* page.tokens;
    after = page.next;
  } while (after);
}

/**
 * The fields for a new token's `send` or `receive`: a choice, and the patterns if that is what was chosen.
 * @param {Session} session
 * @param {"send" | "receive"} name
 * @param {string} label
 * @param {(role: string) => boolean} applies
 * @returns {Field[]}
 */
function limitFields(session, name, label, applies) {
  const own = session.who[name];
  const widest = own.includes(">") ? "Everything" : `The same as yours: ${patternList(own)}`;
  /** @type {[string, string][]} */
  const choices = [["patterns", "Only these patterns"], ["own", widest], ["nothing", "Nothing"]];
  return [
    { name: `${name}_choice`, label, choices: own.length > 0 ? choices : choices.slice(2), half: true, shown: ({ role }) => applies(role), startsRow: true },
    {
      name,
      label: `Patterns to ${name === "send" ? "send to" : "receive from"}`,
      placeholder: "such as line1.>, alarms.*",
      required: true,
      half: true,
      shown: (values) => applies(values.role) && values[`${name}_choice`] === "patterns",
    },
  ];
}

/**
 * @param {Session} session
 * @param {() => void} done
 */
export function askToIssue(session, done) {
  /** @param {Values} values */
  function callOf(values) {
    const { name, role, expiry, broadcasts } = values;
    // The API gives a token its issuer's patterns if the field is left out.
    const limit = (/** @type {string} */ field) => (["own", ""].includes(values[`${field}_choice`]) ? undefined : splitPatterns(values[field]));
    const project = spansProjects(role) ? undefined : session.project;
    const body = { name, role, project, expiry: expiry || undefined, send: limit("send"), receive: limit("receive"), broadcasts: Boolean(broadcasts) };
    return { method: "POST", path: "/v1/tokens", body: JSON.stringify(body) };
  }
  askToAct(session, "Issue a token", `For project ${session.project}. An expiry left empty is the same as yours.`, {
    verb: "Issue",
    fields: [
      { name: "name", label: "Name", placeholder: "such as line1-connector", required: true, half: true },
      { name: "expiry", label: "Expiry", placeholder: "such as 30d", half: true },
      { name: "role", label: "Role", choices: session.can("configure") ? ADMINS_ROLES : SERVICES_ROLES },
      ...limitFields(session, "send", "May send to", (role) => roleCan(role, "send")),
      ...limitFields(session, "receive", "May receive from", () => true),
      {
        name: "broadcasts",
        label: "Takes part in broadcasts across projects, if the nodes run with --broadcasts",
        kind: "checkbox",
        value: "on",
        shown: ({ role }) => session.who.broadcasts && roleCan(role, "listen"),
      },
    ],
    explain: ({ role }) => spansProjects(role) && warning(`A token with the role ${role} acts in every project, and is listed under default.`),
    calls: callOf,
    ifUnknown: "If the list has gained a token of this name, nobody has its secret: revoke it.",
    async act(values) {
      const { token } = await session.call(callOf(values));
      done();
      showSecret(values.name, token);
    },
  });
}

/**
 * @param {string} name
 * @param {string} secret
 */
function showSecret(name, secret) {
  const dialog = new Dialog("Copy the token now");
  dialog.show([
    h("p.muted", `The token ${name} is stored only as a hash, so it cannot be shown again.`),
    copyable(secret, "the token"),
    h("div.actions", button("Done", dialog.close, ".primary")),
  ], ".copyable button");
}

/**
 * @param {Session} session
 * @param {Token} token
 * @param {() => void} done
 */
export function askToRotate(session, token, done) {
  const own = token.id === session.who.id;
  /** @param {Values} values */
  const callOf = ({ overlap }) => ({ method: "POST", path: path`/v1/tokens/${token.id}/rotate`, query: { overlap }, keyed: true });
  askToAct(session, `Rotate ${token.name}`, "It gets a new secret, and keeps its id, its rights, its expiry and the tokens that it issued.", {
    verb: "Rotate",
    fields: [{ name: "overlap", label: "The old secret works for", value: "1h", hint: "Up to 30d. Give 0s to end it now, such as after a leak.", required: true }],
    explain: () => own && warning("You are signed in with this token. This tab goes on with the new secret."),
    calls: callOf,
    ifUnknown: "Rotate it again unchanged, from this page, to get a secret that works.",
    async act(values) {
      const { token: secret } = await (own ? session.rotateOwnToken(callOf(values)) : session.call(callOf(values)));
      done();
      showSecret(token.name, secret);
    },
  });
}

/**
 * The tokens that end with one: those that it issued, and theirs.
 * @param {Session} session
 * @param {Get} get
 * @param {Token} issuer
 */
async function issuedBy(session, get, issuer) {
  /** @type {Map<string | undefined, Token[]>} */
  const byIssuer = new Map();
  if (issuer.role === "admin" || issuer.role === "service") {
    for await (const token of eachToken(get, { everyProject: session.can("configure") })) {
      const siblings = byIssuer.get(token.issued_by) ?? [];
      siblings.push(token);
      byIssuer.set(token.issued_by, siblings);
    }
  }
  const found = new Map([[issuer.id, issuer]]);
  for (const id of found.keys()) for (const token of byIssuer.get(id) ?? []) found.set(token.id, token);
  found.delete(issuer.id);
  return found;
}

/**
 * @param {number} issued how many tokens ended with it
 * @param {RulesLeft} left the schedules and bindings that those tokens saved
 * @returns {Outcome}
 */
function revoked(issued, { rules, count: total }) {
  const text = issued > 0 ? `revoked, with ${plural(issued, "token")} issued through it` : "revoked";
  if (total === 0) return { text, tone: "good" };
  /** @type {(rule: RulesLeft["rules"][number]) => string} */
  const linkTo = ({ kind, project, name }) => inProject(project, kind === "schedule" ? links.schedules({ name }) : links.bindings({ pattern: name }));
  const rows = table(rules.slice(0, MAX_NAMED), ({ kind, project, name }) => `${kind} ${project} ${name}`, [
    ["Rule", (rule) => [`${rule.kind} `, h("a.mono", { href: linkTo(rule) }, rule.name)], "main"],
    ["Project", ({ project }) => project],
    ["Last saved by", ({ by }) => by],
  ]);
  const details = h("div.listing", { tabindex: 0 }, rows, total > MAX_NAMED && note(`And ${count(total - MAX_NAMED)} more.`));
  return { text: `${text}. ${plural(total, "rule")} saved under ${issued > 0 ? "their names" : "its name"} ${total === 1 ? "goes" : "go"} on until deleted`, tone: "warn", details };
}

/**
 * @param {Session} session
 * @param {Token} token
 * @param {() => void} done
 */
export function askToRevoke(session, token, done) {
  askToConfirm(session, {
    title: `Revoke ${token.name}?`,
    verb: "Revoke",
    look: (get) => issuedBy(session, get, token),
    explain: (issued) => [
      facts([["Id", h("code", token.id)], ["Role", token.role], ["Project", projectOf(token)], ["Issued", when(token.issued_at)]]),
      h("p", "It stops within a second", issued.size > 0 && [", with ", h("strong", plural(issued.size, "token")), " issued through it"], ". This cannot be undone."),
      issued.size > 0 &&
        h(
          "div.listing",
          { tabindex: 0 },
          table([...issued.values()].slice(0, MAX_NAMED), ({ id }) => id, [["Name", ({ name }) => name, "main"], ["Role", ({ role }) => role], ["Project", projectOf]]),
          issued.size > MAX_NAMED && note(`And ${count(issued.size - MAX_NAMED)} more.`),
        ),
      (token.id === session.who.id || issued.has(session.who.id)) && warning("This ends the token that you are signed in with."),
    ],
    outgrown: (shown, now) => [...now.keys()].some((id) => !shown.has(id)),
    parts: ({ size }) => [{
      name: `Token ${token.name}`,
      call: { method: "DELETE", path: path`/v1/tokens/${token.id}`, query: { rules: true } },
      outcome: (left) => revoked(size, left),
      refusals: { not_found: { text: "already revoked or expired", tone: "warn" } },
    }],
    done,
  });
}
