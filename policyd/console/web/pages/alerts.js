// Where the evidence is missing or contradicts itself.

import { currentQuery, to, toSession } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { sentence, when } from "../format.js";
import { PAGE_SIZE, chips, field, filterBar, line, listing, select } from "../lists.js";
import { lookUp } from "../loose.js";
import { badge, emptyState, link, pageHeader } from "../widgets.js";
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
    cell: ({ detail, kind, session, device }) => [
      el("div", {}, sentence(detail)),
      session && kind !== "unsealed"
        ? link(toSession(session), "Open the session")
        : link(to("sessions", { device }), "See the device's sessions"),
    ],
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
      pageHeader("Alerts", "Where the evidence is missing or contradicts itself"),
      filterBar(field("Kind", select("kind", [["", "Any kind"], ...kinds]))),
      chips({ device: "Device" }),
      listing(COLUMNS, page, emptyState("good", "No alerts",
        "No session is overdue for its seal, and no device's history has a gap or a fork.")),
    ].flat(),
  };
}
