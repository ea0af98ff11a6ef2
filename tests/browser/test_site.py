"""What holds on every page: links, access, hosting, and messages for what goes wrong."""

import http.client
import re
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from browser import LESSONS, figure, host, settle
from playwright.sync_api import expect
from reading import PHONE, choose, go, press, shown, slide

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("options", [{}, {**PHONE, "color_scheme": "dark"}], ids=["wide", "phone"])
def test_every_page_fits_and_has_no_serious_axe_finding(visit, axe, options):
    page = visit("", **options)
    for route in [
        "",
        "guide",
        *LESSONS,
        "fsfp?stage=shake",
        "fsfp?stage=push",
        "race?data=fashion",
    ]:
        go(page, route)
        if route.startswith("race"):
            press(page, "Step")
        assert page.locator(".chart").count() == page.locator(".chart .as-table").count()
        for summary in page.locator("summary").all()[:2]:
            summary.click()
        assert axe(page) == [], route
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_pictures_move_by_themselves_unless_motion_is_reduced(visit):
    still, moving = visit("flips"), visit("flips", reduced_motion="no-preference")
    expect(moving.locator(".recent i").nth(3)).to_be_visible()
    assert shown(still, "Shakes") == 1
    press(moving, "Pause")
    shakes = shown(moving, "Shakes")
    press(moving, "Step")
    assert shown(moving, "Shakes") == shakes + 1
    for route in ["boundary", "race", "rescale", "boundary"]:
        moving.evaluate("route => { location.hash = '#/' + route }", route)
        expect(moving.get_by_role("button", name="Pause")).to_be_visible()
    expect(moving.locator("dt:text-is('Points right') + dd")).to_have_text(
        re.compile(r"^(9\d|100)\.")
    )
    assert len(moving.workers) == 1


def test_a_link_reproduces_a_scene_and_back_and_forward_work(visit):
    page = visit("boundary")
    first = figure(page, "Loss")
    choose(page, "Rings")
    expect(page).to_have_url(re.compile(r"#/boundary\?v=1&points=rings&lr=0.1&"))
    second = figure(page, "Loss")
    page.get_by_label("Seed").fill("12")
    page.get_by_label("Seed").press("Enter")
    expect(page).to_have_url(re.compile("seed=12"))
    settle(page)
    third = figure(page, "Loss")
    assert len({first, second, third}) == 3
    assert figure(visit(page.url.split("#/")[1]), "Loss") == third
    for move, loss in [(page.go_back, second), (page.go_back, first), (page.go_forward, second)]:
        move()
        settle(page)
        assert figure(page, "Loss") == loss
    expect(page.get_by_role("radio", name="Rings")).to_be_checked()


def test_links_in_format_1_and_the_guides_open_whole(visit):
    kept = (ROOT / "tests/fixtures/links-format-1.txt").read_text().split()
    guide = re.findall(r"\]\((#/.*?)\)", (ROOT / "web/guide.md").read_text())
    page = visit("")
    for link in kept + guide:
        go(page, link[2:])
        expect(page.locator("nav [aria-current]")).to_have_attribute("href", link.split("?")[0])
        expect(page.locator(".notice", has_text="link")).to_have_count(0)
        if link in kept:
            # Any change makes the page write out all that it read.
            if "seed=9" in link:
                page.get_by_label("Seed", exact=True).fill("8")
                page.get_by_label("Seed", exact=True).press("Enter")
            else:
                slide(page, "First start", "ArrowLeft")
            changed = link.replace("seed=9", "seed=8").replace("start=0.09", "start=0.08")
            expect(page).to_have_url(re.compile("seed=8|start=0.08"))
            assert set(changed.split("&")[1:]) <= set(page.url.split("&"))


def test_a_damaged_link_falls_back_and_says_so(visit):
    page = visit("flips")
    usual = figure(page, "Exact flip rate")
    for query, word in [
        ("v=1&cat=1&noise=NaN", "damaged"),
        ("v=1&cat=1&noi", "damaged"),
        ("cat=-1", "damaged"),
        ("v=1&cat=1&seed=%FF", "damaged"),
        ("v=2&cat=1", "newer"),
    ]:
        go(page, f"flips?{query}")
        expect(page.locator(".notice")).to_contain_text(word)
        assert figure(page, "Exact flip rate") == usual
    slide(page, "Noise scale", "End")
    expect(page.locator(".notice")).to_have_count(0)
    for route in ["boundary?drawn=123", "race?seeds=1e9", "fsfp?trained=1e9", "rescale?alpha=0"]:
        go(page, route)
        expect(page.locator(".notice")).to_contain_text("damaged")
    go(page, "<b>nowhere")
    expect(page.locator(".notice")).to_contain_text("names no lesson")


