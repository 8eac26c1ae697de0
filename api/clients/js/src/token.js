import { BusqError, textOf } from "./errors.js";
import { pause } from "./signals.js";

/** How often a call that waits for a rotated token's new secret asks for it, and for how long it does so on a new client. */
const REREAD_INTERVAL_MS = 200;
const LEAST_PATIENCE_MS = 2000;

/**
 * An option comes before the environment, and there BUSQ_TOKEN comes before BUSQ_TOKEN_FILE.
 * @param {Pick<import("./busq.js").ClientOptions, "token" | "tokenFile">} options
 * @param {Record<string, string | undefined>} environment
 */
export function chooseToken({ token, tokenFile }, environment) {
  if (token !== undefined && tokenFile !== undefined) throw new BusqError("invalid_request", "give token or tokenFile, not both");
  if (tokenFile !== undefined) return new Token(fileReader(tokenFile));
  const fixed = token ?? (environment.BUSQ_TOKEN || undefined);
  if (fixed === undefined && environment.BUSQ_TOKEN_FILE) return new Token(fileReader(environment.BUSQ_TOKEN_FILE));
  return new Token(fixed ?? "");
}

/**
 * Gives a function that reads a token's file. It reads the file once now, so that a wrong path fails at the start.
 * @param {string} path
 */
function fileReader(path) {
  const files = globalThis.process?.getBuiltinModule?.("node:fs");
  if (!files) throw new BusqError("invalid_request", "tokenFile needs Node.js; in a browser, give token a function");
  if (typeof path !== "string") throw new BusqError("invalid_request", "tokenFile is a path");
  const read = () => {
    const token = files.readFileSync(path, "utf8").trim();
    if (token === "") throw new Error(`${path} is empty`);
    return token;
  };
  try {
    read();
  } catch (cause) {
    throw new BusqError("unauthorized", `cannot read the token file: ${textOf(cause)}`, { cause });
  }
  return read;
}

/** A client's token: fixed, or fetched by a callback, once for all the calls that need it. */
class Token {
  #source;
  /** @type {Promise<string> | undefined} */
  #current;
  #madeAt = performance.now();
  /** How many calls are under way in which the client rotates this token. */
  #rotations = 0;

  /** @param {string | (() => string | Promise<string>)} source */
  constructor(source) {
    this.#source = source;
  }

  get() {
    this.#current ??= this.#fetch().catch((error) => {
      this.#current = undefined;
      throw error;
    });
    return this.#current;
  }

  /**
   * Goes on with the secret that a rotation of this token gives. Calls that are refused meanwhile wait for it.
   * @param {() => Promise<string>} rotate
   */
  async adopt(rotate) {
    this.#rotations++;
    try {
      const secret = await rotate();
      this.#current = Promise.resolve(secret);
      return secret;
    } finally {
      this.#rotations--;
    }
  }

  /**
   * Says whether there is another token than one that was refused. It asks the callback unless another call has done so.
   * @param {string} refused
   * @param {number} patienceMs how long a rotated token's new secret may take to reach its file or its callback
   * @param {...(AbortSignal | undefined)} signals
   */
  async replace(refused, patienceMs, ...signals) {
    // A client that has only just started more likely has a stale file, and does not wait for long.
    const giveUpAt = performance.now() + Math.min(patienceMs, LEAST_PATIENCE_MS + performance.now() - this.#madeAt);
    for (;;) {
      const known = this.get();
      if ((await known) !== refused) return true;
      const canFetch = typeof this.#source === "function";
      if (canFetch && this.#current === known) this.#current = undefined;
      const rotating = this.#rotations > 0;
      if ((await this.get()) !== refused) return true;
      if (!canFetch && !rotating) return false;
      if (performance.now() >= giveUpAt || signals.some((signal) => signal?.aborted)) return false;
      await pause(REREAD_INTERVAL_MS, ...signals);
    }
  }

  async #fetch() {
    let token;
    try {
      token = typeof this.#source === "function" ? await this.#source() : this.#source;
    } catch (cause) {
      // Whatever issues tokens may be away just as a node may, so this is tried again.
      throw new BusqError("unavailable", `cannot get a token: ${textOf(cause)}`, { cause });
    }
    // Left to fetch, a bad header would be quoted in the error, secret and all.
    if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
      throw new BusqError("unauthorized", "the token is missing or is not one: pass the option token, or set BUSQ_TOKEN or BUSQ_TOKEN_FILE");
    }
    return token.trim();
  }
}
