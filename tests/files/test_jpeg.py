import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from frcnn_tools.errors import ImageError
from frcnn_tools.files.images import read_image, read_reduced, verify_image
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


def read(data):
    Path("a.jpg").write_bytes(data)
    return read_image("a.jpg")


def before_scan(data, extra):
    return data.replace(b"\xff\xda", extra + b"\xff\xda", 1)


DAMAGE = {
    "a part missing": lambda data, at: data[:at] + data[at + 3000 :],
    "a zeroed block": lambda data, at: data[:at] + bytes(4096) + data[at + 4096 :],
    "a zeroed tail": lambda data, at: data[:at].ljust(len(data), b"\0"),
    "a zeroed tail before the end marker": lambda data, at: data[:at].ljust(len(data) - 2, b"\0") + data[-2:],
    "cut short behind a harmless fault": lambda data, at: before_scan(data[:at], b"junk") + data[-2:],
}


@pytest.mark.parametrize("options", [{"progressive": False}, {"progressive": False, "optimize": True}, {}], ids=str)
@pytest.mark.parametrize("damage", DAMAGE)
def test_lost_picture_data_is_refused_quietly(photos, damage, options, capfd):
    for photo in photos:
        data = jpeg(photo, **options)
        # A progressive file's later scans only refine the picture, and any bits there can be valid.
        for share in (0.3, 0.7) if options else (0.05,):
            with pytest.raises(ImageError, match=r"a\.jpg: cannot be decoded"):
                read(DAMAGE[damage](data, int(share * len(data))))
            with pytest.raises(ImageError, match=r"a\.jpg: cannot be decoded"):
                verify_image("a.jpg")
    assert capfd.readouterr().err == ""


HARMLESS = {
    "stray bytes at the end": lambda data: data[:-2] + bytes(range(40)) + data[-2:],
    "padding at the end": lambda data: data[:-2] + bytes(5000) + data[-2:],
    "stray bytes in the header": lambda data: before_scan(data, bytes(range(200))),
    "a trailer": lambda data: data + bytes(5000),
    "an unknown JFIF version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\7", 1),
}


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("fault", HARMLESS)
def test_harmless_faults_change_nothing(photos, fault, progressive, capfd):
    data = jpeg(photos[1], progressive=progressive)
    assert np.array_equal(read(data), read(HARMLESS[fault](data)))
    verify_image("a.jpg")
    assert capfd.readouterr().err == ""


def test_a_missing_end_marker_and_a_blank_scan_header_lose_nothing(photos):
    data = jpeg(photos[1], progressive=False)
    assert np.array_equal(read(data[:-2]), read(data))
    assert np.array_equal(read(data.replace(b"\x03\x11\x00\x3f\x00", b"\x03\x11\0\0\0", 1)), read(data))


def test_a_flat_picture_is_no_hole():
    Image.new("RGB", (800, 800), "white").save("flat.png")
    data = jpeg("flat.png", progressive=False, optimize=True)
    assert bytes(1000) in data
    assert (read(data) == 255).all()


def test_rare_subsampling():
    # Every block of a mid-grey picture has the same code, so its header can claim any layout.
    Image.new("RGB", (48, 16), (128, 128, 128)).save("flat.png")
    data = jpeg("flat.png", progressive=False, optimize=True, subsampling="4:2:0")
    assert (read(data.replace(b"\x03\x01\x22\x00", b"\x03\x01\x32\x00", 1)) == 128).all()