def test_points_can_be_drawn_by_touch_keys_and_mouse(visit):
    page = visit("boundary?points=blank", **PHONE)
    area = page.get_by_role("application")
    expect(area).to_contain_text("Tap or click here to draw")
    expect(page.locator(".notice")).to_have_count(0)
    expect(page.locator(".player button").first).to_have_text("Play")
    choose(page, "Moons")
    choose(page, "Blank")
    assert figure(page, "Loss") == "…"
    side = area.bounding_box()["width"]
    area.tap(position={"x": 0.205 * side, "y": 0.305 * side})
    expect(area).to_contain_text("another colour")
    choose(page, "Orange")
    for key in ["ArrowRight"] * 8 + ["Enter"]:
        area.press(key)
    expect(page).to_have_url(re.compile("drawn=0203016030$"))
    press(page, "Step", 8)
    assert shown(page, "Points right") == 1
    expect(area).to_have_text("")

    page = visit("boundary?points=blank")
    area = page.get_by_role("application")
    area.hover(position={"x": 40, "y": 40})
    page.mouse.down()
    page.mouse.move(300, area.bounding_box()["y"] + 40, steps=20)
    page.mouse.up()
    expect(page).to_have_url(re.compile(r"drawn=(0\d{4}){5,}$"))


def test_a_learning_rate_that_diverges_gets_a_message_and_the_page_recovers(visit):
    for route in ["boundary?lr=100", "race?lr=100&seeds=1"]:
        page = visit(route)
        press(page, "Play")
        expect(page.locator(".notice")).to_contain_text("Lower the learning rate")
        page.get_by_role("slider", name="Learning rate").fill("4")
        expect(page.locator(".notice")).to_have_count(0)
        expect(page.locator(".chart path[stroke-width='2.5'][d*=L]").first).to_be_attached()


def test_a_wrong_or_huge_file_gets_a_message_and_the_next_one_works(visit, tmp_path):
    with open(tmp_path / "huge.npy", "wb") as file:
        file.truncate(3 << 30)
    np.savez_compressed(tmp_path / "dense.npz", logits=np.zeros((20_000, 1000), np.float16))
    (tmp_path / "<b>holed.csv").write_text("a,b\n1,2\n3,nan\n")
    (tmp_path / "empty.csv").touch()
    page = visit("evidence")
    for path, words in [
        (tmp_path / "huge.npy", "larger than 64 MiB"),
        (tmp_path / "dense.npz", "20000000 values"),
        (ROOT / "trainer/assets/fashion/test.png", "Cannot read logits from test.png"),
        (tmp_path / "empty.csv", "Cannot read logits from empty.csv"),
        (tmp_path / "<b>holed.csv", "<b>holed.csv: row 1, column 1"),
    ]:
        page.locator("input[type=file]").set_input_files(path)
        expect(page.locator(".notice")).to_contain_text(words)
    dropped = page.evaluate_handle("""() => {
        const transfer = new DataTransfer();
        const text = "My model\\r\\ncat;dog\\r\\n0,1;0\\r\\n\\r\\n0;0,1\\r\\n";
        transfer.items.add(new File([text], "own.csv"));
        return transfer;
    }""")
    page.locator("h1").dispatch_event("drop", {"dataTransfer": dropped})
    assert figure(page, "Exact flip rate") == "23.98%"
    expect(page.locator(".notice")).to_have_count(0)


def test_a_worker_that_fails_to_load_gets_a_message_and_reset_tries_again(visit):
    page = visit("")
    page.context.route(
        "**/start-worker.js",
        lambda route: route.fulfill(
            content_type="text/javascript", body="onmessage = () => postMessage('it is missing')"
        ),
        times=1,
    )
    go(page, "boundary")
    expect(page.locator(".notice")).to_contain_text("The computation stopped: it is missing")
    press(page, "Reset")
    assert shown(page, "Epoch") == 0


def test_the_exported_site_works_under_a_sub_path(visit, flatlab, tmp_path):
    for _ in range(2):
        flatlab("serve", "--export", tmp_path / "class" / "week 3")
    with host(tmp_path) as url:
        page = visit("race?data=fashion&seeds=1", base=f"{url}class/week%203/")
        press(page, "Step")
        expect(page.locator(".fragile li")).to_have_count(6)

    (tmp_path / "index.html").write_text("mine")
    assert "would overwrite" in flatlab("serve", "--export", tmp_path, status=2)["error"]
    assert (tmp_path / "index.html").read_text() == "mine"


def test_the_server_gives_out_the_site_alone_and_only_to_localhost(site, flatlab):
    address = urlsplit(site)
    assert address.hostname == "127.0.0.1"

    def status(path, method="GET", **headers):
        connection = http.client.HTTPConnection(address.netloc)
        connection.request(method, path, headers=headers)
        return connection.getresponse().status

    assert [status("/"), status("/?utm=1"), status("/", Host="localhost:1")] == [200] * 3
    assert [status("/../Cargo.toml"), status("/README.md"), status("/fashion/")] == [404] * 3
    assert [status("/", Host="example.test"), status("/", "POST")] == [403, 405]
    assert "choose another" in flatlab("serve", "--port", address.port, status=2)["error"]
