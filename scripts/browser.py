"""Starts `flatlab serve` and Chromium, for the browser's tests, benchmarks and screenshots."""

import functools
import http.server
import json
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

LESSONS = ["flips", "boundary", "surface", "rescale", "fsfp", "steps", "race", "evidence"]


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


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextmanager
def host(folder: Path) -> Iterator[str]:
    """The address of a plain static server of `folder`."""
    handler = functools.partial(Quiet, directory=str(folder))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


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
