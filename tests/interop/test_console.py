"""The web console in a real browser, against a server that real sessions have filled."""

import contextlib
import json
import re

import pytest
from selenium.webdriver.common.keys import Keys

from support import machine as machines
from support.browser import LAPTOP, PHONE, Browser
from support.console import days_ago, new_link, new_token
from support.console_fleet import MARKUP, Office
from support.fleet import Fleet
from support.machine import wait_for
from support.model import serve

ROWS = "tbody tr"
TITLES = "tbody .strong"
PAGES = ["", "sessions", "devices", "ceiling", "releases", "alerts"]
FORMS = [(LAPTOP, "light"), ((1024, 700), "dark"), ((740, 900), "light"), (PHONE, "dark")]

# Text that WCAG 2 calls too faint, controls with no name, and whatever is cut off.
FLAWS = """
const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => part / 255)
    .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4))
    .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
const ground = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour.startsWith("rgb(") ? colour : ground(element.parentElement);
};
const isFaint = (element) => {
    const pair = [getComputedStyle(element).color, ground(element)].map(luminance);
    return Math.max(...pair) / Math.min(...pair) < 4.5;
};
const hasText = (element) => [...element.childNodes].some((node) => node.nodeValue?.trim());
const isNameless = (element) => element.matches("a, button, input, select")
    && !(element.ariaLabel || element.innerText || element.labels?.length);
const right = (element) => element.getBoundingClientRect().right;
const isCut = (element) => element.matches(".card :is(.button, .badge)")
    && ["td, .card", ".card"].some((box) => right(element) > right(element.closest(box)));
return [...document.querySelectorAll("body *")].filter((each) => each.checkVisibility())
    .filter((each) => (hasText(each) && isFaint(each)) || isNameless(each) || isCut(each)
        || (each.matches(".list") && each.scrollWidth > each.clientWidth))
    .map((each) => each.outerHTML.slice(0, 100));
"""


@contextlib.contextmanager
def browser_for(fleet):
    [pin] = json.loads((fleet.config / "profile.json").read_text())["pins"]
    browser = Browser(fleet.new_machine(), f"https://{fleet.server.authority}", pin)
    try:
        yield browser
    finally:
        browser.driver.quit()


@pytest.fixture(scope="module")
def office():
    with contextlib.contextmanager(machines.new_machine.__wrapped__)() as new_machine:
        with contextlib.contextmanager(serve)("messages") as model:
            yield Office(new_machine, model)


@pytest.fixture(scope="module")
def shared_browser(office):
    with browser_for(office.fleet) as browser:
        browser.open(new_link(office.fleet))
        yield browser


@pytest.fixture
def browser(shared_browser):
    """Signed in to the office, which no test changes."""
    shared_browser.emulate(LAPTOP)
    yield shared_browser
    assert shared_browser.complaints() == []


def test_the_overview_leads_to_the_list_behind_each_figure(browser):
    browser.open("")
    assert browser.texts(".tile")[:2] == ["On release 2 50% 2 of 4 devices",
                                          "Stale devices 1 Silent for over a day"]
    assert "The latest release expires in 20 days" in browser.text("#attention")
    assert browser.texts("#cost-chart .scale span")[-1] == "$0.00"
    day = f"{days_ago(28):%Y-%m-%d}"
    for selector, words, titles in [
        (".tile", "Stale", ["build-runner"]),
        ("#silence a", "Over 7 days", ["build-runner"]),
        ("#rollout a", "Release 2", ["payments-laptop", "design-laptop"]),
        ("#rollout a", "No release yet", ["build-runner"]),
        ("#refused a", "git.push", [f"job-{number}" for number in range(56, -1, -4)]),
        (f"#sessions-chart a[href$='to={day}']", "", ["job-2", "job-1", "job-0"]),
        (f"#cost-chart a[href$='to={day}']", "", ["job-2", "job-1", "job-0"]),
        ("#attention a", "1 gap", ["build-runner"]),
        ("#attention a", "1 session never sealed", ["design-laptop"]),
        ("#attention a", "1 session with two histories", ["build-runner"]),
    ]:
        browser.click(selector, words)
        assert browser.texts(TITLES) == titles, words
        browser.driver.back()
        browser.expect("Sessions per day")
    browser.click(".segments a", "7 days")
    assert browser.address == "?days=7" and len(browser.texts("#sessions-chart .column")) == 7


