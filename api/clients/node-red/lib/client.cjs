"use strict";

const { existsSync } = require("node:fs");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");

/**
 * Loads the JavaScript client: the copy that a packed file carries, or in a checkout the original.
 * @returns {Promise<typeof import("busq")>}
 */
function loadClient() {
  const carried = join(__dirname, "../client/index.js");
  return import(pathToFileURL(existsSync(carried) ? carried : join(__dirname, "../../js/src/index.js")).href);
}

module.exports = { loadClient };
