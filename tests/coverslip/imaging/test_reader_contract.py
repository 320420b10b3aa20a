"""What every backend must do, and what the shared code makes of it. A new backend adds a function to `OPENERS`."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
import pyvips
from PIL import Image

from coverslip.imaging.backends.protocol import FastPlaneSource, JpegTileSource, Level, SlideBackend
from coverslip.imaging.backends.registry import open_backend
from coverslip.imaging.conversion.in_focus import all_in_focus
from coverslip.imaging.conversion.pyramid_writer import write_pyramid
from coverslip.imaging.conversion.source_image import SourceImage
from coverslip.imaging.conversion.stack_writer import write_stack
from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.tile_pyramid import TilePyramid
from coverslip.imaging.tissue import detect_tissue
from tests.support.helpers import DARK, GLASS, PINK, picture

WIDTH = 2203
HEIGHT = 611
NOISE = np.random.default_rng(0).integers(0, 255, (HEIGHT, WIDTH, 3), np.uint8)


class MemoryBackend:
    """Arrays as a slide, with the members of the protocol and no others."""

    def __init__(self, planes, mpp, icc_profile):
        pixels = planes[0] if len(planes) == 1 else all_in_focus(planes)
        height, width, _ = pixels.shape
        self.path = Path("in-memory")
        self.vendor = "memory"
        self.levels = [Level(width, height, 1.0), Level(width // 4, height // 4, width / (width // 4))]
        self.bounds = (0, 0, width, height)
        self.mpp = mpp
        self.planes = len(planes)
        self.icc_profile = icc_profile
        self.background = "#ffffff"
        self.tile_size = (0, 0)
        whole_blocks = pixels[: height // 4 * 4, : width // 4 * 4]
        self._pixels = [pixels, cv2.resize(whole_blocks, (width // 4, height // 4), interpolation=cv2.INTER_AREA)]
        self._planes = planes

    def read_region(self, level, x, y, width, height):
        assert 0 <= x < x + width <= self.levels[level].width
        assert 0 <= y < y + height <= self.levels[level].height
        return self._pixels[level][y : y + height, x : x + width]

    def open_plane(self, index):
        assert self.planes > 1
        return MemoryBackend([self._planes[index]], self.mpp, self.icc_profile)

    def read_label(self):
        return None

    def close(self):
        self._pixels = []


def open_in_memory(folder, planes, mpp, icc_profile):
    return MemoryBackend(planes, mpp, icc_profile)


def open_with_openslide(folder, planes, mpp, icc_profile):
    height, width, _ = planes[0].shape
    path = folder / "slide.tif"
    if len(planes) > 1:
        stack = SourceImage(
            width, height, planes[0].dtype, lambda plane, _: iter([planes[plane]]), len(planes), mpp=mpp
        )
        path = write_stack(stack, folder / "slide.stack", progress=lambda _: None)
    elif icc_profile or planes[0].shape[2] == 4:
        image = pyvips.Image.new_from_array(planes[0], interpretation="srgb").copy()
        if icc_profile:
            image.set_type(pyvips.GValue.blob_type, "icc-profile-data", icc_profile)
        image.tiffsave(str(path), tile=True)
    else:
        write_pyramid(path, planes, (width, height), mpp=mpp, lossy=False)
    return open_backend(path)


OPENERS = {"openslide": open_with_openslide, "memory": open_in_memory}


@pytest.fixture(params=OPENERS)
def open_reader(request, tmp_path):
    def open_reader(*planes, mpp=None, icc_profile=None):
        return SlideReader(OPENERS[request.param](tmp_path, planes, mpp, icc_profile))

    return open_reader


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_the_backend_in_memory_has_the_protocol_and_nothing_else():
    backend = MemoryBackend([NOISE], None, None)
    assert public(dir(backend)) == public([*SlideBackend.__annotations__, *vars(SlideBackend)])
    assert not isinstance(backend, JpegTileSource | FastPlaneSource)


def test_a_slide_has_its_size_levels_bounds_and_pixel_size(open_reader):
    reader = open_reader(NOISE, mpp=0.25)
    assert (reader.width, reader.height, reader.planes) == (WIDTH, HEIGHT, 1)
    assert (reader.size_at(1), reader.size_at(2), reader.size_at(4)) == ((WIDTH, HEIGHT), None, (550, 152))
    assert reader.bounds == (0, 0, WIDTH, HEIGHT)
    assert reader.mpp == pytest.approx(0.25)


@pytest.mark.parametrize("mpp", [None, 352.8])
def test_a_missing_or_implausible_pixel_size_is_unknown(open_reader, mpp):
    assert open_reader(NOISE, mpp=mpp).mpp is None


def test_level_zero_is_read_bit_for_bit(open_reader):
    assert (open_reader(NOISE).read(Window(250, 31, 700, 500)) == NOISE[31:531, 250:950]).all()


def test_a_backend_counts_a_region_in_the_pixels_of_its_level(open_reader):
    backend = open_reader(picture(WIDTH, HEIGHT, [(400, 200, 480, 280)])).backend
    assert (backend.read_region(1, 102, 52, 16, 16)[..., :3] == DARK).all()
    assert (backend.read_region(1, 122, 52, 16, 16)[..., :3] == PINK).all()


@pytest.mark.parametrize("scale", [0.5, 1.37, 4, 5.5])
def test_a_far_mark_stays_in_place_at_any_scale(open_reader, scale):
    reader = open_reader(picture(WIDTH, HEIGHT, [(2100, 500, 2164, 564)]))
    window = Window(2003.5, 411.25, round(190 / scale), round(190 / scale), scale)
    weight = PINK[1] - reader.read(window)[..., 1].astype(float)
    y, x = ((np.indices(weight.shape) + 0.5) * weight).sum(axis=(1, 2)) / weight.sum()
    assert (window.x + x * scale, window.y + y * scale) == pytest.approx((2132, 532), abs=0.5)


def test_the_image_is_mirrored_at_its_edge_and_blank_beyond(open_reader):
    reader = open_reader(NOISE)
    assert (reader.read(Window(-5, 0, 10, 10))[:, :5] == NOISE[:10, 4::-1]).all()
    assert (reader.read(Window(WIDTH - 5, 0, 10, 10))[:, 5:] == NOISE[:10, :-6:-1]).all()
    assert (reader.read(Window(WIDTH + 100, 0, 10, 10)) == 255).all()


def test_unscanned_areas_get_the_background_colour(open_reader):
    pixels = np.full((300, 300, 4), (*DARK, 255), np.uint8)
    pixels[:, 150:] = 0
    reader = open_reader(pixels)
    window = Window(149, 0, 2, 1)
    assert reader.read(window).tolist() == [[list(DARK), [255, 255, 255]]]
    assert reader.read(window, background="#00ff00").tolist() == [[list(DARK), [0, 255, 0]]]


def test_a_colour_profile_is_applied_once(open_reader):
    srgb = np.full((300, 300, 3), (200, 60, 120), np.uint8)
    p3 = pyvips.Image.new_from_array(srgb, interpretation="srgb").icc_transform("p3", input_profile="srgb")
    reader = open_reader(p3.numpy(), icc_profile=p3.get("icc-profile-data"))
    assert abs(int(p3.numpy()[0, 0, 0]) - 200) > 8
    assert reader.read(Window(9, 9, 1, 1))[0, 0].tolist() == pytest.approx((200, 60, 120), abs=3)


@pytest.mark.parametrize("window", [Window(10, 20, 30, 40), Window(-3.5, 20, 30, 40, 2.5)])
def test_focal_planes_are_read_in_their_order(open_reader, window):
    reader = open_reader(*(np.full((200, 300, 3), grey, np.uint8) for grey in (30, 90, 210)))
    assert reader.planes == 3
    assert reader.read_planes(window).shape == (3, 40, 30)
    assert [np.unique(plane).tolist() for plane in reader.read_planes(window)] == [[30], [90], [210]]
    assert (reader.plane(1).read(window) == 90).all()
    assert (reader.read(window) == 110).all()
    with pytest.raises(IndexError):
        reader.plane(3)


def test_a_flat_slide_is_its_own_plane(open_reader):
    reader = open_reader(NOISE)
    assert (reader.read_planes(Window(0, 0, 40, 30)) == cv2.cvtColor(NOISE[:30, :40], cv2.COLOR_RGB2GRAY)).all()


def test_tissue_is_found(open_reader):
    pixels = picture(WIDTH, HEIGHT, ground=GLASS)
    pixels[100:500, 1000:1600] = PINK
    tissue = detect_tissue(open_reader(pixels))
    assert tissue.area_level0 == pytest.approx(600 * 400, rel=0.04)
    assert tissue.touches(Window(1200, 200, 50, 50))
    assert not tissue.touches(Window(100, 0, 800, HEIGHT))


@pytest.mark.parametrize("level", range(5))
def test_tiles_show_the_slide_at_every_level(open_reader, level):
    pyramid = TilePyramid(open_reader(picture(WIDTH, HEIGHT, [(1200, 200, 1500, 500)])))
    assert (pyramid.tile_px, pyramid.levels) == (256, 5)
    for x_level0, expected in ((1350, DARK), (1900, PINK)):
        column, x = divmod(x_level0 >> level, 256)
        row, y = divmod(350 >> level, 256)
        assert pyramid.has(level, column, row)
        tile = Image.open(io.BytesIO(pyramid.jpeg(level, column, row)))
        assert tile.getpixel((x, y)) == pytest.approx(expected, abs=4)


def test_closing_releases_the_slide_and_its_planes(open_reader):
    reader = open_reader(NOISE[:300, :300], NOISE[:300, 300:600])
    window = Window(0, 0, 5, 5)
    readers = [reader, reader.plane(0)]
    assert all(opened.read(window).any() for opened in readers)
    reader.close()
    for closed in readers:
        with pytest.raises(Exception, match=r"closed slide|index out of range"):
            closed.read(window)
