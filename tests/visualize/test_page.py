"""The page, opened from disk in headless Chromium. The tests share one browser and a few galleries."""

import json
import re
import shutil
import unicodedata
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from frcnn_tools.visualize.gallery import write_gallery
from helpers import labelled_folder, proposal_line, run, write_image, write_lines, write_text

DESKTOP, UPRIGHT, ON_ITS_SIDE = (1280, 800), (390, 844), (844, 390)
CAFE = unicodedata.normalize("NFD", "café")
MARKUP = "<img src=x onerror=alert(1)>\"'&amp;"
HASHED = "frame_12.rf.0123456789abcdef0123456789abcdef"
FILLER = [190, 0, 199, 4]
# In milliseconds. Only a failing test waits this long, and a busy machine must not fail one.
PATIENCE = 90_000
expect.set_options(timeout=PATIENCE)


def write_recall_inputs():
    """With every proposal, `b` is worst; with the best two, `a` is."""
    objects = {
        "a": [("dog", 1, 1, 100, 100), ("cat", 151, 51, 160, 60)],
        "b": [("dog", 1, 1, 100, 100)],
        "twins": [("cat", 1, 1, 50, 50), ("cat", 1, 1, 50, 40), ("dog", 90, 11, 21, 60)],
        "unseen": [("dog", 1, 1, 100, 100)],
    }
    labelled_folder("data", objects)
    a = [[0, 0, 99, 79], FILLER, [150, 50, 159, 59], *[FILLER] * 1997]
    lines = [
        proposal_line("a", a, [0.9, 0.7, 0.004, *[0.001] * 1997]),
        proposal_line("b", [[0, 0, 99, 48.7]]),
        proposal_line("twins", [[0, 0, 49, 49], [0, 0, 49, 23]]),
    ]
    write_lines("proposals.jsonl", lines)


def write_coco():
    names = {7: "004543.jpg", 8: f"{CAFE}.jpg", 9: f"{MARKUP}.jpg", 97: "gone.jpg"}
    for name in list(names.values())[1:3]:
        write_image(f"coco/{name}")
    # Turned by its EXIF data, and too large for a picture. Upright, its top right quarter is white.
    stored, exif = np.zeros((2000, 1000), np.uint8), Image.Exif()
    stored[:1000, :500], exif[0x0112] = 255, 6
    Image.fromarray(stored).save("coco/004543.jpg", exif=exif)
    sizes = {7: (2000, 1000)}
    images = [
        dict(zip(("id", "file_name", "width", "height"), (id, name, *sizes.get(id, (200, 100))), strict=True))
        for id, name in names.items()
    ]
    boxes = {1: (7, [1500, 200, 40, 40]), 41: (8, [60, 20, -30, 40]), 3: (9, [20, 40, 90, 50]), 4: (97, [1, 1, 50, 50])}
    images += [{"id": 51}, {"id": 52}]
    boxes[5] = (1000, [1, 1, 50, 50])
    annotations = [{"id": id, "image_id": image, "category_id": 1, "bbox": box} for id, (image, box) in boxes.items()]
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "</script><b>猫"}]}
    write_text("coco/labels.json", json.dumps(content))


