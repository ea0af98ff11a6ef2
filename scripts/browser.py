"""Starts `flatlab serve` and Chromium, for the browser's tests, benchmarks and screenshots."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

LESSONS = ["flips", "boundary", "rescale", "fsfp", "race", "evidence"]


@contextmanager
def serve(binary: str, *paths: str) -> Iterator[str]:
    """The address of a server on a free port."""
    command = [binary, "serve", *paths, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    """The one on the PATH or, failing that, Playwright's own."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def settle(page: Page) -> None:
    """Waits until a paused lesson's picture has caught up with its settings."""
    page.locator("h1").wait_for()
    frames = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
    page.evaluate(frames)
    page.locator("[aria-busy=true]").wait_for(state="detached", timeout=120_000)
    page.evaluate(frames)


def figure(page: Page, name: str) -> str:
    """The live figure of that name."""
    return page.locator(f"dt:text-is('{name}') + dd").inner_text()
