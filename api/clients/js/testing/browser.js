// Headless Chromium for the suites that need a browser, and a site of another origin for their pages.

import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, delimiter, join } from "node:path";
import { describe } from "node:test";

const CLIENT_SOURCE = join(import.meta.dirname, "../src");

const executablePath = ["chromium", "chromium-browser", "google-chrome"]
  .flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)))
  .find((path) => existsSync(path));

/** As `describe`. Without Chromium it says that the tests did not run, which in CI is a failure. */
export function describeInBrowser(name, ...rest) {
  if (executablePath) return describe(name, ...rest);
  const notice = `The browser tests did not run (${name}): there is no chromium on PATH.`;
  if (process.env.CI) throw new Error(notice);
  console.warn(notice);
}

export async function launchBrowser({ backForwardCache = false } = {}) {
  const { chromium } = await import("playwright-core");
  // Playwright turns this cache off, and users have it on.
  return chromium.launch({ executablePath, ignoreDefaultArgs: backForwardCache ? ["--disable-back-forward-cache"] : [] });
}

/** Serves one page at /, and the JavaScript client under /busq/. Resolves with `{url, stop()}`. */
export async function serveSite(html = "<!doctype html><title>A screen</title>") {
  const server = createServer(async (request, response) => {
    if (request.url === "/") return response.setHeader("Content-Type", "text/html; charset=utf-8").end(html);
    const source = await readFile(join(CLIENT_SOURCE, basename(request.url))).catch(() => undefined);
    response.writeHead(source ? 200 : 404, { "Content-Type": "text/javascript" }).end(source);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
