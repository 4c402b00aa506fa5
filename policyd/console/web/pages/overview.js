// The fleet at a glance. Every figure and bar leads to the list behind it.

import { amended, currentQuery, to } from "../address.js";
import { get } from "../api.js";
import { barList, columnChart, legend } from "../charts.js";
import { el } from "../dom.js";
import { compact, count, date, money, number, shortDate } from "../format.js";
import { card, code, emptyState, notice, pageHeader, segments } from "../widgets.js";
import { attention } from "./attention.js";

/** @typedef {import("../types.js").Overview} Overview */
/** @typedef {import("../types.js").Day} Day */

const PERIODS = ["7", "30", "90"];
const USUAL_PERIOD = "30";
const MOST_RELEASES = 4;

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {Day[]} days */
const spanning = (days) => ({ from: days[0]?.day, to: days.at(-1)?.day });

/**
 * @param {Day} day
 * @param {string} currency
 */
const costOf = (day, currency) => day.costs.find((each) => each.currency === currency)?.cost ?? 0;

/**
 * The currencies in use, from the one used on the most days.
 * @param {Day[]} days
 */
function currenciesOf(days) {
  const all = days.flatMap((day) => day.costs.map(({ currency }) => currency));
  /** @param {string} currency */
  const uses = (currency) => all.filter((each) => each === currency).length;
  return [...new Set(all)].sort((left, right) => uses(right) - uses(left));
}

/**
 * @param {string} label
 * @param {string} value
 * @param {string} note
 * @param {string} address
 */
function tile(label, value, note, address) {
  return el("a", { class: "card tile", href: address },
    el("span", "label", label), el("strong", "line", value), el("span", "muted", note));
}

/**
 * @param {Overview} overview
 * @param {string | undefined} currency
 */
function tiles({ release, releases, devices, silent, days }, currency) {
  const current = releases.find((each) => each.release === release)?.devices ?? 0;
  const sessions = sum(days.map((day) => day.sessions));
  const cost = currency ? sum(days.map((day) => costOf(day, currency))) : 0;
  const recent = to("sessions", spanning(days));
  return el("div", "tiles",
    tile(release ? `On release ${release}` : "On the latest release",
      devices > 0 ? `${Math.floor((100 * current) / devices)}%` : "–",
      `${number(current)} of ${count(devices, "device")}`, to("devices", { release: release || null })),
    tile("Stale devices", number(silent[0]?.devices ?? 0), "Silent for over a day",
      to("devices", { status: "silent-1" })),
    tile("Sessions", number(sessions),
      `${number(sum(days.map((day) => day.refusing)))} with a refusal`, recent),
    tile("Model cost", currency ? money(cost, currency) : "–", `In ${days.length} days`, recent));
}

/** @param {Day[]} days */
function sessionsCard(days) {
  const heading = { id: "sessions-chart", title: "Sessions per day" };
  if (!days.some((day) => day.sessions > 0)) {
    return card(heading, emptyState("sessions", "No sessions in this period",
      "A session is counted when its seal reaches the server."));
  }
  const aside = legend([["bar", "No refusal"], ["part", "With a refusal"]]);
  return card({ ...heading, aside }, columnChart(heading.title, days.map((day) => ({
    label: shortDate(day.day),
    details: [date(day.day), count(day.sessions, "session"), `${number(day.refusing)} with a refusal`],
    value: day.sessions,
    part: day.refusing,
    address: to("sessions", spanning([day])),
  })), { format: compact, smallestStep: 1 }));
}

/**
 * @param {Day[]} days
 * @param {string[]} currencies
 * @param {string | undefined} currency
 */
