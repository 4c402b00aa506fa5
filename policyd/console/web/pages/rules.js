// A table of rules, for the ceiling and for an action tried against it.

import { el } from "../dom.js";
import { table } from "../lists.js";
import { code, decisionBadge } from "../widgets.js";

/** @typedef {import("../types.js").Rule} Rule */

/** @param {Rule} rule */
export function placeOf({ layer, file, line }) {
  return layer === "shipped" ? "built in" : `${file}:${line}`;
}

/** @param {Rule} rule */
function subjectOf({ action, host, program }) {
  const name = host ?? program;
  if (name) {
    return [el("span", "muted", host ? "host " : "program "), code(name)];
  }
  return action === null ? "Every action" : code(action);
}

/** @param {Rule} rule */
export function scopeOf(rule) {
  const parts = [["tool", rule.tool], ["model", rule.model], ["agent", rule.agent_kind]];
  return [
    subjectOf(rule),
    parts.flatMap(([label, value]) => (value ? [el("span", "muted", `, ${label} `), code(value)] : [])),
  ];
}

/** @param {Rule[]} rules */
export function rulesTable(rules) {
  return table([
    {
      heading: "Applies to",
      cell: (rule) => [el("div", {}, scopeOf(rule)), rule.reason && el("div", "muted", rule.reason)],
    },
    { heading: "Decision", kind: "narrow", cell: (rule) => decisionBadge(rule.decision) },
    { heading: "Written in", kind: "place", cell: (rule) => el("span", "muted", placeOf(rule)) },
  ], rules);
}
