// HTTP in Node.js, where node:http costs a fraction of what fetch does. The modules are asked for at run time and not
// imported, so that browsers and bundlers can load this file.

/** @import { Carrier, Listener, Outgoing } from "./node.js" */
/** @import { ClientRequest, IncomingMessage } from "node:http" */
import { MAX_ANSWER_BYTES, answerTooLarge } from "./answer.js";

/** Below the idle timeouts of proxies, so that a call seldom meets a connection that is closing. */
const IDLE_TIMEOUT_MS = 4000;
/** How long a server has to repeat a refusal that was lost. */
const REFUSAL_TIMEOUT_MS = 2000;
/** A body up to this size fits a socket's buffers, so it is written before any refusal can close the connection. */
const SMALL_BODY_BYTES = 16 << 10;

export const hasNodeHttp = () => Boolean(globalThis.process?.getBuiltinModule?.("node:http"));

/** @implements {Carrier} */
export class NodeHttp {
  repeatsCalls = false;
  #module;
  #agent;
  #url;
  #hostname;
  #prefix;

  /** @param {string} url */
  constructor(url) {
    this.#url = new URL(url);
    this.#hostname = this.#url.hostname.replace(/^\[|\]$/g, "");
    this.#prefix = this.#url.pathname.replace(/\/$/, "");
    this.#module = this.#url.protocol === "https:" ? process.getBuiltinModule("node:https") : process.getBuiltinModule("node:http");
    // The global agent's options hold the program's own certificates and proxy settings.
    const inherited = /** @type {{options?: object}} */ (this.#module.globalAgent).options;
    this.#agent = new this.#module.Agent({ ...inherited, keepAlive: true, maxSockets: Infinity, timeout: IDLE_TIMEOUT_MS });
  }

  close() {
    this.#agent.destroy();
  }

  /** @type {Carrier["start"]} */
  start(outgoing, listener) {
    // With a string for a body, Node.js would write the headers as UTF-8 too, and so change Busq-Meta.
    const body = typeof outgoing.body === "string" ? Buffer.from(outgoing.body) : outgoing.body;
    let request = this.#open(outgoing, body?.length, listener);
    let connected = request.reusedSocket;
    let cancelled = false;
    if (!connected) this.#onConnected(request, () => (connected = true));
    request.on("error", (/** @type {NodeJS.ErrnoException} */ error) => {
      const cutShort = error.syscall === "write" && body !== undefined && body.length > SMALL_BODY_BYTES;
      if (cancelled || !cutShort) return listener.fail(error);
      request = this.#askWhy(outgoing, body, listener, error);
    });
    request.end(body);
    return {
      mayHaveArrived: () => connected,
      cancel() {
        cancelled = true;
        request.destroy();
      },
    };
  }

  /**
   * @param {Outgoing} outgoing
   * @param {number | undefined} bodyBytes
   * @param {Listener} listener
   */
  #open({ method, target, headers }, bodyBytes, listener) {
    const request = this.#module.request({
      agent: this.#agent,
      hostname: this.#hostname,
      port: this.#url.port,
      method,
      path: this.#prefix + target,
      headers: bodyBytes === undefined ? headers : { ...headers, "Content-Length": bodyBytes },
    });
    return request.on("response", (response) => readResponse(request, response, listener));
  }

  /**
   * @param {ClientRequest} request
   * @param {() => void} callback
   */
  #onConnected(request, callback) {
    request.once("socket", (socket) => {
      if (socket.connecting) socket.once(this.#url.protocol === "https:" ? "secureConnect" : "connect", callback);
      else callback();
    });
  }

  /**
   * A server that refuses a large body closes the connection under its writer, and Node.js then drops the refusal
   * unread. The same request, with all but one byte of its body held back, gets the refusal.
   * @param {Outgoing} outgoing
   * @param {Uint8Array} body
   * @param {Listener} listener
   * @param {Error} writeError
   */
  #askWhy(outgoing, body, listener, writeError) {
    const giveUp = () => listener.fail(writeError);
    const request = this.#open(outgoing, body.length, {
      progress() {},
      fail: giveUp,
      answer: (answer) => (answer.status >= 400 ? listener.answer(answer) : giveUp()),
    });
    const timer = setTimeout(() => request.destroy(), REFUSAL_TIMEOUT_MS);
    request.on("error", giveUp).on("close", () => clearTimeout(timer));
    request.write(body.subarray(0, 1));
    return request;
  }
}

/**
 * @param {ClientRequest} request
 * @param {IncomingMessage} response
 * @param {Listener} listener
 */
function readResponse(request, response, listener) {
  /** @type {Buffer[]} */
  const parts = [];
  let bytes = 0;
  listener.progress();
  response.on("error", (error) => listener.fail(error));
  response.on("data", (part) => {
    bytes += part.length;
    if (bytes > MAX_ANSWER_BYTES) {
      listener.fail(answerTooLarge());
      request.destroy();
      return;
    }
    parts.push(part);
    listener.progress();
  });
  response.on("end", () => {
    const { statusCode: status = 0, headers } = response;
    const text = (parts.length === 1 ? parts[0] : Buffer.concat(parts)).toString();
    listener.answer({ status, type: headers["content-type"], leader: headers["busq-leader"]?.toString(), date: headers.date, text });
    // After an early refusal, nobody reads the rest of the body.
    if (!request.writableFinished) request.destroy();
  });
}