@pytest.fixture(scope="module")
def galleries(tmp_path_factory):
    """Each has been moved, and its inputs deleted."""
    home = tmp_path_factory.mktemp("galleries")
    with chdir(tmp_path_factory.mktemp("inputs")):
        write_recall_inputs()
        write_coco()
        run("visualize", "--gt", "data", "-o", "recall")
        run("visualize", "--gt", "data", "--limit", 1, "--min-score", 0.004, "-o", "worst")
        labelled_folder("hard", {"h": [("dog", 11, 11, 100, 90, 1)]})
        write_lines("h.jsonl", [proposal_line("h", [[20, 10, 99, 89], [60, 10, 150, 89]], folder="hard")])
        small = ["--set", "TRAIN.SCALES=100", "--no-shuffle"]
        run("minibatch", "hard", "--mode", "roi", "--proposals", "h.jsonl", "-o", "rois", *small)
        run("minibatch", "hard", "--count", 1, "-o", "bare", *small)
        Path("bare/manifest.json").unlink()
        anchors = ["--anchor-targets", "--dtype", "uint8", "--set", "TRAIN.RPN_BATCHSIZE=16"]
        run("minibatch", labelled_folder("one", {"o": [("dog", 11, 11, 100, 90)]}), "-o", "anchors", *anchors)
        labelled_folder("drone", {HASHED: [("car", 11, 11, 20, 20), ("car", 101, 11, 140, 50)]})
        lines = [proposal_line(HASHED, [[0, 0, 89, 99], [100, 10, 139, 19]], folder="drone")]
        run("visualize", write_lines("drone.jsonl", lines), "--gt", "drone", "-o", "far")
        many = [proposal_line("a", [FILLER]) | {"id": f"{index:03d}"} for index in range(100)]
        write_lines("many.jsonl", many)
        write_gallery(["proposals.jsonl", "coco/labels.json", "rois", "bare", "anchors", "many.jsonl"], "tabs")
        for name in ("recall", "worst", "far", "tabs"):
            shutil.move(name, home / f"{name} #1")
        for name in ("data", "coco"):
            shutil.rmtree(name)
    return lambda name: (home / f"{name} #1/index.html").as_uri()


@pytest.fixture(scope="module")
def one_page(require):
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    path = require(next(found, None), "Chromium is not on the PATH")
    with sync_playwright() as playwright:
        # Without a GPU, Chromium would imitate one, slowly.
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        page, problems = browser.new_page(has_touch=True), []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("requestfailed", lambda request: "ABORTED" in request.failure or problems.append(request.url))
        page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
        yield page, problems


@pytest.fixture
def show(one_page, galleries):
    """Opens a gallery. An error in a script, or a request for anything but its own files, fails the test."""
    page, problems = one_page

    def open_gallery(name, address="", size=DESKTOP):
        page.goto("about:blank")
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.goto(f"{galleries(name)}#{address}")
        expect(page.locator("#name")).not_to_be_empty()
        return page

    problems.clear()
    yield open_gallery
    assert problems == []


def drawn(page, layer):
    return expect(page.locator(f"#large [data-layer={layer}]"))


def cards(page):
    return expect(page.locator(".card span"))


def named(page, name):
    expect(page.locator("#name")).to_have_text(re.compile(rf"^{re.escape(name)}( ·|$)"))


def box_of(page, selector):
    box = page.locator(selector).first.evaluate("element => element.getBoundingClientRect().toJSON()")
    return np.array([box["left"], box["top"], box["right"], box["bottom"]])


def overlap(first, second):
    return (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]) > 1).all()


def test_the_address_keeps_the_view(show):
    page = show("tabs")
    page.get_by_role("button", name="many.jsonl").click()
    page.locator("#search").fill("09")
    page.locator(".card").nth(3).click()
    page.locator("#score").fill("0.25")
    page.locator("[name=labels]").uncheck()
    page.locator("#zoom-in").click()
    zoom = page.locator("#zoom-value").inner_text()
    page.reload()
    named(page, "092")
    expect(page.locator("#search")).to_have_value("09")
    expect(page.locator("#score")).to_have_value("0.25")
    expect(page.locator("[name=labels]")).not_to_be_checked()
    expect(page.locator("#zoom-value")).to_have_text(zoom)
    page.keyboard.press("ArrowRight")
    named(page, "093")
    for name in ("092", "009", "000", "a"):
        page.go_back()
        named(page, name)
    page.go_forward()
    named(page, "000")


def test_a_senseless_address_gives_the_first_view(show):
    page = show("recall", "tab=x&image=y&top=-z&score=NaN&order=constructor&zoom=1+2")
    named(page, "b")
    expect(page.locator("#top")).to_have_value("2000")


