"""Starts Chromium, Firefox or WebKit under WebDriver, with a page as wide as a phone's."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.remote.webdriver import WebDriver

ENGINES = ["chromium", "firefox", "webkit"]
PHONE = 360, 740
WEBKIT_ZOOM = 1.25


def _program(name: str) -> str:
    if found := shutil.which(name):
        return found
    raise FileNotFoundError(f"{name} is not on the PATH; `.ci/run install` installs it")


def _chromium(_: ExitStack) -> WebDriver:
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium")
    flags = ["--headless", "--disable-background-networking", "--disable-component-update"]
    # Chromium's sandbox refuses to start as root.
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    metrics = {"width": PHONE[0], "height": PHONE[1], "pixelRatio": 1, "touch": True}
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": metrics})
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


def _firefox(_: ExitStack) -> WebDriver:
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("dom.w3c_touch_events.enabled", 1)
    # Its window cannot be as narrow as a phone, but BiDi can narrow the page.
    options.enable_bidi = True
    driver = webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver")))
    size = {"width": PHONE[0], "height": PHONE[1]}
    driver.browsing_context.set_viewport(context=driver.current_window_handle, viewport=size)
    return driver


def _webkit(stack: ExitStack) -> WebDriver:
    """WebKitGTK has no headless mode, so it gets a display of its own."""
    command = [_program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"]
    display = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(display.terminate)
    assert display.stdout
    environment = os.environ | {"DISPLAY": ":" + display.stdout.readline().strip()}
    # Its toolbar keeps its window wider than a phone, so the page is enlarged to fit.
    environment["GDK_DPI_SCALE"] = str(WEBKIT_ZOOM)
    options = webdriver.WebKitGTKOptions()
    options.binary_location = str(max(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser")))
    options.add_argument("--automation")
    service = webdriver.WebKitGTKService(_program("WebKitWebDriver"), env=environment)
    driver = webdriver.WebKitGTK(options, service)
    driver.set_window_size(WEBKIT_ZOOM * PHONE[0], 900)
    return driver


@contextmanager
def phone(engine: str) -> Iterator[WebDriver]:
    with ExitStack() as stack:
        driver = {"chromium": _chromium, "firefox": _firefox, "webkit": _webkit}[engine](stack)
        stack.callback(driver.quit)
        # A driver that hangs must fail its test.
        assert not isinstance(driver.command_executor, str)
        driver.command_executor.client_config.timeout = 60
        yield driver
