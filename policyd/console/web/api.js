// Calls to the server. docs/protocol.md describes the routes, and types.js their answers.

import { queryText } from "./address.js";

const TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {unknown} error
 * @param {number} status
 */
export function hasStatus(error, status) {
  return error instanceof ApiError && error.status === status;
}

/**
 * @param {string} target
 * @param {RequestInit} options
 */
async function send(target, options) {
  try {
    const response = await fetch(`/v1/${target}`, {
      ...options,
      headers: { "X-Chock-Console": "1" },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    return { status: response.status, text: await response.text() };
  } catch {
    throw new ApiError(0, "the server did not answer");
  }
}

/**
 * @param {string} target
 * @param {RequestInit} options
 * @returns {Promise<any>}
 */
async function call(target, options) {
  const { status, text } = await send(target, options);
  let answer;
  try {
    answer = status === 204 ? null : JSON.parse(text);
  } catch {
    throw new ApiError(status, `the answer, with status ${status}, is not from chock-policyd`);
  }
  if (status >= 400) {
    throw new ApiError(status, String(answer?.error ?? `status ${status}`));
  }
  return answer;
}

/**
 * @template {keyof import("./types.js").Answers} Route
 * @param {Route} route
 * @param {import("./address.js").Query} [query]
 * @returns {Promise<import("./types.js").Answers[Route]>}
 */
export function get(route, query = {}) {
  return call(route + queryText(query), {});
}

/** @param {{token: string} | {link: string}} proof */
export async function signIn(proof) {
  await call("console/sign-in", { method: "POST", body: JSON.stringify(proof) });
}

export async function signOut() {
  await call("console/sign-out", { method: "POST" });
}
