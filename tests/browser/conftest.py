"""These tests drive the pages that the binary in FLATLAB carries. AXE names axe-core's script.

`cargo build --release --examples` puts the lessons' native engine beside that binary.
"""

import json
import os
import subprocess

import pytest
from browser import chromium, serve, settle
from playwright.sync_api import expect

expect.set_options(timeout=40_000)
BINARY = os.path.abspath(os.environ["FLATLAB"])
ANSWER = os.path.join(os.path.dirname(BINARY), "examples", "answer")


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def site():
    with serve(BINARY) as url:
        yield url


@pytest.fixture(scope="session")
def flatlab():
    def run(*arguments, status=0):
        command = [BINARY, *map(str, arguments), "--json"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="session")
def native():
    """What the lessons' engine answers when it is built for this machine."""

    def answer(kind, frame=0, scale=0, point=(0, 0), **scene):
        request = {"scene": {kind: scene}, "frame": frame, "scale": scale, "point": point}
        request = json.dumps(request)
        return json.loads(subprocess.check_output([ANSWER, request], timeout=300))[kind]

    return answer


@pytest.fixture
def visit(browser, site):
    """Opens a route, paused unless told otherwise. A console error or a request to anyone else
    fails the test. The page's `requests` are the addresses that it asked for."""
    contexts, faults = [], []

    def open_page(route, base=site, **options):
        context = browser.new_context(**{"reduced_motion": "reduce", **options})
        contexts.append(context)
        page = context.new_page()
        page.requests = []

        def note(request):
            page.requests.append(request.url)
            if not request.url.startswith((base, "blob:")):
                faults.append(request.url)

        context.on("request", note)
        page.on("console", lambda it: it.type in ("error", "warning") and faults.append(it.text))
        page.on("pageerror", lambda it: faults.append(str(it)))
        page.goto(f"{base}#/{route}")
        if options.get("reduced_motion", "reduce") == "reduce":
            settle(page)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def read(visit):
    """Opens a page from disk, and unfolds it. Any request but for that file fails the test."""

    def open_page(path, query="", is_folded=False, **options):
        page = visit(query, base=path.as_uri(), **options)
        page.locator("#data").wait_for()
        if not is_folded:
            page.locator(".fold").evaluate_all("all => all.forEach(it => it.open = true)")
        settle(page)
        return page

    return open_page


@pytest.fixture(scope="session")
def axe():
    """A page's serious and critical findings."""
    with open(os.environ["AXE"], encoding="utf-8") as file:
        script = file.read()

    def findings(page):
        page.evaluate(script)
        found = page.evaluate("axe.run()")["violations"]
        serious = [it for it in found if it["impact"] in ("serious", "critical")]
        return [
            (it["id"], it["nodes"][0]["html"], it["nodes"][0]["failureSummary"]) for it in serious
        ]

    return findings
