// Drives the JavaScript client for the scenarios. See doc.go.

import { createInterface } from "node:readline";

import { Client, raw } from "../js/src/index.js";

/** @param {object} report */
const emit = (report) => process.stdout.write(`${JSON.stringify(report)}\n`);

/** @param {{subject: string, raw: string, meta: object, id?: string, attempts?: number, hops?: number}} message */
function describe({ id, subject, raw: payload, meta, attempts, hops }) {
  return { id, subject, payload, meta: Object.keys(meta).length > 0 ? meta : undefined, attempts, hops };
}

class Actor {
  /** @type {Map<string, any>} */
  locked = new Map();
  /** @type {any} */
  running;
  proceed = () => {};
  gate = new Promise((resolve) => (this.proceed = () => resolve(undefined)));

  /**
   * @param {string} name
   * @param {{urls: string[], token: string}} connection and any options
   */
  constructor(name, { urls, ...options }) {
    this.name = name;
    // The scenarios make handlers fail on purpose.
    this.client = new Client({ url: urls, ...options, onError() {} });
  }

  /**
   * @param {Parameters<typeof describe>[0]} message
   * @param {{signal: AbortSignal}} [context]
   */
  handle = async (message, context) => {
    emit({ client: this.name, heard: describe(message) });
    switch (message.subject.split(".").at(-1)) {
      case "fail":
        throw new Error("boom");
      case "silent":
        return undefined;
      case "linger":
        return new Promise((_, reject) => context?.signal.addEventListener("abort", () => reject(context.signal.reason)));
      case "bounce":
        await Promise.resolve(); // hops must outlast an await
        return this.client.send(message.subject);
      case "hold":
        await this.gate;
    }
    return raw(message.raw);
  };

  /** @param {object} gap */
  onGap = (gap) => emit({ client: this.name, gap });

  /**
   * @param {string} op
   * @param {any} command
   */
  async perform(op, { subject, payload, id, ...options }) {
    const { client } = this;
    switch (op) {
      case "send":
        return { count: await client.send(subject, raw(payload), options) };
      case "request":
        return { payload: (await client.requestReply(subject, raw(payload), options)).raw };
      case "push":
        return { id: await client.push(subject, raw(payload), options) };
      case "take":
      case "lock": {
        const messages = await client[op](subject, options);
        for (const message of messages) this.locked.set(message.id, message);
        return { messages: messages.map(describe) };
      }
      case "ask":
      case "answer": {
        const answer = await (op === "ask" ? client.ask(subject, raw(payload), options) : client.answer(id, options));
        return { id: answer.id, payload: answer.answered ? answer.raw : undefined };
      }
      case "delete":
      case "extend":
      case "release":
        await this.locked.get(id)[op](options);
        break;
      case "reply":
        await this.locked.get(id).reply(raw(payload));
        break;
      case "subscribe":
      case "respond":
        this.running = await client[op](subject, this.handle, { ...options, onGap: this.onGap });
        break;
      case "work":
        this.running = client.work(subject, this.handle, options);
        break;
      case "proceed":
        this.proceed();
        break;
      case "stop":
        await this.running.close();
        break;
      case "wait": {
        const cause = await this.running.closed;
        if (cause) throw cause;
        break;
      }
      case "close":
        await client.close();
    }
    return {};
  }
}

const actors = new Map();

createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const { call, op, client, ...command } = JSON.parse(line);
    try {
      if (op === "connect") actors.set(client, new Actor(client, command));
      emit({ call, ...(await actors.get(client).perform(op, command)) });
    } catch (/** @type {any} */ error) {
      emit({ call, error: { code: error.code, message: error.message } });
    }
  })
  .on("close", () => process.exit());
