// What someone should look into: gaps in the evidence, troubled devices, and what will expire.

import { to } from "../address.js";
import { el } from "../dom.js";
import { count, distance } from "../format.js";
import { icon } from "../icons.js";
import { lookUp } from "../loose.js";
import { card, code, name, notice } from "../widgets.js";

/** @typedef {import("../dom.js").Content} Content */

/** @type {Record<string, {label: string, tone: "bad" | "warning", of: (n: number) => string, meaning: string}>} */
export const ALERTS = {
  session_fork: {
    label: "Forked session",
    tone: "bad",
    of: (n) => `${count(n, "session")} with two histories`,
    meaning: "A device signed both. The server keeps them as evidence.",
  },
  key_fork: {
    label: "Forked key",
    tone: "bad",
    of: (n) => `${count(n, "fork")} in a device's seals`,
    meaning: "One key signed two histories, as after a restore or a copy.",
  },
  key_cloned: {
    label: "Cloned key",
    tone: "bad",
    of: (n) => `${count(n, "key")} in use in two places`,
    meaning: "A machine may have been cloned, or its key copied.",
  },
  gap: {
    label: "Gap",
    tone: "warning",
    of: (n) => `${count(n, "gap")} in a device's seals`,
    meaning: "Later seals arrived without the ones before them.",
  },
  unsealed: {
    label: "Never sealed",
    tone: "warning",
    of: (n) => `${count(n, "session")} never sealed`,
    meaning: "Started, then went quiet with no seal.",
  },
};

/** @type {Record<string, [string, string]>} What expires, and the command that renews it. */
const EXPIRIES = {
  root: ["The root and its keys", "chockctl keys renew"],
  release: ["The latest release", "chockctl renew"],
  certificate: ["The server's TLS certificate", "chock-policyd serve --tls-cert"],
  token: ["The token", "chockctl tokens create"],
};

/**
 * @param {"bad" | "warning"} tone
 * @param {Content} title
 * @param {Content} advice
 * @param {string} [address]
 */
function row(tone, title, advice, address) {
  return el(address ? "a" : "div", { class: `concern ${tone}`, href: address },
    icon("warning"), el("strong", {}, title), el("span", "muted", advice), address && icon("onward"));
}

/** @param {import("../types.js").Expiry} expiry */
function expiryRow({ kind, name: which, expires }) {
  const [what, command] = lookUp(EXPIRIES, kind) ?? [kind, ""];
  const isPast = Date.parse(expires) <= Date.now();
  const verb = isPast ? "expired" : `expire${kind === "root" ? "" : "s"}`;
  return row(isPast ? "bad" : "warning",
    [what, which && [" ", name(which)], ` ${verb} ${distance(expires)}`],
    ["Renew with ", code(command)],
    kind === "release" ? to("releases") : undefined);
}

/** @param {import("../types.js").Overview} overview */
export function attention({ alerts, troubled, expiring }) {
  const rows = Object.entries(ALERTS).flatMap(([kind, { tone, of, meaning }]) => {
    const found = alerts.find((alert) => alert.kind === kind)?.count;
    return found ? [row(tone, of(found), meaning, to("alerts", { kind }))] : [];
  });
  if (troubled > 0) {
    rows.push(row("warning", `${count(troubled, "device")} with a problem`,
      "A refused release, or a sandbox that is not ready.", to("devices", { status: "troubled" })));
  }
  rows.push(...expiring.map(expiryRow));
  return rows.length > 0
    ? card({ id: "attention", title: "Needs attention" }, el("div", "concerns", rows))
    : notice("good", "Nothing needs attention: no unsealed sessions, gaps or forks, and nothing about to expire.");
}
