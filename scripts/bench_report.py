"""The size of result pages, and how soon Chromium draws them and answers their controls.

Usage: python scripts/bench_report.py target/release/flatlab
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import made_up_study
from browser import chromium
from playwright.sync_api import Browser

ROUNDS = 5
# Notes when the charts have first been painted at their own widths, from the start of navigation.
WATCH = """window.frames2 = () => new Promise(done =>
    requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))));
window.drawn = new Promise(done => new MutationObserver((_, observer) => {
    if (!document.querySelector(".chart path")) return;
    observer.disconnect();
    frames2().then(frames2).then(() => done(performance.now()));
}).observe(document, { childList: true, subtree: true }))"""
# Times a change of one control, up to the frame that shows it.
CHANGE = """async (control, value) => {
    const start = performance.now();
    if (value === null) control.click(); else control.value = value;
    for (const kind of value === null ? [] : ["input", "change"])
        control.dispatchEvent(new Event(kind, { bubbles: true }));
    await frames2();
    return performance.now() - start;
}"""


def visit(browser: Browser, path: Path) -> list[float]:
    """In milliseconds: drawing, a new baseline, hiding a method, and a step of the slider."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.add_init_script(WATCH)
    page.goto(path.as_uri())
    drawn = page.evaluate("drawn")
    # The controls are timed with every chart there to redraw.
    page.get_by_role("button", name="Unfold all").click()
    page.evaluate("frames2().then(frames2)")
    times = [
        drawn,
        page.get_by_role("combobox", name="Baseline").evaluate(CHANGE, "sam"),
        page.get_by_role("checkbox", name="SGD", exact=True).evaluate(CHANGE, None),
        page.get_by_role("slider").evaluate(CHANGE, "7"),
    ]
    page.close()
    return times


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder = Path(scratch)
        subprocess.run([binary, "demo", "--out", folder / "demo"], check=True, capture_output=True)
        studies = {
            "demo": folder / "demo",
            "15 runs of 200 epochs": made_up_study.write(folder / "paper", [0.5]),
            "150 such runs": made_up_study.write(folder / "sweep", [it / 8 for it in range(28)]),
        }
        print("page, MB, then milliseconds: drawn, new baseline, method hidden, slider moved")
        for name, study in studies.items():
            path = study / "report.html"
            command = [binary, "report", str(study), "--out", str(path)]
            subprocess.run(command, check=True, capture_output=True)
            rounds = zip(*(visit(browser, path) for _ in range(ROUNDS)), strict=True)
            times = [f"{statistics.median(it):.0f}" for it in rounds]
            print(name, f"{path.stat().st_size / 1e6:.2f}", *times, sep=", ")


if __name__ == "__main__":
    main()
