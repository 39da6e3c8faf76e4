import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from frcnn_tools.errors import ImageError
from frcnn_tools.files.images import original_scale, read_header, read_image, read_reduced, resize_by
from helpers import noise, write_image


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_agrees_with_pillow(orientation, suffix):
    path = write_image(f"a.{suffix}", orientation=orientation)
    expected = np.array(ImageOps.exif_transpose(Image.open(path)))[..., ::-1]
    assert np.abs(read_image(path).astype(int) - expected).mean() < 2
    assert read_header(path)[:2] == expected.shape[1::-1]
    assert read_image(path, ignore_exif=True).shape == (100, 200, 3)


def test_a_turned_tiff_has_one_size():
    path = write_image("a.tif", orientation=6)
    assert read_header(path)[:2] == read_image(path).shape[1::-1] == (100, 200)


@pytest.mark.parametrize(
    ("mode", "format"), [("L", "PNG"), ("P", "PNG"), ("RGBA", "PNG"), ("CMYK", "JPEG"), ("RGB", "PNG")]
)
def test_any_colour_mode_under_any_name(mode, format):
    image = Image.fromarray(noise(64, 48)).convert(mode)
    image.save("a.jpg", format, quality=100)
    assert np.abs(read_image("a.jpg")[..., ::-1].astype(int) - np.array(image.convert("RGB"))).mean() < 2


def test_sixteen_bits_are_scaled():
    Image.fromarray(np.full((4, 4), 0x8000, np.uint16)).save("a.png")
    assert (read_image("a.png") == 128).all()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp"])
@pytest.mark.parametrize("scale", [1, 0])
def test_truncated_files_are_refused(suffix, scale):
    path = write_image(f"a.{suffix}", 400, 300)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ImageError, match=rf"a\.{suffix}: cannot be decoded"):
        read_reduced(path, False, lambda *_: scale)


def test_libpng_has_nothing_to_say(capfd):
    Image.fromarray(pixels := noise(400, 300)).save("a.png", icc_profile=bytes(200))
    assert np.array_equal(read_image("a.png"), pixels[..., ::-1])
    data = Path("a.png").read_bytes()
    for damaged in (data[:9000] + bytes(99) + data[9099:], data[:9000].ljust(len(data), b"\0"), data[:9000]):
        Path("a.png").write_bytes(damaged)
        with pytest.raises(ImageError, match=r"a\.png: cannot be decoded"):
            read_image("a.png")
    assert capfd.readouterr().err == ""


def test_too_many_pixels_are_refused_from_the_header():
    data = bytearray(write_image("a.png").read_bytes())
    data[16:24] = struct.pack(">II", 30_000, 30_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("a.png").write_bytes(data)
    with pytest.raises(ImageError, match="30000 x 30000 is over the limit"):
        read_image("a.png")


def test_a_reduced_decode_is_never_smaller_than_asked():
    pixels, header = read_reduced(write_image("a.jpg", 1600, 800, orientation=6), False, lambda *_: 0.2)
    assert (pixels.shape, header[:2]) == ((400, 200, 3), (800, 1600))


def test_scale():
    assert original_scale(500, 375, 600, 1000) == 1.6
    assert original_scale(1242, 375, 600, 1000) == 1000 / 1242
    assert resize_by(noise(2000, 3), 0.1).shape == (1, 200, 3)
