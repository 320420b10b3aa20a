"""The formats through a whole import, and slides that were stored before pictures were turned and stretched."""

import shutil
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom import uid

from coverslip.imaging.file_grid import FileGrid
from coverslip.imaging.reader import SlideReader, open_slide
from coverslip.slides.models import Slide
from coverslip.storage.files import file_sha256
from tests.support.conversions import letter_f, noise, whole
from tests.support.microscope_files import save_czi, save_dicom, save_lif, save_nd2
from tests.support.slide_imports import bring_in, causes


def test_a_zip_of_all_formats_is_imported_and_its_question_is_asked(project, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    pixels = noise(40, 50, 3)
    save_czi(folder / "a.czi", [(pixels, {})], "jpegxr")
    save_nd2(folder / "b.nd2", pixels)
    save_lif(folder / "c.lif", [("a", pixels[..., ::-1], "YXS")])
    save_dicom(folder / "d", pixels[None, None], uid.JPEGLSLossless)
    Image.fromarray(pixels).save(folder / "e.bmp")
    Image.fromarray(pixels).save(folder / "f.jp2")
    save_czi(folder / "g.czi", [(pixels, {"T": 0}), (pixels, {"T": 1})])
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for file in folder.iterdir():
            archive.write(file, file.name)
    result = bring_in(project, tmp_path / "a.zip")
    assert result["imported"] == ["a.czi", "b.nd2", "c.lif", "d", "e.bmp", "f.jp2"]
    assert result["unclear"] == list(causes(result)) == ["g.czi"]
    for slide in project.slides.all():
        assert np.array_equal(whole(open_slide(slide.path)), pixels), slide.name


@pytest.mark.parametrize(
    "options", [{"extratags": [(274, "H", 1, 3, True)]}, {"resolution": (40_000, 20_000), "resolutionunit": 3}]
)
@pytest.mark.parametrize("was_read_directly", [False, True])
def test_a_slide_that_lost_its_files_gets_the_grid_back_that_it_had(project, tmp_path, options, was_read_directly):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, letter_f(), tile=(128, 128), compression="jpeg", metadata=None, **options)
    bring_in(project, path)
    slide = project.slides.get()
    assert isinstance(slide.file_grid, FileGrid)
    expected = whole(SlideReader(slide.path))
    if was_read_directly:  # as version 0.1.0 stored it
        Slide.objects.update(file_grid=None, pixels_file="original/a.tif", width=301, height=523)
        expected = whole(SlideReader(path))
    shutil.rmtree(slide.folder)
    assert bring_in(project, path)["failed"] == []
    assert np.array_equal(whole(SlideReader(project.slides.get(sha256=file_sha256(path)).path)), expected)