def test_findings_say_what_to_mend(show):
    page = show("tabs", "tab=labels.json&image=97")
    expect(page.locator("#facts .error")).to_contain_text(re.compile(r"coco/gone\.jpg: .* missing.*labels\.json"))
    expect(page.locator("#notes details", has_text="2 errors belong to no image").locator("li")).to_contain_text(
        ["id 51", "id 52"]
    )
    expect(page.locator("#notes")).to_contain_text("images that the file does not list, passed over: 1")
    page.locator(".card", has_text="inverted box").click()
    expect(page.locator("#facts .error")).to_contain_text(re.compile(r"labels\.json.*41.*\[60, 20, -30, 40\]"))
    error, count = (page.locator(f"#facts {which}").first for which in (".error span b", ".note.info"))
    for style in ("color", "fontSize", "fontWeight"):
        read = f"element => getComputedStyle(element).{style}"
        assert error.evaluate(read) != count.evaluate(read)


def test_matches_misses_and_order_follow_the_sliders(show):
    page = show("recall", "image=a")
    expect(page.locator("#top")).to_have_value("2000")
    cards(page).to_have_text(["b", "twins", "a", "unseen"])
    drawn(page, "miss").to_have_count(0)
    expect(page.locator(".figure").first).to_have_text("All objects 66.7% 4/6")
    for field, value, back in (("#top", "2", "3"), ("#score", "0.0041", "0.004")):
        page.locator(field).fill(value)
        cards(page).to_have_text(["a", "b", "twins", "unseen"])
        expect(page.locator("#facts b")).to_have_text(["MISSED cat IoU 0.00", "dog IoU 0.80"])
        expect(page.locator("#name")).to_have_text("a · 1 missed, worst IoU 0.00")
        expect(page.locator(".figure").first).to_have_text("All objects 50.0% 3/6")
        drawn(page, "match").to_have_count(1)
        page.locator(field).fill(back)
        expect(page.locator("#facts b")).to_have_text(["dog IoU 0.80", "cat IoU 1.00"])


def test_numbers_are_those_of_recall(show):
    page = show("recall", "image=twins")
    # Both cats fit the first proposal best, but it counts for only one.
    expect(page.locator("#facts .truth")).to_have_text(
        ["cat IoU 0.60 · best: rank 2, score 0.800", "cat IoU 1.00 · best: rank 1, score 0.900"]
    )
    page = show("worst")
    expect(page.locator("#score")).to_have_value("0.004")
    expect(page.locator("#large .label")).to_have_text(["MISSED dog IoU 0.497"])
    expect(page.locator(".card small")).to_have_text(["1 missed, worst IoU 0.497"])
    expect(page.locator(".figure").first).to_have_text("All objects 66.7% 4/6")
    page.locator(".figure", has_text="dog").click()
    expect(page.locator("#count")).to_have_text(
        "Showing 1 of 4 images (the worst; --limit shows more), 1 of the 2 with dog misses"
    )


def test_each_recall_figure_lists_its_misses(show):
    page = show("recall", "top=2")
    figures = ["All objects 50.0% 3/6", "small 0.0% 0/1", "medium 100.0% 2/2", "large 33.3% 1/3"]
    expect(page.locator(".figure")).to_have_text([*figures, "dog 33.3% 1/3", "cat 66.7% 2/3"])
    for figure, names in (("small", ["a"]), ("dog", ["b", "unseen"]), ("medium", []), ("cat", ["a"])):
        page.locator(".figure", has_text=figure).click()
        cards(page).to_have_text(names)
    page.locator(".figure", has_text="cat").click()
    cards(page).to_have_count(4)


def test_warnings_are_on_the_page(show):
    page = show("recall", "image=unseen")
    notes = page.locator("#notes .warning")
    expect(notes).to_contain_text([re.compile("no proposals for 1 image.*unseen"), re.compile("1 bad annot.*twins")])
    expect(page.locator("#name")).to_have_text("unseen · never proposed on")
    page.locator(".card", has_text="1 annotation left out").click()
    drawn(page, "error").to_have_count(1)
    expect(show("tabs", "tab=bare").locator("#notes .warning")).to_contain_text("has no manifest.json")


