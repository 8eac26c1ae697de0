// Who is signed in, what they may see, and the one way to the API. The token is kept for this tab only.

/** @import { Role, Token } from "../wire.js" */
import { Client, raw } from "./js/src/index.js";
import { narrow } from "./patterns.js";

/**
 * One call to the API, in a form that can be both made and shown as a curl line.
 * @typedef {object} Call
 * @property {string} [method] GET if left out
 * @property {string} path
 * @property {Record<string, string | number | boolean | undefined>} [query]
 * @property {string} [body] JSON text
 * @property {boolean} [everyProject] it names no project, which for an admin's list of tokens means all of them
 *
 * @typedef {(call: Call) => Promise<any>} Get
 */

const TOKEN_KEY = "busq-token";

/** The console may be served under a prefix, by a proxy. */
export const BASE_URL = new URL(".", location.href).href.replace(/\/$/, "");

/** The server enforces these; they only keep the console from offering what would be refused. */
const ROLES = /** @satisfies {Record<string, Role[]>} */ ({
  watch: ["admin", "monitor"],
  count: ["admin", "monitor", "service"],
  inspect: ["admin", "service"],
  send: ["admin", "service", "device", "operator"],
  listen: ["admin", "service", "device", "operator", "viewer"],
  configure: ["admin"],
});

/** @typedef {keyof typeof ROLES} Ability */

/**
 * It repeats nothing: screens refresh by themselves, and an action is the user's to repeat.
 * @param {string} token
 * @param {string | undefined} project
 */
const connect = (token, project) => new Client({ url: BASE_URL, token, project, retryForMs: 0 });

/** Dispatches "refused" when its token has ended. */
export class Session extends EventTarget {
  #closing = new AbortController();
  /** Aborts at sign-out. */
  closed = this.#closing.signal;
  #withoutProject;

  /**
   * @param {string} token
   * @param {Token} who
   */
  constructor(token, who) {
    super();
    this.who = who;
    this.project = (this.can("watch") && new URLSearchParams(location.search).get("project")) || who.project;
    this.client = connect(token, this.project);
    this.#withoutProject = connect(token, undefined);
    /** All that the token may receive from. */
    this.patterns = narrow(">", who.receive);
    this.confined = this.patterns[0] !== ">";
  }

  static savedToken() {
    return sessionStorage.getItem(TOKEN_KEY);
  }

  /** @param {string} token */
  static async open(token) {
    const session = new Session(token, await connect(token, undefined).call("GET", "/v1/whoami"));
    sessionStorage.setItem(TOKEN_KEY, token);
    return session;
  }

  /** @param {Ability} ability */
  can(ability) {
    return /** @type {Role[]} */ (ROLES[ability]).includes(this.who.role);
  }

  /**
   * @param {Call} call
   * @param {AbortSignal} [signal]
   */
  async call({ method = "GET", path, query, body, everyProject }, signal) {
    this.closed.throwIfAborted();
    const client = everyProject ? this.#withoutProject : this.client;
    return this.watch(client.call(method, path, { query, body: body === undefined ? undefined : raw(body), signal }));
  }

  /**
   * Notices the end of the token, in a call that was made on the client itself.
   * @template Answer
   * @param {Promise<Answer>} call
   */
  async watch(call) {
    try {
      return await call;
    } catch (error) {
      if (codeOf(error) === "unauthorized") this.dispatchEvent(new Event("refused"));
      throw error;
    }
  }

  /** @param {Call} call */
  curl({ method = "GET", path, query = {}, body, everyProject }, flags = "") {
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
      body !== undefined && `--data-raw ${quote(body)}`,
    ].filter(Boolean).join(" ");
  }

  close() {
    // Behind a proxy's prefix, other pages share this storage.
    for (const key of Object.keys(sessionStorage)) if (key.startsWith("busq-")) sessionStorage.removeItem(key);
    this.#closing.abort();
    void this.client.close();
    void this.#withoutProject.close();
  }
}

/** @param {any} error */
export const codeOf = (error) => /** @type {string | undefined} */ (error?.code);

/**
 * For a promise's catch: what is not there becomes undefined.
 * @param {unknown} error
 */
export const unlessMissing = (error) => (codeOf(error) === "not_found" ? undefined : Promise.reject(error));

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
