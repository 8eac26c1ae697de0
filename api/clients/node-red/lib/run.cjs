// A run is all that one message from busq sets going in a flow. Node-RED has no such notion, so a run
// counts holds: one for each of its messages that is on a wire or inside a node. It is idle when
// none is left, and it has ended if, besides, no node that it passed may still send.
"use strict";

const { randomUUID } = require("node:crypto");

/** @import { Caught, Msg, Node } from "./red" */

/**
 * @typedef {object} Outcome What is known of an idle run.
 * @property {boolean} ended Nothing more will come of it.
 * @property {Caught} [failure] The last error that a node reported for it.
 */

/** Pairs of a message and a node; a pair may be there several times. */
class Holds {
  /** @type {Map<Msg, Node[]>} */
  #nodes = new Map();

  get empty() {
    return this.#nodes.size === 0;
  }

  /** @param {Msg} msg @param {Node} node */
  add(msg, node) {
    const nodes = this.#nodes.get(msg);
    if (nodes) nodes.push(node);
    else this.#nodes.set(msg, [node]);
  }

  /** @param {Msg} msg @param {Node} node @returns {boolean} Whether the pair was there. */
  remove(msg, node) {
    const nodes = this.#nodes.get(msg) ?? [];
    const at = nodes.indexOf(node);
    if (at < 0) return false;
    nodes.splice(at, 1);
    if (nodes.length === 0) this.#nodes.delete(msg);
    return true;
  }

  /** @param {Node} node */
  oldestIn(node) {
    for (const [msg, nodes] of this.#nodes) if (nodes.includes(node)) return msg;
    return undefined;
  }
}

class Run {
  id = randomUUID();
  #onWires = new Holds();
  #inNodes = new Holds();
  /** Nodes that have sent or failed for this run. @type {Set<Node>} */
  #withOutput = new Set();
  /** Nodes that may send late and have had no output yet. @type {Set<Node>} */
  #awaited = new Set();
  #passedLateSender = false;
  #checking = false;
  /** @type {Caught | undefined} */
  #failure;
  #onIdle;

  /** @param {(outcome: Outcome) => void} onIdle Called each time that the last hold has gone. */
  constructor(onIdle) {
    this.#onIdle = onIdle;
  }

  /** @param {Msg} msg @param {Node} node */
  putOnWire(msg, node) {
    this.#onWires.add(msg, node);
  }

  /** Catch, Complete and Link In get their messages without a wire. @param {Msg} msg @param {Node} node */
  enterNode(msg, node) {
    this.#onWires.remove(msg, node);
    this.#inNodes.add(msg, node);
  }

  /** @param {Node} node */
  noteOutput(node) {
    this.#withOutput.add(node);
    this.#awaited.delete(node);
  }

  /** @param {Msg} msg @param {Node} node @param {import("./completion.cjs").CompletionRule["late"]} late */
  leaveNode(msg, node, late) {
    if (!this.#inNodes.remove(msg, node)) return;
    if (late === "always") this.#passedLateSender = true;
    if (late !== "never" && !this.#withOutput.has(node)) this.#awaited.add(node);
    this.check();
  }

  /** @param {Node} node @param {Caught} failure */
  noteFailure(node, failure) {
    this.#failure = failure;
    this.noteOutput(node);
    this.check();
  }

  /** The message that has been inside `node` for longest. @param {Node} node */
  oldestIn(node) {
    return this.#inNodes.oldestIn(node);
  }

  /** Looks a turn of the event loop later, so that a Catch or Complete node can carry the run on. */
  check() {
    if (this.#checking || !this.#idle) return;
    this.#checking = true;
    setImmediate(() => {
      this.#checking = false;
      if (!this.#idle) return;
      // A node such as Delay may always send once more, but a failure that follows its output ends the run.
      const ended = this.#awaited.size === 0 && (this.#failure !== undefined || !this.#passedLateSender);
      this.#onIdle({ ended, failure: this.#failure });
    });
  }

  get #idle() {
    return this.#onWires.empty && this.#inNodes.empty;
  }
}

module.exports = { Run };
