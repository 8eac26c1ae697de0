// What the nodes share whose inputs wait in memory for busq: a limit on those inputs, and time to finish them on closing.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { onClose } = require("./closing.cjs");

/** @import { Node } from "./red" */

/** Past this, an input fails: during an outage a node must not take all memory. */
const MAX_WAITING = 10_000;
/** How long a closing node goes on making its calls. */
const DRAIN_MS = 5000;

const tooManyWaiting = () =>
  Object.assign(new Error(`${MAX_WAITING} messages are already waiting for busq: slow the flow down`), { code: "overloaded" });

/**
 * @param {Node} node
 * @param {() => Promise<unknown> | undefined} finished resolves once no input is waiting
 * @param {(removed: boolean) => void} leave called then, or when the time is up
 */
function finishOnClose(node, finished, leave) {
  onClose(node, async (removed) => {
    await Promise.race([finished(), sleep(DRAIN_MS, undefined, { ref: false })]);
    leave(removed);
  });
}

module.exports = { MAX_WAITING, finishOnClose, tooManyWaiting };
