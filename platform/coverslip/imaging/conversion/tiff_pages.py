"""Decides from a TIFF's metadata, and the user's choice, which of its pages are focal planes."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from coverslip.errors import CoverslipError
from coverslip.imaging.conversion.tiff_series import count_smaller_images, full_size_series
from coverslip.imaging.errors import UnreadableSlide
from coverslip.wording import counted

PLANES = "planes"
PAGES_OPTION = re.compile(f"{PLANES}|[1-9][0-9]{{0,5}}|")
# tifffile's letters for axes. Besides these, Z is the focal plane and I an axis that the file does not explain.
AXIS_NAMES = {"T": "time point", "C": "channel", "R": "picture"}
NDPI_Z_OFFSET_TAG = 65424
MAX_PAGES = 1_000_000


class UnclearPages(UnreadableSlide):
    """The file holds several images that it does not call focal planes. Only a person can say what to do."""

    def __init__(self, finding: str, options: str) -> None:
        super().__init__(f"{finding}. Give {options}")
        self.finding = finding


@dataclass(frozen=True, slots=True)
class PageRef:
    """A page, by its position in a series."""

    series: TiffPageSeries
    index: int


@dataclass
class PageSelection:
    """For each plane, one page or those of its channels.

    `notes` say how the file was understood, and `caveats` what is left out.
    """

    planes: list[list[PageRef]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


class _PageGrid(NamedTuple):
    """An array of `PageRef`, with a letter for each of its axes."""

    pages: np.ndarray[Any, Any]
    axes: str

    def length(self, axis: str) -> int:
        return self.pages.shape[self.axes.index(axis)]


def parse_pages_option(answer: str) -> str:
    """The value of --pages in its normal form: "planes", the number of a page, or empty."""
    option = answer.strip().lower()
    if not PAGES_OPTION.fullmatch(option):
        raise CoverslipError(f"For the pages of a file, say '{PLANES}' or the number of the one to take, from 1.")
    return option


def check_page_count(tiff: TiffFile) -> None:
    """Refuse OME metadata that promises too many pages, before tifffile makes a list of them all."""
    count = 0
    for pixels_tag in re.findall(r"<(?:\w+:)?Pixels\s[^>]*", tiff.ome_metadata or ""):
        sizes = re.findall(r"Size[ZTC]=.(\d{1,12})", pixels_tag)
        count += math.prod(map(int, sizes))
    if count > MAX_PAGES:
        raise UnreadableSlide(f"it claims {count:,} pictures; the limit is {MAX_PAGES:,}")


def select_pages(tiff: TiffFile, option: str, *, presume_planes: bool = False) -> PageSelection:
    """`option` is for pages that are not called planes: "planes", or the number of the one to take.

    With `presume_planes`, pages of which the file says nothing at all are planes.
    """
    all_series = full_size_series(tiff)
    grid = _file_grid(tiff, all_series)
    selection = PageSelection(caveats=_unused_image_caveats(tiff))
    first_page = all_series[0].keyframe
    if first_page.photometric == PHOTOMETRIC.RGB and EXTRASAMPLE.UNSPECIFIED in first_page.extrasamples:
        selection.caveats.append("Of its channels, only red, green and blue are shown and used.")
    grid = _group_channels(grid, first_page, option)
    for axis in grid.axes.replace("Z", ""):
        grid = _resolve_axis(grid, axis, option, presume_planes, selection)
    pages_per_plane = grid.pages.shape[-1]
    selection.planes = grid.pages.reshape(-1, pages_per_plane).tolist()
    if tiff.is_ndpi:
        selection.planes.sort(key=_ndpi_z_offset)
    return selection


def _unused_image_caveats(tiff: TiffFile) -> list[str]:
    caveats = []
    if tiff.is_ome and tiff.series[0].kind != "ome" and "FileName=" in (tiff.ome_metadata or ""):
        caveats.append("It is one file of a set, and only its own pictures are shown and used.")
    smaller_images = count_smaller_images(tiff)
    if smaller_images:
        caveats.append(f"Left out: {counted(smaller_images, 'smaller picture')}.")
    return caveats


def _group_channels(grid: _PageGrid, first_page: TiffPage, option: str) -> _PageGrid:
    """Give the grid a last axis, without a letter, for the pages of one plane: its channels, or a single page."""
    if "C" in grid.axes and first_page.samplesperpixel == 1:
        # Three are always kept, since they may be the red, green and blue of one picture.
        is_about_channels = option and set(grid.axes) <= {"C", "Z"} and grid.length("C") != 3
        if not is_about_channels:
            return _PageGrid(np.moveaxis(grid.pages, grid.axes.index("C"), -1), grid.axes.replace("C", ""))
    return _PageGrid(grid.pages[..., np.newaxis], grid.axes)


def _resolve_axis(grid: _PageGrid, axis: str, option: str, presume_planes: bool, selection: PageSelection) -> _PageGrid:
    """Make an axis the focal one, or take a single page along it. If neither was asked for, the user has to choose."""
    count = grid.length(axis)
    name = AXIS_NAMES.get(axis, "page")
    is_unexplained = axis not in AXIS_NAMES
    can_be_planes = "Z" not in grid.axes
    wants_planes = option == PLANES or (presume_planes and not option and is_unexplained)
    if can_be_planes and wants_planes:
        selection.notes.append(f"Its {count} {name}s are taken as focal planes.")
        return _PageGrid(grid.pages, grid.axes.replace(axis, "Z", 1))
    if option.isdecimal() and 1 <= int(option) <= count:
        selection.caveats.append(f"Only {name} {option} of its {count} is shown and used.")
        pages = grid.pages.take(int(option) - 1, grid.axes.index(axis))
        return _PageGrid(pages, grid.axes.replace(axis, "", 1))

    finding = f"it holds {count} {name}s"
    if is_unexplained:
        finding += " and does not say what they are"
    options = f"--pages 1 to {count} to take one"
    if can_be_planes:
        options = f"--pages {PLANES} to take them as focal planes, or {options}"
    raise UnclearPages(finding, options)


def _ndpi_z_offset(plane: list[PageRef]) -> int:
    page = plane[0].series[plane[0].index]
    assert page is not None
    return page.aspage().tags.valueof(NDPI_Z_OFFSET_TAG, 0)


def _file_grid(tiff: TiffFile, all_series: list[TiffPageSeries]) -> _PageGrid:
    """The pages of all the series, along the axes that have more than one."""
    if all_series[0].keyframe.imagedepth > 1:
        raise UnreadableSlide("it is a volumetric TIFF; save it as OME-TIFF")
    grids = [_series_grid(series) for series in all_series]
    promised = (tiff.imagej_metadata or {}).get("images", 0)
    if not tiff.is_ome and sum(grid.pages.size for grid in grids) < promised:
        raise UnreadableSlide(f"planes are missing: it should hold {promised} pictures, but is cut off or damaged")
    if len(grids) == 1:
        return grids[0]
    all_axes = "".join(grid.axes for grid in grids)
    is_unexplained = {"Z", *AXIS_NAMES}.isdisjoint(all_axes)
    if is_unexplained and all_series[0].kind != "ome":
        return _PageGrid(np.concatenate([grid.pages.ravel() for grid in grids]), "I")
    layouts = {(grid.pages.shape, grid.axes) for grid in grids}
    if len(layouts) > 1:
        raise UnreadableSlide(f"it holds {len(grids)} pictures of different kinds; save each as a file of its own")
    return _PageGrid(np.stack([grid.pages for grid in grids]), "R" + grids[0].axes)


def _series_grid(series: TiffPageSeries) -> _PageGrid:
    count = series.size // series.keyframe.size
    shape: list[int] = []
    axes = ""
    for axis, length in zip(series.axes, series.shape, strict=True):
        if length > 1 and math.prod(shape) < count:
            shape.append(length)
            axes += axis
    if math.prod(shape) != count:
        shape = [count]
        axes = "I"
    pages = np.array([PageRef(series, index) for index in range(count)], object)
    return _PageGrid(pages.reshape(shape), axes)


def count_grey_channels(page: TiffPage) -> int:
    """The samples of a page that calls itself grey, without alpha. 1 for any other page."""
    if page.photometric != PHOTOMETRIC.MINISBLACK:
        return 1
    alphas = sum(sample != EXTRASAMPLE.UNSPECIFIED for sample in page.extrasamples)
    return page.samplesperpixel - alphas
