// Node-RED closes all nodes at once, but the calls that a node makes as it closes need its config node's client to be open still.
"use strict";

const { setImmediate: nextTurn } = require("node:timers/promises");

/** @import { Node } from "./red" */

/** @type {Set<Promise<void>>} */
const underWay = new Set();

/** @param {Node} node @param {(removed: boolean) => Promise<void>} cleanUp It must end soon, and not throw. */
function onClose(node, cleanUp) {
  node.on("close", (/** @type {boolean} */ removed, /** @type {() => void} */ done) => {
    const leaving = cleanUp(removed).finally(() => {
      underWay.delete(leaving);
      done();
    });
    underWay.add(leaving);
  });
}

/** Resolves once the nodes that are closing with the caller have closed. */
async function othersClosed() {
  await nextTurn();
  await Promise.allSettled(underWay);
}

module.exports = { onClose, othersClosed };
