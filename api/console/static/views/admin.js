// The project's policies and tokens, and the cluster's settings, each under a tab.

/** @import { View, Visit } from "../main.js" */
/** @import { Child } from "../ui/dom.js" */
import { links } from "../links.js";
import { capital, heading, tabs } from "../ui/parts.js";
import { policiesTab } from "./policies.js";
import { settingsTab } from "./settings.js";
import { tokensTab } from "./tokens.js";

/** @typedef {(visit: Visit) => {about: string, actions: Child, body: Child}} Tab */

/** @type {[name: string, Tab][]} */
const TABS = [["policies", policiesTab], ["tokens", tokensTab], ["settings", settingsTab]];

/** @type {View} */
export function adminView(visit) {
  const [current, tab] = TABS.find(([name]) => name === visit.options.tab) ?? TABS[0];
  const { about, actions, body } = tab(visit);
  return [heading("Admin", { below: about, actions }), tabs("Admin", TABS.map(([name]) => [capital(name), links.admin({ tab: name }), name === current])), body];
}
