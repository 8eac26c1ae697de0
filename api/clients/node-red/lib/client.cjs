"use strict";

const { existsSync } = require("node:fs");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");

/**
 * Loads a module of the JavaScript client: from the copy that a packed file carries, or in a checkout the original.
 * @param {string} name
 */
function load(name) {
  const carried = join(__dirname, "../client", name);
  return import(pathToFileURL(existsSync(carried) ? carried : join(__dirname, "../../js/src", name)).href);
}

/** @returns {Promise<typeof import("busq")>} */
const loadClient = () => load("index.js");

/** @returns {Promise<typeof import("../../js/src/feed.js")>} */
const loadFeed = () => load("feed.js");

/** @returns {Promise<typeof import("../../js/src/keys.js")>} */
const loadKeys = () => load("keys.js");

/** @returns {Promise<typeof import("../../js/src/jobs.js")>} */
const loadJobs = () => load("jobs.js");

module.exports = { loadClient, loadFeed, loadJobs, loadKeys };
