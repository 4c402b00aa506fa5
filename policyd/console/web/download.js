// Saving evidence as a file. It is fetched first, because the cookie counts only on a script's request.

import { button, el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { describeError, notice } from "./widgets.js";

const KEEP_MS = 60_000;

/**
 * @param {string} label
 * @param {string} fileName
 * @param {() => Promise<unknown>} load Gives what to save as JSON.
 */
export function downloadButton(label, fileName, load) {
  const problem = el("div");

  async function save() {
    try {
      const content = new Blob([JSON.stringify(await load()), "\n"], { type: "application/json" });
      const address = URL.createObjectURL(content);
      el("a", { href: address, download: fileName }).click();
      setTimeout(() => URL.revokeObjectURL(address), KEEP_MS);
      fill(problem);
    } catch (error) {
      fill(problem, notice("bad", describeError(error)));
    }
  }

  return el("div", "download", button("button", save, icon("download"), label), problem);
}
