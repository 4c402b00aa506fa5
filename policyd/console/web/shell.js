// What surrounds every page: the navigation, and who is signed in.

import { to } from "./address.js";
import { button, el } from "./dom.js";
import { icon } from "./icons.js";

/** @type {[string, string, import("./icons.js").IconName][]} */
const SECTIONS = [
  ["", "Overview", "overview"],
  ["sessions", "Sessions", "sessions"],
  ["devices", "Devices", "devices"],
  ["ceiling", "Ceiling", "ceiling"],
  ["releases", "Releases", "history"],
  ["alerts", "Alerts", "warning"],
];

export function logo() {
  return el("img", { class: "logo", src: to("icon.svg"), alt: "", width: 32, height: 32 });
}

/**
 * Replaces the document's content, and gives the element that pages are drawn in.
 * @param {import("./types.js").Viewer} viewer
 * @param {() => unknown} leave
 */
export function drawShell(viewer, leave) {
  const main = el("main", { tabindex: -1 });
  document.body.replaceChildren(
    button("button skip", () => main.focus(), "Skip to the content"),
    el("div", "shell",
      el("header", "sidebar",
        el("div", "brand", logo(),
          el("div", {}, el("strong", {}, "Chock"), el("div", "line muted", viewer.org))),
        el("nav", { "aria-label": "Sections" }, SECTIONS.map(([page, label, symbol]) =>
          el("a", { href: to(page) }, icon(symbol), label))),
        el("div", "viewer",
          el("div", {}, el("div", "line", viewer.name), el("div", "muted", `Role: ${viewer.role}`)),
          button({ class: "button", id: "sign-out" }, leave, "Sign out"))),
      main));
  return main;
}

/** @param {string} page */
export function markSection(page) {
  for (const anchor of document.querySelectorAll(".sidebar nav a")) {
    anchor.ariaCurrent = anchor.getAttribute("href") === to(page) ? "page" : null;
  }
}
