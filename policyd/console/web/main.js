// Signs the visitor in, and draws the page that the address names.

import { HOME, go, to } from "./address.js";
import { get, hasStatus, signIn, signOut } from "./api.js";
import { el, fill, visible } from "./dom.js";
import { lookUp } from "./loose.js";
import { alertsPage } from "./pages/alerts.js";
import { ceilingPage } from "./pages/ceiling.js";
import { devicesPage } from "./pages/devices.js";
import { overviewPage } from "./pages/overview.js";
import { releasesPage } from "./pages/releases.js";
import { sessionPage } from "./pages/session.js";
import { sessionsPage } from "./pages/sessions.js";
import { drawSignIn } from "./pages/sign_in.js";
import { drawShell, markSection } from "./shell.js";
import { describeError, emptyState, errorState, loadingState, pageHeader } from "./widgets.js";

/** @typedef {import("./types.js").View} View */

/** @type {Record<string, () => Promise<View>>} */
const PAGES = {
  "": overviewPage,
  alerts: alertsPage,
  ceiling: ceilingPage,
  devices: devicesPage,
  releases: releasesPage,
  sessions: sessionsPage,
};

/** @type {HTMLElement | null} Null while nobody is signed in. */
let main = null;
/** The path and page number last drawn, or "" if that failed. */
let drawn = "";
/** Counts navigations, so that a slow answer cannot replace a later page. */
let visits = 0;

/**
 * @param {string} title
 * @param {import("./dom.js").Content} state
 * @returns {View}
 */
function bareView(title, state) {
  return { title, content: [pageHeader(title, null), el("div", "card", state)] };
}

/**
 * @param {string} reason
 * @returns {View}
 */
function deadEnd(reason, address = to(""), label = "Go to the overview") {
  return bareView("Nothing to show",
    emptyState("search", "Check the address", reason, el("a", { class: "button", href: address }, label)));
}

/** @returns {Promise<View>} */
async function loadView() {
  const [page = "", id, ...rest] = location.pathname.slice(HOME.length).replace(/\/$/, "").split("/");
  markSection(page);
  if (page === "sessions" && id && rest.length === 0) {
    return sessionPage(id);
  }
  const load = id === undefined ? lookUp(PAGES, page) : undefined;
  return load ? load() : deadEnd("The console has no such page.");
}

/** @param {unknown} error */
function viewOfError(error) {
  if (hasStatus(error, 400) || hasStatus(error, 404)) {
    return location.search === ""
      ? deadEnd(describeError(error))
      : deadEnd(describeError(error), location.pathname, "Clear the filters");
  }
  return bareView("Something went wrong", errorState(error, draw));
}

/**
 * A change of filter keeps the focus and the scroll position. A new page starts at its heading.
 * @param {HTMLElement} target
 * @param {View} view
 * @param {boolean} isSamePage
 */
function show(target, view, isSamePage) {
  const focused = isSamePage ? document.activeElement?.id : undefined;
  const scroll = history.state?.scroll ?? (isSamePage ? scrollY : 0);
  document.title = visible(`${view.title} · Chock`);
  fill(target, view.content);
  target.ariaBusy = "false";
  const next = (focused && document.getElementById(focused)) || target.querySelector("h1");
  next?.focus({ preventScroll: true });
  if (next instanceof HTMLInputElement && next.selectionStart !== null) {
    next.selectionStart = next.value.length;
  }
  scrollTo(0, scroll);
}

async function draw() {
  const target = main;
  if (!target) {
    return;
  }
  const visit = ++visits;
  const place = `${location.pathname} ${new URLSearchParams(location.search).get("after")}`;
  const isSamePage = place === drawn;
  target.ariaBusy = "true";
  if (!isSamePage) {
    drawn = "";
    fill(target, loadingState());
  }
  try {
    const view = await loadView();
    if (visit === visits) {
      show(target, view, isSamePage);
      drawn = place;
    }
  } catch (error) {
    if (visit === visits && hasStatus(error, 401)) {
      askToSignIn(`${describeError(error)} Sign in again to go on.`);
    } else if (visit === visits) {
      show(target, viewOfError(error), false);
    }
  }
}

/** @param {string} [reason] */
function askToSignIn(reason) {
  main = null;
  drawn = "";
  visits++;
  drawSignIn(start, reason);
}

async function leave() {
  try {
    await signOut();
    askToSignIn();
  } catch (error) {
    if (main) {
      show(main, bareView("You are still signed in", errorState(error, leave)), false);
    }
  }
}

/** A link's secret is in the fragment, which is sent to no server, and leaves the address at once. */
function takeLink() {
  const link = new URLSearchParams(location.hash.slice(1)).get("link");
  if (link) {
    history.replaceState(null, "", location.pathname + location.search);
  }
  return link;
}

/** @param {string | null} [link] */
async function start(link) {
  let refusal;
  if (link) {
    refusal = await signIn({ link }).catch(describeError) ?? undefined;
  }
  try {
    main = drawShell(await get("console/viewer"), leave);
    drawn = "";
  } catch (error) {
    askToSignIn(refusal ?? (hasStatus(error, 401) ? undefined : describeError(error)));
  }
  await draw();
}

/** @param {MouseEvent} event */
function followLink(event) {
  const anchor = event.target instanceof Element ? event.target.closest("a") : null;
  const address = anchor?.getAttribute("href");
  const isModified = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (address?.startsWith(HOME) && !isModified) {
    event.preventDefault();
    go(address);
  }
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = document.querySelector("input[aria-keyshortcuts]");
  const isTyping = event.target instanceof HTMLInputElement;
  if (event.key === "/" && !isTyping && search instanceof HTMLInputElement) {
    event.preventDefault();
    search.focus();
    search.select();
  }
}

history.scrollRestoration = "manual";
addEventListener("click", followLink);
addEventListener("keydown", focusSearch);
addEventListener("popstate", () => {
  const link = takeLink();
  return link ? start(link) : draw();
});
start(takeLink());
