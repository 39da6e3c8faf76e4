import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from frcnn_tools.errors import ImageError
from frcnn_tools.files.images import as_bgr, read_header, read_image
from helpers import noise, write_image

BGR = cv2.normalize(noise(120, 80), None, 1, 254, cv2.NORM_MINMAX)
RGB, GREY = BGR[..., ::-1], cv2.normalize(BGR[..., 1], None, 1, 254, cv2.NORM_MINMAX)
ALPHA = np.repeat(np.uint8([0, 128, 255]), 40)[None].repeat(80, 0)


def assert_close(found, wanted, levels=2):
    assert found.dtype == np.uint8 and found.shape == (*wanted.shape[:2], 3)
    assert np.abs(found - np.atleast_3d(wanted).astype(float)).max() <= levels


def over_white(colour):
    return np.atleast_3d(colour) * (ALPHA[..., None] / 255) + 255 - ALPHA[..., None]


@pytest.mark.parametrize("suffix", ["png", "tif", "jp2"])
@pytest.mark.parametrize("picture", [GREY, BGR], ids=["grey", "colour"])
@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (4, 0), (16, 0), (64, 0), (2, 7400), (3, 29_000)])
def test_part_of_sixteen_bits_is_stretched(gain, offset, picture, suffix):
    cv2.imwrite(
        f"a.{suffix}", picture.astype(np.uint16) * gain + offset, [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000]
    )
    assert_close(read_image(f"a.{suffix}"), picture, 3)


def test_a_sixteen_bit_photo_keeps_its_tones():
    dull, dark = BGR // 2 + 40, BGR // 8
    assert np.array_equal(as_bgr(dull.astype(np.uint16) * 256 + 200), dull)
    assert np.array_equal(as_bgr(dark.astype(np.uint16) * 257), dark)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("gain", "offset"), [(1 / 255, 0), (1, 0), (0.1, -12), (4, 1000)])
def test_floats(gain, offset, dtype):
    tifffile.imwrite("a.tif", (RGB.astype(float) * gain + offset).astype(dtype), photometric="rgb")
    assert_close(read_image("a.tif"), BGR)


@pytest.mark.parametrize(
    ("dtype", "value", "rows"),
    [("u2", 60_000, 0), ("u2", 65_535, 20), ("u2", 0, 20), ("i2", -32_768, 20), ("f4", np.nan, 20), ("f4", -3e38, 20)],
)
def test_hot_pixels_and_missing_data_do_not_flatten_the_rest(dtype, value, rows):
    values = np.vstack([GREY, GREY]).astype(dtype) * 2 + 7400
    values[:rows] = values[0, :3] = value
    assert_close(as_bgr(values)[80:], GREY)


@pytest.mark.parametrize(
    ("values", "options", "wanted"),
    [
        (RGB.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}, BGR),
        (np.dstack([RGB, GREY, GREY]), {"photometric": "minisblack", "planarconfig": "contig"}, BGR),
        (np.dstack([RGB, ALPHA]), {"photometric": "rgb", "extrasamples": ["unspecified"]}, BGR),
        (np.dstack([RGB, ALPHA]), {"photometric": "rgb", "extrasamples": ["unassalpha"]}, over_white(BGR)),
        (np.dstack([GREY, ALPHA]), {"photometric": "minisblack", "extrasamples": ["unassalpha"]}, over_white(GREY)),
        (~GREY, {"photometric": "miniswhite"}, GREY),
    ],
    ids=["planes", "five bands", "infrared", "alpha", "grey and alpha", "white is zero"],
)
@pytest.mark.parametrize("gain", [np.uint8(1), np.uint16(257)])
def test_tiff_layouts(values, options, wanted, gain):
    tifffile.imwrite("a.tif", values * gain, extratags=[(274, "H", 1, 6)], **options)
    assert read_header("a.tif")[:2] == (80, 120)
    assert_close(read_image("a.tif"), np.rot90(wanted, -1))


@pytest.mark.parametrize("suffix", ["png", "webp", "jp2"])
def test_alpha_is_laid_over_white(suffix):
    Image.fromarray(np.dstack([RGB, ALPHA])).save(f"a.{suffix}", lossless=True)
    assert_close(read_image(f"a.{suffix}"), over_white(BGR))


@pytest.mark.parametrize(("mode", "suffix"), [("P", "png"), ("P", "gif"), ("L", "png")])
def test_a_transparent_colour_is_white(mode, suffix):
    drawing = Image.new(mode, (8, 8), 0)
    if mode == "P":
        drawing.putpalette([0, 0, 0, 1, 1, 1])
    drawing.putpixel((2, 3), 1)
    drawing.save(f"a.{suffix}", transparency=0)
    wanted = np.full((8, 8), 255)
    wanted[3, 2] = 1
    assert_close(read_image(f"a.{suffix}"), wanted, 0)


def test_avif_is_read_and_turned():
    path = write_image("a.avif", orientation=6)
    assert read_header(path)[:2] == (100, 200)
    assert np.abs(read_image(path) - np.rot90(noise(200, 100), -1).astype(int)).mean() < 4


def test_heic_is_read_through_its_extra(monkeypatch):
    # 64 x 48, red on the left and blue on the right, stored with a quarter turn to the right.
    path = Path(__file__).with_name("turned.heic")
    pixels = read_image(path)
    assert read_header(path)[:2] == pixels.shape[1::-1] == (48, 64)
    assert np.abs(pixels[[5, -5], 20] - np.array([[0, 0, 255], [255, 0, 0]])).max() < 8
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"turned\.heic: .*pip install pillow-heif"):
        read_image(path)


@pytest.mark.parametrize("suffix", ["tif", "gif", "webp", "png"])
def test_frames_are_counted(suffix):
    frames = [Image.fromarray(noise(32, 32, seed)) for seed in range(3)]
    frames[0].save(f"a.{suffix}", save_all=True, append_images=frames[1:])
    frames[0].save(f"b.{suffix}")
    assert (read_header(f"a.{suffix}").frames, read_header(f"b.{suffix}").frames) == (3, 1)


@pytest.mark.parametrize("suffix", ["tif", "gif", "avif", "jp2"])
def test_a_file_cut_anywhere_is_an_image_error(suffix):
    data = write_image(f"a.{suffix}", 40, 30).read_bytes()
    for length in [*range(0, 300, 7), len(data) // 2]:
        Path("b").write_bytes(data[:length])
        with pytest.raises(ImageError):
            read_image("b")


def test_images_in_memory_follow_the_same_rules():
    assert np.shares_memory(as_bgr(BGR), BGR)
    assert_close(as_bgr(GREY), GREY, 0)
    assert_close(as_bgr(BGR.astype(np.int64)), BGR, 0)
    assert_close(as_bgr(np.dstack([BGR, ALPHA])), over_white(BGR))
    assert_close(as_bgr(np.dstack([BGR, 0 * ALPHA])), BGR, 0)
    assert_close(as_bgr(Image.fromarray(RGB)), BGR, 0)
    assert_close(as_bgr(Image.fromarray(GREY.astype(np.uint16) * 16)), GREY)
    path = write_image("a.png", orientation=6)
    assert np.array_equal(as_bgr(Image.open(path)), read_image(path))


@pytest.mark.parametrize("bad", [None, [[1]], np.zeros((3, 9, 9)), np.zeros((0, 4)), np.zeros(5), np.full((2, 2), "a")])
def test_what_is_no_image_is_refused(bad):
    with pytest.raises(ImageError, match="expected"):
        as_bgr(bad)
