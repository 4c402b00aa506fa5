// A session's shipped log, a page at a time. It loads after the rest of the page.

import { get } from "../api.js";
import { append, button, el, fill } from "../dom.js";
import { lookUp } from "../loose.js";
import { card, code, emptyState, errorState, loadingState } from "../widgets.js";
import { drawEvent } from "./events.js";

const PAGE_SIZE = 200;

/** @param {string | null} log */
function absence(log) {
  /** @type {Record<string, [string, string]>} */
  const reasons = {
    partial: ["The log is still on its way", "It is shown once it is whole and matches its seal."],
    expired: ["The log has expired", "The server keeps logs for a limited time. The seal stays for good."],
  };
  const reason = lookUp(reasons, log ?? "");
  return reason
    ? emptyState("history", ...reason)
    : emptyState("history", "The log has not been shipped",
      ["It is on the device. Devices send whole logs only under a ceiling with ", code(".ship = .logs"), "."]);
}

/** @param {{session: string, seal: string}} query */
export function timelineCard(query) {
  const events = el("ol", "timeline");
  const tail = el("div", "tail");
  const everything = el("input", { type: "checkbox", id: "every-event" });
  const toggle = el("label", { class: "toggle", hidden: true }, everything, "Every event");
  everything.addEventListener("change", () => events.classList.toggle("everything", everything.checked));

  /** @param {number} after */
  async function load(after) {
    const hadFocus = tail.contains(document.activeElement);
    fill(tail, loadingState());
    try {
      const { log, items, next } = await get("sessions/events", { ...query, after, limit: PAGE_SIZE });
      toggle.hidden = log !== "complete";
      append(events, items.map(drawEvent));
      fill(tail, log !== "complete" && absence(log),
        next !== null && button("button", () => load(next), "Show later events"));
    } catch (error) {
      fill(tail, errorState(error, () => load(after)));
    }
    if (hadFocus) {
      tail.querySelector("button")?.focus({ preventScroll: true });
    }
  }

  load(0);
  return card({ id: "timeline", title: "Timeline", aside: toggle }, events, tail);
}
