"""The manual's screenshots or, with --all DIR, every lesson wide and narrow, light and dark."""

import argparse
import itertools
import subprocess
import tempfile
from pathlib import Path
from typing import Literal

from browser import LESSONS, chromium, serve, settle
from playwright.sync_api import Browser, Page

IMAGES = Path(__file__).parents[1] / "docs" / "images"
STEPS = {
    "flips": 150,
    "boundary": 12,
    "rescale": 3,
    "fsfp": 1,
    "steps": 30,
    "race": 40,
    "race?data=fashion&seeds=1": 6,
}
THEMES: list[Literal["light", "dark"]] = ["light", "dark"]


def scene(browser: Browser, url: str, route: str) -> Page:
    """A page that has been stepped to the same picture every time."""
    page = browser.new_page(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
    page.goto(f"{url}#/{route}")
    settle(page)
    for _ in range(STEPS.get(route, 0)):
        page.get_by_role("button", name="Step").dispatch_event("click")
    settle(page)
    return page


def demo_page(browser: Browser, binary: str) -> Page:
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([binary, "demo", "--out", folder], check=True, capture_output=True)
        page.goto(Path(folder, "report.html").as_uri())
    page.locator("#picks").wait_for()
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--all", type=Path, metavar="DIR")
    flags = parser.parse_args()
    with serve(flags.binary) as url, chromium() as browser:
        if not flags.all:
            for route in ["flips", "boundary", "surface"]:
                scene(browser, url, route).screenshot(path=IMAGES / f"{route}.png")
            demo_page(browser, flags.binary).screenshot(path=IMAGES / "report.png")
            return
        for route in ["", "guide", *LESSONS, "race?data=fashion&seeds=1"]:
            page = scene(browser, url, route)
            name = "".join(filter(str.isalpha, route)) or "front"
            for width, theme in itertools.product([1280, 360], THEMES):
                page.set_viewport_size({"width": width, "height": 720})
                page.emulate_media(color_scheme=theme)
                settle(page)
                page.screenshot(path=flags.all / f"{name}-{width}-{theme}.png", full_page=True)
            page.close()


if __name__ == "__main__":
    main()
