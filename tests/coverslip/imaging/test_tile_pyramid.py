import io

import cv2
import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image, ImageCms

from coverslip.imaging.conversion.preparation import prepare
from coverslip.imaging.coordinates import Window
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source
from coverslip.imaging.tile_pyramid import TilePyramid, open_pyramid
from tests.support.helpers import DARK, PINK, SHARED, picture, save_pyramid
from tests.support.scans import SECRET, save_svs

WIDTH, HEIGHT = 2003, 1211
TISSUE = cv2.resize(
    np.random.default_rng(0).integers(0, 255, (9, 14, 3), np.uint8), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC
)


def save_jpeg_tiff(path, **options):
    image = pyvips.Image.new_from_array(TISSUE, interpretation="srgb")
    image.tiffsave(
        str(path), tile=True, pyramid=True, compression="jpeg", **{"tile_width": 256, "tile_height": 256} | options
    )
    return path


def profile_named(name):
    return pyvips.Image.black(1, 1, bands=3).copy(interpretation="srgb").icc_transform(name).get("icc-profile-data")


def decoded(pyramid, *tile):
    return np.asarray(Image.open(io.BytesIO(pyramid.jpeg(*tile))).convert("RGB"))


def tiles_of(pyramid):
    return [tile for tile in np.ndindex(pyramid.levels, 32, 32) if pyramid.has(*tile)]


def untouched_tiles(pyramid):
    """Those whose compressed pixels are in the file as they are."""
    stored = pyramid.reader.path.read_bytes()
    return {tile for tile in tiles_of(pyramid) if pyramid.jpeg(*tile).partition(b"\xff\xda")[2] in stored}


def worst_difference_from_the_reader(pyramid):
    def difference(level, column, row):
        side, reader = pyramid.tile_px, pyramid.reader
        window = Window.covering(reader.width, reader.height, 2**level).cell(column, row, side)
        served = decoded(pyramid, level, column, row)
        assert served.shape == (side, side, 3)
        off = served[: window.height, : window.width].astype(np.float32) - reader.read(window)
        return np.abs(cv2.blur(off, (3, 3))).mean()  # the two shrink with different filters

    return max(difference(*tile) for tile in tiles_of(pyramid))