def test_zoom_reaches_the_images_own_pixels(show):
    page = show("tabs", "tab=labels.json&image=7")
    photo = page.locator("#photo image").last.get_attribute("href")
    size = "href => new Promise(done => Object.assign(new Image(), {src: href}).onload = ({target}) => done([target.width, target.height]))"  # noqa: E501
    assert page.evaluate(size, photo) == [2000, 1000]
    page.locator("#facts button").click()
    stage, mark = box_of(page, "#stage"), box_of(page, "#large .mark")
    assert mark[2] - mark[0] > 150
    assert mark[:2] + mark[2:] == pytest.approx(stage[:2] + stage[2:], abs=3)
    page.keyboard.press("1")
    mark = box_of(page, "#large .mark")
    assert mark[2:] - mark[:2] == pytest.approx([40, 40], abs=2.1)
    page.mouse.move(*mark[:2])
    page.mouse.down()
    page.mouse.move(*(mark[:2] + 50))
    page.mouse.up()
    assert box_of(page, "#large .mark")[0] == pytest.approx(mark[0] + 50, abs=1)
    page.mouse.wheel(0, -150)
    expect(page.locator("#zoom-value")).to_have_text("160%")
    assert box_of(page, "#large .mark")[0] == pytest.approx(mark[0] + 50, abs=2)
    page.keyboard.press("0")
    expect(page.locator("#zoom-value")).to_be_empty()


def test_labels_leave_a_small_miss_in_view_and_switch_off(show):
    page = show("recall", "image=a&top=2&hide=")
    expect(page.locator("#large .label").first).to_have_text("MISSED cat IoU 0.00")
    missed = box_of(page, "#large [data-layer=miss]") + np.array([2, 2, -2, -2])
    labels = [box_of(page, f"#large .label:nth-child({number})") for number in (1, 2)]
    assert not any(overlap(label, missed) for label in labels)
    page.keyboard.press("l")
    expect(page.locator("#large .label")).to_have_count(0)


def test_a_proposal_far_larger_than_its_object_is_named_but_not_drawn(show):
    page = show("far")
    expect(page.locator("#facts .miss")).to_contain_text(["IoU 0.01 · best: rank 1", "IoU 0.25 · best: rank 2"])
    drawn(page, "match").to_have_count(1)


def test_search_finds_files(show):
    page = show("tabs", "tab=labels.json")
    for wanted, found in (("004543.JPG", ["7"]), ("café", ["8"]), ("cafe", ["8"]), ("zz", []), ("coco/gone", ["97"])):
        page.keyboard.press("/")
        page.keyboard.insert_text(wanted)
        cards(page).to_have_text(found)
        page.keyboard.press("Escape")
        expect(page.locator("#search")).to_have_value("")
        cards(page).to_have_count(4)
    # What was last found stays in view.
    named(page, "97")


def test_names_stay_text(show):
    page = show("tabs", "tab=labels.json&image=9")
    expect(page.locator("#name")).to_have_text(f"9 · {MARKUP}.jpg")
    expect(page.locator("#large .label")).to_have_text(["</script><b>猫"])
    assert page.locator("img, b b, .label b").count() == 0


def test_top_can_be_set_to_three_with_a_mouse(show):
    page = show("tabs")
    drawn(page, "proposal").to_have_count(10)
    left, top, right, bottom = box_of(page, "#top-slider")
    page.mouse.click(left + 8 + (right - left - 16) * 2 / 27, (top + bottom) / 2)
    expect(page.locator("#top")).to_have_value("3")
    drawn(page, "proposal").to_have_count(3)
    page.locator("#large [data-layer=proposal]").first.hover(force=True)
    expect(page.locator("#tooltip")).to_have_text("rank 3, score 0.004 x1 y1 x2 y2: 150.0, 50.0, 159.0, 59.0")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#top")).to_have_value("4")
    page.keyboard.press("/")
    expect(page.locator("#search")).to_be_focused()
    # 0.7 is a little less as a float32.
    page.locator("#score").fill("0.7")
    drawn(page, "proposal").to_have_count(2)


