// Puts a copy of the JavaScript client into the package while it is packed, and takes it out again.
// The client is in no registry, so naming it as a dependency would fetch a stranger's package.
import { cpSync, rmSync } from "node:fs";

const copy = new URL("../client/", import.meta.url);

rmSync(copy, { recursive: true, force: true });
if (process.argv[2] === "add") {
  cpSync(new URL("../../js/src/", import.meta.url), copy, { recursive: true });
}