def whole_tiles(tile_px, *levels):
    return {
        (level, *cell)
        for level in levels
        for cell in np.ndindex(WIDTH // (tile_px << level), HEIGHT // (tile_px << level))
    }


@pytest.mark.parametrize(
    ("save", "tile_px", "untouched_levels"),
    [
        pytest.param(lambda path: save_svs(path, TISSUE), 240, (0, 2), id="Aperio RGB"),
        pytest.param(lambda path: save_svs(path, TISSUE, rgb=False), 240, (0, 2), id="Aperio YCbCr"),
        pytest.param(lambda path: save_svs(path, TISSUE, shrinks=(1, 3)), 240, (0,), id="a level at a third"),
        pytest.param(lambda path: save_jpeg_tiff(path, Q=85), 256, (0, 1, 2), id="subsampled YCbCr"),
        pytest.param(lambda path: save_jpeg_tiff(path, rgbjpeg=True, Q=95), 256, (0, 1, 2), id="RGB"),
        pytest.param(lambda path: save_jpeg_tiff(path, tile_width=512, tile_height=512), 512, (0, 1), id="large tiles"),
        pytest.param(lambda path: save_jpeg_tiff(path, tile_width=512), 256, (), id="oblong tiles"),
        pytest.param(lambda path: save_jpeg_tiff(path, profile="srgb"), 256, (0, 1, 2), id="an sRGB profile"),
        pytest.param(lambda path: save_jpeg_tiff(path, profile="p3"), 256, (), id="another profile"),
        pytest.param(lambda path: save_pyramid(path, TISSUE), 256, (), id="lossless"),
    ],
)
def test_tiles_look_as_the_reader_has_them_and_are_untouched_where_they_can_be(
    tmp_path, save, tile_px, untouched_levels
):
    pyramid = open_pyramid(save(tmp_path / "a.tif"))
    assert pyramid.tile_px == tile_px
    assert untouched_tiles(pyramid) == whole_tiles(tile_px, *untouched_levels)
    assert worst_difference_from_the_reader(pyramid) < 3


def test_a_colour_profile_is_applied_exactly_once(tmp_path):
    profile = profile_named("p3")
    pyramid = open_pyramid(save_svs(tmp_path / "a.svs", picture(1000, 1000, ground=(200, 90, 60)), profile=profile))
    expected = ImageCms.profileToProfile(
        Image.new("RGB", (1, 1), (200, 90, 60)), io.BytesIO(profile), ImageCms.createProfile("sRGB")
    ).getpixel((0, 0))
    assert expected[0] > 210
    for tile in [(0, 1, 1), (0, 4, 4), (1, 0, 0), (2, 0, 0)]:
        assert decoded(pyramid, *tile)[20, 20] == pytest.approx(expected, abs=2)


def test_no_tile_carries_the_vendors_notes(tmp_path):
    path = save_svs(tmp_path / "a.svs", TISSUE)
    pyramid = open_pyramid(path)
    assert SECRET in path.read_bytes()
    assert not any(SECRET in pyramid.jpeg(*tile) for tile in tiles_of(pyramid))


def test_the_padding_of_edge_tiles_never_shows(tmp_path):
    pyramid = open_pyramid(save_svs(tmp_path / "a.svs", picture(WIDTH, HEIGHT)))
    assert min(decoded(pyramid, *tile).min() for tile in tiles_of(pyramid)) > 150


def test_a_missing_tile_is_blank_and_what_was_shrunk_from_it_is_left_to_the_reader(tmp_path):
    pyramid = open_pyramid(save_svs(tmp_path / "a.svs", TISSUE, missing=[(1, 2)]))
    assert decoded(pyramid, 0, 1, 2).min() >= 254
    assert whole_tiles(240, 0, 2) - untouched_tiles(pyramid) == {(0, 1, 2), (2, 0, 0)}
    assert worst_difference_from_the_reader(pyramid) < 3


@pytest.mark.parametrize("shrinks", [(1,), (1, 4), (1, 3), (1, 2.5, 7)])
@pytest.mark.parametrize("level", range(4))
def test_a_far_mark_stays_in_place_whatever_levels_the_file_has(tmp_path, shrinks, level):
    pyramid = open_pyramid(save_svs(tmp_path / "a.svs", picture(3907, 2015, [(3701, 1803, 3765, 1867)]), shrinks))
    span = 240 << level
    column, row = 3733 // span, 1835 // span
    weight = (PINK[1] - decoded(pyramid, level, column, row)[..., 1].astype(float)) / (PINK[1] - DARK[1])
    weight[weight < 0.03] = 0
    y, x = ((np.indices(weight.shape) + 0.5) * weight).sum(axis=(1, 2)) / weight.sum()
    assert (column * 240 + x, row * 240 + y) == pytest.approx((3733 / 2**level, 1835 / 2**level), abs=0.3)


def test_a_tile_that_is_no_jpeg_is_refused_and_spoils_no_other(tmp_path):
    path = save_svs(tmp_path / "a.svs", TISSUE)
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages.first.dataoffsets[1]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"<html>" * 20)
    pyramid = open_pyramid(path)
    with pytest.raises(UnreadableSlide, match="damaged"):
        pyramid.jpeg(0, 1, 0)
    assert np.abs(decoded(pyramid, 0, 0, 0).astype(int) - TISSUE[:240, :240]).mean() < 2


def test_a_level_that_openslide_shows_otherwise_is_not_handed_on(tmp_path):
    class Inverting(SlideReader):
        def read(self, window):
            return 255 - super().read(window)

    assert untouched_tiles(TilePyramid(Inverting(save_svs(tmp_path / "a.svs", TISSUE)))) == set()


@pytest.mark.shared
def test_a_real_aperio_tile_has_exactly_openslides_pixels():
    pyramid = open_pyramid(SHARED / "slides" / "cmu-1-small-region.svs")
    untouched = untouched_tiles(pyramid)
    assert len(untouched) == 9 * 12
    for _, column, row in untouched:
        assert (
            decoded(pyramid, 0, column, row) == pyramid.reader.read(Window(column * 240, row * 240, 240, 240))
        ).all()


@pytest.mark.shared
@pytest.mark.parametrize("name", ["cmu-1-small-region.svs", "test3-TRITC 2 (560).ndpi", "no_dzi.tif", "sm_image.dcm"])
def test_all_tiles_of_real_scans_look_as_the_reader_has_them(tmp_path, name):
    reader = prepare(Source(SHARED / "slides" / name), tmp_path / "p.tif", max_pixels=10**8)
    assert worst_difference_from_the_reader(TilePyramid(reader)) < 3
