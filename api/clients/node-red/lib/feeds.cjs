// Each running Queue In's feed, by the node's id, so that Queue Done can send a delete with that node's next lock.
"use strict";

/** @type {Map<string, import("../../js/src/feed.js").Feed>} */
const feeds = new Map();

module.exports = { feeds };
