// Who is signed in, what they may see, and the one way to the API. The token is kept for this tab only.

/** @import { Role, Token } from "../wire.js" */
import { Client } from "./js/src/index.js";
import { newKey } from "./js/src/keys.js";
import { Transport } from "./js/src/transport.js";
import { covers, narrow } from "./patterns.js";

/**
 * One call to the API, in a form that can be both made and shown as a curl line.
 * @typedef {object} Call
 * @property {string} [method] GET if left out
 * @property {string} path
 * @property {Record<string, string | number | boolean | undefined>} [query]
 * @property {string} [body] JSON text
 * @property {File} [file] the body, as bytes
 * @property {Record<string, string>} [headers]
 * @property {boolean} [keyed] it has an idempotency key, which the same call has again until it is known to have been done, or not begun
 * @property {boolean} [everyProject] it names no project, which for an admin's list of tokens means all of them
 *
 * @typedef {(call: Call) => Promise<any>} Get
 */

const TOKEN_KEY = "busq-token";
/** How long a node may work on a call, such as a purge or a move, before it answers. */
const WORK_MS = 60_000;

/** The console may be served under a prefix, by a proxy. */
export const BASE_URL = new URL(".", location.href).href.replace(/\/$/, "");

/**
 * What each ability takes: one of some roles, and perhaps a pattern in the token's `send` or `receive`. The server
 * enforces these; they only keep the console from offering what would be refused.
 */
const ABILITIES = /** @satisfies {Record<string, Requirement>} */ ({
  watch: { roles: ["admin", "monitor"] },
  count: { roles: ["admin", "monitor", "service"], patterns: "receive" },
  inspect: { roles: ["admin", "service"], patterns: "receive" },
  push: { roles: ["admin", "service"], patterns: "send" },
  send: { roles: ["admin", "service", "device", "operator"], patterns: "send" },
  listen: { roles: ["admin", "service", "device", "operator", "viewer"], patterns: "receive" },
  manage: { roles: ["admin", "service"] },
  configure: { roles: ["admin"] },
});

/**
 * @typedef {{roles: Role[], patterns?: "send" | "receive"}} Requirement
 * @typedef {keyof typeof ABILITIES} Ability
 */

/**
 * Whether some token of a role has an ability.
 * @param {string} role
 * @param {Ability} ability
 */
export const roleCan = (role, ability) => /** @type {string[]} */ (ABILITIES[ability].roles).includes(role);

/**
 * It repeats nothing: screens refresh by themselves, and an action is the user's to repeat.
 * @param {string} token
 * @param {string | undefined} project
 */
const clientOptions = (token, project) => ({ url: BASE_URL, token, project, retryForMs: 0 });

/**
 * @param {string} token
 * @param {string} project
 */
const accessWith = (token, project) => ({
  client: new Client(clientOptions(token, project)),
  inProject: new Transport(clientOptions(token, project)),
  withoutProject: new Transport(clientOptions(token, undefined)),
});

/** @param {File} file */
const typeOf = (file) => file.type || "application/octet-stream";

/** Dispatches "refused" when its token has ended. */
export class Session extends EventTarget {
  #closing = new AbortController();
  /** Aborts at sign-out, and when the page is left. */
  closed = this.#closing.signal;
  #access;
  /** While its own token is being rotated, a refusal of the old secret does not end the session. */
  #rotating = false;
  /** By call. They outlive a dialog, since a user who had no answer may well close it and start again. @type {Map<string, string>} */
  #keys = new Map();

  /**
   * @param {string} token
   * @param {Token} who
   */
  constructor(token, who) {
    super();
    this.who = who;
    this.project = (this.can("watch") && new URLSearchParams(location.search).get("project")) || who.project;
    this.#access = accessWith(token, this.project);
    /** All that the token may receive from. */
    this.patterns = narrow(">", who.receive);
    this.confined = this.patterns[0] !== ">";
    /** Whether it is confined in sending or in receiving, and so may not see every schedule and binding. */
    this.limited = this.confined || !who.send.includes(">");
  }

  /** For the bus. */
  get client() {
    return this.#access.client;
  }

  static savedToken() {
    return sessionStorage.getItem(TOKEN_KEY);
  }

  /**
   * @param {string} token
   * @param {AbortSignal} signal
   */
  static async open(token, signal) {
    const who = await new Client(clientOptions(token, undefined)).call("GET", "/v1/whoami", { signal });
    signal.throwIfAborted();
    sessionStorage.setItem(TOKEN_KEY, token);
    return new Session(token, who);
  }

  /** Removes the token, and the places that were visited with it. */
  static forget() {
    // Behind a proxy's prefix, other pages share this storage.
    for (const key of Object.keys(sessionStorage)) if (key.startsWith("busq-")) sessionStorage.removeItem(key);
  }

