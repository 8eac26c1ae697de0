// What the nodes with an input share: how they finish, and how errors cross between busq and Catch.
"use strict";

/** @import { Caught, Msg, Node } from "./red" */

/** Keeps a rejection's details far below the size at which the reply itself would be refused. */
const MAX_STACK_CHARS = 8192;

/**
 * Passes each input on once `handle` has succeeded, and fails the node if it throws.
 * @param {Node} node
 * @param {(msg: Msg) => Promise<unknown>} handle
 */
function onInput(node, handle) {
  node.on("input", (/** @type {Msg} */ msg, send, done) => {
    handle(msg).then(
      () => {
        send(msg);
        done();
      },
      (error) => {
        if (msg.error?.source?.id !== node.id) return done(forCatch(error));
        // This node's own failure has come back through a Catch, and would go round again.
        node.error(error);
        return done();
      },
    );
  });
}

/**
 * Of an error's own properties, Catch passes on only `code`, `stack` and `cause`.
 * @param {Error & {code?: string, details?: unknown}} error
 */
function forCatch(error) {
  const { code, details, message } = error;
  return code ? Object.assign(new Error(message, { cause: { code, details } }), { code }) : error;
}

/**
 * A caught error as busq carries it. Catch words every Error as "Error: ...", which says nothing.
 * @param {Caught | string | undefined} caught
 */
function fromCatch(caught) {
  const { message, source, stack } = typeof caught === "string" ? { message: caught } : (caught ?? {});
  return {
    message: String(message ?? "").replace(/^Error: /, ""),
    details: source && {
      source: { id: source.id, type: source.type, name: source.name },
      stack: typeof stack === "string" ? stack.slice(0, MAX_STACK_CHARS) : undefined,
    },
  };
}

module.exports = { fromCatch, onInput };
