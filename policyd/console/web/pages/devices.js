// Enrolled devices, as they last described themselves.

import { amended, currentQuery, to } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { DAY_MS, stamp, when } from "../format.js";
import { PAGE_SIZE, chips, field, filterBar, line, listing, searchField, select } from "../lists.js";
import { badge, code, emptyState, link, pageHeader } from "../widgets.js";
import { findCeiling } from "./ceiling.js";

/** @typedef {import("../types.js").Device} Device */

/** @type {[string, string][]} */
const STATUSES = [
  ["", "Any status"],
  ["behind", "Behind"],
  ["silent-1", "Silent over 1 day"],
  ["silent-7", "Silent over 7 days"],
  ["silent-30", "Silent over 30 days"],
  ["troubled", "With a problem"],
  ["revoked", "Revoked"],
];

/** @returns {import("../address.js").Query} */
function filterOfStatus(status = "") {
  const days = /^silent-(\d{1,4})$/.exec(status)?.[1];
  if (days) {
    return { unseen_since: stamp(Date.now() - Number(days) * DAY_MS) };
  }
  return status ? { [status]: "true" } : {};
}

/**
 * @param {Device} device
 * @param {number} latest
 */
function standing(device, latest) {
  if (device.revoked) {
    return badge("Revoked", "bad");
  }
  const problem = device.problem ?? (device.doctor === "ready" ? null : device.doctor);
  const badges = [
    problem !== null && badge("Problem", "bad"),
    Date.now() - Date.parse(device.last_seen ?? device.enrolled) > DAY_MS && badge("Stale", "warning"),
    (device.release ?? 0) < latest && badge("Behind", "warning"),
  ].filter(Boolean);
  return [
    el("div", "badges", badges.length > 0 ? badges : badge("Up to date", "good")),
    problem && el("div", "muted clamped", problem),
  ];
}

/**
 * @param {number} latest
 * @param {string[]} published The groups that have a ceiling.
 * @returns {import("../lists.js").Column<Device>[]}
 */
function columns(latest, published) {
  return [
    {
      heading: "Device",
      cell: ({ id, hostname, managed }) => [
        line(link(to("sessions", { device: id }), hostname), "strong"),
        line([code(id.slice(0, 12)), managed && " · managed"], "muted"),
      ],
    },
    { heading: "Owner", cell: ({ owner }) => owner && line(link(amended({ owner }), owner)) },
    { heading: "Status", cell: (device) => standing(device, latest) },
    {
      heading: "Groups",
      kind: "labelled groups",
      cell: ({ groups }) => {
        const fallsToDefault = published.includes("default") && !groups.some((each) => published.includes(each));
        return (fallsToDefault ? [...groups, "default"] : groups)
          .map((group, index) => [index > 0 && ", ", link(amended({ group }), group)]);
      },
    },
    { heading: "Release", kind: "numeric labelled", cell: ({ release }) => release },
    { heading: "Version", kind: "labelled optional", cell: ({ agent }) => agent && line(agent) },
    {
      heading: "Last seen",
      kind: "short labelled",
      cell: (device) => (device.last_seen ? when(device.last_seen) : "never"),
    },
  ];
}

/** @returns {Promise<import("../types.js").View>} */
export async function devicesPage() {
  const { search, status, group, owner, release, after } = currentQuery();
  const [page, ceiling] = await Promise.all([
    get("devices", { ...filterOfStatus(status), search, group, owner, release, after, limit: PAGE_SIZE }),
    findCeiling({}),
  ]);
  /** @type {[string, string][]} */
  const groups = (ceiling?.groups ?? []).map((each) => [each, each]);
  return {
    title: "Devices",
    content: [
      pageHeader("Devices", "Enrolled workstations, as they last reported. Choose one to see its sessions."),
      filterBar(
        searchField("Host name, owner or id"),
        field("Status", select("status", STATUSES)),
        field("Group", select("group", [["", "Any group"], ...groups]))),
      chips({ owner: "Owner", release: "Release" }),
      listing(columns(ceiling?.release ?? 0, ceiling?.groups ?? []), page, emptyState("devices", "No devices yet",
        ["Make an invite with ", code("chockctl invite"), ", and give it to ", code("chock-agentd enroll"),
          " on the workstation."])),
    ].flat(),
  };
}
