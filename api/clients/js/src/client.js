// The class that users hold. It joins the parts, and owns whatever runs in the background.

/** @import * as api from "./busq.js" */
import * as administration from "./administration.js";
import * as bus from "./bus.js";
import * as checkpoints from "./checkpoints.js";
import { BusqError, logError } from "./errors.js";
import { Handlers } from "./handlers.js";
import * as inspection from "./inspection.js";
import { encode } from "./json.js";
import { checkHandler, checkOptions } from "./options.js";
import * as pushing from "./push.js";
import * as queue from "./queue.js";
import { newResponder } from "./responder.js";
import * as rules from "./rules.js";
import { Running, RunningSubscription } from "./running.js";
import { deleteLocked, extendLocked, releaseLocked } from "./settle.js";
import * as statuses from "./status.js";
import { Subscription } from "./subscription.js";
import { traceHandling } from "./tracing.js";
import { SLOW_WORK_MS, Transport, transports } from "./transport.js";
import { Worker } from "./worker.js";

const LISTEN_OPTIONS = "group name broadcasts onGap onStatus onError";
/** The longest that any route holds a call on purpose. */
const MAX_WAIT_MS = 60_000;
/** The routes whose work grows with the data: a check of the cluster, a purge, a redrive and a move. */
const SLOW_ROUTE = /^(\w+ \/v1\/cluster\/verify|DELETE \/v1\/queues\/[^/]+|POST \/v1\/queues\/[^/]+\/(redrive|move))(\?|$)/;

/** @implements {api.Client} */
export class Client {
  #transport;
  #handlers;
  #onError;
  /** @type {Set<import("./running.js").Task>} */
  #running = new Set();

  /** @param {api.ClientOptions} options */
  constructor(options = {}) {
    checkOptions(options, "url token tokenFile project retryForMs stallTimeoutMs onGap onStatus onError");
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
    const traced = (/** @type {api.BusMessage} */ message) => traceHandling(message, () => handler(message));
    const subscription = await new Subscription(this.#transport, patterns, traced, this.#reporting(options)).open();
    return new RunningSubscription(this.#own(subscription), this.#hearsErrors(options));
  }

  /** @type {api.Client["respond"]} */
  async respond(patterns, handler, options = {}) {
    checkHandler(handler);
    checkOptions(options, `${LISTEN_OPTIONS} concurrency`);
    const responder = await newResponder(this.#transport, patterns, handler, this.#reporting(options)).open();
    return new RunningSubscription(this.#own(responder), this.#hearsErrors(options));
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
    checkOptions(options, "concurrency leaseMs drainMs graceMs onError");
    const worker = new Worker(this.#transport, pattern, handler, this.#reporting(options));
    return new Running(this.#own(worker), this.#hearsErrors(options));
  }

  /** @type {api.Client["ask"]} */
  ask(subject, payload, options) {
    return pushing.ask(this.#transport, subject, payload, options);
  }

  /** @type {api.Client["answer"]} */
  answer(id, options) {
    return pushing.answer(this.#transport, id, options);
  }

  /** @type {api.Client["status"]} */
  status(id, options) {
    return statuses.status(this.#transport, id, options);
  }

  /** @type {api.Client["follow"]} */
  follow(id, options) {
    return statuses.follow(this.#transport, id, options);
  }

  /** @type {api.Client["cancel"]} */
  cancel(id, options) {
    return statuses.cancel(this.#transport, id, options);
  }

  /** @type {api.Client["children"]} */
  children(id, options) {
    return inspection.children(this.#transport, id, options);
  }

  /** @type {api.Client["queueStats"]} */
  queueStats(subject, options) {
    return inspection.queueStats(this.#transport, subject, options);
  }

  /** @type {api.Client["listStats"]} */
  listStats(options) {
    return inspection.listStats(this.#transport, options);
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

  /** @type {api.Client["checkpoint"]} */
  checkpoint(name, options) {
    return checkpoints.checkpoint(this.#transport, name, options);
  }

  /** @type {api.Client["setCheckpoint"]} */
  setCheckpoint(write) {
    return checkpoints.setCheckpoint(this.#transport, write);
  }

  /** @type {api.Client["deleteCheckpoint"]} */
  deleteCheckpoint(name, options) {
    return checkpoints.deleteCheckpoint(this.#transport, name, options);
  }

  /** @type {api.Client["checkpoints"]} */
  checkpoints(options) {
    return checkpoints.checkpoints(this.#transport, options);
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

  /** @type {api.Client["rotateToken"]} */
  rotateToken(id, options) {
    return administration.rotateToken(this.#transport, id, options);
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
    const heldMs = SLOW_ROUTE.test(`${verb} ${path}`) ? SLOW_WORK_MS : MAX_WAIT_MS;
    const escaped = path.replace(/[^!-~]+/gu, encodeURIComponent);
    return this.#transport.call({ method: verb, path: escaped, query, body: text, repeat, heldMs, signal });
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

  /** @param {{onError?: unknown}} options */
  #hearsErrors(options) {
    return (options.onError ?? this.#onError) !== logError;
  }

  /**
   * @template {import("./running.js").Task} Task
   * @param {Task} task
   */
  #own(task) {
    this.#running.add(task);
    void task.closed.then(() => this.#running.delete(task));
    return task;
  }
}
