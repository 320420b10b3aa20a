import shutil

import pytest

from coverslip.imaging.conversion.eight_bits import cached_8_bit_copy
from coverslip.imaging.conversion.preparation import prepare
from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source
from tests.support.deep_files import fingerprint, write_deep_files

# As version 0.1.0 read each file.
RELEASED = {
    "dim.tif": "e8939eb2fd7ec00d",
    "floats.tif": "336b4593fb269176",
    "grey.tif": "440f50f41ed1614d",
    "hot-pixel.png": "9087add55d8bd2f5",
    "one.ome.tif": "9af595d07a8aafcc",
    "rgb.tif": "f7ed3a6dd0dfe5d4",
    "stack.tif": "48cd3a5fa4c544f9",
    "three.ome.tif": "bf13691f0da46304",
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    write_deep_files(folder)
    return folder


@pytest.mark.parametrize("name", RELEASED)
def test_the_8_bit_copy_has_the_very_pixels_of_the_release(files, tmp_path, name):
    stored = prepare(Source(files / name), tmp_path / "pyramid.tif", max_pixels=10**8)
    assert stored.channels
    assert fingerprint(SlideReader(cached_8_bit_copy(stored.path)), Window) == RELEASED[name]


def test_the_copy_is_made_again_when_the_cache_has_been_deleted(files, tmp_path):
    stored = prepare(Source(files / "grey.tif"), tmp_path / "pyramid.tif", max_pixels=10**8)
    assert cached_8_bit_copy(stored.path).is_relative_to(tmp_path / "cache")
    shutil.rmtree(tmp_path / "cache")
    assert fingerprint(SlideReader(cached_8_bit_copy(stored.path)), Window) == RELEASED["grey.tif"]
