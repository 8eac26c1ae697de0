// Who is signed in, what they may see, and the one way to the API. The token is kept for this tab only.

/** @import { Role, Token } from "../wire.js" */
import { Client, raw } from "./js/src/index.js";

/**
 * One call to the API, in a form that can be both made and shown as a curl line.
 * @typedef {object} Call
 * @property {string} [method] GET if left out
 * @property {string} path
 * @property {Record<string, string | number | boolean | undefined>} [query]
 * @property {string} [body] JSON text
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

export class Session {
  /**
   * @param {Client} client
   * @param {Token} who
   * @param {string | undefined} chosenProject
   */
  constructor(client, who, chosenProject) {
    this.client = client;
    this.who = who;
    this.chosenProject = chosenProject;
    this.project = chosenProject ?? (who.project || "default");
    /** The widest pattern that the token is sure to be allowed. */
    this.widestPattern = who.receive?.[0] ?? ">";
  }

  static savedToken() {
    return sessionStorage.getItem(TOKEN_KEY);
  }

  /** @param {string} token */
  static async open(token) {
    // Screens refresh by themselves, and an action is the user's to repeat.
    const connect = (/** @type {string | undefined} */ project) => new Client({ url: BASE_URL, token, project, retryForMs: 0 });
    /** @type {Token} */
    const who = await connect(undefined).call("GET", "/v1/whoami");
    const spansProjects = who.role === "admin" || who.role === "monitor";
    const project = (spansProjects && new URLSearchParams(location.search).get("project")) || undefined;
    const session = new Session(connect(project), who, project);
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
  async call({ method = "GET", path, query, body }, signal) {
    try {
      return await this.client.call(method, path, { query, body: body === undefined ? undefined : raw(body), signal });
    } catch (error) {
      if (codeOf(error) === "unauthorized") dispatchEvent(new Event("busq-refused"));
      throw error;
    }
  }

  /** @param {Call} call */
  curl({ method = "GET", path, query = {}, body }, flags = "") {
    const quote = (/** @type {string} */ text) => `'${text.replaceAll("'", "'\\''")}'`;
    const options = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = options.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`).join("&");
    return [
      "curl",
      flags,
      method !== "GET" && `-X ${method}`,
      quote((BASE_URL + path + (search && `?${search}`)).replaceAll("%3E", ">")),
      '-H "Authorization: Bearer $BUSQ_TOKEN"',
      this.chosenProject && `-H ${quote(`Busq-Project: ${this.chosenProject}`)}`,
      body !== undefined && `--data-raw ${quote(body)}`,
    ].filter(Boolean).join(" ");
  }

  close() {
    sessionStorage.removeItem(TOKEN_KEY);
    void this.client.close();
  }
}

/** @param {any} error */
export const codeOf = (error) => /** @type {string | undefined} */ (error?.code);

/**
 * A template tag for paths: each value stays one segment, whatever it holds.
 * @param {TemplateStringsArray} parts
 * @param {string[]} values
 */
export function path(parts, ...values) {
  // A browser resolves "." and "..", escaped or not. Escaped twice, they reach the server, which refuses them.
  return String.raw(parts, ...values.map((value) => encodeURIComponent(value).replace(/^\.\.?$/, "%252E")));
}
