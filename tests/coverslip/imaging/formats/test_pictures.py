"""Single pictures, the codecs of TIFF, and colour profiles."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from coverslip.imaging.conversion import pyramid_writer
from tests.support.conversions import converted, difference, letter_f, noise, values, whole
from tests.support.helpers import SHARED
from tests.support.scans import DESCRIPTION, save_svs

# The synthetic letter F, stored on its side with the instruction to turn it, as a phone does.
HEIC = Path(__file__).with_name("turned-letter.heic")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.bmp", {}),
        ("a.jfif", {"format": "JPEG", "quality": 100, "subsampling": 0}),
        ("a.jp2", {}),
        ("a.j2k", {}),
        ("a.webp", {"lossless": True}),
        ("a.jpg", {"format": "BMP"}),
        ("no suffix", {"format": "PNG"}),
    ],
)
def test_a_picture_is_known_by_its_content(tmp_path, name, options):
    Image.fromarray(letter_f()).save(tmp_path / name, **options)
    reader = converted(tmp_path / name)
    assert difference(whole(reader), letter_f()) <= (1 if name == "a.jfif" else 0)
    assert reader.mpp is None


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGBA"])
def test_every_kind_of_bmp_looks_as_in_pillow(tmp_path, mode):
    Image.fromarray(letter_f()).convert(mode).save(tmp_path / "a.bmp", dpi=(50_800, 50_800))
    reader = converted(tmp_path / "a.bmp")
    assert np.array_equal(whole(reader), Image.open(tmp_path / "a.bmp").convert("RGB"))
    assert reader.mpp == pytest.approx(0.5, abs=0.001)


def test_a_phone_photograph_is_upright(tmp_path):
    assert difference(whole(converted(HEIC, tmp_path)), letter_f()) < 3


@pytest.mark.parametrize("shape", [(40, 50), (40, 50, 3)])
def test_jpeg_2000_keeps_16_bits(tmp_path, shape):
    pixels = noise(*shape, dtype=np.uint16)
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(pixels, codecformat="jp2"))
    assert np.array_equal(values(converted(tmp_path / "a.jp2")), pixels)


@pytest.mark.shared
def test_a_real_jpeg_2000_looks_as_in_pillow(tmp_path):
    path = SHARED / "other-formats" / "cells-1.jp2"
    assert np.array_equal(whole(converted(path, tmp_path)), Image.open(path))


@pytest.mark.parametrize("tile", [None, (128, 128)])
@pytest.mark.parametrize("compression", ["jpeg2000", 33005, "webp", "zstd", "lzma", "png", "jpegxl"])
def test_a_tiff_is_read_in_any_compression(tmp_path, compression, tile):
    tifffile.imwrite(tmp_path / "a.tif", letter_f(), compression=compression, tile=tile, metadata=None)
    assert difference(whole(converted(tmp_path / "a.tif")), letter_f()) < 1


def test_an_aperio_export_in_strips_has_its_pixel_size(tmp_path):
    tifffile.imwrite(tmp_path / "a.svs", letter_f(), description=DESCRIPTION, metadata=None)
    reader = converted(tmp_path / "a.svs")
    assert np.array_equal(whole(reader), letter_f())
    assert reader.mpp == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("compression", "arguments", "is_lossy"),
    [
        ("jpeg2000", {"reversible": True}, False),
        ("webp", {"lossless": True}, False),
        ("jpeg2000", {"reversible": False, "level": 40}, True),
        ("webp", {"lossless": False, "level": 90}, True),
        ("jpeg", {}, True),
    ],
)
def test_planes_are_stored_lossy_only_if_they_came_so(tmp_path, monkeypatch, compression, arguments, is_lossy):
    monkeypatch.setattr(pyramid_writer, "UNCOMPRESSED_PIXELS", 0)
    planes = noise(2, 64, 64, 3)
    options = {"compression": compression, "compressionargs": arguments, "tile": (32, 32)}
    tifffile.imwrite(tmp_path / "a.ome.tif", planes, metadata={"axes": "ZYXS"}, **options)
    plane = converted(tmp_path / "a.ome.tif").plane(1)
    with tifffile.TiffFile(plane.path) as tiff:
        assert (tiff.pages.first.compression == tifffile.COMPRESSION.JPEG) == is_lossy
        assert tiff.pages.first.subsampling in (None, (1, 1))
    assert is_lossy or np.array_equal(whole(plane), planes[1])


@pytest.mark.parametrize(
    "profile",
    [b"no profile" * 20, ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()],
    ids=["garbage", "lab"],
)
@pytest.mark.parametrize("kind", ["jpg", "strips", "tiles", "stack", "svs", "deep"])
def test_a_bad_colour_profile_is_passed_over_with_a_note(tmp_path, kind, profile):
    pixels = letter_f()
    path = tmp_path / f"a.{kind if len(kind) == 3 else 'tif'}"
    if kind == "jpg":
        Image.fromarray(pixels).save(path, icc_profile=profile, quality=95)
    elif kind == "svs":
        save_svs(path, pixels, profile=profile)
    elif kind == "stack":
        tifffile.imwrite(path, np.stack([pixels] * 2), metadata={"axes": "ZYXS"}, iccprofile=profile)
    else:
        stored = pixels.astype(np.uint16) * 257 if kind == "deep" else pixels
        tifffile.imwrite(path, stored, tile=(128, 128) if kind == "tiles" else None, iccprofile=profile, metadata=None)
    reader = converted(path)
    assert difference(whole(reader), pixels) < (20 if kind == "deep" else 2)
    assert "colour profile cannot be used" in reader.note


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_tall_picture_is_streamed_row_for_row(tmp_path, name):
    grey = noise(3000, 70, dtype=np.uint16)
    Image.fromarray(grey).save(tmp_path / name)
    assert np.array_equal(values(converted(tmp_path / name)), grey)
    colour = noise(3000, 70, 3)
    Image.fromarray(colour).save(tmp_path / name)
    assert np.array_equal(whole(converted(tmp_path / name)), colour)
