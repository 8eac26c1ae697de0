// Drives the JavaScript client for the scenarios. See doc.go.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, raw } from "../../../api/clients/js/src/index.js";

/** @param {object} report */
const emit = (report) => process.stdout.write(`${JSON.stringify(report)}\n`);

/** @param {any} message */
function describe(message) {
  const { id, subject, payload, meta, attempts, hops, entity, priority, origin, firstId, omitted, retained, removed } = message;
  const bytes = payload instanceof Uint8Array && { payload: `"${Buffer.from(payload).toString("base64")}"`, binary: true };
  const content = { ...(bytes || { payload: message.raw }), meta: Object.keys(meta).length > 0 ? meta : undefined };
  const life = { lastProgress: JSON.stringify(message.lastProgress), parent: message.parent, children: message.children };
  return { id, subject, ...content, attempts, hops, entity, priority, origin, firstId, omitted, retained, removed, ...life };
}

/** @param {import("../../../api/clients/js/src/busq.js").JobStatus} status */
function describeStatus({ state, attempts, reason, cursor, children, rawProgress, raw }) {
  return { state, attempts, reason, cursor, children, progress: rawProgress, result: raw };
}

/** @type {Record<string, string>} */
const CAUSE_NAMES = { cancelled: "cancelled", lock_lost: "lost", max_run: "maxRun", closed: "shutdown" };
const UNTIL_WATCHED_MS = 600;

/**
 * Puts a command's payload and times into the language's own types.
 * @param {any} command
 */
function convert({ payload, binary, ...rest }) {
  for (const name of ["at", "since", "expiresAt"]) if (name in rest) rest[name] = new Date(rest[name]);
  if (payload === undefined) return rest;
  return { ...rest, payload: binary ? new Uint8Array(Buffer.from(JSON.parse(payload), "base64")) : raw(payload) };
}

/** @type {Record<string, (item: any) => unknown[]>} */
const ROWS = {
  queues: (queue) => [queue.subject, queue.dead],
  policies: (policy) => [policy.pattern, policy.maxLocked, policy.rate, policy.paused, policy.maxPayload],
  schedules: (schedule) => [schedule.name, schedule.cron, schedule.timezone, Number(schedule.nextAt) / 1000, schedule.message.raw, schedule.paused ?? false],
  bindings: (binding) => [binding.subject, binding.from, binding.whenFull],
  consumers: (consumer) => [consumer.by, consumer.pattern, consumer.waiting],
  projects: (project) => [project.name, project.totals.ready, project.maxBytes],
};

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
   * @param {{subject: string, raw: string}} message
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

  /**
   * @param {import("../../../api/clients/js/src/busq.js").LockedMessage} message
   * @param {{signal: AbortSignal}} context
   */
  handleJob = async (message, context) => {
    const result = await this.handle(message, context);
    const { signal } = context;
    const reportCause = () => emit({ client: this.name, told: { id: message.id, cause: CAUSE_NAMES[signal.reason?.code] ?? "none" } });
    const step = message.subject.split(".").at(-1);
    switch (step) {
      case "heed":
      case "finish":
        await once(signal, "abort");
        reportCause();
        if (step === "heed") throw signal.reason;
        break;
      case "ignore":
        await this.gate;
        break;
      case "resume":
        if (message.lastProgress !== undefined) break;
        for (let done = 1; done <= 1000; done++) await message.progress(done);
        throw new Error("boom");
      case "answer":
        await sleep(UNTIL_WATCHED_MS);
        await this.client.reply(message.replyTo ?? "", result);
        await sleep(UNTIL_WATCHED_MS);
        reportCause();
    }
    return result;
  };

  /** @param {object} gap */
  onGap = (gap) => emit({ client: this.name, gap });

  /**
   * @param {string} op
   * @param {any} command
   */
  async perform(op, { subject, payload, id, drafts, ...options }) {
    const { client } = this;
    switch (op) {
      case "send":
        return { count: await client.send(subject, payload, options) };
      case "request":
        return { payload: (await client.requestReply(subject, payload, options)).raw };
      case "push":
        return { id: await client.push(subject, payload, options) };
      case "pushReport":
        return client.pushReport(subject, payload, options);
      case "pushBatch": {
        const { kept, ...rest } = await client.pushBatchReport(drafts.map(convert));
        return { keptAt: kept, ...rest };
      }
      case "import":
        return { ids: await client.importBatch(drafts.map(convert)) };
      case "peek":
        return { messages: (await client.peek(subject, options)).messages.map(describe) };
      case "purge":
      case "move":
        return { count: await client[op](subject, options) };
      case "redrive":
        return { count: (await client.redrive(subject, options)).redriven };
      case "policies":
        return { rows: (await client.policies()).map(ROWS.policies) };
      case "queues":
      case "schedules":
      case "bindings":
      case "consumers":
      case "projects": {
        /** @type {any} */
        const page = await client[op](subject ? { pattern: subject } : options);
        return { rows: page[op].map(ROWS[op]) };
      }
      case "setSchedule":
        await client.setSchedule(id, { ...options, message: convert(drafts[0]) });
        break;
      case "setPolicy":
      case "setBinding":
      case "setProject":
      case "deletePolicy":
      case "deleteSchedule":
      case "deleteBinding":
        await client[op](subject ?? id, options);
        break;
      case "take":
      case "lock": {
        const messages = await client[op](subject, options);
        for (const message of messages) this.locked.set(message.id, message);
        return { messages: messages.map(describe) };
      }
      case "ask":
      case "answer": {
        const answer = await (op === "ask" ? client.ask(subject, payload, options) : client.answer(id, options));
        return { id: answer.id, payload: answer.answered ? answer.raw : undefined };
      }
      case "status":
      case "cancel":
        return { status: describeStatus(await client[op](id, options)) };
      case "follow": {
        const statuses = [];
        for await (const status of client.follow(id)) statuses.push(describeStatus(status));
        return { status: statuses.at(-1), count: statuses.length };
      }
      case "children":
        return { messages: (await client.children(id)).messages.map(describe) };
      case "delete":
      case "extend":
      case "release":
        await this.locked.get(id)[op](options);
        break;
      case "reply":
        await this.locked.get(id).reply(payload);
        break;
      case "subscribe":
      case "respond":
        this.running = await client[op](subject, this.handle, { ...options, onGap: this.onGap });
        break;
      case "work":
        this.running = client.work(subject, this.handleJob, options);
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
      emit({ call, ...(await actors.get(client).perform(op, convert(command))) });
    } catch (/** @type {any} */ error) {
      emit({ call, error: { code: error.code, message: error.message, moved: error.moved } });
    }
  })
  .on("close", () => process.exit());
