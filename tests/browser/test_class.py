"""What a class runs into: phones, mailed links, the Back button, dropped files and a long race."""

import re

import numpy as np
import pytest
from browser import figure, settle
from playwright.sync_api import expect
from reading import PHONE, choose, go, press, shown, table

FAIL = "() => { onmessage = () => postMessage('out of memory') }"
QUICK_RACE = "race?v=1&data=moons&seeds=2"


def swipe(page, start, move):
    """A real finger, for the browser to make a scroll or a drag of."""
    tab = page.context.new_cdp_session(page)
    for step in range(11):
        x, y = (at + way * step / 10 for at, way in zip(start, move, strict=True))
        kind = "touchMove" if step else "touchStart"
        tab.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    page.wait_for_timeout(150)
    tab.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    settle(page)


def within(element, across=0.5):
    element.evaluate("it => it.scrollIntoView({ block: 'center' })")
    box = element.bounding_box()
    return box["x"] + across * box["width"], box["y"] + box["height"] / 2


@pytest.mark.parametrize("route, name", [("race", "Learning rate"), ("flips", "Owl")])
def test_a_swipe_from_a_slider_scrolls_and_a_drag_or_a_tap_sets_it(visit, route, name):
    page = visit(route, **PHONE)
    slider = page.get_by_role("slider", name=name)
    start, first, top = within(slider, 0.9), slider.input_value(), page.evaluate("scrollY")
    swipe(page, start, (3, -200))
    assert page.evaluate("scrollY") > top + 100 and slider.input_value() == first
    page.wait_for_timeout(400)
    assert "?" not in page.url
    page.touchscreen.tap(*within(slider, 0.75))
    expect(page).to_have_url(re.compile("v=1"))
    tapped = float(slider.input_value())
    swipe(page, within(slider, 0.75), (-150, 5))
    assert tapped > float(first) and float(slider.input_value()) < tapped / 2


@pytest.mark.parametrize("route", ["surface", "steps", "boundary"])
def test_a_swipe_from_a_picture_only_scrolls(visit, route):
    page = visit(route, **PHONE)
    start = within(page.get_by_role("application").first, 0.1)
    top = page.evaluate("scrollY")
    swipe(page, start, (40, -120))
    page.wait_for_timeout(400)
    assert page.evaluate("scrollY") > top + 50 and "?" not in page.url


def test_back_returns_to_the_readers_place_in_the_guide(visit):
    page = visit("guide")
    link = page.get_by_role("link", name="Try it")
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    expect(page.locator("h1")).to_contain_text("never settles")
    settle(page)
    assert page.evaluate("scrollY") == 0 and place > 1000
    page.go_back()
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == place


def test_a_link_waits_at_the_stage_that_it_names(visit):
    page = visit("fsfp?v=1&trained=1000&stage=choose", reduced_motion="no-preference")
    for _ in range(2):
        expect(page.get_by_role("button", name="Play")).to_be_visible()
        expect(page.get_by_role("radio", name="3 Choose")).to_be_checked()
        go(page, "fsfp?v=1&trained=1000")
        press(page, "Play")
        go(page, "fsfp?v=1&trained=1000&stage=choose")


def test_what_mail_systems_add_to_a_link_is_ignored(visit):
    page = visit("")
    for link in [
        "flips?v=1&cat=3.2&utm_source=mail",
        "flips?utm_medium=email&fbclid=Iw0&cat=3.2&v=1",
        "flips?v=1&cat=3.2?utm_source=mail&mc_cid=1",
        "flips?v=1&amp;cat=3.2",
        "flips%3Fv%3D1%26cat%3D3.2",
        "flips?v%3d1%26cat%3d3.2",
    ]:
        go(page, "")
        go(page, link)
        assert shown(page, "Margin γ") == 1, link
        expect(page.locator(".notice")).to_have_count(0)


def test_a_spent_button_keeps_the_focus(visit):
    page = visit("boundary?drawn=02030")
    for route, name, presses in [
        ("boundary?drawn=02030", "Rub out my points", 2),
        ("steps", "Step", 102),
    ]:
        go(page, route)
        button = page.get_by_role("button", name=name, exact=True)
        button.focus()
        for _ in range(presses):
            page.keyboard.press("Enter")
        expect(button).to_have_attribute("aria-disabled", "true")
        expect(button).to_be_focused()
    assert shown(page, "Step") == 100


@pytest.fixture
def outputs(tmp_path):
    """Three of these four rows are right."""
    np.save(tmp_path / "logits.npy", [[2.0, 0], [0, 2], [2, 0], [0, 2]])
    (tmp_path / "labels.csv").write_text("label\n0\n1\n0\n0\n")
    (tmp_path / "notes.md").write_text("mine")
    (tmp_path / ".DS_Store").touch()
    return tmp_path


def drop(page, *paths):
    tab = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ["dragEnter", "dragOver", "drop"]:
        tab.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 200, "data": data})


@pytest.mark.parametrize("names", [["notes.md", "labels.csv", "logits.npy"], [""]])
def test_logits_and_labels_are_read_together_and_the_rest_is_named(visit, outputs, names):
    page = visit("evidence")
    drop(page, *(outputs / it for it in names))
    assert shown(page, "Accuracy") == 0.75
    said = "logits.npy, with the labels in labels.csv. Not read: notes.md."
    expect(page.locator(".drop [role=status]")).to_have_text(said)

    np.save(outputs / "other-logits.npy", np.eye(4))
    drop(page, outputs)
    expect(page.locator(".notice")).to_contain_text(re.compile("More than one.*other-logits", re.S))
    expect(page.locator("dt:text-is('Accuracy')")).to_have_count(0)


