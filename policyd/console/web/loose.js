// Reading JSON that a device wrote. A signature says who wrote it, not that it has the right shape.

/** @typedef {Record<string, string | undefined>} Fields */

/**
 * Any value as text. Null and undefined are "".
 * @param {unknown} value
 */
export function text(value) {
  return typeof value === "string" ? value : JSON.stringify(value ?? undefined) ?? "";
}

/**
 * @param {unknown} value
 * @returns {Record<string, unknown>}
 */
export function object(value) {
  return typeof value === "object" && value !== null ? { ...value } : {};
}

/**
 * @param {unknown} value
 * @returns {unknown[]}
 */
export function array(value) {
  return Array.isArray(value) ? value : [];
}

/**
 * An object's fields, each as text.
 * @param {unknown} value
 * @returns {Fields}
 */
export function fields(value) {
  return Object.fromEntries(Object.entries(object(value)).map(([key, item]) => [key, text(item)]));
}

/** @param {unknown} value */
export function records(value) {
  return array(value).map(fields);
}

/**
 * Looks up a name that might be "constructor".
 * @template Value
 * @param {Record<string, Value>} table
 * @param {string | undefined} name
 */
export function lookUp(table, name) {
  return name !== undefined && Object.hasOwn(table, name) ? table[name] : undefined;
}
