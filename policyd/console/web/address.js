// Addresses within the console. All that a page shows follows from its address.

export const HOME = "/console/";

/** @typedef {Record<string, string | number | null | undefined>} Query */

/**
 * "?a=1&b=2" without the empty values, or "". A space is %20, as the server needs.
 * @param {Query} query
 */
export function queryText(query) {
  const pairs = Object.entries(query)
    .filter(([, value]) => value !== null && value !== undefined && value !== "")
    .map(([name, value]) => `${encodeURIComponent(name)}=${encodeURIComponent(String(value))}`);
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

/**
 * @param {string} page
 * @param {Query} [query]
 */
export function to(page, query = {}) {
  return HOME + page + queryText(query);
}

/**
 * @param {string} id
 * @param {string} [seal] Picks one, where several claim the session.
 */
export function toSession(id, seal) {
  return to(`sessions/${encodeURIComponent(id)}`, { seal });
}

/** @returns {Record<string, string | undefined>} */
export function currentQuery() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

/**
 * This page with some parameters changed, from the start of its list unless `after` is one.
 * @param {Query} changes
 */
export function amended(changes) {
  return location.pathname + queryText({ ...currentQuery(), after: null, ...changes });
}

/** @param {string} address */
export function go(address) {
  history.replaceState({ scroll: scrollY }, "");
  if (address !== location.pathname + location.search) {
    history.pushState(null, "", address);
  }
  dispatchEvent(new PopStateEvent("popstate"));
}
