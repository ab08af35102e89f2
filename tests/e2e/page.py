"""`ibemu view`, and its page in headless Chromium."""

# Selenium has hints on only some of its functions.
# mypy: allow-untyped-calls

from __future__ import annotations

import contextlib
import http.client
import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webelement import WebElement

from harness import TIMEOUT, Fabric, Json, Word, wait_for

# A point of the window at which a click would reach the element, and not one that lies over it.
FIND_POINT = """
const [element] = arguments;
const line = element.querySelector(".line");
for (let share = 0.3; share < 0.9; share += 0.02) {
  const point = line.getPointAtLength(share * line.getTotalLength());
  const [x, y] = ["x", "y"].map((k) => Math.round(point.matrixTransform(line.getScreenCTM())[k]));
  if (element.contains(document.elementFromPoint(x, y))) return [x, y];
}
"""


class Viewer:
    """A running `ibemu view`."""

    def __init__(self, fabric: Fabric, *options: Word) -> None:
        self.process = fabric.host.start("ibemu", "view", "--fabric", fabric.name, *options)
        self.process.wait_for_output("Ctrl-C")
        self.url = self.process.stdout.strip()
        self.address = urlsplit(self.url)

    def request(
        self, target: str, body: str | None = None, headers: Mapping[str, str] | None = None
    ) -> tuple[http.client.HTTPResponse, str]:
        """With a body it is a POST."""
        connection = http.client.HTTPConnection(self.address.netloc, timeout=TIMEOUT)
        with contextlib.closing(connection):
            connection.request("GET" if body is None else "POST", target, body, headers or {})
            response = connection.getresponse()
            return response, response.read().decode()

    def call(self, command: str, /, **arguments: object) -> Json:
        _, body = self.request(f"{self.address.path}api/{command}", json.dumps(arguments))
        return dict(json.loads(body))


@contextlib.contextmanager
def chromium() -> Iterator[webdriver.Chrome]:
    options = webdriver.ChromeOptions()
    # Its sandbox needs namespaces that a container may not give, and it opens only our own page.
    for flag in ("headless=new", "no-sandbox", "disable-dev-shm-usage", "window-size=1440,1000"):
        options.add_argument(f"--{flag}")
    # It is to reach nothing but loopback, whatever it would like to ask its makers.
    options.add_argument("--no-proxy-server")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = shutil.which("chromedriver")
    assert driver, "the package chromium-driver is not installed"
    with webdriver.Chrome(service=Service(driver), options=options) as browser:
        yield browser


class Page:
    def __init__(self, browser: webdriver.Chrome, fabric: Fabric) -> None:
        self.browser = browser
        self.viewer = Viewer(fabric)
        browser.get("about:blank")
        self.complaints()
        browser.get(self.viewer.url)
        self.wait_for_text("#summary", "cable")

    def script(self, text: str, *arguments: object) -> Any:
        return self.browser.execute_script(text, *arguments)

    def complaints(self) -> list[str]:
        """What the browser's console has got since the last call: errors, and refusals by CSP."""
        return [entry["message"] for entry in self.browser.get_log("browser")]

    def find(self, selector: str) -> WebElement:
        return wait_for(lambda: self.browser.find_elements(By.CSS_SELECTOR, selector), selector)[0]

    def texts(self, selector: str) -> list[str]:
        read = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return list(self.script(read, selector))

    def rows(self, section: str) -> list[list[str]]:
        read = (
            "return [...document.querySelectorAll(arguments[0])]"
            ".map((row) => [...row.cells].map((cell) => cell.textContent))"
        )
        return list(self.script(read, f"#{section} tbody tr"))

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        """Fails at once if a script of the page does."""

        def holds() -> bool:
            assert not [line for line in self.complaints() if "Failed to load" not in line]
            return bool(condition())

        wait_for(holds, what)

    def wait_for_text(self, selector: str, text: str) -> None:
        self.wait_until(lambda: text in " ".join(self.texts(selector)), f"{text!r} in {selector}")

    def device(self, name: str) -> WebElement:
        return self.find(f'.device[data-name="{name}"]')

    def cable(self, port: str, look: str = "") -> WebElement:
        """Waits until it has these classes, such as ".down"."""
        return self.find(f'.cable{look}:is([data-name^="{port} "], [data-name$=" {port}"])')

    def click_cable(self, port: str) -> None:
        point = self.script(FIND_POINT, self.cable(port))
        assert point, f"the cable at {port} is covered"
        actions = ActionChains(self.browser, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(*point).click()
        actions.perform()

    def choose_tool(self, name: str) -> None:
        self.find(f'#tools [value="{name}"] + span').click()

    def press(self, *keys: str) -> None:
        ActionChains(self.browser).send_keys(*keys).perform()

    def focus(self) -> str:
        return str(self.script("return document.activeElement.dataset.name"))

    def type_into(self, field: str, text: str) -> None:
        self.find(f"#{field}").clear()
        self.find(f"#{field}").send_keys(text, Keys.ENTER)

    def route(self) -> list[str]:
        """The ports that the page names."""
        return self.texts("#route button")
