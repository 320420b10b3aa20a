"""Orientation tags, pixels that are not square, and resolutions without a unit."""

import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from tests.support.conversions import converted, difference, letter_f, noise, values, whole
from tests.support.microscope_files import save_czi, save_dicom

ORIENTATION_TAG = 274
TIFF_KINDS = {
    "strips": {},
    "deflate tiles": {"tile": (128, 128), "compression": "zlib"},
    "JPEG tiles": {"tile": (128, 128), "compression": "jpeg", "compressionargs": {"level": 95}},
    "JPEG 2000 tiles": {"tile": (128, 128), "compression": "jpeg2000"},
    "OME": {"ome": True, "metadata": {}, "rowsperstrip": 7},
}


def upright(pixels, orientation):
    image = Image.fromarray(pixels)
    image.getexif()[ORIENTATION_TAG] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


def save_tiff(path, pixels, orientation=1, **options):
    tifffile.imwrite(
        path, pixels, extratags=[(ORIENTATION_TAG, "H", 1, orientation, True)], **{"metadata": None} | options
    )
    return path


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("kind", TIFF_KINDS)
def test_tiles_and_strips_give_one_upright_picture(tmp_path, kind, orientation):
    reader = converted(save_tiff(tmp_path / "a.tif", letter_f(), orientation, **TIFF_KINDS[kind]))
    pixels = whole(reader)
    assert difference(pixels, upright(letter_f(), orientation)) <= (2 if kind == "JPEG tiles" else 0)
    in_the_blue_bar = np.array([[100.5, 280.5]])
    x, y = reader.file_grid.to_slide(in_the_blue_bar)[0]
    assert pixels[int(y), int(x)] == pytest.approx(letter_f()[280, 100], abs=4)
    assert reader.file_grid.from_slide(np.array([[x, y]])) == pytest.approx(in_the_blue_bar)


def test_every_plane_and_channel_is_turned(tmp_path):
    stack = noise(2, 2, 300, 280, dtype=np.uint16)
    reader = converted(save_tiff(tmp_path / "a.tif", stack, 6, ome=True, metadata={"axes": "ZCYX"}))
    assert np.array_equal(values(reader, channel=1, plane=1), np.rot90(stack[1, 1], -1))


def save_with_pixel_size(path, kind, pixels, mpp):
    if kind == "czi":
        return save_czi(path, [(pixels, {})], mpp=mpp)
    if kind == "dicom":
        return save_dicom(path, pixels[None, None], mpp=mpp)
    if kind == "png":
        Image.fromarray(pixels).save(path, "PNG", dpi=(25_400 / mpp[0], 25_400 / mpp[1]))
        return path
    if kind == "OME":
        return save_tiff(path, pixels, ome=True, metadata={"PhysicalSizeX": mpp[0], "PhysicalSizeY": mpp[1]})
    resolution = (10_000 / mpp[0], 10_000 / mpp[1])
    return save_tiff(path, pixels, resolution=resolution, resolutionunit="centimeter", **TIFF_KINDS[kind])


@pytest.mark.parametrize("mpp", [(0.25, 0.5), (0.4, 0.25)])
@pytest.mark.parametrize("kind", ["strips", "deflate tiles", "OME", "png", "czi", "dicom"])
def test_oblong_pixels_are_made_square_so_that_areas_are_right(tmp_path, kind, mpp):
    pixels = noise(530, 100, 3)
    reader = converted(save_with_pixel_size(tmp_path / "a", kind, pixels, mpp))
    assert reader.mpp == pytest.approx(0.25, rel=1e-4)
    assert reader.width * reader.height * reader.mpp**2 == pytest.approx(530 * 100 * mpp[0] * mpp[1], rel=1e-3)
    assert difference(whole(reader), cv2.resize(pixels, (reader.width, reader.height))) < 0.5
    assert reader.file_grid.to_slide(np.array([[100.0, 530.0]])).tolist() == [[reader.width, reader.height]]
    assert "were made square" in reader.note


@pytest.mark.parametrize("kind", ["strips", "JPEG 2000 tiles"])
def test_oblong_pixels_are_turned_with_their_picture(tmp_path, kind):
    resolution = {"resolution": (40_000, 20_000), "resolutionunit": "centimeter"}
    reader = converted(save_tiff(tmp_path / "a.tif", letter_f(), 6, **resolution, **TIFF_KINDS[kind]))
    assert (reader.width, reader.height) == (2 * 523, 301)
    assert reader.file_grid.to_slide(np.array([[0.0, 0.0]])).tolist() == [[2 * 523, 0]]


def test_a_scan_whose_axes_differ_a_little_is_read_as_it_is(tmp_path):
    reader = converted(save_with_pixel_size(tmp_path / "a.tif", "deflate tiles", letter_f(), (0.2277, 0.2271)))
    assert (reader.path, reader.file_grid) == (tmp_path / "a.tif", None)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("kind", ["strips", "deflate tiles", "OME"])
def test_a_resolution_without_a_unit_is_no_pixel_size(tmp_path, kind, dtype):
    options = {"resolution": (300, 300), "resolutionunit": "none"} | TIFF_KINDS[kind]
    assert converted(save_tiff(tmp_path / "a.tif", letter_f().astype(dtype), **options)).mpp is None


def test_nor_is_it_in_a_png(tmp_path):
    Image.fromarray(letter_f()).save(tmp_path / "a.png")
    png = (tmp_path / "a.png").read_bytes()
    chunk = b"pHYs" + struct.pack(">IIB", 300, 300, 0)
    framed = struct.pack(">I", 9) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(png[:33] + framed + png[33:])
    assert converted(tmp_path / "a.png").mpp is None
