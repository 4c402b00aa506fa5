// Bar charts in plain elements, so that they follow their container and every bar is a link.

import { el } from "./dom.js";
import { number } from "./format.js";

/** @typedef {import("./dom.js").Content} Content */

/**
 * @typedef {object} Column
 * @property {string} label On the axis.
 * @property {string[]} details A heading and further lines, for the tooltip.
 * @property {number} value
 * @property {number} [part] How much of the value to mark.
 * @property {string} address
 */

const MOST_STEPS = 4;
const MOST_LABELS = 5;

/**
 * Round values from 0 up to at least `highest`.
 * @param {number} highest
 * @param {number} smallestStep
 */
function ticksFor(highest, smallestStep) {
  const rough = Math.max(highest / MOST_STEPS, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10) * power;
  const steps = Math.max(Math.ceil(highest / step), 1);
  return Array.from({ length: steps + 1 }, (_, index) => index * step);
}

/**
 * Gives an element its share of a length, which the style sheet applies.
 * @param {HTMLElement} element
 * @param {number} share
 */
function sized(element, share) {
  element.style.setProperty("--share", `${100 * share}%`);
  return element;
}

/**
 * The chart is one stop for Tab, and the arrow keys move within it.
 * @param {HTMLElement[]} bars
 * @param {KeyboardEvent} event
 */
function moveFocus(bars, event) {
  const from = bars.findIndex((bar) => bar === event.target);
  const index = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: bars.length - 1 };
  const target = bars[index[/** @type {keyof typeof index} */ (event.key)]];
  if (target && !event.altKey && !event.metaKey) {
    event.preventDefault();
    bars.forEach((bar) => { bar.tabIndex = bar === target ? 0 : -1; });
    target.focus();
  }
}

/**
 * @param {Column} column
 * @param {number} top
 * @param {{isLast: boolean, isLate: boolean, isLabelled: boolean}} place
 */
function drawColumn({ label, details, value, part = 0, address }, top, place) {
  const [heading, ...lines] = details;
  return el("a", {
    class: place.isLate ? "column late" : "column",
    href: address,
    tabindex: place.isLast ? 0 : -1,
    "aria-label": details.join(", "),
  },
  value > 0 && sized(el("span", "bar", sized(el("span", "part"), part / value)), value / top),
  place.isLabelled && el("span", "tick", label),
  el("span", "tooltip", el("strong", {}, heading), lines.map((text) => el("span", {}, text))));
}

/**
 * @param {string} title
 * @param {Column[]} columns
 * @param {{format: (value: number, step: number) => string, smallestStep: number}} axis
 */
export function columnChart(title, columns, { format, smallestStep }) {
  const ticks = ticksFor(Math.max(...columns.map(({ value }) => value)), smallestStep);
  const top = Math.max(...ticks);
  const step = top / (ticks.length - 1);
  const stride = Math.ceil(columns.length / MOST_LABELS);
  const last = columns.length - 1;
  const bars = columns.map((column, index) => drawColumn(column, top, {
    isLast: index === last,
    isLate: index > last / 2,
    isLabelled: (last - index) % stride === 0,
  }));
  const plot = el("div", { class: "plot", role: "group", "aria-label": title }, bars);
  plot.addEventListener("keydown", (event) => moveFocus(bars, event));
  return el("div", "chart",
    el("div", { class: "scale", "aria-hidden": "true" },
      ticks.reverse().map((tick) => el("div", {}, el("span", {}, format(tick, step))))),
    plot);
}

/**
 * Horizontal bars, each with its label and its value.
 * @param {{label: Content, value: number, address: string, kind?: string}[]} rows
 * @param {number} whole The value that fills the width.
 */
export function barList(rows, whole) {
  return el("div", "bars", rows.map(({ label, value, address, kind = "" }) =>
    el("a", { href: address },
      el("span", "line", label),
      el("span", "value", number(value)),
      el("span", "track", value > 0 && sized(el("span", `bar ${kind}`), value / whole)))));
}

/** @param {[string, string][]} keys Each is the class of a swatch and its meaning. */
export function legend(keys) {
  return el("div", "legend", keys.map(([kind, meaning]) =>
    el("span", {}, el("span", `swatch ${kind}`), meaning)));
}
