// The parts that pages are made of.

import { ApiError } from "./api.js";
import { button, el } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";
import { lookUp } from "./loose.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {"plain" | "good" | "warning" | "bad"} Tone */

/** @type {Record<string, [string, Tone]>} */
const DECISIONS = {
  deny: ["Deny", "bad"],
  agent_then_human: ["Agent, then person", "warning"],
  ask: ["Ask", "warning"],
  agent_review: ["Agent review", "warning"],
  allow: ["Allow", "good"],
};

/** @type {Record<string, [string, Tone]>} */
export const OUTCOMES = {
  finished: ["Finished", "plain"],
  refused: ["Refused", "warning"],
  interrupted: ["Interrupted", "warning"],
  budget: ["Out of budget", "warning"],
  turn_limit: ["Turn limit", "warning"],
  failed: ["Failed", "bad"],
  killed: ["Killed", "bad"],
  crashed: ["Crashed", "bad"],
};

/**
 * @param {string} address
 * @param {Content[]} content
 */
export const link = (address, ...content) => el("a", { href: address }, ...content);

/** @param {Content} content */
export const code = (content) => el("code", {}, content);

/**
 * A name that someone else chose, which cannot reorder the words around it.
 * @param {Content} content
 */
export const name = (content) => el("bdi", {}, content);

/**
 * @param {string} label
 * @param {Tone} [tone]
 */
export const badge = (label, tone = "plain") => el("span", `badge ${tone}`, label);

/**
 * @param {Record<string, [string, Tone]>} known
 * @param {string} value
 */
function badgeFrom(known, value) {
  const [label, tone] = lookUp(known, value) ?? [value, undefined];
  return badge(label, tone);
}

/** @param {string} decision */
export const decisionBadge = (decision) => badgeFrom(DECISIONS, decision);

/** @param {string} outcome */
export const outcomeBadge = (outcome) => badgeFrom(OUTCOMES, outcome);

/**
 * @param {Content} title
 * @param {Content} summary
 * @param {Content} [controls]
 */
export function pageHeader(title, summary, controls) {
  return el("header", "page-header",
    el("div", {}, el("h1", { tabindex: -1 }, title), el("p", "muted", summary)),
    controls);
}

/**
 * @param {{title: Content, note?: Content, aside?: Content, id?: string}} heading
 * @param {Content[]} content
 */
export function card({ title, note, aside, id }, ...content) {
  return el("section", { class: "card", id },
    el("header", {},
      el("div", {}, el("h2", {}, title), note ? el("p", "muted", note) : null),
      aside),
    ...content);
}

/**
 * What stands in for content that is not there.
 * @param {import("./icons.js").IconName} symbol
 * @param {string} title
 * @param {Content} advice
 * @param {Content} [action]
 */
export function emptyState(symbol, title, advice, action) {
  return el("div", "state", icon(symbol), el("strong", {}, title), el("p", "muted", advice), action);
}

/** @param {unknown} error */
export function describeError(error) {
  return error instanceof ApiError ? sentence(error.message) : `The console failed: ${error}`;
}

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function errorState(error, retry) {
  return el("div", { role: "alert" },
    emptyState("warning", "This could not be loaded", describeError(error),
      button("button", retry, "Try again")));
}

export function loadingState() {
  return el("div", { class: "skeleton", role: "status", "aria-label": "Loading" },
    el("div"), el("div"), el("div"));
}

/**
 * @param {Exclude<Tone, "plain">} tone
 * @param {Content[]} content
 */
export function notice(tone, ...content) {
  return el("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : null },
    icon(tone), el("div", {}, ...content));
}

/**
 * Labelled values. Those that are empty are left out.
 * @param {[string, Content][]} pairs
 */
export function facts(pairs) {
  return el("dl", "facts", pairs
    .filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value))
    .map(([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value))));
}

/**
 * Links of which one is the current.
 * @param {string} label
 * @param {{label: string, address: string, current: boolean}[]} choices
 */
export function segments(label, choices) {
  return el("nav", { class: "segments", "aria-label": label }, choices.map((choice) =>
    el("a", {
      id: `${label}-${choice.label}`.replaceAll(" ", "-"),
      href: choice.address,
      "aria-current": choice.current && "true",
    }, choice.label)));
}
