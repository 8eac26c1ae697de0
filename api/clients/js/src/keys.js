// Idempotency keys, and the rule for when a call may be repeated under one.

import { BusqError } from "./errors.js";

const WORDS_PER_KEY = 3;
/** A node remembers a key for 10 minutes. The rest of that time is left for a repeat to reach it. */
const SAFE_KEY_LIFE_MS = 8 * 60_000;

/** Random numbers are dear to fetch, so those for many keys are fetched together. */
const randomWords = new Uint32Array(256 * WORDS_PER_KEY);
let wordsLeft = 0;

/** Keys sort by time, which keeps the server's index of them compact. */
export function newKey() {
  if (wordsLeft === 0) wordsLeft = crypto.getRandomValues(randomWords).length;
  wordsLeft -= WORDS_PER_KEY;
  let key = Date.now().toString(36);
  for (let word = 0; word < WORDS_PER_KEY; word++) key += `-${randomWords[wordsLeft + word].toString(36)}`;
  return key;
}

/** @typedef {{secret: string, project: string | undefined, urls: string[]}} Sender */

/**
 * A key, with what is known of the attempts that were made under it. A caller that repeats a failed call by itself, as
 * Node-RED's Queue Push does, gives the same Key each time, even to another client.
 */
export class Key {
  /** Who made the latest attempt, and when. Once an answer has been lost, they stay those of that attempt. @type {Sender} */
  #sender = { secret: "", project: undefined, urls: [] };
  #sentAt = 0;
  /** Whether an attempt got no answer, and so may have taken effect. */
  doubted = false;
  /** Whether a repeat of that attempt could take effect a second time, so that none may be made. */
  spent = false;

  constructor(text = newKey()) {
    if (!/^[!-~]+$/.test(text)) throw new BusqError("invalid_request", "a key is printable ASCII, with no spaces");
    this.text = text;
  }

  /**
   * Gives the secret for an attempt that is about to leave, or throws if that attempt could take effect a second time. A key
   * belongs to its token, so an attempt that got no answer is repeated with its own secret, even if the client has a newer one.
   * @param {Sender} sender
   * @param {string} url the node's
   */
  secretFor(sender, url) {
    if (!this.doubted) {
      this.#sender = sender;
      this.#sentAt = Date.now();
      return sender.secret;
    }
    const { secret, project, urls } = this.#sender;
    if (project !== sender.project) throw this.giveUp("the project has changed since");
    // A secret goes only to the URLs that it was given with.
    if (secret !== sender.secret && !urls.includes(url)) throw this.giveUp("the token and the URLs have changed since");
    // The wall clock goes on while a machine sleeps. If it has stepped back far, nothing is known.
    if (Math.abs(Date.now() - this.#sentAt) > SAFE_KEY_LIFE_MS) throw this.giveUp("busq may have forgotten its idempotency key since");
    return secret;
  }

  /** A rotated token keeps its keys. @param {string} secret its new one */
  followRotation(secret) {
    this.#sender = { ...this.#sender, secret };
  }

  /** @param {string} obstacle */
  giveUp(obstacle) {
    this.spent = true;
    return new BusqError("outcome_unknown", `the call got no answer, and ${obstacle}`);
  }
}
