// Tables, with the filters and paging that a page keeps in its address.

import { amended, currentQuery, go } from "./address.js";
import { el, form } from "./dom.js";
import { icon } from "./icons.js";
import { emptyState } from "./widgets.js";

/** @typedef {import("./dom.js").Content} Content */

export const PAGE_SIZE = 25;

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} heading
 * @property {(item: Item) => Content} cell
 * @property {string} [kind] Classes: "numeric" aligns right, "labelled" repeats the heading on a
 *   phone, and "optional" gives way in a narrow window.
 */

/**
 * @template Item
 * @param {Column<Item>[]} columns
 * @param {Item[]} items
 */
export function table(columns, items) {
  return el("table", {},
    el("thead", {}, el("tr", {}, columns.map(({ heading, kind }) =>
      el("th", { scope: "col", class: kind }, heading)))),
    el("tbody", {}, items.map((item) => el("tr", {}, columns.map(({ heading, kind, cell }) =>
      el("td", { class: kind, "data-label": heading }, cell(item)))))));
}

/**
 * One line of a cell, cut short where it is too long.
 * @param {Content} content
 */
export function line(content, kind = "") {
  const element = el("div", `line ${kind}`, content);
  element.title = element.textContent ?? "";
  return element;
}

/**
 * The server pages forwards only, so the way back is remembered: from an address to the one before.
 * @type {Map<string, string>}
 */
const previousPages = new Map();

/** @param {number | null} next */
export function pager(next) {
  const { after } = currentQuery();
  const here = amended({ after });
  const onward = next === null ? null : amended({ after: next });
  if (onward) {
    previousPages.set(onward, here);
  }
  const back = previousPages.get(here);
  return Boolean(after || onward) && el("nav", { class: "pager", "aria-label": "Pages" },
    after ? el("a", { class: "button", rel: "prev", href: back ?? amended({}) },
      back ? "Previous" : "First page") : null,
    onward && el("a", { class: "button", rel: "next", href: onward }, "Next"));
}

/**
 * @param {string} label
 * @param {Content} control
 */
export function field(label, control) {
  return el("label", "field", el("span", {}, label), control);
}

/**
 * @param {string} name The parameter that it shows and sets.
 * @param {import("./dom.js").Attributes} [attributes]
 */
export function input(name, attributes = {}) {
  return el("input", {
    id: `field-${name}`, name, value: currentQuery()[name], maxlength: 255,
    autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes,
  });
}

/** @param {string} hint */
export function searchField(hint) {
  return el("label", "field search", el("span", {}, "Search"), icon("search"),
    input("search", { type: "search", placeholder: hint, "aria-keyshortcuts": "/" }));
}

/**
 * A choice that applies at once. A value in the address that is not a choice becomes one.
 * @param {string} name
 * @param {[string, string][]} choices Each is a value and its label.
 */
export function select(name, choices) {
  const current = currentQuery()[name] ?? "";
  const all = choices.some(([value]) => value === current)
    ? choices
    : [...choices, [current, current]];
  const element = el("select", { id: `field-${name}`, name }, all.map(([value, label]) =>
    el("option", { value, selected: value === current }, label)));
  element.addEventListener("change", () => element.form?.requestSubmit());
  return element;
}

/**
 * A lone choice, for a page's header.
 * @param {string} label
 * @param {string} name
 * @param {[string, string][]} choices
 */
export function picker(label, name, choices) {
  return form("picker", (fields) => go(amended(fields)), field(label, select(name, choices)));
}

/** @param {Content[]} controls */
export function filterBar(...controls) {
  return form({ class: "filters", role: "search" }, (fields) => go(amended(fields)),
    ...controls, el("button", { class: "button", id: "apply" }, "Apply"));
}

/**
 * The filters in force that have no control of their own, since links set them.
 * @param {Record<string, string>} labels From each parameter to its label.
 */
export function chips(labels) {
  const query = currentQuery();
  const used = Object.entries(labels).filter(([name]) => query[name]);
  return used.length > 0 && el("div", "chips", used.map(([name, label]) =>
    el("a", { class: "chip", href: amended({ [name]: null }), title: "Remove this filter" },
      el("span", "muted", label), el("bdi", {}, query[name]), icon("close"))));
}

/**
 * A page of a list, or else why it is empty.
 * @template Item
 * @param {Column<Item>[]} columns
 * @param {import("./types.js").Paged<Item>} page
 * @param {Content} ifNone For a list that is empty with no filter.
 */
export function listing(columns, page, ifNone) {
  if (page.items.length > 0) {
    return [el("div", "card list", table(columns, page.items)), pager(page.next)];
  }
  if (location.search === "") {
    return el("div", "card", ifNone);
  }
  const reset = el("a", { class: "button", href: location.pathname }, "Clear the filters");
  const state = currentQuery().after
    ? emptyState("search", "That was the last page", "Nothing more matches.")
    : emptyState("search", "Nothing matches", "Try fewer filters or a shorter search.", reset);
  return [el("div", "card", state), pager(null)];
}
