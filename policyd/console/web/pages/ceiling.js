// What binds a group: rules, settings and the signed texts.

import { amended, currentQuery, to } from "../address.js";
import { get, hasStatus } from "../api.js";
import { el } from "../dom.js";
import { date, duration, money, number, size } from "../format.js";
import { picker } from "../lists.js";
import { lookUp } from "../loose.js";
import { card, code, emptyState, facts, link, notice, pageHeader } from "../widgets.js";
import { rulesTable } from "./rules.js";
import { trialCard } from "./trial.js";

/** @typedef {import("../types.js").Ceiling} Ceiling */

/** @type {Record<string, string>} */
const SHIPPING = { none: "Nothing", heads: "Seals, and no logs", logs: "Seals and whole logs" };

/**
 * Gives null if nothing has been published.
 * @param {{release?: string, group?: string}} query
 */
export async function findCeiling(query) {
  try {
    return await get("console/ceiling", query);
  } catch (error) {
    if (hasStatus(error, 404) && !query.release) {
      return null;
    }
    throw error;
  }
}

/** @param {string} reason */
export function unreadableNotice(reason) {
  return notice("warning", `This server cannot read the ceiling, which may need a later version: ${reason}`);
}

export function unpublished() {
  return el("div", "card", emptyState("ceiling", "Nothing has been published",
    ["Write the organisation's rules in a file, and sign them with ", code("chockctl publish org.zon"), "."]));
}

/**
 * @param {import("../types.js").Limit[]} limits
 * @param {(amount: number) => string} format
 */
function limitText(limits, format) {
  return limits.map(({ absolute, percent }) => (absolute ? format(absolute) : `${percent}%`)).join(" and ");
}

/** @param {import("../types.js").Settings} settings */
function settingsCard(settings) {
  /** @param {string[]} paths */
  const listed = (paths) => paths.map((path) => el("div", {}, code(path)));
  return card({ id: "settings", title: "Settings" }, facts([
    ["Session budget", settings.max_cost ? money(settings.max_cost, settings.currency) : "No limit"],
    ["Working offline", settings.max_offline_ms ? `Up to ${duration(settings.max_offline_ms)}` : "No limit"],
    ["Devices send", lookUp(SHIPPING, settings.ship)],
    ["Seals are signed", settings.seal === "card" ? "With a smart card" : "With the device's key"],
    ["Memory at most", limitText(settings.memory, size)],
    ["Processes at most", limitText(settings.processes, number)],
    ["Subagent depth", settings.max_depth?.toString()],
    ["Subagent width", settings.max_width?.toString()],
    ["Landlock ABI", settings.min_landlock_abi > 0 && `${settings.min_landlock_abi} or later`],
    ["Hidden paths", listed(settings.deny_read)],
    ["Read-only paths", listed(settings.deny_write)],
    ["Logs are copied to", listed(settings.sinks)],
  ]));
}

/** @param {Ceiling} ceiling */
function ruleCards({ rules }) {
  const caps = rules.filter((rule) => rule.layer !== "defaults");
  const defaults = rules.filter((rule) => rule.layer === "defaults");
  return [
    card({
      id: "rules",
      title: "Rules",
      note: "They cap what a project may grant. In each file the most specific match wins.",
    }, caps.length > 0
      ? rulesTable(caps)
      : emptyState("ceiling", "No rules", "Each project decides for itself what its agents may do.")),
    defaults.length > 0 && card(
      { id: "defaults", title: "Defaults", note: "They apply where a project has no rule of its own." },
      rulesTable(defaults)),
  ];
}

/** @param {Ceiling} ceiling */
function textsCard({ files, unreadable }) {
  return card({ id: "texts", title: "Signed text" }, files.map(({ name, sha256, text }) =>
    el("details", { class: "source", open: Boolean(unreadable) },
      el("summary", {}, code(name),
        el("span", { class: "muted", title: `SHA-256 ${sha256}` }, sha256.slice(0, 12))),
      el("pre", "numbered", text.trimEnd().split("\n").map((each) => el("span", {}, `${each}\n`))))));
}

/** @param {string[]} groups */
function groupPicker(groups) {
  /** @type {[string, string][]} */
  const choices = groups.map((each) => [each, each === "default" ? "default, or no group" : each]);
  return picker("Group", "group", [["", "Every device"], ...choices]);
}

/** @returns {Promise<import("../types.js").View>} */
export async function ceilingPage() {
  const { release, group } = currentQuery();
  const [ceiling, latest] = await Promise.all([findCeiling({ release, group }), release ? findCeiling({}) : null]);
  if (!ceiling) {
    return { title: "Ceiling", content: [pageHeader("Ceiling", "The most that any agent may do"), unpublished()] };
  }
  const { settings, unreadable } = ceiling;
  const summary = [link(to("releases"), `Release ${ceiling.release}`), `, valid until ${date(ceiling.expires)}`];
  return {
    title: "Ceiling",
    content: [
      pageHeader("Ceiling", summary, groupPicker(ceiling.groups)),
      latest && latest.release !== ceiling.release && notice("warning", "This is an earlier release. ",
        link(amended({ release: null }), `See release ${latest.release}, the latest`), "."),
      group && !ceiling.groups.includes(group)
        && notice("warning", "The group ", code(group), " has no ceiling of its own, so ",
          ceiling.groups.includes("default") ? "groups/default.zon" : "org.zon alone", " binds it."),
      unreadable ? unreadableNotice(unreadable) : await trialCard(ceiling.rules),
      el("div", "split",
        el("div", "stack", settings && ruleCards(ceiling), textsCard(ceiling)),
        settings && settingsCard(settings)),
    ],
  };
}
