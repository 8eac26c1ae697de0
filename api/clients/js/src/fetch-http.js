// HTTP by fetch, for browsers and whatever else lacks node:http.

/** @import { Carrier, Listener, Outgoing } from "./node.js" */
import { MAX_ANSWER_BYTES, answerTooLarge } from "./answer.js";

/** @implements {Carrier} */
export class FetchHttp {
  /** A browser repeats a request by itself when a kept connection closes before the answer. */
  repeatsCalls = true;
  #url;

  /** @param {string} url */
  constructor(url) {
    this.#url = url;
  }

  /** The connections are the browser's. */
  close() {}

  /** @type {Carrier["start"]} */
  start(outgoing, listener) {
    const controller = new AbortController();
    this.#exchange(outgoing, listener, controller.signal).catch((error) => listener.fail(error?.cause ?? error));
    // A browser never says how far a call got.
    return { mayHaveArrived: () => true, cancel: () => controller.abort() };
  }

  /**
   * @param {Outgoing} outgoing
   * @param {Listener} listener
   * @param {AbortSignal} signal
   */
  async #exchange({ target, ...request }, listener, signal) {
    // Followed, a redirect could turn a push into a peek that succeeds.
    const { status, headers, body } = await fetch(this.#url + target, { ...request, redirect: "manual", signal });
    const reader = body?.getReader();
    const decoder = new TextDecoder();
    let text = "";
    let bytes = 0;
    for (;;) {
      listener.progress();
      const part = await reader?.read();
      if (!part || part.done) break;
      bytes += part.value.length;
      if (bytes > MAX_ANSWER_BYTES) throw answerTooLarge();
      text += decoder.decode(part.value, { stream: true });
    }
    text += decoder.decode();
    listener.answer({ status, type: headers.get("Content-Type"), leader: headers.get("Busq-Leader"), date: headers.get("Date"), text });
  }
}
