"""Foreign formats, and the labels and overviews that must never become slides."""

import shutil

import pytest
import tifffile
from PIL import Image

from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.sources import find_side_files, find_sources
from tests.support.conversions import converted, letter_f
from tests.support.helpers import SHARED
from tests.support.scans import save_svs


def refusal(path):
    with pytest.raises(UnreadableSlide) as raised:
        converted(path)
    assert "damaged" not in str(raised.value)
    return str(raised.value)


def save_picture(path, file_format="JPEG"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(letter_f()).save(path, file_format)
    return path


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.VSI", "TIFF", "Olympus VSI"),
        ("a.lsm", "TIFF", "Zeiss LSM"),
        ("a.dng", "TIFF", "raw data"),
        ("a.png", "GIF", "format is GIF"),
        ("a.pdf", "PDF", "format is PDF"),
        ("a.tga", "TGA", "another format"),
        ("a.bif", "TIFF", "kind of .bif file"),
        ("Data0000.dat", "JPEG", "part of a scan"),
    ],
)
def test_an_intact_file_is_named_with_the_way_to_convert_it(tmp_path, name, content, words):
    cause = refusal(save_picture(tmp_path / name, content))
    assert words in cause
    assert "TIFF" in cause


def test_a_tiff_of_an_unknown_compression_names_it(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", letter_f(), tile=(128, 128))
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+b") as tiff:
        tiff.pages.first.tags["Compression"].overwrite(tifffile.COMPRESSION.JBIG)
    assert "compression (JBIG) is not read" in refusal(tmp_path / "a.tif")


@pytest.mark.shared
@pytest.mark.parametrize("name", ["a.vsi", "renamed.tif"])
def test_the_overview_in_a_real_vsi_is_no_slide(tmp_path, name):
    assert "Olympus VSI" in refusal(shutil.copy(SHARED / "other-formats" / "Image_Mouse13_PB_H7.vsi", tmp_path / name))


@pytest.mark.parametrize(
    ("scan", "side_file"),
    [
        ("a.svs", "a_label.jpg"),
        ("a 1.ndpi", "a 1.ndpi.Macro.png"),
        ("a.vms", "a_map2.jpg"),
        ("a.isyntax", "a-SlidePreview.jpg"),
        ("1.mds", "label.jpg"),
        ("a.czi", "a_pt1.czi"),
        ("a.vsi", "_a_/stack1/frame_t.tif"),
        ("a/Slidedat.ini", "a/preview of it.jpg"),
    ],
)
def test_what_lies_beside_a_scan_is_no_slide_by_name_or_in_its_folder(tmp_path, scan, side_file):
    path = save_picture(tmp_path / side_file)
    (tmp_path / scan).write_text("scan")
    assert "no slide; import that file" in refusal(path)
    assert path not in [source.path for source in find_sources([tmp_path])]
    assert find_side_files([tmp_path]) == [path]


def test_a_photograph_is_not_taken_for_a_label_by_its_name_alone(tmp_path):
    save_svs(tmp_path / "b.svs", letter_f())
    names = ["a.jpg", "a_macro.jpg", "a_overview.jpg", "b_2.jpg", "b_pt.jpg"]
    for name in names:
        save_picture(tmp_path / name)
    assert sorted(source.name for source in find_sources([tmp_path])) == sorted([*names, "b.svs"])


@pytest.mark.parametrize(
    "options",
    [
        {"description": "Aperio Image Library v12\nlabel 301x523", "metadata": None},
        {"description": "Label Image", "metadata": None, "tile": (128, 128)},
        {"ome": True, "metadata": {"Name": "macro image"}},
    ],
)
def test_a_label_that_was_taken_out_of_a_scan_is_no_slide(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", letter_f(), **options)
    assert "photograph of the label" in refusal(tmp_path / "a.tif")