@pytest.mark.parametrize("size", [UPRIGHT, ON_ITS_SIDE])
def test_phones_keep_the_picture_the_text_and_the_place(show, size):
    page, screen = show("tabs", "tab=many.jsonl", size), np.array([0, 0, *size])
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
    facts = box_of(page, "#facts")
    assert facts[3] - facts[1] > 60
    card = page.locator(".card").nth(30)
    card.evaluate("card => card.scrollIntoView({block: 'nearest', inline: 'center'})")
    page.locator("#grid").evaluate("grid => grid.scrollBy(0, 20)")
    before = card.bounding_box()
    card.tap()
    named(page, "030")
    assert card.bounding_box() == before
    assert overlap(box_of(page, "#stage"), screen)
    page.locator("#next-page").tap()
    named(page, "048")
    assert overlap(box_of(page, ".card"), box_of(page, "#grid"))
    assert all(overlap(box_of(page, selector), screen) for selector in (".card", "#name", "#stage"))


def test_a_phone_on_its_side_shows_recall_and_the_whole_picture(show):
    page = show("far", size=ON_ITS_SIDE)
    for selector in (".figure", "#stage", "#facts li", "#layers"):
        expect(page.locator(selector).first).to_be_in_viewport(ratio=1)


def test_two_fingers_zoom(show):
    page = show("recall", size=UPRIGHT)
    before, session = box_of(page, "#large .mark"), page.context.new_cdp_session(page)
    x, y = (before[:2] + before[2:]) / 2
    for kind, apart in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90)):
        fingers = [{"x": x - apart, "y": y}, {"x": x + apart, "y": y}]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    after = box_of(page, "#large .mark")
    assert after[2] - after[0] == pytest.approx(3 * (before[2] - before[0]), rel=0.05)


def test_targets_lie_under_hard_boxes_and_leave_them_the_pointer(show):
    page = show("tabs", "tab=rois")
    expect(page.locator("#facts")).to_contain_text("2 foreground, 1 background")
    layers = page.locator("#large .mark").evaluate_all("marks => marks.map(mark => mark.dataset.layer)")
    assert layers == ["background", "foreground", "foreground", "target", "target", "hard"]
    left, top, _, bottom = box_of(page, "#large [data-layer=hard]")
    page.mouse.move(left + 2, (top + bottom) / 2)
    expect(page.locator("#tooltip")).to_contain_text("hard: dog")
    page.locator("[name=target]").uncheck()
    drawn(page, "target").to_have_count(0)


def test_anchors_have_switches_and_names(show):
    page = show("tabs", "tab=anchors")
    expect(page.locator("#large [data-layer$=tive]")).to_have_count(16)
    page.locator("[name=negative]").uncheck()
    drawn(page, "negative").to_have_count(0)
    page.locator("[name=truth]").uncheck()
    left, top, _, bottom = box_of(page, "#large [data-layer=positive]")
    page.mouse.move(left + 1, (top + bottom) / 2)
    expect(page.locator("#tooltip")).to_have_text(re.compile(r"positive anchors\s+\d+ x \d+, overlap 0\.[5-9]"))


def test_thumbnails_show_all_their_text(show):
    page = show("tabs", "tab=labels.json")
    cut = "texts => texts.filter(text => text.scrollWidth > text.clientWidth).length"
    assert page.locator(".card > :not(svg)").evaluate_all(cut) == 0
    expect(page.locator(".card em")).to_contain_text([f"{MARKUP}.jpg"])
    page = show("far", "search=89abcdef0123")
    cards(page).to_have_text(["frame_12.rf.012345…cdef"])
    expect(page.locator("#facts .file")).to_contain_text(f"{HASHED}.jpg")


def test_a_long_list_loads_only_the_scenes_in_view(show):
    page = show("tabs", "tab=many.jsonl")
    first, last = page.locator(".card").first, page.locator(".card").last
    expect(first.locator(".mark")).to_have_count(1)
    assert page.evaluate("contents.size") < 24
    last.scroll_into_view_if_needed()
    expect(last.locator(".mark")).to_have_count(1)
    # A card that was out of view catches up with the switches.
    page.locator("[name=proposal]").uncheck()
    first.scroll_into_view_if_needed()
    expect(first.locator(".mark")).to_have_count(0)
    page.keyboard.press("End")
    cards(page).to_have_text(["096", "097", "098", "099"])
