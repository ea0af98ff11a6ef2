"""The guide's class and a result page, at a phone's width in each engine, on the exported site.

Screenshots go into the folder that FLATLAB_SCREENSHOTS names, if any.
"""

import os
import re
import time
from pathlib import Path

import pytest
from browser import host
from engines import ENGINES, PHONE, WEBKIT_ZOOM, phone
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

ROOT = Path(__file__).parents[2]
# For each lesson, a part of it, and what that says once the lesson is well under way.
SIGNS = {
    "flips": (".figures", r"Counted flip rate\s*\d"),
    "boundary": (".stage", r"Epoch\s*[1-9]|Tap or click here"),
    "surface": (".twins", r"(?s)(Test accuracy\s*\d.*){2}"),
    "rescale": (".figures", r"Absolute sharpness\s*\d"),
    "fsfp": (".figures", r"R_flat\s*\d"),
    "race": (".stage", r"Likeliest to flip|(?s:FSFP [^.]* SGD: .*SAM [^.]* SGD: )"),
    "evidence": (".figures", r"Welch’s p\s*\d"),
    "steps": (".figures", r"It ends in\s*(chaos|a )"),
}


@pytest.fixture(scope="module")
def base(flatlab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    flatlab("serve", "--export", folder / "class" / "week 3")
    flatlab("report", ROOT / "findings/cifar100", "--out", folder / "class/week 3/page.html")
    with host(folder) as url:
        yield f"{url}class/week%203/"


@pytest.fixture(scope="module", params=ENGINES)
def driver(request):
    with phone(request.param) as driver:
        driver.engine = request.param
        yield driver


def until(driver, script, *arguments):
    return WebDriverWait(driver, 40, 0.1).until(lambda _: driver.execute_script(script, *arguments))


def wait_for(driver, selector, pattern):
    script = "return document.querySelector(arguments[0])?.innerText ?? ''"
    text = lambda _: re.search(pattern, driver.execute_script(script, selector))  # noqa: E731
    WebDriverWait(driver, 40, 0.1).until(text, f"{selector} never had {pattern}")


def look(driver, name):
    widths = driver.execute_script("return [innerWidth, document.documentElement.scrollWidth]")
    assert widths[0] == PHONE[0] >= widths[1], name
    assert not [it.text for it in driver.find_elements("css selector", ".notice")], name
    if folder := os.environ.get("FLATLAB_SCREENSHOTS"):
        driver.save_screenshot(f"{folder}/{driver.engine}-{name}.png")


def drag(driver, selector, move, across=0.5):
    """With a finger. WebKitGTK's driver makes a mouse of it."""
    script = """const it = document.querySelector(arguments[0]);
        it.scrollIntoView({ block: "center" });
        const { x, y, width, height } = it.getBoundingClientRect();
        return [x + arguments[1] * width, y + height / 2]"""
    zoom = WEBKIT_ZOOM if driver.engine == "webkit" else 1
    x, y = (zoom * it for it in driver.execute_script(script, selector, across))
    actions = ActionBuilder(driver, mouse=PointerInput("touch", "finger"), duration=30)
    actions.pointer_action.move_to_location(int(x), int(y)).pointer_down()
    for step in range(1, 9):
        actions.pointer_action.move_to_location(
            int(x + move[0] * step / 8), int(y + move[1] * step / 8)
        )
    actions.pointer_action.pause(0.2).pointer_up()
    actions.perform()


def test_the_guides_class_runs_from_start_to_end(driver, base):
    driver.get(f"{base}?utm_source=mail#/guide")
    count = until(driver, "return document.querySelectorAll('article a').length")
    assert count == (ROOT / "web/guide.md").read_text().count("](#/")
    for number in range(count):
        script = """const link = document.querySelectorAll("article a")[arguments[0]];
            link.scrollIntoView({ block: "center" });
            link.focus();
            return [link.hash.slice(2).split("?")[0], scrollY]"""
        route, place = driver.execute_script(script, number)
        driver.switch_to.active_element.send_keys(Keys.ENTER)
        wait_for(driver, *SIGNS[route])
        look(driver, f"{number:02}-{route}")
        driver.execute_script("history.back()")
        until(driver, "return document.activeElement.matches('article a')")
        assert driver.execute_script("return scrollY") == pytest.approx(place, abs=2)


def test_a_finger_holds_the_surface_and_sets_a_slider_only_sideways(driver, base):
    driver.get(f"{base}#/surface?v=1&turn=30")
    wait_for(driver, *SIGNS["surface"])
    drag(driver, ".handle", (40, -10))
    until(driver, "return /x=0\\.[1-5]/.test(location.hash)")
    drag(driver, ".relief", (60, 0), across=0.05)
    until(driver, "return !location.hash.endsWith('turn=30.0')")
    look(driver, "surface-held")
    if driver.engine != "webkit":
        drag(driver, ".slider input", (0, 200), across=0.9)
        time.sleep(0.5)
        assert driver.find_element("css selector", ".slider b").text == "0.05"
    drag(driver, ".slider input", (60, 0), across=0.6)
    until(driver, "return !location.hash.includes('rho=0.05')")


def test_a_race_goes_on_in_a_hidden_tab(driver, base):
    if driver.engine == "webkit":
        pytest.skip("WebKitGTK's driver never hides a tab")
    driver.get(f"{base}#/race?v=1&data=moons&seeds=2")
    wait_for(driver, ".result", "SAM")
    driver.execute_script("""const progress = document.querySelector(".progress");
        const replay = () => document.querySelector(".player button").click();
        document.addEventListener("visibilitychange", replay, { once: true });
        new MutationObserver(() => {
            if (progress.textContent == "Finished") localStorage.ended ??= document.visibilityState;
        }).observe(progress, { subtree: true, childList: true, characterData: true })""")
    racing = driver.current_window_handle
    driver.switch_to.new_window("tab")
    driver.get(f"{base}icon.svg")
    assert until(driver, "return localStorage.ended") == "hidden"
    driver.close()
    driver.switch_to.window(racing)


def test_a_race_survives_a_reload(driver, base):
    driver.get(f"{base}#/race?v=1&data=clusters&seeds=2")
    driver.refresh()
    wait_for(driver, ".progress", "Finished")
    wait_for(driver, ".result", "SAM")
    said = "return document.querySelector('.result').innerText"
    verdict = until(driver, said)
    driver.refresh()
    first = until(
        driver, "return document.querySelector('.progress')?.textContent.match(/Fin.*|Ep.*/)"
    )
    assert first == ["Finished"] and until(driver, said) == verdict


def test_a_result_page_draws_and_answers(driver, base):
    driver.get(f"{base}page.html#/?v=1&baseline=sam")
    wait_for(driver, ".verdict", "from SAM")
    look(driver, "page")
    driver.execute_script("document.querySelectorAll('.fold').forEach(it => it.open = true)")
    until(driver, "return document.querySelectorAll('#curves path[d*=L]').length > 20")
    time.sleep(0.5)
    look(driver, "page-unfolded")
