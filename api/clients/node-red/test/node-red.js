// Runs a real Node-RED, on loopback and with nothing that calls out, in a folder outside the checkout
// where this package's packed file is installed as a user would install it.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { freePort, until } from "../../js/testing/cluster.js";

const RED = createRequire(import.meta.url).resolve("node-red/red.js");

/** Packs a copy, so that suites running side by side do not share prepack's files. @param {string} folder */
async function install(folder) {
  const source = join(folder, "source");
  for (const name of ["js", "node-red"]) {
    const filter = (/** @type {string} */ path) => !path.endsWith("node_modules");
    await cp(new URL(`../../${name}`, import.meta.url), join(source, name), { recursive: true, filter });
  }
  const npm = (/** @type {string} */ cwd, /** @type {string[]} */ ...args) =>
    promisify(execFile)("npm", [...args, "--prefix", cwd, "--offline", "--silent", "--no-audit"], { cwd });
  const { stdout } = await npm(join(source, "node-red"), "pack", "--pack-destination", folder);
  await rm(source, { recursive: true });
  await writeFile(join(folder, "package.json"), "{}");
  await npm(folder, "install", `./${stdout.trim()}`);
}

/**
 * @param {Record<string, string>} env
 * @param {object[]} [flows]
 */
export async function startNodeRed(env, flows = []) {
  const folder = await mkdtemp(join(tmpdir(), "busq-node-red-"));
  await install(folder);
  const settings = {
    uiHost: "127.0.0.1",
    uiPort: await freePort(),
    flowFile: "flows.json",
    nodesDir: join(import.meta.dirname, "others"),
    credentialSecret: false,
    telemetry: { enabled: false, updateNotification: false },
    externalModules: { autoInstall: false, palette: { allowInstall: false }, modules: { allowInstall: false } },
    editorTheme: { tours: false, palette: { catalogues: [] } },
  };
  await writeFile(join(folder, "settings.js"), `module.exports = ${JSON.stringify(settings)};`);
  await writeFile(join(folder, "flows.json"), JSON.stringify(flows));

  const child = spawn(process.execPath, [RED, "--userDir", folder, "--no-telemetry"], { env: { ...process.env, ...env } });
  const exited = once(child, "exit");
  let log = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (log += text));
  process.once("exit", () => child.kill("SIGKILL"));
  await until(() => child.exitCode !== null || log.includes("Started flows"), "Node-RED to start");
  if (child.exitCode !== null) throw new Error(`Node-RED exited:\n${log}`);

  const url = `http://127.0.0.1:${settings.uiPort}`;
  return {
    url,
    log: () => log,
    /** Calls the admin API. @param {string} method @param {string} path @param {unknown} [body] */
    async admin(method, path, body) {
      const headers = { "Content-Type": "application/json", Accept: "application/json" };
      const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
      const text = await response.text();
      if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
      return /^[[{]/.test(text) ? JSON.parse(text) : undefined;
    },
    async stop() {
      child.kill();
      await exited;
      await rm(folder, { recursive: true });
    },
  };
}
