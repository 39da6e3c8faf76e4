import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from frcnn_tools.errors import ImageError
from frcnn_tools.files.images import read_reduced
from frcnn_tools.files.jpeg import without_detail
from helpers import labelled_folder, run, write_image


def jpeg(photo, mode="RGB", **options):
    stream = io.BytesIO()
    Image.open(photo).convert(mode).save(stream, "JPEG", quality=92, **{"progressive": True, **options})
    return stream.getvalue()


@pytest.mark.parametrize(
    "options",
    [
        {"subsampling": "4:2:0"},
        {"subsampling": "4:2:2"},
        {"subsampling": "4:4:4"},
        {"mode": "L"},
        {"mode": "CMYK"},
        {"restart_marker_rows": 1},
        # As a thumbnail would, this holds markers that are not the picture's own.
        {"comment": b"\xff\xd8\xff\xda\0\x08\1\1\0\6\x3f\0\xff\xd9"},
    ],
    ids=str,
)
def test_an_eighth_has_the_same_pixels_from_less_data(photos, options, capfd):
    for photo in photos:
        Path("a.jpg").write_bytes(data := jpeg(photo, **options) + b"a trailer")
        expected = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_REDUCED_COLOR_8)
        assert np.array_equal(read_reduced("a.jpg", False, lambda *_: 1 / 8)[0], expected)
        assert len(without_detail(data)) < 0.7 * len(data)
    assert capfd.readouterr().err == ""


def test_other_jpegs_are_left_alone(photos):
    data = jpeg(photos[0], progressive=False)
    assert without_detail(data) is data


def test_a_file_cut_short_in_any_scan_is_refused(photos):
    data = jpeg(photos[1])
    for length in range(1000, len(data), 499):
        Path("a.jpg").write_bytes(data[:length])
        with pytest.raises(ImageError, match="truncated"):
            read_reduced("a.jpg", False, lambda *_: 1 / 8)


def test_check_reads_the_detail_too():
    labelled_folder("data", {"a": [("dog", 11, 21, 60, 70)]})
    data = bytearray(jpeg(write_image("a.png")))
    data[data.rindex(b"\xff\xda") + 8] = 99  # A block has 64 coefficients.
    Path("data/a.jpg").write_bytes(data)
    assert "cannot be decoded" in run("check", "data", status=1).output
