"""The lessons' download size, responsiveness and memory, in Chromium."""

import argparse
import gzip
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from browser import LESSONS, chromium, serve, settle
from playwright.sync_api import Browser, Page, expect

# Chromium reports every task on the main thread that takes more than 50 ms.
WATCH = """window.long = [];
new PerformanceObserver(list => long.push(...list.getEntries().map(it => it.duration)))
    .observe({ type: "longtask" })"""

CORES = "Object.defineProperty(navigator, 'hardwareConcurrency', { value: %d })"
RACE = """() => new Promise(done => {
    const [bar, start] = [document.querySelector(".progress"), performance.now()];
    const look = () => bar.textContent == "Finished" && done((performance.now() - start) / 1e3);
    new MutationObserver(look).observe(bar, { subtree: true, characterData: true });
    document.querySelector(".player button").click();
})"""


def sizes(binary: str, browser: Browser, url: str) -> None:
    page, asked = browser.new_page(), set()
    page.on("request", lambda request: asked.add(request.url.removeprefix(url) or "index.html"))
    start = time.monotonic()
    page.goto(f"{url}#/flips")
    page.locator(".recent i").first.wait_for()
    print(f"first shake: {time.monotonic() - start:.2f} s after asking for the page")
    page.wait_for_load_state("networkidle")
    page.close()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([binary, "serve", "--export", folder], check=True, capture_output=True)
        files = [path for path in Path(folder).rglob("*") if path.is_file()]
        size = {
            file.relative_to(folder).as_posix(): len(gzip.compress(file.read_bytes(), 6))
            for file in files
        }
    first = sum(size[name] for name in asked | {"icon.svg"})
    print(
        f"gzipped: first lesson {first / 1e3:.0f} kB, whole site {sum(size.values()) / 1e6:.2f} MB"
    )


def learning(browser: Browser, url: str) -> None:
    page, start = browser.new_page(), time.monotonic()
    page.goto(f"{url}#/boundary")
    learnt = page.locator("dt:text-is('Points right') + dd", has_text=re.compile(r"^(9\d|100)\."))
    learnt.evaluate("it => it")
    print(f"spirals 90% right: {time.monotonic() - start:.2f} s after asking for the page")
    page.close()


def long_tasks(browser: Browser, url: str) -> None:
    for route in [*LESSONS, "race?seeds=5", "race?data=fashion"]:
        page = browser.new_page(viewport={"width": 1280, "height": 1400}, reduced_motion="reduce")
        page.goto(f"{url}#/{route}")
        settle(page)
        page.evaluate(WATCH)
        page.get_by_role("button", name=re.compile("Play|Replay")).click()
        page.wait_for_timeout(12_000)
        found = page.evaluate("long")
        print(f"{route}: {len(found)} tasks over 50 ms in 12 s of play", *sorted(found)[-1:])
        page.close()


def race(browser: Browser, url: str) -> None:
    """From Play to the last run's end, on one worker and on one for each core, in turns."""

    def seconds(route: str, cores: int) -> float:
        page = browser.new_page(reduced_motion="reduce")
        page.add_init_script(CORES % cores)
        page.goto(f"{url}#/{route}")
        settle(page)
        found: float = page.evaluate(RACE)
        page.close()
        return found

    cores = len(os.sched_getaffinity(0))
    for route in ["race", "race?data=fashion&seeds=2"]:
        rounds = [(seconds(route, 1), seconds(route, cores)) for _ in range(3)]
        gains = sorted(one / all for one, all in rounds)
        print(
            f"{route}: {statistics.median(it[1] for it in rounds):.1f} s on {cores} workers,",
            f"{gains[1]:.2f}× ({gains[0]:.2f}–{gains[2]:.2f}) the speed of one",
        )


def resident(browser: Browser, page: Page) -> str:
    """The page's process holds its heap, its WebAssembly memory and its worker."""
    tab = page.context.new_cdp_session(page)
    tab.send("HeapProfiler.collectGarbage")
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    statuses = [
        Path(f"/proc/{process['id']}/status").read_text()
        for process in processes
        if process["type"] == "renderer"
    ]
    largest = max(int(text.split("RssAnon:")[1].split()[0]) for text in statuses)
    return f"{largest / 1024:.0f} MiB, {tab.send('Memory.getDOMCounters')['nodes']} DOM nodes"


def memory(browser: Browser, url: str, minutes: float) -> None:
    page = browser.new_page()
    page.goto(f"{url}#/race")
    for reset in range(1, 51):
        page.wait_for_timeout(minutes * 60_000 / 50)
        if reset == 1 or reset % 10 == 0:
            print(f"before reset {reset}: {resident(browser, page)}", flush=True)
        page.get_by_role("button", name="Reset").click()
    expect(page.locator(".notice")).to_have_count(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--minutes", type=float, default=10, help="of racing, for memory (Linux)")
    flags = parser.parse_args()
    with serve(flags.binary) as url, chromium() as browser:
        sizes(flags.binary, browser, url)
        learning(browser, url)
        long_tasks(browser, url)
        race(browser, url)
        if flags.minutes:
            memory(browser, url, flags.minutes)


if __name__ == "__main__":
    main()
