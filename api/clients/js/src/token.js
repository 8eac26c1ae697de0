import { BusqError, textOf } from "./errors.js";

/** A client's token: fixed, or fetched by the user's callback, once for all the calls that need it. */
export class Token {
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
      throw new BusqError("unavailable", `the token callback failed: ${textOf(cause)}`, { cause });
    }
    // Left to fetch, a bad header would be quoted in the error, secret and all.
    if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
      throw new BusqError("unauthorized", "the token is missing or is not one: pass the option token, or set BUSQ_TOKEN");
    }
    return token.trim();
  }
}
