// Has busq retain the motor's state, serves the screen, and prints a link to it with a token that may only start, cancel and watch the motor.
import { readFile } from "node:fs/promises";
import { Client } from "../js/src/index.js";
import { serveSite } from "../js/testing/browser.js";

const client = new Client();
await client.setPolicy("motor.state", { retain: true });
const limits = { send: ["motor.start", "motor.cancel"], receive: ["motor.state", "motor.progress"], expiry: "8h" };
const { token } = await client.call("POST", "/v1/tokens", { body: { name: "motor-screen", role: "operator", ...limits } });
const site = await serveSite(await readFile(new URL("screen.html", import.meta.url), "utf8"));
console.log(`${site.url}/#${new URLSearchParams({ url: process.env.BUSQ_URL ?? "http://127.0.0.1:7420", token })}`);
