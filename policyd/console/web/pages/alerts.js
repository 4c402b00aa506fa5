// Where the evidence is missing or contradicts itself.

import { currentQuery, to, toSession } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { downloadButton } from "../download.js";
import { sentence, when } from "../format.js";
import { PAGE_SIZE, chips, line, listing, picker } from "../lists.js";
import { lookUp } from "../loose.js";
import { badge, code, emptyState, link, pageHeader } from "../widgets.js";
import { ALERTS } from "./attention.js";

/** @type {import("../lists.js").Column<import("../types.js").Alert>[]} */
const COLUMNS = [
  {
    heading: "Device",
    cell: (alert) => [
      line(link(to("devices", { search: alert.device }), alert.hostname), "strong"),
      line(alert.owner ?? "No named owner", "muted"),
    ],
  },
  {
    heading: "Alert",
    cell: ({ kind }) => badge(lookUp(ALERTS, kind)?.label ?? kind, lookUp(ALERTS, kind)?.tone),
  },
  { heading: "Noticed", kind: "short", cell: (alert) => when(alert.time) },
  {
    heading: "What happened",
    kind: "wide",
    cell: ({ kind, detail, session, seals, device }) => [
      el("div", {}, sentence(detail)),
      el("div", "muted",
        session && kind !== "gap"
          && ["Session ", seals.length > 0 ? link(toSession(session), code(session)) : code(session), " · "],
        link(to("sessions", { device }), "The device's sessions")),
    ],
  },
  {
    heading: "Evidence",
    kind: "narrow",
    cell: ({ kind, number }) => kind !== "key_cloned"
      && downloadButton("Download", `alert-${number}.json`, () => get("alerts/evidence", { number })),
  },
];

/** @returns {Promise<import("../types.js").View>} */
export async function alertsPage() {
  const { kind, device, after } = currentQuery();
  const page = await get("alerts", { kind, device, after, limit: PAGE_SIZE });
  /** @type {[string, string][]} */
  const kinds = Object.entries(ALERTS).map(([value, { label }]) => [value, label]);
  return {
    title: "Alerts",
    content: [
      pageHeader("Alerts", "Where the evidence is missing or contradicts itself",
        picker("Kind", "kind", [["", "Any kind"], ...kinds])),
      chips({ device: "Device" }),
      listing(COLUMNS, page, emptyState("good", "No alerts",
        "No session is overdue for its seal, and no device's history has a gap or a fork.")),
    ].flat(),
  };
}