  /** @param {Ability} ability */
  can(ability) {
    const { patterns } = /** @type {Requirement} */ (ABILITIES[ability]);
    return roleCan(this.who.role, ability) && (!patterns || this.who[patterns].length > 0);
  }

  /** @param {string} pattern */
  mayReceiveFrom(pattern) {
    return covers(this.who.receive, pattern);
  }

  /** @param {string} subject */
  mayPushTo(subject) {
    return this.can("push") && covers(this.who.send, subject);
  }

  /**
   * @param {Call} call
   * @param {AbortSignal} [signal]
   */
  async call(call, signal) {
    this.closed.throwIfAborted();
    if (!call.keyed) return this.#send(call, undefined, signal);
    // A move that is repeated from a new dialog has a later as_of, and is still the same move.
    const what = JSON.stringify([{ ...call, query: { ...call.query, as_of: undefined } }, call.file?.name, call.file?.size, call.file?.lastModified]);
    const earlier = this.#keys.get(what);
    const key = earlier ?? newKey();
    this.#keys.set(what, key);
    try {
      const answer = await this.#send(call, key, signal);
      this.#keys.delete(what);
      return answer;
    } catch (/** @type {any} */ error) {
      // Under a new key, a move that keeps its messages would copy again those that it had copied when it stopped.
      if (!earlier && codeOf(error) !== "outcome_unknown" && !error.moved) this.#keys.delete(what);
      throw error;
    }
  }

  /**
   * @param {Call} call
   * @param {string | undefined} key
   * @param {AbortSignal | undefined} signal
   */
  async #send({ method = "GET", path, query, headers, body, file, everyProject }, key, signal) {
    const content = file ? { headers: { ...headers, "Content-Type": typeOf(file) }, body: new Uint8Array(await file.arrayBuffer()) } : { headers, body };
    const transport = everyProject ? this.#access.withoutProject : this.#access.inProject;
    return this.watch(transport.call({ method, path, query, ...content, key, heldMs: WORK_MS, signal }));
  }

  /**
   * Notices the end of the token, in a call that was made on the client itself.
   * @template Answer
   * @param {Promise<Answer>} call
   */
  async watch(call) {
    const access = this.#access;
    try {
      return await call;
    } catch (error) {
      if (codeOf(error) === "unauthorized" && access === this.#access && !this.#rotating) this.dispatchEvent(new Event("refused"));
      throw error;
    }
  }

  /**
   * Makes the call that rotates this session's own token, and goes on with the new secret.
   * @param {Call} call
   * @returns {Promise<{token: string}>}
   */
  async rotateOwnToken(call) {
    this.#rotating = true;
    try {
      const rotated = await this.call(call);
      this.closed.throwIfAborted();
      sessionStorage.setItem(TOKEN_KEY, rotated.token);
      this.#access = accessWith(rotated.token, this.project);
      return rotated;
    } finally {
      this.#rotating = false;
    }
  }

  /** @param {Call} call */
  curl({ method = "GET", path, query = {}, headers = {}, body, file, everyProject }, flags = "") {
    const quote = (/** @type {string} */ text) => `'${text.replaceAll("'", "'\\''")}'`;
    const options = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = options.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`).join("&");
    return [
      "curl",
      flags,
      method !== "GET" && `-X ${method}`,
      quote((BASE_URL + path + (search && `?${search}`)).replaceAll("%3E", ">")),
      '-H "Authorization: Bearer $BUSQ_TOKEN"',
      this.can("watch") && !everyProject && `-H ${quote(`Busq-Project: ${this.project}`)}`,
      ...Object.entries(headers).map(([name, value]) => `-H ${quote(`${name}: ${value}`)}`),
      body !== undefined && `--data-raw ${quote(body)}`,
      file && `-H ${quote(`Content-Type: ${typeOf(file)}`)} --data-binary ${quote(`@./${file.name}`)}`,
    ].filter(Boolean).join(" ");
  }

  close() {
    this.#closing.abort();
    void this.client.close();
    this.#access.inProject.close();
    this.#access.withoutProject.close();
  }
}

/** @param {any} error */
export const codeOf = (error) => /** @type {string | undefined} */ (error?.code);

/**
 * For a promise's catch: the error with this code becomes undefined.
 * @param {string} code
 */
const unless = (code) => (/** @type {unknown} */ error) => (codeOf(error) === code ? undefined : Promise.reject(error));

export const unlessMissing = unless("not_found");
export const unlessUpgrading = unless("upgrade_needed");
export const unlessForbidden = unless("forbidden");

/**
 * A template tag for paths: each value stays one segment, whatever it holds.
 * @param {TemplateStringsArray} parts
 * @param {string[]} values
 */
export function path(parts, ...values) {
  // A browser resolves "." and "..", escaped or not, and nginx unescapes "/". Escaped twice, they reach the server,
  // which refuses them.
  return String.raw(parts, ...values.map((value) => encodeURIComponent(value).replace(/^\.\.?$/, "%252E").replaceAll("%2F", "%252F")));
}
