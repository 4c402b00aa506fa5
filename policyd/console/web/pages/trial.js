// The box that tries an action against the ceiling. The server decides, with the agents' own code.

import { amended, currentQuery, go } from "../address.js";
import { ApiError, get } from "../api.js";
import { el, form } from "../dom.js";
import { sentence } from "../format.js";
import { field, input } from "../lists.js";
import { lookUp } from "../loose.js";
import { card, code, decisionBadge, describeError, notice } from "../widgets.js";
import { placeOf, scopeOf } from "./rules.js";

const EXAMPLES = ["git.push", "workspace.apply", "net.connect.com.example.443", "exec.path.curl"];

/** @type {Record<string, string>} */
const MEANINGS = {
  deny: "It is denied",
  agent_then_human: "It needs a reviewer agent's approval and then a person's",
  ask: "It needs a person's approval",
  agent_review: "It needs a reviewer agent's approval",
  allow: "It is allowed",
};

/** @param {import("../types.js").Decision} answer */
function explain({ decision, at_most: atMost, rules, oddity }) {
  let reach = `in a project with no rule of its own. A project could widen that as far as ${atMost}.`;
  if (atMost === decision) {
    reach = decision === "allow"
      ? "unless a project narrows it."
      : "in every project. Only a new release can widen that.";
  }
  return [
    el("p", "verdict", decisionBadge(decision), el("span", {}, `${lookUp(MEANINGS, decision)} ${reach}`)),
    rules.length === 0
      ? el("p", "muted", "No rule matches it.")
      : el("ul", "matches", rules.map((rule) => el("li", {},
        decisionBadge(rule.decision),
        el("span", {}, scopeOf(rule), rule.reason && el("div", "muted", rule.reason)),
        el("span", "muted", rule.layer === "defaults" && "Default, ", placeOf(rule))))),
    oddity && notice("warning", `No session asks for this action. ${sentence(oddity)}`),
  ];
}

/** @param {import("../address.js").Query} query */
async function attempt(query) {
  try {
    return explain(await get("console/decision", query));
  } catch (error) {
    if (error instanceof ApiError && [400, 409].includes(error.status)) {
      return notice("bad", describeError(error));
    }
    throw error;
  }
}

/** @param {import("../types.js").Rule[]} rules All that are in force. */
export async function trialCard(rules) {
  const { action, tool, model, agent_kind: agentKind, group, release } = currentQuery();
  const result = action
    ? await attempt({ action, tool, model, agent_kind: agentKind, group, release })
    : el("p", "examples muted", "For example", EXAMPLES.map((example) =>
      el("a", { href: amended({ action: example }) }, code(example))));
  const isTooVague = Boolean(action) && rules.some((rule) => (rule.tool && !tool) || (rule.model && !model));
  return card({ id: "trial", title: "Try an action" },
    form("filters", (fields) => go(amended(fields)),
      el("label", "field grow", el("span", {}, "Action"),
        input("action", { class: "mono", placeholder: "git.push", "aria-keyshortcuts": "/" })),
      field("Tool", input("tool", { placeholder: "None" })),
      field("Model", input("model", { placeholder: "None" })),
      field("Agent kind", input("agent_kind", { placeholder: "main" })),
      el("button", { class: "button primary", id: "try" }, "Try")),
    el("div", { class: "result", role: "status" }, result,
      isTooVague && el("p", "muted", "Some rules apply to one tool or model only. Name it to try them. ",
        "Commands come from the tool ", code("run_command"), ".")));
}
