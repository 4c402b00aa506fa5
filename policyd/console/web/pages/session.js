// One session: whether its attestation holds, and what it attests.

import { currentQuery, to, toSession } from "../address.js";
import { get, hasStatus } from "../api.js";
import { el } from "../dom.js";
import { downloadButton } from "../download.js";
import { baseName, moment, sentence } from "../format.js";
import { icon } from "../icons.js";
import { fields } from "../loose.js";
import { card, code, emptyState, link, notice, pageHeader } from "../widgets.js";
import { approvalsCard, commitsCard, decisionsCard, detailsCard, story } from "./attested.js";
import { timelineCard } from "./timeline.js";

/** @typedef {import("../types.js").Account} Account */

/** @param {Account} account */
function verdictCard(account) {
  const tone = account.verified ? "good" : "bad";
  return el("section", { class: `card attestation ${tone}`, id: "attestation" }, icon(tone),
    el("div", {},
      el("h2", {}, account.verified ? "The attestation holds" : "The attestation does not hold"),
      account.failure && el("p", {}, `${sentence(account.failure)} What follows is only the device's claim.`),
      story(account)));
}

/**
 * @param {Account} account
 * @param {string} id
 */
function checksCard({ verified, checks, notes }, id) {
  return card({ id: "checks", title: "Checks", note: !verified && "They stop at the first that fails." },
    el("ul", "checks", checks.map(({ text, passed }) =>
      el("li", passed ? "good" : "bad", icon(passed ? "good" : "bad"),
        el("span", {}, el("span", "unseen", passed ? "Passed: " : "Failed: "), sentence(text))))),
    el("div", "footnote",
      notes.map((note) => el("p", {}, sentence(note))),
      el("p", "muted", "The server made these checks. To rely on no server, download the bundle and run:"),
      el("pre", {}, `chockctl verify ${id}.bundle.json --root root.json`)));
}

/**
 * @param {Account} account
 * @param {string} id
 */
function rivalsNotice({ rivals }, id) {
  return rivals.length > 0 && notice("bad", "More than one seal claims this session. Compare it with ",
    rivals.map((seal, index) => [index > 0 && ", ", link(toSession(id, seal), "seal ", code(seal.slice(0, 12)))]), ".");
}

/**
 * @param {string} id
 * @returns {import("../types.js").View}
 */
function unknownSession(id) {
  const state = emptyState("search", "No seal has arrived for this session",
    "It may still be running, or its device may be offline. If it went quiet, it is among the alerts.",
    el("a", { class: "button", href: to("sessions") }, "See all sessions"));
  return { title: "Unknown session", content: [pageHeader("Unknown session", code(id)), el("div", "card", state)] };
}

/**
 * @param {string} id
 * @returns {Promise<import("../types.js").View>}
 */
export async function sessionPage(id) {
  let account;
  try {
    account = await get("console/session", { session: id, seal: currentQuery().seal });
  } catch (error) {
    if (hasStatus(error, 404)) {
      return unknownSession(id);
    }
    throw error;
  }
  const { project = "", started = "" } = fields(account.predicate);
  const query = { session: id, seal: account.seal };
  return {
    title: `Session ${id}`,
    content: [
      pageHeader(baseName(project), ["Session ", code(id), ` · ${moment(started)}`],
        downloadButton("Download the bundle", `${id}.bundle.json`,
          async () => (await get("attestation", query)).bundle)),
      rivalsNotice(account, id),
      verdictCard(account),
      account.warnings.map((warning) => notice("warning", sentence(warning))),
      el("div", "split",
        el("div", "stack", commitsCard(account), approvalsCard(account), decisionsCard(account),
          checksCard(account, id)),
        detailsCard(account)),
      timelineCard(query),
    ],
  };
}
