// Numbers and times as people read them. Times are in UTC, as in chockctl and the logs.

import { el } from "./dom.js";

export const DAY_MS = 86_400_000;

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["year", 365 * DAY_MS], ["day", DAY_MS], ["hour", 3_600_000], ["minute", 60_000]];

const numbers = new Intl.NumberFormat("en");
const compactNumbers = new Intl.NumberFormat("en", { notation: "compact" });
const distances = new Intl.RelativeTimeFormat("en");

/** @param {number} value */
export const number = (value) => numbers.format(value);

/** @param {number} value */
export const compact = (value) => compactNumbers.format(value);

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun, plural = `${noun}s`) {
  return `${number(value)} ${value === 1 ? noun : plural}`;
}

/**
 * @param {number} amount
 * @param {string} currency
 * @param {Intl.NumberFormatOptions} [options]
 */
export function money(amount, currency, options = {}) {
  if (!/^[A-Za-z]{3}$/.test(currency)) {
    return `${number(amount)} ${currency}`;
  }
  const small = amount > 0 && amount < 0.01 ? { maximumSignificantDigits: 2 } : {};
  return amount.toLocaleString("en", { style: "currency", currency, ...small, ...options });
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ["bytes", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${number(Math.round((bytes / 1024 ** power) * 10) / 10)} ${units[power]}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const [unit, length] = UNITS.slice(1).find(([, each]) => milliseconds >= 2 * each)
    ?? ["second", 1000];
  return milliseconds < 1000
    ? `${number(milliseconds)} ms`
    : count(Math.round(milliseconds / length), unit);
}

/**
 * @param {string} time
 * @param {Intl.DateTimeFormatOptions} options
 */
function inUtc(time, options) {
  const date = new Date(time);
  return Number.isNaN(date.getTime())
    ? time
    : date.toLocaleString("en-GB", { ...options, timeZone: "UTC" });
}

/** @param {string} time */
export const shortDate = (time) => inUtc(time, { day: "numeric", month: "short" });

/** @param {string} time */
export const date = (time) => inUtc(time, { dateStyle: "medium" });

/** @param {string} time */
export const clock = (time) => inUtc(time, { timeStyle: "medium" });

/** @param {string} time */
export const moment = (time) => `${inUtc(time, { dateStyle: "medium", timeStyle: "short" })} UTC`;

/**
 * "3 hours ago" or "in 9 days".
 * @param {string} time
 */
export function distance(time) {
  const offset = Date.parse(time) - Date.now();
  const unit = UNITS.find(([, length]) => Math.abs(offset) >= length);
  return unit ? distances.format(Math.round(offset / unit[1]), unit[0]) : "just now";
}

/** @param {string} time */
export function when(time) {
  return el("time", { datetime: time, title: moment(time) }, distance(time));
}

/**
 * RFC 3339 in whole seconds, for the server's filters.
 * @param {number} milliseconds
 */
export function stamp(milliseconds) {
  return new Date(milliseconds).toISOString().replace(/\.\d+Z$/, "Z");
}

/**
 * One of the server's messages, which start in lower case and have no full stop.
 * @param {string} message
 */
export function sentence(message) {
  return message.charAt(0).toUpperCase() + message.slice(1) + (message.endsWith(".") ? "" : ".");
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}
