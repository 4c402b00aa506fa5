// The history of the ceiling: who signed each release, and what it widened and narrowed.

import { currentQuery, to } from "../address.js";
import { get } from "../api.js";
import { el } from "../dom.js";
import { count, date, duration, number, when } from "../format.js";
import { pager } from "../lists.js";
import { badge, card, code, link, name, pageHeader } from "../widgets.js";
import { unpublished, unreadableNotice } from "./ceiling.js";

/** @typedef {import("../types.js").Release} Release */
/** @typedef {import("../types.js").Change} Change */

const SHOWN_AT_FIRST = 6;

/** @param {string} value */
function valueText(value) {
  return /^\d+s$/.test(value) ? duration(Number.parseInt(value, 10) * 1000) : value;
}

/** @param {Change} change */
function changeItem({ ceiling, setting, subject, before, after }) {
  return el("li", {},
    el("div", {}, code(subject ?? setting), el("div", "muted", ceiling, subject !== null && ` · ${setting}`)),
    el("div", "shift", el("span", "muted", valueText(before)), " → ", el("strong", {}, valueText(after))));
}

/**
 * @param {Release} release
 * @param {"widens" | "narrows"} direction
 */
function changeList(release, direction) {
  const { count: total = 0, changes = [] } = release[direction] ?? {};
  const rest = changes.slice(SHOWN_AT_FIRST);
  return total > 0 && el("div", `changes ${direction}`,
    el("h3", {}, direction === "widens" ? badge("Widened", "warning") : badge("Narrowed", "good")),
    el("div", {},
      el("ul", {}, changes.slice(0, SHOWN_AT_FIRST).map(changeItem)),
      rest.length > 0 && el("details", {},
        el("summary", {}, count(total - SHOWN_AT_FIRST, "more change")),
        el("ul", {}, rest.map(changeItem)),
        total > changes.length && el("p", "muted", `And ${number(total - changes.length)} more, which `,
          code("chockctl diff"), " lists."))));
}

/** @param {Release} release */
function meaning(release) {
  if (release.unreadable) {
    return unreadableNotice(release.unreadable);
  }
  const lists = [changeList(release, "widens"), changeList(release, "narrows")].filter(Boolean);
  if (lists.length > 0) {
    return lists;
  }
  return el("p", "muted", release.decided === release.release
    ? "Nothing was widened or narrowed."
    : `A renewal of release ${release.decided}, with the same ceilings.`);
}

/**
 * @param {Release} release
 * @param {boolean} isLatest
 */
function releaseCard(release, isLatest) {
  const { signers, threshold } = release;
  return card({
    id: `release-${release.release}`,
    title: [
      link(to("ceiling", { release: release.release }), `Release ${release.release}`),
      isLatest && badge("Latest", "good"),
      release.previous === 0 && badge("First"),
    ],
    note: ["Published ", when(release.published), " by ", name(release.publisher),
      isLatest && `, valid until ${date(release.expires)}`],
    aside: el("p", "signers muted", "Signed by ",
      signers.map((id, index) => [index > 0 && ", ", el("code", { title: id }, id.slice(0, 16))]),
      threshold > 1 && ` (${threshold} needed)`),
  }, meaning(release));
}

/** @returns {Promise<import("../types.js").View>} */
export async function releasesPage() {
  const { after } = currentQuery();
  const { items, next } = await get("console/history", { after });
  return {
    title: "Releases",
    content: [
      pageHeader("Releases", "Every change to the ceiling, with who signed it and what it meant"),
      items.length === 0 && !after && unpublished(),
      items.map((release, index) => releaseCard(release, index === 0 && !after)),
      pager(next),
    ],
  };
}
