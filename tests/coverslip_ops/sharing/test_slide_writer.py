from contextlib import closing

import cv2
import numpy as np
import openslide
import pytest
import pyvips
import tifffile
from pydicom import uid

from coverslip.imaging.reader import SlideReader
from coverslip_ops.sharing import tile_sources
from coverslip_ops.sharing.slide_writer import SlideWriter
from tests.coverslip.imaging.test_tile_pyramid import profile_named
from tests.support.conversions import converted, difference, noise, values, whole
from tests.support.fluorescence import save_ome
from tests.support.helpers import save_png, save_pyramid
from tests.support.microscope_files import save_dicom
from tests.support.scans import TILE_PX, save_svs
from tests.support.stacks import save_imagej


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(tile_sources, "OVERVIEW_PX", 300)
    monkeypatch.setattr(tile_sources, "UNCOMPRESSED_PIXELS", 1000)


def tissue(width=1301, height=1103):
    return cv2.resize(noise(9, 11, 3), (width, height), interpolation=cv2.INTER_CUBIC)


def rewritten(reader, folder, *, mpp=0.25, channel_names=False):
    writer = SlideWriter(reader)
    path = folder / f"Otter-482-A{writer.suffix}"
    fractions = []
    writer.write(path, "Otter-482-A", mpp=mpp, channel_names=channel_names, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert 0 <= fractions[0] <= fractions[-1] < 1
    return path


def save_jpeg_pyramid(path, pixels, **options):
    image = pyvips.Image.new_from_array(pixels, interpretation="srgb")
    image.tiffsave(str(path), tile=True, tile_width=256, tile_height=256, pyramid=True, compression="jpeg", **options)
    return path


SCANS = {
    "Aperio's RGB": lambda folder: save_svs(folder / "a.svs", tissue()),
    "Aperio's YCbCr": lambda folder: save_svs(folder / "a.svs", tissue(), rgb=False),
    "subsampled": lambda folder: save_jpeg_pyramid(folder / "a.tif", tissue(), Q=85),
}


@pytest.mark.parametrize("kind", SCANS)
def test_a_scanners_tiles_are_handed_on_without_loss(tmp_path, kind):
    source = SlideReader(SCANS[kind](tmp_path))
    path = rewritten(source, tmp_path)
    copy = SlideReader(path)
    assert np.array_equal(whole(copy)[:960, :1200], whole(source)[:960, :1200])
    assert difference(whole(copy)[1024:], whole(source)[1024:]) < 2
    assert path.stat().st_size < SlideWriter(source).expected_bytes() * 1.5
    with openslide.OpenSlide(path) as slide:
        assert slide.level_dimensions == ((1301, 1103), (325, 275), (81, 68))
        assert float(slide.properties["openslide.mpp-x"]) == pytest.approx(0.25)
        assert not slide.associated_images
    for level in range(3):  # libtiff, unlike OpenSlide, refuses tiles that contradict their tags
        pixels = pyvips.Image.tiffload(str(path), page=level, fail_on="warning").numpy()
        size = pixels.shape[1::-1]
        expected = cv2.resize(tissue()[: size[1] * 4**level, : size[0] * 4**level], size, interpolation=cv2.INTER_AREA)
        assert difference(pixels, expected) < 4


def test_what_was_not_scanned_gets_the_background(tmp_path):
    source = SlideReader(save_svs(tmp_path / "a.svs", tissue(), missing=[(0, 0)]))
    assert whole(SlideReader(rewritten(source, tmp_path)))[:TILE_PX, :TILE_PX].min() > 250


def test_a_colour_profile_is_applied_and_left_behind(tmp_path):
    source = SlideReader(save_svs(tmp_path / "a.svs", tissue(), profile=profile_named("p3")))
    copy = SlideReader(rewritten(source, tmp_path))
    assert copy.backend.icc_profile is None
    assert difference(whole(copy), whole(source)) < 1.5 < difference(whole(copy), tissue())


LOSSLESS = {
    "png": lambda folder: save_png(folder / "a.png", noise(301, 523, 3)),
    "pyramid": lambda folder: save_pyramid(folder / "a.tif", noise(301, 523, 3)),
    "dicom": lambda folder: save_dicom(folder / "a.dcm", noise(1, 1, 301, 523, 3)),
}


@pytest.mark.parametrize("kind", LOSSLESS)
def test_a_lossless_picture_stays_lossless(tmp_path, kind):
    copy = SlideReader(rewritten(converted(LOSSLESS[kind](tmp_path)), tmp_path, mpp=None))
    assert np.array_equal(whole(copy), noise(301, 523, 3))
    assert copy.mpp is None


def test_a_lossy_scan_of_another_format_becomes_jpeg(tmp_path):
    source = converted(save_dicom(tmp_path / "a.dcm", tissue(500, 400)[None, None], uid.JPEGBaseline8Bit))
    path = rewritten(source, tmp_path)
    with tifffile.TiffFile(path) as tiff:
        assert tiff.pages.first.compression == tifffile.COMPRESSION.JPEG
    assert difference(whole(SlideReader(path)), whole(source)) < 2


@pytest.mark.parametrize("shape", [(3, 300, 2100), (3, 200, 300, 3)])
def test_a_stack_keeps_its_planes(tmp_path, shape):
    source = converted(save_imagej(tmp_path / "a.tif", noise(*shape), "ZYXS"[: len(shape)]))
    copy = converted(rewritten(source, tmp_path))
    assert (copy.planes, copy.mpp, copy.caveat) == (3, 0.25, "")
    for plane in range(3):
        assert np.array_equal(whole(copy.plane(plane)), whole(source.plane(plane)))


def test_a_stack_that_is_stored_as_jpeg_is_handed_on(tmp_path, monkeypatch):
    monkeypatch.setattr("coverslip.imaging.conversion.pyramid_writer.UNCOMPRESSED_PIXELS", 1000)
    planes = np.stack([tissue(600, 520), 255 - tissue(600, 520)])
    options = {"photometric": "rgb", "compression": "jpeg", "tile": (256, 256), "metadata": {"axes": "ZYXS"}}
    tifffile.imwrite(tmp_path / "a.ome.tif", planes, **options)
    source = converted(tmp_path / "a.ome.tif")
    copy = tifffile.imread(rewritten(source, tmp_path))
    assert copy.shape == planes.shape
    assert np.array_equal(copy[1, :512, :512], whole(source.plane(1))[:512, :512])


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_channels_keep_their_values_planes_and_colours(tmp_path, dtype):
    stack = noise(2, 3, 40, 1400, dtype=np.uint16).astype(dtype)
    source = converted(save_ome(tmp_path / "a.ome.tif", {"DAPI": stack[0], "Cy5": stack[1]}, axes="CZYX"))
    with closing(converted(rewritten(source, tmp_path))) as copy:
        assert [channel.colour for channel in copy.channels] == ["#0000ff", "#ff00ff"]
        assert [channel.name for channel in copy.channels] == ["Channel 1 of 2", "Channel 2 of 2"]
        for channel, plane in np.ndindex(2, 3):
            assert np.array_equal(values(copy, channel, plane), stack[channel, plane])
    path = rewritten(source, tmp_path, channel_names=True)
    assert converted(path).channels == source.channels
    with tifffile.TiffFile(path) as tiff:
        assert [level.shape[-1] for level in tiff.series[0].levels] == [1400, 350]


@pytest.mark.parametrize("shape", [(200, 300), (200, 300, 3)])
def test_a_picture_of_16_bits_keeps_its_values(tmp_path, shape):
    tifffile.imwrite(tmp_path / "a.tif", noise(*shape, dtype=np.uint16), metadata=None)
    source = converted(tmp_path / "a.tif")
    copy = converted(rewritten(source, tmp_path))
    assert np.array_equal(values(copy), noise(*shape, dtype=np.uint16))
    assert copy.channels == source.channels


def test_the_same_slide_gives_the_same_bytes(tmp_path):
    source = converted(save_imagej(tmp_path / "a.tif", noise(2, 50, 60)))
    assert rewritten(source, tmp_path).read_bytes() == rewritten(source, tmp_path).read_bytes()
