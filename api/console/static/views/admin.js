// The cluster's settings, with the project's policies and tokens.

/** @import { View, Visit } from "../main.js" */
import { confirmAction } from "../ui/form.js";
import { live } from "../ui/live.js";
import { asCurl, button, card, facts, heading, toast } from "../ui/parts.js";
import { policiesCard } from "./policies.js";
import { tokensCard } from "./tokens.js";

const SETTINGS = { path: "/v1/settings" };

/** @type {View} */
export function adminView(visit) {
  const below = visit.session.can("configure") ? "Settings, policies and tokens." : "Settings, policies and tokens. Only an admin may change the first two.";
  return [heading("Admin", { below }), settingsCard(visit), policiesCard(visit), tokensCard(visit)];
}

/** @param {Visit} visit */
function settingsCard({ session, signal }) {
  /** @param {Record<string, string>} settings */
  function edit(settings) {
    confirmAction(session, "Change the settings", "They hold for the whole cluster. Messages already stored keep their expiry.", {
      verb: "Save",
      fields: [
        { name: "default_expiry", label: "Default expiry", value: settings.default_expiry, hint: "Such as 12h, 7d or never.", required: true, half: true },
        { name: "history_retention", label: "History retention", value: settings.history_retention, hint: "0 turns history off.", required: true, half: true },
      ],
      calls: (values) => ({ ...SETTINGS, method: "PATCH", body: JSON.stringify(values) }),
      done() {
        toast("Saved the settings.");
        region.refresh();
      },
    });
  }

  const region = live(signal, {
    load: () => session.call(SETTINGS, signal),
    draw: (/** @type {Record<string, string>} */ settings) =>
      card(
        "Cluster settings",
        session.can("configure") && button("Change", () => edit(settings), ".small"),
        facts([["Default expiry", settings.default_expiry], ["History retention", settings.history_retention]]),
        asCurl(session.curl(SETTINGS)),
      ),
  });
  return region.element;
}