def test_search_filters_and_paging_live_in_the_address(browser, office):
    browser.open("sessions?owner=ci%40example.com&outcome=finished")
    first = browser.texts(TITLES)
    browser.click("a[rel=next]")
    second = browser.texts(TITLES)
    assert len(first) == len(second) == 25 and not set(first) & set(second)
    browser.click("a[rel=prev]")
    assert browser.texts(TITLES) == first
    browser.click("a[rel=next]")
    browser.open(browser.address)
    assert browser.texts(TITLES) == second

    browser.click("#field-outcome option", "Failed")
    assert "after" not in browser.address and len(browser.texts(ROWS)) == 6
    browser.click(".chip", "ci@example.com")
    assert browser.address == "sessions?outcome=failed"
    browser.find("#field-search").send_keys("no such & thing", Keys.ENTER)
    browser.expect("Nothing matches")
    browser.click("a", "Clear the filters")
    browser.find("#field-search").send_keys(office.commit[:9], Keys.ENTER)
    wait_for(lambda: browser.texts(TITLES) == ["billing"], "the commit's session")

    browser.open("devices?search=LAPTOP")
    assert browser.texts(TITLES) == ["payments-laptop", "design-laptop"]
    browser.click("#field-group option", "payments")
    browser.click("a", "payments-laptop")
    assert browser.texts(TITLES) == ["billing"]
    for address in "sessions?from=soon", "devices?release=x", "ceiling?release=9", "nowhere":
        browser.open(address)
        assert "Check the address" in browser.text()


def test_the_ceiling_by_group_its_history_and_trying_an_action(browser, office):
    browser.open("ceiling")
    assert "exec.path.psql" not in browser.text("#rules")
    assert "<b>Not</b> from agents." in browser.text("#rules")
    browser.find("#field-tool").send_keys("run_command")
    browser.find("#field-action").send_keys("exec.path.psql", Keys.ENTER)
    browser.expect("It is allowed unless a project narrows it", "#trial")
    browser.click("#field-group option", "payments")
    assert "It is denied in every project" in browser.text("#trial")
    assert "groups/payments.zon:2" in browser.text("#trial")
    assert "8 GiB" in browser.text("#settings")
    browser.open("ceiling?action=net.*")
    assert browser.texts("#trial [role=alert]") and browser.texts("#rules " + ROWS)

    browser.click("nav a", "Releases")
    assert browser.texts("#release-2 .widens li") == ["budget org.zon 5 USD → 10 USD"]
    assert browser.texts("#release-2 .narrows li") == ["git.push org.zon · rules ask → deny"]
    keys = office.fleet.list("keys")
    assert browser.texts("#release-2 .signers code") == [
        key["id"][:16] for key in keys if key["role"] == "targets"]
    browser.click("a", "Release 1")
    assert "This is an earlier release" in browser.text()
    assert "git.push Ask" in browser.text("#rules")


def test_a_session_in_plain_words_and_its_bundle(browser, office):
    browser.open(f"sessions?search={office.commit}")
    browser.click("a", "billing")
    assert re.search(r"The attestation holds ada@example.com ran the built-in agent in billing "
                     r"on payments-laptop, under release 2 .* 1 commit, and was refused once",
                     browser.text("#attestation"))
    assert len(browser.texts("#checks .good")) >= 5 and not browser.texts("#checks .bad")
    assert office.commit in browser.text("#commits")
    assert "workspace.apply ada@example.com" in browser.text("#approvals")
    assert re.search("The task Double the rate .* Refused exec.path.id .* The rate is now 2.* "
                     "Approved workspace.apply .* The session ended", browser.text("#timeline"))
    assert "Allowed" not in browser.text("#timeline")
    browser.click("#every-event")
    assert len(browser.texts("#timeline li")) == len(office.laptop.machine.events())

    browser.click(".download button")
    bundle = browser.download(f"{office.session}.bundle.json")
    assert office.commit in office.fleet.ctl("verify", bundle, "--root", office.fleet.root).stdout

    browser.open(f"sessions/{office.plain_session}")
    assert "The log has not been shipped" in browser.text("#timeline")
    browser.open("sessions/zzzzzzzzzzzzzz")
    assert "No seal has arrived" in browser.text()


def test_a_false_seal_fails_its_check_and_names_its_rival(browser, office):
    browser.open("alerts?kind=session_fork")
    browser.click(".download button")
    assert len(json.loads(browser.download("alert-*.json").read_text())["envelopes"]) == 2
    browser.click("a", office.forged)
    assert "The attestation holds" in browser.text()
    browser.click(".notice a", "seal")
    assert "The attestation does not hold" in browser.text()
    assert "custody" in browser.text("#attestation")
    assert len(browser.texts("#checks .bad")) == 1


