// The class that users hold. It joins the parts, and owns whatever runs in the background.

/** @import * as api from "./busq.js" */
import * as administration from "./administration.js";
import * as bus from "./bus.js";
import { BusqError, logError } from "./errors.js";
import { Handlers } from "./handlers.js";
import * as inspection from "./inspection.js";
import { encode } from "./json.js";
import { deleteLocked, extendLocked, releaseLocked } from "./message.js";
import { checkHandler, checkOptions } from "./options.js";
import * as pushing from "./push.js";
import * as queue from "./queue.js";
import { newResponder } from "./responder.js";
import * as rules from "./rules.js";
import { Subscription } from "./subscription.js";
import { Transport, transports } from "./transport.js";
import { Worker } from "./worker.js";

const LISTEN_OPTIONS = "group name broadcasts onGap onStatus onError";
/** The longest that any route holds a call on purpose. */
const MAX_WAIT_MS = 60_000;

/** @implements {api.Client} */
export class Client {
  #transport;
  #handlers;
  #onError;
  /** @type {Set<api.Running>} */
  #running = new Set();

  /** @param {api.ClientOptions} options */
  constructor(options = {}) {
    checkOptions(options, "url token project retryForMs stallTimeoutMs onGap onStatus onError");
    const { onGap, onStatus, onError = logError } = options;
    this.#transport = new Transport(options);
    transports.set(this, this.#transport);
    this.#handlers = new Handlers(this.#transport, { onGap, onStatus, onError });
    this.#onError = onError;
  }

  /** @type {api.Client["send"]} */
  send(subject, payload, options) {
    return bus.send(this.#transport, subject, payload, options);
  }

  /** @type {api.Client["request"]} */
  async request(subject, payload, options) {
    return (await this.requestReply(subject, payload, options)).payload;
  }

  /** @type {api.Client["requestReply"]} */
  requestReply(subject, payload, options) {
    return bus.request(this.#transport, subject, payload, options);
  }

  /** @type {api.Client["subscribe"]} */
  async subscribe(patterns, handler, options = {}) {
    checkHandler(handler);
    checkOptions(options, `${LISTEN_OPTIONS} queued requests retained`);
    return this.#own(await new Subscription(this.#transport, patterns, handler, this.#reporting(options)).open());
  }

  /** @type {api.Client["respond"]} */
  async respond(patterns, handler, options = {}) {
    checkHandler(handler);
    checkOptions(options, `${LISTEN_OPTIONS} concurrency`);
    return this.#own(await newResponder(this.#transport, patterns, handler, this.#reporting(options)).open());
  }

  /** @type {api.Client["onMessage"]} */
  onMessage(pattern, callback, options = {}) {
    checkHandler(callback);
    checkOptions(options, "view component local retained");
    this.#transport.checkOpen();
    return this.#handlers.add(pattern, callback, options);
  }

  /** @type {api.Client["reply"]} */
  reply(replyTo, payload) {
    return bus.reply(this.#transport, replyTo, payload);
  }

  /** @type {api.Client["reject"]} */
  reject(replyTo, reason) {
    return bus.reject(this.#transport, replyTo, reason);
  }

  /** @type {api.Client["push"]} */
  push(subject, payload, options) {
    return pushing.push(this.#transport, subject, payload, options);
  }

  /** @type {api.Client["pushReport"]} */
  pushReport(subject, payload, options) {
    return pushing.pushReport(this.#transport, subject, payload, options);
  }

  /** @type {api.Client["pushBatch"]} */
  async pushBatch(drafts, options) {
    return (await this.pushBatchReport(drafts, options)).ids;
  }

  /** @type {api.Client["pushBatchReport"]} */
  pushBatchReport(drafts, options) {
    return pushing.pushBatch(this.#transport, drafts, options);
  }

  /** @type {api.Client["take"]} */
  take(pattern, options) {
    return queue.take(this.#transport, pattern, options);
  }

  /** @type {api.Client["lock"]} */
  lock(pattern, options) {
    return queue.lock(this.#transport, pattern, options);
  }

  /** @type {api.Client["deleteAndLock"]} */
  deleteAndLock(receipts, pattern, options) {
    return queue.deleteAndLock(this.#transport, pattern, options, [receipts].flat());
  }

  /** @type {api.Client["delete"]} */
  delete(receipts) {
    return deleteLocked(this.#transport, [receipts].flat());
  }

  /** @type {api.Client["release"]} */
  release(receipts, options) {
    return releaseLocked(this.#transport, [receipts].flat(), options);
  }

  /** @type {api.Client["extend"]} */
  extend(receipts, options) {
    return extendLocked(this.#transport, [receipts].flat(), options);
  }

  /** @type {api.Client["work"]} */
  work(pattern, handler, options = {}) {
    checkHandler(handler);
    checkOptions(options, "concurrency leaseMs drainMs onError");
    return this.#own(new Worker(this.#transport, pattern, handler, this.#reporting(options)));
  }

  /** @type {api.Client["ask"]} */
  ask(subject, payload, options) {
    return pushing.ask(this.#transport, subject, payload, options);
  }

  /** @type {api.Client["answer"]} */
  answer(id, options) {
    return pushing.answer(this.#transport, id, options);
  }

  /** @type {api.Client["queues"]} */
  queues(options) {
    return inspection.queues(this.#transport, options);
  }

  /** @type {api.Client["peek"]} */
  peek(subject, options) {
    return inspection.peek(this.#transport, subject, options);
  }

  /** @type {api.Client["findMessage"]} */
  findMessage(id, options) {
    return inspection.findMessage(this.#transport, id, options);
  }

  /** @type {api.Client["copies"]} */
  copies(id, options) {
    return inspection.copies(this.#transport, id, options);
  }

  /** @type {api.Client["count"]} */
  count(subject, options) {
    return inspection.count(this.#transport, subject, options);
  }

  /** @type {api.Client["deadReasons"]} */
  deadReasons(options) {
    return inspection.deadReasons(this.#transport, options);
  }

  /** @type {api.Client["consumers"]} */
  consumers(options) {
    return inspection.consumers(this.#transport, options);
  }

  /** @type {api.Client["purge"]} */
  purge(subject, options) {
    return inspection.purge(this.#transport, subject, options);
  }

  /** @type {api.Client["redrive"]} */
  redrive(subject, options) {
    return inspection.redrive(this.#transport, subject, options);
  }

  /** @type {api.Client["move"]} */
  async move(subject, options) {
    return (await this.moveReport(subject, options)).moved;
  }

  /** @type {api.Client["moveReport"]} */
  moveReport(subject, options) {
    return inspection.move(this.#transport, subject, options);
  }

  /** @type {api.Client["importBatch"]} */
  importBatch(drafts, options) {
    return pushing.importBatch(this.#transport, drafts, options);
  }

  /** @type {api.Client["policies"]} */
  policies() {
    return rules.policies(this.#transport);
  }

  /** @type {api.Client["setPolicy"]} */
  setPolicy(pattern, fields) {
    return rules.setPolicy(this.#transport, pattern, fields);
  }

  /** @type {api.Client["deletePolicy"]} */
  deletePolicy(pattern) {
    return rules.deletePolicy(this.#transport, pattern);
  }

  /** @type {api.Client["schedules"]} */
  schedules(options) {
    return rules.schedules(this.#transport, options);
  }

  /** @type {api.Client["schedule"]} */
  schedule(name) {
    return rules.schedule(this.#transport, name);
  }

  /** @type {api.Client["setSchedule"]} */
  setSchedule(name, fields) {
    return rules.setSchedule(this.#transport, name, fields);
  }

  /** @type {api.Client["deleteSchedule"]} */
  deleteSchedule(name) {
    return rules.deleteSchedule(this.#transport, name);
  }

  /** @type {api.Client["bindings"]} */
  bindings(options) {
    return rules.bindings(this.#transport, options);
  }

  /** @type {api.Client["setBinding"]} */
  setBinding(subject, fields) {
    return rules.setBinding(this.#transport, subject, fields);
  }

  /** @type {api.Client["deleteBinding"]} */
  deleteBinding(subject) {
    return rules.deleteBinding(this.#transport, subject);
  }

  /** @type {api.Client["projects"]} */
  projects(options) {
    return administration.projects(this.#transport, options);
  }

  /** @type {api.Client["project"]} */
  project(name) {
    return administration.project(this.#transport, name);
  }

  /** @type {api.Client["setProject"]} */
  setProject(name, fields) {
    return administration.setProject(this.#transport, name, fields);
  }

  /** @type {api.Client["upgrade"]} */
  upgrade() {
    return administration.upgrade(this.#transport);
  }

  /** @type {api.Client["call"]} */
  async call(method, path, options = {}) {
    checkOptions(options, "query body signal");
    // Joined to a node's URL, anything else could name another host, and the token would go there.
    if (!path.startsWith("/")) throw new BusqError("invalid_request", "a path starts with /, as in /v1/whoami");
    const { query, body, signal } = options;
    const verb = method.toUpperCase();
    const repeat = verb === "GET" || verb === "PUT" ? "always" : "unapplied";
    const text = body === undefined ? undefined : encode(body);
    return this.#transport.call({ method: verb, path, query, body: text, repeat, heldMs: MAX_WAIT_MS, signal });
  }

  async close() {
    await Promise.all([this.#handlers, ...this.#running].map((running) => running.close()));
    this.#transport.close();
  }

  /**
   * @template {{onError?: (error: unknown) => void}} Options
   * @param {Options} options
   */
  #reporting(options) {
    return { ...options, onError: options.onError ?? this.#onError };
  }

  /**
   * @template {api.Running} Running
   * @param {Running} running
   */
  #own(running) {
    this.#running.add(running);
    void running.closed.then(() => this.#running.delete(running));
    return running;
  }
}
