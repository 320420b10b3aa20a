import shutil

import numpy as np
import pydicom
import pytest
from pydicom import uid

from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.sources import find_sources
from tests.support.conversions import converted, difference, letter_f, noise, values, whole
from tests.support.helpers import SHARED
from tests.support.microscope_files import save_dicom

LOSSLESS = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.JPEGLSLossless, uid.JPEG2000Lossless]
NO_SLIDE = {"TotalPixelMatrixColumns": None, "TotalPixelMatrixRows": None, "Modality": "GM"}


@pytest.mark.parametrize("syntax", LOSSLESS)
def test_colour_and_grey_are_read_in_any_lossless_encoding(tmp_path, syntax):
    colour = noise(1, 1, 100, 150, 3)
    assert np.array_equal(whole(converted(save_dicom(tmp_path / "a.dcm", colour, syntax))), colour[0, 0])
    grey = noise(1, 1, 100, 150, 1, dtype=np.uint16)
    reader = converted(save_dicom(tmp_path / "a.dcm", grey, syntax))
    assert np.array_equal(values(reader), grey.squeeze())
    assert reader.mpp == pytest.approx(0.5)


def test_run_length_encoding_is_read(tmp_path):
    pixels = noise(1, 1, 100, 150, 3)
    instance = pydicom.dcmread(save_dicom(tmp_path / "a.dcm", pixels))
    instance.compress(uid.RLELossless)
    instance.save_as(tmp_path / "a.dcm")
    assert np.array_equal(whole(converted(tmp_path / "a.dcm")), pixels[0, 0])


@pytest.mark.parametrize("sparse", [False, True])
def test_planes_and_optical_paths_become_planes_and_channels(tmp_path, sparse):
    layers = noise(2, 3, 100, 70, 1)
    reader = converted(save_dicom(tmp_path / "a.dcm", layers, uid.JPEGLSLossless, sparse=sparse))
    assert ([channel.name for channel in reader.channels], reader.planes) == (["dye 0", "dye 1"], 3)
    assert np.array_equal(values(reader, channel=1, plane=2), layers[1, 2].squeeze())


def test_a_jpeg_stack_has_its_colours(tmp_path):
    layers = np.stack([letter_f(), letter_f()[::-1]])[None]
    path = save_dicom(tmp_path / "a.dcm", layers, uid.JPEGBaseline8Bit, PhotometricInterpretation="YBR_FULL_422")
    assert difference(whole(converted(path).plane(1)), layers[0, 1]) < 2


def test_files_that_nothing_tells_apart_are_not_painted_over_each_other(tmp_path):
    layers = noise(2, 1, 1, 50, 50, 3)
    for name, pixels in zip("ab", layers, strict=True):
        save_dicom(tmp_path / f"{name}.dcm", pixels)
    with pytest.raises(UnreadableSlide, match="it holds 2"):
        converted(tmp_path / "a.dcm")
    assert np.array_equal(whole(converted(tmp_path / "a.dcm", pages="2")), layers[1, 0, 0])


def test_inverted_grey_is_turned_over(tmp_path):
    grey = noise(1, 1, 20, 20, 1)
    reader = converted(save_dicom(tmp_path / "a.dcm", grey, PhotometricInterpretation="MONOCHROME1"))
    assert np.array_equal(whole(reader)[..., 0], 255 - grey.squeeze())


@pytest.mark.parametrize("origin", ["DERIVED", "ORIGINAL"])
def test_a_resampled_series_is_read_with_a_note(tmp_path, origin):
    pixels = noise(1, 1, 100, 150, 3)
    reader = converted(save_dicom(tmp_path / "a.dcm", pixels, ImageType=[origin, "PRIMARY", "VOLUME", "RESAMPLED"]))
    assert np.array_equal(whole(reader), pixels[0, 0])
    assert "marked as resampled" in reader.note


def test_a_folder_of_files_without_suffixes_is_one_slide_without_its_label(tmp_path):
    scan = noise(1, 1, 100, 150, 3)
    save_dicom(tmp_path / "IM0", noise(1, 1, 200, 200, 3), ImageType=["ORIGINAL", "PRIMARY", "LABEL", "NONE"])
    save_dicom(tmp_path / "1.2.840.7", scan, uid.JPEGLSLossless)
    save_dicom(tmp_path / "IM2", scan[:, :, ::2, ::2], ImageType=["DERIVED", "PRIMARY", "VOLUME", "RESAMPLED"])
    (tmp_path / "README").write_text("no picture")
    [source] = find_sources([tmp_path])
    assert len(source.files) == 3
    assert np.array_equal(whole(converted(tmp_path / "IM0")), scan[0, 0])


def test_the_photographs_of_one_series_are_slides_of_their_own(tmp_path):
    pixels = noise(1, 1, 64, 64, 3)
    for name in ("a.dcm", "b.dcm"):
        save_dicom(tmp_path / name, pixels, **NO_SLIDE)
    assert len(find_sources([tmp_path])) == 2
    assert np.array_equal(whole(converted(tmp_path / "a.dcm")), pixels[0, 0])


def test_a_radiograph_is_no_slide(tmp_path):
    with pytest.raises(UnreadableSlide, match="modality CT"):
        converted(save_dicom(tmp_path / "a.dcm", noise(1, 1, 64, 64, 1), **NO_SLIDE | {"Modality": "CT"}))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLSLossless])
def test_a_file_that_is_cut_off_is_refused(tmp_path, syntax):
    path = save_dicom(tmp_path / "a.dcm", noise(1, 1, 200, 200, 1), syntax)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UnreadableSlide, match="damaged"):
        converted(path)


@pytest.mark.shared
def test_real_grey_and_jpeg_ls_files_equal_their_plain_twins(tmp_path):
    for folder, name in [("slides", "sm_image.dcm"), ("other-formats", "sm_image_jpegls.dcm")]:
        (tmp_path / folder).mkdir()
        shutil.copy(SHARED / folder / name, tmp_path / folder / "IM1")
    plain = converted(tmp_path / "slides" / "IM1")
    assert np.array_equal(whole(converted(tmp_path / "other-formats" / "IM1")), whole(plain))
    grey = shutil.copy(SHARED / "other-formats" / "sm_image_grayscale.dcm", tmp_path / "grey.dcm")
    frames = pydicom.dcmread(grey).pixel_array.reshape(5, 5, 10, 10)
    assert np.array_equal(values(converted(grey)), frames.swapaxes(1, 2).reshape(50, 50))
