import { BusqError, textOf } from "./errors.js";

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

  /** @param {string | (() => string | Promise<string>)} source */
  constructor(source) {
    this.#source = source;
  }

  get() {
    return (this.#current ??= this.#fetch());
  }

  /**
   * Forgets a token that was refused, and says whether another can be had.
   * @param {Promise<string>} refused what `get` returned
   */
  renew(refused) {
    if (this.#current === refused) this.#current = undefined;
    return typeof this.#source === "function";
  }

  async #fetch() {
    let token;
    try {
      token = typeof this.#source === "function" ? await this.#source() : this.#source;
    } catch (cause) {
      // Whatever issues tokens may be away just as a node may, so this is tried again.
      queueMicrotask(() => (this.#current = undefined));
      throw new BusqError("unavailable", `cannot get a token: ${textOf(cause)}`, { cause });
    }
    // Left to fetch, a bad header would be quoted in the error, secret and all.
    if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
      throw new BusqError("unauthorized", "the token is missing or is not one: pass the option token, or set BUSQ_TOKEN or BUSQ_TOKEN_FILE");
    }
    return token.trim();
  }
}
