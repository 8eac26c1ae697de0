// A run's messages carry a mark, msg._busq. A Function that returns a new object keeps only _msgid,
// and Split keeps everything but that, so each is used to restore the other's link to the run.
"use strict";

/** @import { Mark, Msg } from "./red" */

/** Marks are remembered for at least this many message ids, and at most twice as many. */
const REMEMBERED_MARKS = 20_000;

/** @type {Map<string, Mark>} */
let recent = new Map();
/** @type {Map<string, Mark>} */
let older = new Map();

/** @param {Msg} msg */
function rememberMark({ _msgid: id, _busq: mark }) {
  if (!id || !mark) return;
  if (recent.size >= REMEMBERED_MARKS) [older, recent] = [recent, new Map()];
  recent.set(id, mark);
}

/** @param {Msg} msg */
function restoreMark(msg) {
  if (msg._busq || !msg._msgid) return;
  const mark = recent.get(msg._msgid) ?? older.get(msg._msgid);
  if (mark) msg._busq = mark;
}

/**
 * The `hops` for something sent because of `msg`. It is always given to the client, whose own way of
 * carrying hops follows asynchronous calls: in a flow, one message's timer often delivers another.
 * @param {Msg} msg
 */
function hopsOf(msg) {
  return msg._busq?.hops ?? 0;
}

module.exports = { hopsOf, rememberMark, restoreMark };
