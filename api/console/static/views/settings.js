// The cluster's settings.

/** @import { Field } from "../ui/fields.js" */
/** @import { Tab } from "./admin.js" */
import { askToEdit } from "../ui/edit.js";
import { live } from "../ui/live.js";
import { asCurl, button, card, facts } from "../ui/parts.js";

const SETTINGS = { path: "/v1/settings" };

/** @type {Field[]} */
const FIELDS = [
  { name: "default_expiry", label: "Default expiry", hint: "Such as 12h, 7d or never. Messages already stored keep theirs.", required: true, half: true },
  { name: "history_retention", label: "History retention", hint: "Older history is deleted for good. 0 turns history off.", required: true, half: true },
];

/** @type {Tab} */
export function settingsTab(visit) {
  const { session } = visit;
  const region = live(visit, {
    load: (get) => get(SETTINGS),
    draw: (/** @type {Record<string, string>} */ settings) =>
      card("Cluster settings", [], facts(FIELDS.map(({ name, label }) => [label, settings[name]])), asCurl(session.curl(SETTINGS))),
  });

  /** @param {Record<string, string>} record */
  const edit = (record) =>
    askToEdit(session, {
      title: "Change the settings",
      consequence: "They hold for every project in the cluster.",
      fields: FIELDS,
      record,
      flatten: (settings) => settings,
      reread: () => session.call(SETTINGS),
      save: (changes) => ({ ...SETTINGS, method: "PATCH", body: JSON.stringify(changes) }),
      done: region.refresh,
    });

  return {
    about: `The settings of the whole cluster.${session.can("configure") ? "" : " Only an admin may change them."}`,
    actions: [region.mark, session.can("configure") && region.slot((settings) => button("Change", () => edit(settings), ".primary"))],
    body: region.element,
  };
}
