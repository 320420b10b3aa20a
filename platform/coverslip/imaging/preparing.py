"""From a source to something that `SlideReader` opens: a scan as it is, anything else as pyramids."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import openslide
import pyvips
import tifffile

from coverslip.imaging import camera
from coverslip.imaging.coordinates import Window
from coverslip.imaging.pyramids import TILE_PX, Band
from coverslip.imaging.reader import STACK_SUFFIX, SlideReader, UnreadableSlide
from coverslip.imaging.sources import Source
from coverslip.imaging.stacks import Plane, Progress, write_stack
from coverslip.imaging.tiff_planes import planes_of, sort_pages, stated_mpp

CAMERA_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".btf"})
# A tiled TIFF whose smallest level is larger than this is too slow to view without a pyramid.
COARSEST_LEVEL_PX = 8192
# The vendors whose full-size pages are the slide as OpenSlide shows it. The others place or stitch theirs.
PLAIN_PAGES = frozenset({None, "generic-tiff", "aperio", "hamamatsu"})
APERIO_YCBCR_JPEG2000 = 33003


def prepare(source: Source, pyramid: Path, *, max_pixels: int, progress: Progress = lambda _: None) -> SlideReader:
    """Whatever has to be converted is written to `pyramid` or, for a stack, to a folder beside it."""
    folder = pyramid.with_suffix(STACK_SUFFIX)
    try:
        with ExitStack() as files:
            planes, mpp, note = (_numbered if source.planes else _paged)(source, files, max_pixels)
            if planes:
                reader = SlideReader(write_stack(planes, folder, mpp=mpp, progress=progress))
            else:
                reader = _single(source.path, pyramid, max_pixels)
    except pyvips.Error as error:
        raise camera.damaged(error) from error
    reader.note = note
    return reader


def _single(path: Path, pyramid: Path, max_pixels: int) -> SlideReader:
    if openslide.OpenSlide.detect_format(path):
        reader = SlideReader(path)
        if reader.vendor != "generic-tiff" or (reader.coarsest_size <= COARSEST_LEVEL_PX and _is_plain_rgb(path)):
            return reader
        max_pixels = reader.width * reader.height  # tiled, so converting it takes little memory
    elif path.suffix.lower() not in CAMERA_SUFFIXES:
        raise UnreadableSlide("it is damaged, incomplete, or not a slide format that OpenSlide reads")
    camera.convert(path, pyramid, max_pixels=max_pixels)
    return SlideReader(pyramid)


def _is_plain_rgb(path: Path) -> bool:
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        return page.bitspersample == 8 and page.samplesperpixel >= 3 and page.photometric != page.photometric.SEPARATED


def _paged(source: Source, files: ExitStack, max_pixels: int) -> tuple[list[Plane], float | None, str]:
    """No planes for a file that holds one plain picture."""
    vendor = openslide.OpenSlide.detect_format(source.path)
    if vendor not in PLAIN_PAGES:
        return [], None, ""
    try:
        # OME metadata can name other files, anywhere on the disk.
        tiff = files.enter_context(tifffile.TiffFile(source.path, _multifile=False))
        first = tiff.series[0].keyframe
    except Exception:  # no TIFF, or one that the other readers will find the words for
        return [], None, ""
    pages = sort_pages(tiff, source.pages, presume_planes=source.presume_planes)
    if not _ends_well(tiff):
        raise UnreadableSlide("the file is damaged or incomplete: it is cut off, and pages are missing")
    if len(pages.planes) == 1 and not (pages.note or tiff.is_ome or tiff.is_imagej):
        return [], None, ""
    if first.compression == APERIO_YCBCR_JPEG2000:
        return [], None, f"Only one of its {len(pages.planes)} focal planes can be read."
    mpp = SlideReader(source.path).mpp if vendor == "aperio" else stated_mpp(tiff)
    return planes_of(pages, max_pixels=max_pixels), mpp, pages.note


def _ends_well(tiff: tifffile.TiffFile) -> bool:
    """Each page points to the next. tifffile stops without an error at one that points beyond the file's end."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    return int.from_bytes(tiff.filehandle.read(tiff.tiff.offsetsize), "big" if tiff.byteorder == ">" else "little") == 0


def _numbered(source: Source, files: ExitStack, max_pixels: int) -> tuple[list[Plane], float | None, str]:
    planes, sizes = [], []
    for path in source.planes:
        try:
            inner, mpp, _ = _paged(Source(path, pages="planes"), files, max_pixels)
            if len(inner) > 1:
                raise UnreadableSlide("it holds several pictures, but the manifest lists it as one plane")
            if inner:
                plane = inner[0]
            elif openslide.OpenSlide.detect_format(path) in (None, "generic-tiff"):
                plane, mpp = camera.as_plane(path, max_pixels=max_pixels)
            else:
                scan = SlideReader(path)
                plane, mpp = Plane("", (scan.width, scan.height), partial(_scanned_bands, scan), lossy=True), scan.mpp
        except (UnreadableSlide, pyvips.Error) as error:
            cause = camera.damaged(error) if isinstance(error, pyvips.Error) else error
            raise UnreadableSlide(f"{path.name}: {cause}") from error
        planes.append(Plane(path.name, plane.size, plane.bands, plane.deep, plane.lossy))
        sizes.append(mpp)
    return planes, sizes[0], ""


def _scanned_bands(scan: SlideReader) -> Iterator[Band]:
    for top in range(0, scan.height, TILE_PX):
        yield scan.read(Window(0, top, scan.width, min(TILE_PX, scan.height - top)))
