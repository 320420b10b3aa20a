"""From a source to something that `SlideReader` opens: a scan as it is, anything else as pyramids."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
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
from coverslip.imaging.stacks import Plane, Progress, refuse_endless, write_stack
from coverslip.imaging.tiff_planes import PLANES, planes_of, refuse_countless, sort_pages, stated_mpp
from coverslip.imaging.tiff_series import main_series
from coverslip.imaging.unsupported_planes import unread_planes

CAMERA_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".btf"})
# A tiled TIFF whose smallest level is larger than this is too slow to view without a pyramid.
COARSEST_LEVEL_PX = 8192
# The vendors whose full-size pages are the slide as OpenSlide shows it. The others place or stitch theirs.
PLAIN_PAGES = frozenset({None, "generic-tiff", "aperio", "hamamatsu"})


@dataclass(frozen=True)
class Content:
    """What a source holds. No planes: one plain picture, which OpenSlide or libvips reads."""

    planes: Sequence[Plane] = ()
    mpp: float | None = None
    note: str = ""
    caveat: str = ""


def look_over(source: Source, *, max_pixels: int) -> None:
    """Refuse what the headers alone speak against, before any time goes into a large file."""
    with ExitStack() as files:
        content = _content(source, files, max_pixels)
    if not content.planes and _needs_libvips(source.path):
        with suppress(pyvips.Error):
            camera.load_image(source.path, max_pixels=max_pixels)


def prepare(source: Source, pyramid: Path, *, max_pixels: int, progress: Progress = lambda _: None) -> SlideReader:
    """Whatever has to be converted is written to `pyramid` or, for a stack, to a folder beside it."""
    try:
        with ExitStack() as files:
            content, folder = _content(source, files, max_pixels), pyramid.with_suffix(STACK_SUFFIX)
            if content.planes:
                reader = SlideReader(write_stack(content.planes, folder, mpp=content.mpp, progress=progress))
            else:
                reader = _single(source.path, pyramid, max_pixels, progress)
    except pyvips.Error as error:
        raise camera.damaged(error) from error
    reader.note, reader.caveat = content.note, content.caveat
    return reader


def _content(source: Source, files: ExitStack, max_pixels: int) -> Content:
    if source.planes:
        return _numbered(source, files, max_pixels)
    if (planes := unread_planes(source.path)) > 1:
        return Content(caveat=f"Only one of its {planes} focal planes is shown and used.")
    return _paged(source, files, max_pixels)


def _needs_libvips(path: Path) -> bool:
    if openslide.OpenSlide.detect_format(path):
        return False
    if path.suffix.lower() not in CAMERA_SUFFIXES:
        raise UnreadableSlide("it is damaged, incomplete, or not a slide format that OpenSlide reads")
    return True


def _single(path: Path, pyramid: Path, max_pixels: int, progress: Progress) -> SlideReader:
    if not _needs_libvips(path):
        reader = SlideReader(path)
        if reader.vendor != "generic-tiff" or (reader.coarsest_size <= COARSEST_LEVEL_PX and _is_plain_rgb(path)):
            return reader
        refuse_endless(reader.width, reader.height)
        max_pixels = reader.width * reader.height  # tiled, so converting it takes little memory
    camera.convert(path, pyramid, max_pixels=max_pixels, progress=progress)
    return SlideReader(pyramid)


def _is_plain_rgb(path: Path) -> bool:
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        return (
            page.bitspersample == 8 and page.samplesperpixel >= 3 and page.photometric != tifffile.PHOTOMETRIC.SEPARATED
        )


def _paged(source: Source, files: ExitStack, max_pixels: int) -> Content:
    vendor = openslide.OpenSlide.detect_format(source.path)
    try:
        # OME metadata can name other files, anywhere on the disk.
        tiff = files.enter_context(tifffile.TiffFile(source.path, _multifile=False))
        refuse_countless(tiff)
        whole = bool(tiff.series) and _is_whole(tiff)
    except UnreadableSlide:
        raise
    except Exception:  # no TIFF, or one that the other readers will find the words for
        return Content()
    if not whole:
        raise UnreadableSlide("the file is damaged or incomplete: it is cut off")
    if vendor not in PLAIN_PAGES:
        return Content()
    pages = sort_pages(tiff, source.pages, presume_planes=source.presume_planes)
    if len(pages.planes) == 1 and not (pages.note or pages.caveat or tiff.is_ome or tiff.is_imagej):
        return Content()
    mpp = SlideReader(source.path).mpp if vendor == "aperio" else stated_mpp(tiff, pages)
    return Content(planes_of(pages, max_pixels=max_pixels), mpp, pages.note, pages.caveat)


def _is_whole(tiff: tifffile.TiffFile) -> bool:
    """Each page points to the next, and tifffile stops without an error at one that points beyond the file's end."""
    file, order = tiff.filehandle, "big" if tiff.byteorder == ">" else "little"
    file.seek(tiff.pages.next_page_offset or 0)
    ends = [int.from_bytes(file.read(tiff.tiff.offsetsize), order)]  # type: ignore[arg-type]
    for page in (page for level in main_series(tiff).levels for page in level.pages if page is not None):
        ends.append(max(map(operator.add, page.dataoffsets, page.databytecounts), default=0))
    return max(ends) <= file.size


def _numbered(source: Source, files: ExitStack, max_pixels: int) -> Content:
    planes, sizes = [], []
    for path in source.planes:
        try:
            plane, mpp = _only_plane(path, files, max_pixels)
        except (UnreadableSlide, pyvips.Error) as error:
            cause = camera.damaged(error) if isinstance(error, pyvips.Error) else error
            raise UnreadableSlide(f"{path.name}: {cause}") from error
        planes.append(replace(plane, name=path.name))
        sizes.append(mpp)
    return Content(planes, next(filter(None, sizes), None))


def _only_plane(path: Path, files: ExitStack, max_pixels: int) -> tuple[Plane, float | None]:
    content = _content(Source(path, pages=PLANES), files, max_pixels)
    if len(content.planes) > 1 or (content.caveat and not content.planes):
        raise UnreadableSlide("it holds several pictures, but the manifest lists it as one plane")
    if content.planes:
        return content.planes[0], content.mpp
    if _needs_libvips(path) or ((scan := SlideReader(path)).vendor == "generic-tiff" and not _is_plain_rgb(path)):
        return camera.as_plane(path, max_pixels=max_pixels)
    lossy = scan.vendor != "generic-tiff"
    return Plane(path.name, (scan.width, scan.height), partial(_scanned_bands, scan), lossy=lossy), scan.mpp


def _scanned_bands(scan: SlideReader) -> Iterator[Band]:
    for top in range(0, scan.height, TILE_PX):
        yield scan.read(Window(0, top, scan.width, min(TILE_PX, scan.height - top)))
