// What a seal says, in plain words. docs/evidence.md lists its fields.

import { to, toSession } from "../address.js";
import { el } from "../dom.js";
import { baseName, compact, count, duration, moment, money, number } from "../format.js";
import { table } from "../lists.js";
import { array, fields, lookUp, object, records, text } from "../loose.js";
import { badge, card, code, facts, link, name, outcomeBadge } from "../widgets.js";

/** @typedef {import("../types.js").Account} Account */
/** @typedef {import("../loose.js").Fields} Fields */

/** @type {Record<string, string>} */
const ACTIVITIES = { run: "the built-in agent", exec: "a command", apply: "an apply of earlier work" };

/** @param {Fields[]} items */
const total = (items) => items.reduce((sum, item) => sum + (Number(item.count) || 0), 0);

/** @param {Account} account */
const refusalsOf = ({ predicate }) => records(predicate.decisions).filter((each) => each.permitted !== "true");

/**
 * @param {Account} account
 * @param {string[]} lists
 */
function omissions({ predicate }, ...lists) {
  const left = lists.reduce((sum, list) => sum + (Number(fields(predicate.omitted)[list]) || 0), 0);
  return left > 0 && el("p", "footnote muted", `The seal had no room for ${number(left)} more. The log has them all.`);
}

/** @param {Account} account */
export function story(account) {
  const { predicate } = account;
  const { owner, user, project = "", release, kind, custody } = fields(predicate);
  const { agent } = fields(predicate.wrapped);
  const refused = total(refusalsOf(account));
  const commits = array(predicate.commits).length;
  return [
    el("p", {},
      el("strong", {}, name(owner || user)), " ran ", agent ? name(agent) : lookUp(ACTIVITIES, kind) ?? "a session",
      " in ", el("strong", {}, name(baseName(project))),
      " on ", el("strong", {}, name(account.hostname)), ", under ",
      link(to("ceiling", { release }), `release ${release}`), " of the ceiling. ",
      `It made ${commits > 0 ? count(commits, "commit") : "no commits"}, and `,
      refused > 0 ? `was refused ${refused === 1 ? "once" : `${number(refused)} times`}.` : "nothing was refused."),
    account.verified && el("p", "muted", custody === "agent"
      ? "The developer could not use the key that sealed it."
      : "The developer could use the key that sealed it, so this is their own statement.",
    predicate.recovered === true && " It was sealed after a crash, from the log as it was found.",
    agent && " The agent's commands were contained, not decided one by one."),
  ];
}

/** @param {Account} account */
export function commitsCard(account) {
  const commits = records(account.predicate.commits);
  const results = records(account.predicate.applies).map(({ mode, result }) => `${result} (${mode})`);
  const note = commits.length > 0 ? `Result of applying: ${results.join(", ")}` : "This session applied none.";
  return card({ id: "commits", title: "Commits", note },
    commits.length > 0 && el("ul", "rows", commits.map(({ id }) => el("li", {}, code(id)))),
    omissions(account, "commits"));
}

/** @param {Account} account */
export function approvalsCard(account) {
  const approvals = records(account.predicate.approvals);
  const note = approvals.length === 0 && "No person approved anything in this session.";
  return card({ id: "approvals", title: "Approvals", note }, approvals.length > 0 && table([
    { heading: "Action", cell: ({ action }) => code(action) },
    {
      heading: "Approved by",
      cell: ({ owner, user, method, scope }) => [
        el("div", {}, name(owner || user)),
        el("div", "muted", "Local user ", code(user), ", by ", name(method),
          scope === "session" && ", for the session"),
      ],
    },
    { heading: "Times", kind: "numeric labelled narrow", cell: (each) => each.count },
  ], approvals), omissions(account, "approvals"));
}

/** @param {Fields[]} decisions */
function decisionsTable(decisions) {
  return table([
    { heading: "Action", cell: ({ action, tool }) => [code(action), tool && el("div", "muted", "From ", name(tool))] },
    {
      heading: "Result",
      kind: "narrow",
      cell: ({ permitted, decision }) => (permitted === "true"
        ? badge(decision === "allow" ? "Allowed" : "Approved", "good")
        : badge(decision === "deny" ? "Denied" : "Not approved", "bad")),
    },
    { heading: "Times", kind: "numeric labelled narrow", cell: (each) => each.count },
  ], decisions);
}

/** @param {Account} account */
export function decisionsCard(account) {
  const refused = refusalsOf(account);
  const permitted = records(account.predicate.decisions).filter((each) => each.permitted === "true");
  const note = `${number(total(refused))} refused and ${number(total(permitted))} permitted`;
  return card({ id: "decisions", title: "Decisions", note },
    refused.length > 0 && decisionsTable(refused),
    permitted.length > 0 && el("details", "more",
      el("summary", {}, "What was permitted"), decisionsTable(permitted)),
    omissions(account, "refused", "permitted"));
}

/** @param {Fields} model */
function modelLine({ model, turns, input_tokens: input, output_tokens: output }) {
  return el("div", {}, name(model), el("div", "muted",
    `${count(Number(turns), "turn")}, ${compact(Number(input))} tokens in, ${compact(Number(output))} out`));
}

/** @param {Account} account */
function ruleLines({ predicate }) {
  const { release } = fields(predicate);
  const policy = object(predicate.policy);
  const hasOwnFile = records(policy.layers).some(({ kind }) => kind === "project");
  return [
    ...records(predicate.ceilings).map(({ name: file = "" }) =>
      link(to("ceiling", { release, group: /^groups\/(.+)\.zon$/.exec(file)?.[1] }), file)),
    ...records(predicate.ceiling_changes).map((change) => `${change.name}, narrowed by release ${change.release}`),
    ...(hasOwnFile ? [policy.matches_head === true ? "chock.zon, as committed" : "chock.zon, not as committed"] : []),
    ...array(policy.flags).map((flag) => code(text(flag))),
  ].map((each) => el("div", {}, each));
}

/** @param {Account} account */
function sandboxLines({ predicate }) {
  const layers = array(object(predicate.sandbox).layers).map((layer) => text(layer).replaceAll("_", " "));
  return layers.length > 0 && [count(layers.length, "layer"), el("div", "muted", layers.join(", "))];
}

/** @param {Account} account */
export function detailsCard(account) {
  const { predicate } = account;
  const { outcome = "", status, started = "", ended = "", device, user, project, currency = "" } = fields(predicate);
  /** @param {Fields} other */
  const sessionLink = ({ session }) => session && el("div", {}, link(toSession(session), code(session)));
  return card({ id: "details", title: "Details" }, facts([
    ["Outcome", [outcomeBadge(outcome), Boolean(Number(status)) && ` exit status ${status}`]],
    ["Ended", [moment(ended), el("div", "muted", `After ${duration(Date.parse(ended) - Date.parse(started))}`)]],
    ["Project", link(to("sessions", { project }), project)],
    ["Device", link(to("devices", { search: device }), account.hostname)],
    ["Local user", user],
    ["Models", records(predicate.models).map(modelLine)],
    ["Cost", typeof predicate.cost === "number" && money(predicate.cost, currency)],
    ["Rules", ruleLines(account)],
    ["Sandbox", sandboxLines(account)],
    ["Signed with", account.signed_with],
    ["Continues", sessionLink(fields(predicate.parent))],
    ["Subagents", records(predicate.subagents).map(sessionLink)],
    ["Seal", el("code", { title: account.seal }, account.seal.slice(0, 16))],
  ]));
}