def test_hostile_text_stays_text(browser, office):
    search = "%3Cimg%20src"
    for address, words in [
        (f"devices?search={search}", ["<script>alert(2)</script>", MARKUP]),
        (f"sessions?search={search}", [MARKUP + r"\u{202e}gnp.exe"]),
        (f"sessions/{office.hostile_session}",
         ["</pre><script>alert(3)</script>", "[link](javascript:alert(4))", r"\u{202e}gnp.exe"]),
        (f"sessions/{office.misshapen}", ['{"toString":1}']),
        ("sessions?owner=%3Cb%3Ebold", ["<b>bold"]),
    ]:
        browser.open(address)
        if office.hostile_session in address:
            while browser.texts(".tail button"):
                browser.click(".tail button", "Show later events")
            assert browser.script("return document.querySelectorAll('.timeline li').length") == len(
                office.hostile.machine.events()) > 200
        browser.script("document.querySelectorAll('details').forEach(each => each.open = true)")
        text = browser.text()
        assert all(each in text for each in words), text
        assert not re.search("[\x1b\u202e]", text + browser.driver.title)
        assert browser.script("return [...document.querySelectorAll('main :is(img, script, b), "
                              "a:not([href^=\"/console/\"])')].length") == 0


def test_the_policy_would_stop_a_slip(shared_browser):
    browser = shared_browser
    browser.open("")
    for slip in ["document.body.innerHTML = '<b>'",
                 "document.createElement('script').textContent = '1'",
                 "trustedTypes.createPolicy('any', {})"]:
        thrown = browser.script(f"try {{ {slip} }} catch (error) {{ return error.name }}")
        assert thrown == "TypeError"
    assert browser.script("return document.cookie + localStorage.length") == "0"
    assert browser.script("return performance.getEntriesByType('resource')"
                          ".every(each => each.name.startsWith(origin + '/'))")
    assert browser.complaints()


def test_the_keyboard_is_enough(browser, office):
    browser.open("")
    for _ in range(30):
        browser.press(Keys.TAB)
        if "column" in browser.focused("className"):
            break
    browser.press(Keys.HOME, Keys.ARROW_RIGHT, Keys.ARROW_RIGHT)
    assert "3 sessions" in browser.text(".tooltip")
    browser.press(Keys.ENTER)
    assert browser.focused() == "Sessions" and len(browser.texts(ROWS)) == 3

    browser.open("sessions")
    browser.press("/")
    browser.press("bill", Keys.ENTER)
    browser.press("ing")
    assert browser.focused("value") == "billing"
    for _ in range(30):
        browser.press(Keys.TAB)
        if browser.focused() == "billing":
            break
    browser.press(Keys.ENTER)
    assert browser.address.startswith(f"sessions/{office.session}")


def test_every_page_fits_and_can_be_read_in_every_form(browser, office):
    grounds = set()
    for address in [*PAGES, "ceiling?group=payments&action=git.push", "sessions?search=img",
                    f"sessions/{office.session}", f"sessions/{office.hostile_session}"]:
        browser.open(address)
        assert "Something went wrong" not in browser.text()
        for size, scheme in FORMS:
            browser.emulate(size, scheme)
            assert browser.script("return document.documentElement.scrollWidth") <= size[0], address
            assert browser.script(FLAWS) == [], (address, scheme)
            grounds.add(browser.script("return getComputedStyle(document.body).color"))
    assert len(grounds) == 2


def test_signing_in_and_out_of_a_new_fleet(new_machine):
    fleet = Fleet(new_machine)
    with browser_for(fleet) as browser:
        browser.open("devices")
        browser.press("chock-token-wrong", Keys.ENTER)
        browser.expect("The token is not one of this server's")
        browser.press(f" {new_token(fleet, 'auditor')} ", Keys.ENTER)
        browser.expect("chock-agentd enroll")
        assert "auditor Role: reviewer" in browser.text(".viewer")
        for section, advice in [("Overview", "chockctl publish"), ("Sessions", "No sessions yet"),
                                ("Ceiling", "chockctl publish"), ("Releases", "chockctl publish"),
                                ("Alerts", "No alerts")]:
            browser.click("nav a", section)
            assert advice in browser.text()

        fleet.server.stop()
        browser.click("nav a", "Devices")
        assert "The server did not answer" in browser.text()
        fleet.server.start()
        browser.click("button", "Try again")
        assert "No devices yet" in browser.text()
        fleet.ctl("tokens", "revoke", "auditor")
        browser.click("nav a", "Sessions")
        assert "The token has been revoked" in browser.text(".sign-in")

        link = new_link(fleet)
        browser.open(link)
        assert browser.address == "" and "Role: admin" in browser.text(".viewer")
        browser.click("#sign-out")
        browser.expect("Sign in to Chock")
        browser.open(link)
        assert "The link has been used" in browser.text(".sign-in")
        assert browser.complaints() == []
