"""The gallery, opened from disk in headless Chromium."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from helpers import labelled_folder, proposal_line, run, write_lines

BOXES = [[20, 10, 99, 59], [20, 10, 44, 59], [150, 60, 190, 90]]


@pytest.fixture(scope="module")
def browser(require):
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    path = require(next(found, None), "Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def gallery(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("requestfailed", lambda request: "ABORTED" in request.failure or problems.append(request.url))
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))

    def show(*arguments):
        run("visualize", *arguments)
        shutil.move("visualizations", "moved #1")
        shutil.rmtree("data")
        page.goto(Path("moved #1/index.html").absolute().as_uri())
        return page

    yield show
    page.close()
    assert problems == []


def drawn(page, layer):
    return expect(page.locator(f"#large [data-layer={layer}]"))


def propose(stems):
    return write_lines("proposals.jsonl", [proposal_line(stem, BOXES) for stem in stems])


def test_sliders_hover_keys_and_search(data, gallery):
    page = gallery(propose("abc"), "--top", 2)
    drawn(page, "proposal").to_have_count(2)
    page.locator("#top").fill("3")
    drawn(page, "proposal").to_have_count(3)
    expect(page.locator(".card .mark")).to_have_count(9)
    page.locator("#large [data-layer=proposal]").first.hover(force=True)
    expect(page.locator("#tooltip")).to_have_text("rank 3, score 0.700 x1 y1 x2 y2: 150.0, 60.0, 190.0, 90.0")
    page.locator("#score").fill("0.85")
    drawn(page, "proposal").to_have_count(1)
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#name")).to_have_text("b")
    page.keyboard.press("/")
    page.keyboard.type("C")
    expect(page.locator(".card")).to_have_text(["c"])


def test_ground_truth_worst_first(data, gallery):
    page = gallery(propose("abc"), "--gt", data, "--limit", 2)
    expect(page.locator("#count")).to_contain_text("Showing 2 of 3 images (the worst")
    expect(page.locator(".card span")).to_have_text(["c", "a"])
    drawn(page, "miss").to_have_count(1)
    expect(page.locator("#large .label")).to_have_text(["MISSED person IoU 0.22"])
    page.locator("#order").select_option("file")
    expect(page.locator(".card span")).to_have_text(["a", "c"])


def test_minibatch_layers(data, gallery):
    run("minibatch", data, "--mode", "roi", "--proposals", propose("abc"), "--no-shuffle")
    page = gallery("minibatches")
    page.locator(".card").nth(1).click()
    expect(page.locator("#facts")).to_contain_text("2 foreground, 1 background")
    expect(page.locator("#facts")).to_contain_text("data: (2, 500, 1000, 3) float32")
    for layer, count in (("foreground", 2), ("background", 1), ("target", 2), ("truth", 1)):
        drawn(page, layer).to_have_count(count)
        page.locator(f"[name={layer}]").uncheck()
        drawn(page, layer).to_have_count(0)


def test_names_stay_text_and_equal_stems_stay_apart(gallery):
    stem, name = "<img src=x onerror=alert(1)>\"'&amp;", "</script><b>猫"
    objects = [(name.replace("<", "&lt;"), 1, 1, 99, 99)]
    page = gallery(labelled_folder("data", {stem: objects, "x/a": objects, "x_a": objects}))
    expect(page.locator(".card span")).to_have_text([stem, "x/a", "x_a"])
    expect(page.locator("#large .label")).to_have_text([name])
    assert page.locator("img, b").count() == 0
    assert len(list(Path("moved #1").glob("*.jpg"))) == 3


def test_a_long_list_is_paged_and_fits_a_phone(gallery):
    page = gallery(labelled_folder("data", {f"{index:03d}": [] for index in range(100)}))
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator(".card")).to_have_count(48)
    page.keyboard.press("End")
    expect(page.locator(".card span")).to_have_text(["096", "097", "098", "099"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
