// One line of a log, in words. docs/evidence.md and docs/agent.md list the events.

import { toSession } from "../address.js";
import { el } from "../dom.js";
import { clock, count, duration, number, size } from "../format.js";
import { array, fields, lookUp, object, text } from "../loose.js";
import { code, link } from "../widgets.js";

/** @typedef {import("../dom.js").Content} Content */
/** @typedef {import("../loose.js").Fields} Fields */

/**
 * @typedef {object} Entry
 * @property {Content} title
 * @property {Content} [body]
 * @property {string} [kind] A tone, or "minor" for what is hidden at first.
 */

const SHOWN_LINES = 6;
const SHOWN_CHARACTERS = 600;
const MOST_CHARACTERS = 100_000;

/**
 * Text of any length: its start, and the rest on request.
 * @param {string | undefined} whole
 */
function excerpt(whole = "", kind = "output") {
  const all = whole.trimEnd();
  const start = all.slice(0, SHOWN_CHARACTERS).split("\n", SHOWN_LINES).join("\n");
  if (start === all) {
    return all !== "" && el("pre", kind, all);
  }
  return el("div", "excerpt",
    el("pre", kind, `${start}…`),
    el("details", {},
      el("summary", {}, all.length > MOST_CHARACTERS
        ? `The first ${number(MOST_CHARACTERS)} of ${count(all.length, "character")}`
        : `All ${count(all.length, "character")}`),
      el("pre", kind, all.slice(0, MOST_CHARACTERS))));
}

/**
 * Quotes a word that would otherwise read as several.
 * @param {unknown} argv
 */
function commandLine(argv) {
  return array(argv).map(text).map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word))).join(" ");
}

/**
 * A call as the model made it, or as a command line where that is all it holds.
 * @param {unknown} call
 */
function callText(call) {
  const { name, arguments: given = "" } = fields(call);
  try {
    const { argv, ...rest } = JSON.parse(given);
    if (name === "run_command" && Array.isArray(argv) && Object.keys(rest).length === 0) {
      return `$ ${commandLine(argv)}`;
    }
  } catch {
    // A model may send anything, and it is shown as it came.
  }
  return `${name} ${given}`;
}

/**
 * @param {unknown} message
 * @returns {Entry}
 */
function ofMessage(message) {
  const { role, text: words, is_error: isError } = fields(message);
  if (role === "assistant") {
    const calls = array(object(message).calls);
    return {
      title: words ? "The agent said" : "The agent asked for",
      body: [excerpt(words, "speech"), calls.map((call) => excerpt(callText(call)))],
    };
  }
  if (role === "tool") {
    return { title: isError === "true" ? "The call failed" : "The call gave", body: excerpt(words) };
  }
  return { title: "The agent was told", body: excerpt(words, "speech"), kind: "minor" };
}

/**
 * @param {Fields} decision
 * @param {Fields} approval
 * @returns {Entry}
 */
function ofDecision({ action, permitted, refusal }, { user, method }) {
  if (permitted !== "true") {
    return { title: ["Refused ", code(action)], body: excerpt(refusal, "speech muted"), kind: "bad" };
  }
  return method
    ? { title: ["Approved ", code(action), " by the local user ", code(user)], kind: "good" }
    : { title: ["Allowed ", code(action)], kind: "minor" };
}

/** @type {Record<string, (event: Fields, raw: Record<string, unknown>) => Entry>} */
const DESCRIPTIONS = {
  "session.start": (_, { argv }) => ({ title: "The session started", body: excerpt(commandLine(argv)) }),
  "session.end": ({ outcome, error }) => ({ title: `The session ended: ${outcome}`, body: excerpt(error) }),
  "line.too_long": ({ bytes }) => ({ title: `An event of ${size(Number(bytes))}, too long to show` }),
  task: (task) => ({ title: "The task", body: excerpt(task.text, "speech") }),
  message: (_, { message }) => ofMessage(message),
  decision: (decision, { approval }) => ofDecision(decision, fields(approval)),
  ceiling: (ceiling) => ({ title: `Release ${ceiling.release} narrowed ${ceiling.name}`, kind: "warning" }),
  promise: ({ action, decision }) => ({ title: ["The agent restricted ", code(action), ` to ${decision}`] }),
  "call.start": ({ tool }, { argv }) =>
    ({ title: ["Started ", code(tool)], body: excerpt(commandLine(argv)), kind: "minor" }),
  "call.end": ({ status, duration_ms: elapsed }) =>
    ({ title: `The call ended with status ${status}, after ${duration(Number(elapsed))}`, kind: "minor" }),
  connection: ({ action, refusal, error, sent, received }) => (refusal || error
    ? { title: ["No connection for ", code(action)], body: excerpt(refusal || error, "speech muted"), kind: "minor" }
    : { title: [code(action), `: sent ${size(Number(sent))}, received ${size(Number(received))}`] }),
  apply: ({ mode }, { commits }) => ({ title: `Applying ${count(array(commits).length, "commit")} by ${mode}` }),
  "apply.end": ({ result, reason }) => ({ title: `The apply ended: ${result}`, body: excerpt(reason, "speech muted") }),
  "subagent.start": ({ session = "" }) =>
    ({ title: ["Started the subagent ", link(toSession(session), code(session))] }),
};

/** @param {Record<string, unknown>} event */
export function drawEvent(event) {
  const flat = fields(event);
  const own = Object.entries(event).filter(([key]) => !["seq", "prev", "ts", "type"].includes(key));
  const { title, body, kind = "" } = lookUp(DESCRIPTIONS, flat.type)?.(flat, event)
    ?? { title: code(flat.type), body: excerpt(text(Object.fromEntries(own))), kind: "minor" };
  const { user, method } = fields(event.person);
  const whose = user === undefined ? "" : [", at the request of the local user ", code(user), " (", code(method), ")"];
  return el("li", kind,
    el("time", { class: "muted", datetime: flat.ts, title: `Line ${Number(flat.seq) + 1}` }, clock(flat.ts ?? "")),
    el("div", {}, el("div", "what", title, whose), body));
}