@pytest.mark.parametrize("detour", [False, True])
def test_each_file_starts_afresh(visit, tmp_path, detour):
    (tmp_path / "first.csv").write_text("n,a,b\n7,1.5,0\n3,0,2.5\n")
    (tmp_path / "second.csv").write_text("a,b,c\n1,1.5,0\n4,0,2.5\n")
    page = visit("evidence")
    drop(page, tmp_path / "first.csv")
    page.get_by_text("If the file is misread").click()
    question = page.get_by_role("group", name="First column numbers")
    question.get_by_role("radio", name="Yes").check()
    expect(page.locator("dt:text-is('Rows × classes') + dd")).to_have_text("2 × 2")
    if detour:
        expect(page).to_have_url(re.compile("index=yes"))
        page.reload()
        settle(page)
    drop(page, tmp_path / "second.csv")
    expect(page.locator("dt:text-is('Rows × classes') + dd")).to_have_text("2 × 3")
    expect(question.get_by_role("radio", name="Find out")).to_be_checked()


def with_cores(visit, cores, script="", **options):
    page = visit("", **options)
    cores = f"Object.defineProperty(navigator, 'hardwareConcurrency', {{ value: {cores} }});"
    page.add_init_script(cores + script)
    page.reload()
    go(page, QUICK_RACE)
    return page


def finish(page):
    press(page, "Play")
    expect(page.locator(".progress")).to_have_text("Finished")
    return table(page, "The result"), table(page, "Training loss")


def test_a_race_has_the_same_figures_on_any_number_of_workers_and_across_a_reload(visit):
    alone, several = with_cores(visit, 1), with_cores(visit, 3)
    press(several, "Step", 3)
    several.reload()
    expect(several.locator(".progress")).to_have_text("Epoch 15 of 200")
    assert finish(alone) == finish(several)
    # One more has taken the tests.
    assert [len(alone.workers), len(several.workers)] == [2, 4]
    several.reload()
    expect(several.locator(".progress")).to_have_text("Finished")
    press(several, "Reset")
    several.reload()
    expect(several.locator(".progress")).to_have_text("Epoch 0 of 200")


def test_the_other_workers_take_over_from_one_that_fails(visit):
    page = with_cores(visit, 2)
    press(page, "Step")
    page.workers[0].evaluate(FAIL)
    press(page, "Step", 2)
    expect(page.locator(".progress")).to_have_text("Epoch 15 of 200")
    expect(page.locator(".notice")).to_have_count(0)
    page.workers[-1].evaluate(FAIL)
    press(page, "Step")
    expect(page.locator(".notice")).to_contain_text("out of memory. Reload the page to resume.")


def test_a_race_needs_neither_timers_nor_storage(visit):
    refuse = "Storage.prototype.setItem = () => { throw new Error('full') }"
    page = with_cores(visit, 2, refuse)
    page.evaluate("""() => {
        for (let timer = setTimeout(() => {}); timer; timer--) clearInterval(timer);
        setTimeout = setInterval = requestAnimationFrame = () => 0;
        document.querySelector(".player button").click();
    }""")
    expect(page.locator(".progress")).to_have_text("Finished")


def test_on_a_phone_a_races_verdict_comes_into_view_whole(visit):
    page = visit("race?v=1&data=moons&seeds=5", **PHONE)
    press(page, "Play")
    expect(page.locator(".result p")).to_contain_text(["FSFP", "SAM"])
    expect(page.locator(".result")).to_be_in_viewport(ratio=0.99)
    result = page.get_by_role("table", name="The result")
    expect(result).to_be_in_viewport(ratio=0.99)


def test_a_surface_turns_and_its_point_moves_by_touch_and_by_keys(visit):
    page = visit("surface", **PHONE)
    bowls, handle = page.get_by_role("application"), page.locator(".handle").first
    losses = page.locator("dt:text-is('Training loss') + dd")
    lowest, drawn = losses.all_inner_texts(), bowls.last.locator("svg").inner_html()

    x, y = within(handle)
    swipe(page, (x, y), (45, -8))
    box = handle.bounding_box()
    assert [box["x"] + 22, box["y"] + 22] == pytest.approx([x + 45, y - 8], abs=4)
    assert all(float(a) > float(b) for a, b in zip(losses.all_inner_texts(), lowest, strict=True))
    assert bowls.last.locator("svg").inner_html() == drawn

    swipe(page, within(bowls.first, 0.05), (60, 0))
    expect(page).to_have_url(re.compile(r"turn=(9\d|10\d)"))
    assert bowls.last.locator("svg").inner_html() != drawn

    press(page, "Reset")
    assert losses.all_inner_texts() == lowest
    for key in ["ArrowRight", "ArrowDown", "ArrowDown", "Shift+ArrowLeft"]:
        bowls.last.press(key)
    expect(page).to_have_url(re.compile(r"x=0.05&y=-0.1&turn=20"))
    choose(page, "Moons")
    expect(page).to_have_url(re.compile("points=moons"))
    assert figure(
        visit(page.url.split("#/")[1]).locator(".twins figure").first, "Training loss"
    ) == (losses.first.inner_text())


@pytest.mark.parametrize(
    "script, lack",
    [
        ("delete window.WebAssembly", "lacks WebAssembly. "),
        ("WebAssembly.validate = () => false", "lacks WebAssembly with SIMD"),
        ("delete window.ResizeObserver", "lacks ResizeObserver"),
    ],
)
def test_a_browser_that_lacks_something_is_told_what(browser, site, flatlab, outputs, script, lack):
    flatlab("report", outputs / "logits.npy", "--out", outputs / "page.html")
    page = browser.new_page()
    page.add_init_script(script)
    for address in [site, (outputs / "page.html").as_uri()]:
        page.goto(address)
        expect(page.locator("#loading, #waiting")).to_contain_text(lack)
    page.close()