function costCard(days, currencies, currency) {
  const heading = { id: "cost-chart", title: "Model cost per day" };
  if (!currency) {
    return card(heading, emptyState("overview", "No cost in this period",
      ["Sessions report a cost when their model has a price. Set ", code(".prices"), " in the ceiling."]));
  }
  const aside = currencies.length === 1
    ? el("span", "muted", currency)
    : segments("Currency", currencies.slice(0, 4).map((each) =>
      ({ label: each, address: amended({ currency: each }), current: each === currency })));
  /** @type {(value: number, step: number) => string} */
  const format = (value, step) => money(value, currency, step < 1 ? {} : { notation: "compact" });
  return card({ ...heading, aside }, columnChart(heading.title, days.map((day) => ({
    label: shortDate(day.day),
    details: [date(day.day), money(costOf(day, currency), currency)],
    value: costOf(day, currency),
    address: to("sessions", spanning([day])),
  })), { format, smallestStep: 0.01 }));
}

/** @param {Overview} overview */
function refusedCard({ refused, days }) {
  const heading = { id: "refused", title: "Most refused actions", note: "Sessions in which each was refused" };
  if (!refused[0]) {
    return card(heading, emptyState("good", "Nothing was refused",
      "No session in this period asked for more than it was allowed."));
  }
  return card(heading, barList(refused.map(({ action, sessions }) => ({
    label: code(action),
    value: sessions,
    kind: "part",
    address: to("sessions", { denied: action, ...spanning(days) }),
  })), refused[0].sessions));
}

/** @param {Overview} overview */
function rolloutCard({ release, releases, devices }) {
  const heading = { id: "rollout", title: "Rollout", note: "Devices by the release that they enforce" };
  if (devices === 0) {
    return card(heading, emptyState("devices", "No devices yet",
      release
        ? ["Invite the first with ", code("chockctl invite"), "."]
        : ["Start with ", code("chockctl publish org.zon"), ", then ", code("chockctl invite"), "."]));
  }
  const others = releases.filter((each) => each.release !== release);
  const latest = releases.find((each) => each.release === release) ?? { release, devices: 0 };
  const rows = [latest, ...others.slice(0, MOST_RELEASES - 1)].map((each) => ({
    label: each.release ? `Release ${each.release}${each === latest ? " (latest)" : ""}` : "No release yet",
    value: each.devices,
    kind: each === latest ? "" : "faint",
    address: to("devices", { release: each.release }),
  }));
  if (others.length >= MOST_RELEASES) {
    const address = to("devices", { status: "behind" });
    const value = sum(others.filter((each) => each.release < release).map((each) => each.devices));
    rows.push({ label: "All that are behind", value, kind: "faint", address });
  }
  return card(heading, barList(rows, devices));
}

/** @param {Overview} overview */
function silenceCard({ silent, devices }) {
  const heading = { id: "silence", title: "Stale devices", note: "Devices by how long they have been silent" };
  return devices > 0 && card(heading, barList(silent.map((each) => ({
    label: `Over ${count(each.days, "day")}`,
    value: each.devices,
    kind: "faint",
    address: to("devices", { status: `silent-${each.days}` }),
  })), devices));
}

/** @returns {Promise<import("../types.js").View>} */
export async function overviewPage() {
  const query = currentQuery();
  const period = query.days || USUAL_PERIOD;
  const overview = await get("console/overview", { days: period });
  const currencies = currenciesOf(overview.days);
  const currency = currencies.find((each) => each === query.currency) ?? currencies[0];
  const periods = segments("Period", PERIODS.map((days) =>
    ({ label: `${days} days`, address: amended({ days }), current: days === period })));
  return {
    title: "Overview",
    content: [
      pageHeader("Overview", `${date(overview.days[0]?.day ?? "")} to today, in UTC`, periods),
      overview.uncounted > 0 && notice("warning",
        `The server is still counting ${count(overview.uncounted, "seal")}. Reload in a moment.`),
      tiles(overview, currency),
      attention(overview),
      el("div", "pair", sessionsCard(overview.days), costCard(overview.days, currencies, currency)),
      el("div", "pair", refusedCard(overview), el("div", "stack", rolloutCard(overview), silenceCard(overview))),
    ],
  };
}
