// The page for a visitor who is not signed in. It leaves the address alone, so a link survives it.

import { signIn } from "../api.js";
import { el, fill, form } from "../dom.js";
import { field } from "../lists.js";
import { logo } from "../shell.js";
import { code, describeError, notice } from "../widgets.js";

/**
 * @param {() => unknown} proceed Called once the visitor is signed in.
 * @param {string} [reason]
 */
export function drawSignIn(proceed, reason) {
  const problem = el("div", {}, reason && notice("warning", reason));
  const submit = el("button", "button primary", "Sign in");
  const token = el("input", {
    id: "token", name: "token", type: "password", required: true, maxlength: 1024,
    autocomplete: "current-password", placeholder: "chock-token-…",
  });

  /** @param {Record<string, string>} fields */
  async function attempt(fields) {
    submit.disabled = true;
    try {
      await signIn({ token: fields.token ?? "" });
      proceed();
    } catch (error) {
      fill(problem, notice("bad", describeError(error)));
      submit.disabled = false;
      token.select();
    }
  }

  document.title = "Sign in · Chock";
  fill(document.body, el("main", "sign-in",
    logo(),
    el("h1", {}, "Sign in to Chock"),
    form("card", attempt, problem, field("API token", token), submit),
    el("p", "muted", "Or run ", code("chockctl console"), " and open the link that it prints.")));
  token.focus();
}
