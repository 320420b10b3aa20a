import shutil

import pytest

from coverslip.imaging.conversion.eight_bits import cached_8_bit_copy
from coverslip.imaging.conversion.preparation import prepare
from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source
from tests.support.deep_files import RELEASED, fingerprint, write_deep_files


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
