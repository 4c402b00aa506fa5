// Sealed sessions, from the one whose seal arrived last.

import { amended, currentQuery, toSession } from "../address.js";
import { ApiError, get } from "../api.js";
import { el } from "../dom.js";
import { DAY_MS, baseName, duration, money, number, stamp, when } from "../format.js";
import { PAGE_SIZE, chips, field, filterBar, input, line, listing, searchField, select } from "../lists.js";
import { OUTCOMES, code, emptyState, link, outcomeBadge, pageHeader } from "../widgets.js";

/** @type {import("../lists.js").Column<import("../types.js").Session>[]} */
const COLUMNS = [
  {
    heading: "Session",
    cell: ({ id, seal, project }) => [
      line(el("a", { href: toSession(id, seal), title: project }, baseName(project)), "strong"),
      line(code(id), "muted"),
    ],
  },
  {
    heading: "Who",
    kind: "wide",
    cell: ({ owner, user, device, hostname }) => [
      line(link(amended(owner ? { owner } : { user }), owner ?? user)),
      line(link(amended({ device }), hostname), "muted"),
    ],
  },
  { heading: "Outcome", cell: ({ outcome }) => outcomeBadge(outcome) },
  {
    heading: "Started",
    kind: "short",
    cell: ({ started, ended }) => [
      line(when(started)),
      line(`for ${duration(Math.max(Date.parse(ended) - Date.parse(started), 1000))}`, "muted"),
    ],
  },
  { heading: "Refusals", kind: "numeric labelled", cell: ({ refused }) => refused > 0 && number(refused) },
  { heading: "Commits", kind: "numeric labelled", cell: ({ commits }) => commits > 0 && number(commits) },
  {
    heading: "Cost",
    kind: "numeric",
    cell: ({ cost, currency }) => cost !== null && line(money(cost, currency ?? "")),
  },
];

/**
 * The start of a day in UTC, or of one that many days later.
 * @param {string | undefined} day
 */
function midnight(day, daysLater = 0) {
  if (!day) {
    return null;
  }
  if (!/^\d{4}-\d\d-\d\d$/.test(day) || Number.isNaN(Date.parse(day))) {
    throw new ApiError(400, `'${day}' is not a date such as 2030-01-31`);
  }
  return stamp(Date.parse(day) + daysLater * DAY_MS);
}

/** @returns {Promise<import("../types.js").View>} */
export async function sessionsPage() {
  const { search, outcome, denied, from, to, device, owner, user, project, commit, after } = currentQuery();
  const page = await get("sessions", {
    search, outcome, denied, device, owner, user, project, commit, after,
    since: midnight(from), until: midnight(to, 1), order: "newest", limit: PAGE_SIZE,
  });
  /** @type {[string, string][]} */
  const outcomes = Object.entries(OUTCOMES).map(([value, [label]]) => [value, label]);
  return {
    title: "Sessions",
    content: [
      pageHeader("Sessions", "Sealed sessions, from the last to reach the server"),
      filterBar(
        searchField("Commit, session, project or person"),
        field("Outcome", select("outcome", [["", "Any outcome"], ...outcomes])),
        field("Refusals", select("denied", [["", "With or without"], ["*", "With a refusal"]])),
        field("From (UTC)", input("from", { type: "date", max: "9998-12-31" })),
        field("To", input("to", { type: "date", max: "9998-12-31" }))),
      chips({
        device: "Device", owner: "Owner", user: "User", project: "Project", commit: "Commit",
        ...(denied === "*" ? {} : { denied: "Refused" }),
      }),
      listing(COLUMNS, page, emptyState("sessions", "No sessions yet",
        ["Run ", code("chock exec -- true"), " on an enrolled device, and its seal appears here."])),
    ].flat(),
  };
}
