"""Headless Chromium, which accepts the pinned key and resolves no host name."""

import json
import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.machine import wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--lang=en-GB"]
LAPTOP, PHONE = (1366, 800), (375, 740)
SETTLED = """return document.querySelector("h1") !== null
    && document.querySelector("[aria-busy=true], .skeleton") === null"""


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH: run deploy/install-packages interop"
    return path


class Browser:
    def __init__(self, machine, origin, pin):
        self.origin = origin
        self.downloads = machine.home / "downloads"
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        for flag in [*FLAGS, f"--user-data-dir={machine.home / 'profile'}",
                     f"--ignore-certificate-errors-spki-list={pin}",
                     *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.add_experimental_option(
            "prefs", {"download.default_directory": str(self.downloads)})
        service = Service(program("chromedriver"), env=machine.env)
        self.driver = webdriver.Chrome(service=service, options=options)
        self.emulate(LAPTOP)

    def emulate(self, size, scheme="light", scale=1):
        self.command("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1],
                     deviceScaleFactor=scale, mobile=size == PHONE)
        self.command("Emulation.setEmulatedMedia",
                     features=[{"name": "prefers-color-scheme", "value": scheme}])

    def command(self, method, /, **parameters):
        return self.driver.execute_cdp_cmd(method, parameters)

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def settle(self):
        wait_for(lambda: self.script(SETTLED), "the page", timeout=60)

    def open(self, address):
        """Loads a whole link, or an address below /console/."""
        self.driver.get("about:blank")
        self.driver.get(address if "://" in address else f"{self.origin}/console/{address}")
        self.settle()

    @property
    def address(self):
        return self.driver.current_url.removeprefix(f"{self.origin}/console/")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """What each match shows, with its white space evened out."""
        return [" ".join(text.split()) for text in self.script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(each => each.checkVisibility()).map(each => each.innerText)", selector)]

    def text(self, selector="main"):
        return " ".join(self.texts(selector))

    def expect(self, words, selector="main"):
        wait_for(lambda: words in self.text(selector), json.dumps(words), timeout=60)

    def click(self, selector, words=""):
        """Clicks the first match that shows these words."""
        def target():
            try:
                return next((each for each in self.driver.find_elements(By.CSS_SELECTOR, selector)
                             if words in each.text), None)
            except StaleElementReferenceException:
                return None
        element = wait_for(target, f"{selector} with {words!r}")
        self.script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()
        self.settle()

    def press(self, *keys):
        """Types into whatever has the focus."""
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def download(self, pattern):
        """Waits for a saved file."""
        return wait_for(lambda: [path for path in self.downloads.glob(pattern)
                                 if path.stat().st_size], pattern, timeout=60)[0]

    def focused(self, attribute="innerText"):
        return self.script("return document.activeElement[arguments[0]]", attribute)

    def complaints(self):
        """Script errors and breaches of the security policy since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["source"] != "network" and entry["level"] == "SEVERE"]
