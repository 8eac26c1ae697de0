// A real nginx, with its default settings, that serves nodes under a path.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { freePort, until } from "../../clients/js/testing/cluster.js";

const installed = (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, "nginx")));

/** Options for a test that needs nginx. In CI a missing one is a failure. */
export const NEEDS_NGINX = { skip: !installed && !process.env.CI && "there is no nginx on PATH" };

/** Serves the first node that answers, until the test ends. Resolves with the console's URL. */
export async function startNginx(t, nodes) {
  const folder = mkdtempSync(join(tmpdir(), "busq-nginx-"));
  const address = `127.0.0.1:${await freePort()}`;
  const servers = nodes.map(({ url }, index) => `server ${new URL(url).host} ${index > 0 ? "backup" : ""};`);
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {}
    http {
      access_log off;
      client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
      upstream busq { ${servers.join(" ")} }
      server { listen ${address}; location /tools/busq/ { proxy_pass http://busq/; } }
    }`,
  );
  const nginx = spawn("nginx", ["-p", folder, "-c", "nginx.conf", "-e", "error.log"], { stdio: "ignore" });
  await once(nginx, "spawn");
  const exited = once(nginx, "exit");
  t.after(async () => {
    nginx.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true });
  });
  const url = `http://${address}/tools/busq`;
  await until(async () => (await fetch(`${url}/healthz`)).ok, "nginx to answer");
  return url;
}
