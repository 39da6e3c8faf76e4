import numpy as np
import pytest
from PIL import Image

from frcnn_tools import FrcnnError, Proposals, read_image
from frcnn_tools.visualize.draw import draw_marks
from frcnn_tools.visualize.fonts import font_for
from frcnn_tools.visualize.lettering import lettered
from frcnn_tools.visualize.marks import Mark
from frcnn_tools.visualize.notebook import draw_boxes
from helpers import write_image

BLUE = [0x56, 0xB4, 0xE9]
WHITE = (255, 255, 255)
BOX = [20, 30, 119, 79]


def is_drawn(image, box):
    return np.asarray(image)[box[3], (box[0] + box[2]) // 2].tolist() == BLUE


def test_every_form_of_image_and_boxes_gives_the_same_picture():
    path = write_image("a.png")
    pixels = read_image(path)
    wanted = draw_boxes(path, np.array([BOX]))
    assert (wanted.size, is_drawn(wanted, BOX)) == ((200, 100), True)
    assert wanted._repr_png_().startswith(b"\x89PNG")
    assert np.array_equal(np.asarray(wanted)[90:], pixels[90:, :, ::-1])
    for image in (str(path), pixels, Image.open(path).convert("RGBA")):
        for boxes in ([BOX], BOX, (tuple(BOX), tuple(BOX)), Proposals(np.array([BOX]), None)):
            assert draw_boxes(image, boxes).tobytes() == wanted.tobytes()
    assert np.array_equal(pixels, read_image(path))
    assert np.array_equal(draw_boxes(pixels, []), pixels[..., ::-1])


def test_the_best_proposals_are_drawn():
    boxes = [[20 * index, 40, 20 * index + 14, 60] for index in range(12)]
    proposals, ground = Proposals(np.array(boxes), np.linspace(0.5, 0.9, 12)), np.zeros((100, 250), np.uint8)
    for top, drawn in ((None, 10), (3, 3)):
        image = draw_boxes(ground, proposals, top=top)
        assert [is_drawn(image, box) for box in boxes] == [False] * (12 - drawn) + [True] * drawn


@pytest.mark.parametrize(
    "arguments",
    [
        ("missing.png", [BOX]),
        (None, [BOX]),
        ("a.png", [[0, *BOX]]),
        ("a.png", [[9, 9, 1, 1]]),
        ("a.png", "boxes"),
        ("a.png", None),
        ("a.png", ([BOX], [0.1, 0.2])),
        ("a.png", [BOX], ["two", "labels"]),
    ],
    ids=str,
)
def test_bad_input(arguments):
    write_image("a.png")
    with pytest.raises(FrcnnError):
        draw_boxes(*arguments)


@pytest.mark.parametrize("letters", ["猫狗车", "ねコﾈ", "고양이", "éßЖ"])
def test_each_letter_has_a_glyph_of_its_own(letters, require):
    """A font draws the same sign for every letter that it lacks."""
    require(font_for("猫"), "no font has Chinese letters: apt install fonts-wqy-microhei")
    drawn = [lettered(letter, WHITE, 17) for letter in letters]
    assert len({pixels.tobytes() for pixels in drawn}) == 3
    assert max(pixels.shape[1] for pixels in drawn) < 20


def test_a_letter_that_no_font_has_is_drawn_as_its_code_point():
    assert np.array_equal(lettered("é\U000c1234 0.5", WHITE, 17), lettered("éU+C1234 0.5", WHITE, 17))


def test_the_worst_miss_is_labelled_first_and_no_label_covers_a_miss():
    # There is room for two labels: above these boxes, and below them.
    canvas, box = np.zeros((60, 100, 3), np.uint8), [40, 22, 55, 37]
    marks = [
        Mark("truth", box, "a found object"),
        *(Mark("miss", box, "a missed object", order=iou) for iou in (0.4, 0.1, 0.2)),
    ]
    draw_marks(canvas, (100, 60), marks)
    assert [mark.spot and mark.spot.box_y for mark in marks] == [None, None, 0, 1]
    assert not canvas[26:34, 44:52].any()
