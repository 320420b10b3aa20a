"""Knows the labels, overviews and other pictures that scanners save beside a scan. They can show a patient's name."""

import os
import re
from pathlib import Path

from tifffile import TiffPageSeries

from coverslip.imaging.backends.openslide_backend import detect_vendor
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.formats.detection import FOREIGN_FORMATS, detect_format
from coverslip.imaging.multi_file import MRXS_INDEX

SCAN_SUFFIXES = frozenset(
    {".svs", ".ndpi", ".scn", ".bif", ".mrxs", ".vms", ".vmu", ".svslide", ".avs", ".czi", ".qptiff", *FOREIGN_FORMATS}
)
TIFF_SUFFIXES = frozenset({".tif", ".tiff"})
OVERVIEW_FIRST_SUFFIXES = frozenset({".mrxs", ".dat", ".bif", ".scn", ".ets"})
SIDE_WORD = r"(?:slide[ _-]?)?(?:label|macro|overview|preview|thumb(?:nail)?|barcode|map)(?:[ _-]?image)?"
# ZEN saves the label and the overview of a scan in progress as NAME_pt1.czi and NAME_pt2.czi.
SIDE_NAME = re.compile(rf"(?:(?P<scan>.*?)[ ._-]+)?(?:{SIDE_WORD}|pt(?=\d))\d?", re.IGNORECASE)
APERIO_SIDE_PAGE = re.compile(r"^(?:label|macro) \d+x\d+", re.MULTILINE)
EXPORTED_SIDE_PAGE = re.compile(r"(?:.* - )?(?:label|macro|overview)[ _]image|label|macro", re.IGNORECASE)
ONLY_A_LABEL = "it is a scanner's photograph of the label or the whole glass, not the scan; import the scan itself"


def scan_of_side_file(path: Path) -> str | None:
    """The name of the scan that this file accompanies, if it does."""
    if (path.parent / MRXS_INDEX).is_file():
        return f"{path.parent.name}.mrxs"
    for folder in path.parents[:2]:  # Olympus keeps the parts of NAME.vsi in _NAME_/stack1
        is_olympus_folder = len(folder.name) > 2 and folder.name[0] == folder.name[-1] == "_"
        if is_olympus_folder and (folder.parent / f"{folder.name[1:-1]}.vsi").is_file():
            return f"{folder.name[1:-1]}.vsi"
    side_name = SIDE_NAME.fullmatch(path.stem)
    if not side_name or (path.suffix.lower() in SCAN_SUFFIXES and not re.search(r"_pt\d$", path.stem)):
        return None
    scan = side_name["scan"]
    if scan:  # a folder can hold thousands of masks with such names, so it is not listed for each
        suffixes = sorted(SCAN_SUFFIXES | TIFF_SUFFIXES)
        neighbours = [path.parent / f"{scan}{suffix}" for suffix in ("", *suffixes, *map(str.upper, suffixes))]
    else:
        neighbours = sorted(path.parent.iterdir())
    return next((file.name for file in neighbours if file != path and _is_scan(file)), None)


def _is_scan(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113 - pathlib raises for a name that is too long
        return False
    suffix = path.suffix.lower()
    return suffix in SCAN_SUFFIXES or (suffix in TIFF_SUFFIXES and detect_vendor(path) is not None)


def refuse_side_file(path: Path) -> None:
    scan = scan_of_side_file(path)
    if scan:
        raise UnreadableSlide(f"it is a label, an overview or another part of {scan}, and no slide; import that file")


def refuse_unrecognised_scan(path: Path) -> None:
    """For a file in which OpenSlide sees no scanner's slide. Read as a plain picture, it would be the overview."""
    suffix = path.suffix.lower()
    if suffix in SCAN_SUFFIXES and detect_format(path) is None:
        raise UnreadableSlide(f"it is damaged, or not a slide format at all: it does not begin as {suffix} files do")
    if suffix in OVERVIEW_FIRST_SUFFIXES:
        raise UnreadableSlide(
            f"it is a kind of {suffix} file that Coverslip does not read, or a mere part of a scan; "
            "export the scan as OME-TIFF or SVS from the scanner's program"
        )


def refuse_side_page(series: TiffPageSeries) -> None:
    """Refuse a TIFF whose main picture says that it is a label or an overview, as when a converter took it out."""
    description = series.keyframe.description
    names = (series.name if series.kind == "ome" else "", description)
    if APERIO_SIDE_PAGE.search(description) or any(map(EXPORTED_SIDE_PAGE.fullmatch, names)):
        raise UnreadableSlide(ONLY_A_LABEL)
