"""Makes a source readable by `SlideReader`: a scan stays as it is, and anything else is converted to pyramids."""

import operator
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyvips
import tifffile

from coverslip.imaging.backends.channel_backend import CHANNELS_SUFFIX
from coverslip.imaging.backends.openslide_backend import GENERIC_TIFF, detect_vendor
from coverslip.imaging.backends.stack_backend import STACK_SUFFIX
from coverslip.imaging.conversion import camera
from coverslip.imaging.conversion.channel_writer import write_channels
from coverslip.imaging.conversion.limits import check_side_lengths
from coverslip.imaging.conversion.pyramid_writer import TILE_PX
from coverslip.imaging.conversion.source_image import Band, SourceImage, join_planes
from coverslip.imaging.conversion.stack_writer import Progress, write_stack
from coverslip.imaging.conversion.tiff_pages import PLANES, check_page_count, select_pages
from coverslip.imaging.conversion.tiff_pixels import is_plain_picture, load_pages
from coverslip.imaging.conversion.tiff_resolution import read_mpp
from coverslip.imaging.conversion.tiff_series import main_series
from coverslip.imaging.conversion.unsupported_planes import count_unsupported_planes
from coverslip.imaging.coordinates import Window
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source

CAMERA_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".btf"})
# A tiled TIFF whose smallest level is larger than this is too slow to view without a pyramid.
COARSEST_LEVEL_PX = 8192
# The vendors whose full-size pages are the slide as OpenSlide shows it. The others place or stitch theirs.
PLAIN_PAGE_VENDORS = frozenset({None, GENERIC_TIFF, "aperio", "hamamatsu"})


@dataclass(frozen=True)
class SourceContent:
    """What a source holds. Without an `image` to convert, it is one plain picture, which OpenSlide or libvips reads."""

    image: SourceImage | None = None
    caveat: str = ""  # of the plain picture


def check_headers(source: Source, *, max_pixels: int) -> None:
    """Refuse a source whose headers show that it cannot be read, before any time goes into a large file."""
    with ExitStack() as open_files:
        content = _inspect(source, open_files, max_pixels)
    if not content.image and _needs_libvips(source.path):
        with suppress(pyvips.Error):
            camera.load_image(source.path, max_pixels=max_pixels)


def prepare(source: Source, pyramid: Path, *, max_pixels: int, progress: Progress = lambda _: None) -> SlideReader:
    """A reader of the source. What has to be converted is written to `pyramid`, or to a folder beside it."""
    try:
        with ExitStack() as open_files:
            content = _inspect(source, open_files, max_pixels)
            if content.image:
                reader = SlideReader(_write_image(content.image, pyramid, progress))
            else:
                reader = _prepare_plain_image(source.path, pyramid, max_pixels, progress)
    except pyvips.Error as error:
        raise camera.damaged_image_error(error) from error
    reader.note = content.image.note if content.image else ""
    reader.caveat = content.image.caveat if content.image else content.caveat
    return reader


def _write_image(image: SourceImage, pyramid: Path, progress: Progress) -> Path:
    if image.keeps_values:
        return write_channels(image, pyramid.with_suffix(CHANNELS_SUFFIX), progress=progress)
    return write_stack(image, pyramid.with_suffix(STACK_SUFFIX), progress=progress)


def _prepare_plain_image(path: Path, pyramid: Path, max_pixels: int, progress: Progress) -> SlideReader:
    if not _needs_libvips(path):
        reader = SlideReader(path)
        if reader.vendor != GENERIC_TIFF:
            return reader
        if reader.coarsest_size <= COARSEST_LEVEL_PX and _is_8_bit_rgb(path):
            return reader
        reader.close()
        check_side_lengths(reader.width, reader.height)
        max_pixels = reader.width * reader.height  # tiled, so converting it takes little memory
    if camera.has_deep_values(camera.load_image(path, max_pixels=max_pixels)):
        image = camera.load_plane(path, max_pixels=max_pixels)
        folder = pyramid.with_suffix(CHANNELS_SUFFIX)
        return SlideReader(write_channels(image, folder, progress=progress, is_plain_picture=True))
    camera.convert_to_pyramid(path, pyramid, max_pixels=max_pixels, progress=progress)
    return SlideReader(pyramid)


def _needs_libvips(path: Path) -> bool:
    """Whether it is a camera image. A file that is neither that nor a scan is refused."""
    if detect_vendor(path):
        return False
    if path.suffix.lower() not in CAMERA_SUFFIXES:
        raise UnreadableSlide("it is damaged, incomplete, or not a slide format that OpenSlide reads")
    return True


def _is_8_bit_rgb(path: Path) -> bool:
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        is_cmyk = page.photometric == tifffile.PHOTOMETRIC.SEPARATED
        return page.bitspersample == 8 and page.samplesperpixel >= 3 and not is_cmyk


def _inspect(source: Source, open_files: ExitStack, max_pixels: int) -> SourceContent:
    """Read the headers of a source. Its planes can be read for as long as `open_files` is open."""
    if source.planes:
        return _inspect_plane_files(source, open_files, max_pixels)
    planes = count_unsupported_planes(source.path)
    if planes > 1:
        return SourceContent(caveat=f"Only one of its {planes} focal planes is shown and used.")
    return _inspect_pages(source, open_files, max_pixels)


def _inspect_pages(source: Source, open_files: ExitStack, max_pixels: int) -> SourceContent:
    vendor = detect_vendor(source.path)
    tiff = _open_tiff(source.path, open_files)
    if tiff is None or vendor not in PLAIN_PAGE_VENDORS:
        return SourceContent()
    selection = select_pages(tiff, source.pages, presume_planes=source.presume_planes)
    needs_conversion = selection.notes or selection.caveats or tiff.is_ome or tiff.is_imagej
    if is_plain_picture(selection) and not needs_conversion:
        return SourceContent()
    if vendor == "aperio":
        with closing(SlideReader(source.path)) as reader:
            mpp = reader.mpp
    else:
        first_page = selection.planes[0][0]
        mpp = read_mpp(tiff, first_page.series)
    return SourceContent(replace(load_pages(selection, max_pixels=max_pixels), mpp=mpp))


def _open_tiff(path: Path, open_files: ExitStack) -> tifffile.TiffFile | None:
    """None if tifffile cannot read it. A TIFF that is cut off is refused."""
    try:
        # OME metadata can name other files, anywhere on the disk.
        tiff = open_files.enter_context(tifffile.TiffFile(path, _multifile=False))
        check_page_count(tiff)
        is_cut_off = not tiff.series or _is_cut_off(tiff)
    except UnreadableSlide:
        raise
    except Exception:  # no TIFF, or one whose fault OpenSlide or libvips will name
        return None
    if is_cut_off:
        raise UnreadableSlide("the file is damaged or incomplete: it is cut off")
    return tiff


def _is_cut_off(tiff: tifffile.TiffFile) -> bool:
    """Each page points to the next, and tifffile stops without an error at one that points beyond the file's end."""
    file = tiff.filehandle
    file.seek(tiff.pages.next_page_offset or 0)
    last_pointer = file.read(tiff.tiff.offsetsize)
    needed_size = int.from_bytes(last_pointer, "big" if tiff.byteorder == ">" else "little")
    for level in main_series(tiff).levels:
        for page in level.pages:
            if page is not None:
                segment_ends = map(operator.add, page.dataoffsets, page.databytecounts)
                needed_size = max(needed_size, max(segment_ends, default=0))
    return needed_size > file.size


def _inspect_plane_files(source: Source, open_files: ExitStack, max_pixels: int) -> SourceContent:
    """A stack with a file for each plane."""
    planes = {}
    for number, path in enumerate(source.planes, 1):
        name = f"{path.name} (plane {number})" if path.name in planes else path.name
        try:
            planes[name] = _load_plane_file(path, open_files, max_pixels)
        except pyvips.Error as error:
            raise UnreadableSlide(f"{path.name}: {camera.damaged_image_error(error)}") from error
        except UnreadableSlide as error:
            raise UnreadableSlide(f"{path.name}: {error}") from error
    return SourceContent(replace(join_planes(planes), note="", caveat=""))


def _load_plane_file(path: Path, open_files: ExitStack, max_pixels: int) -> SourceImage:
    content = _inspect(Source(path, pages=PLANES), open_files, max_pixels)
    if content.caveat or (content.image and content.image.planes > 1):
        raise UnreadableSlide("it holds several pictures, but the manifest lists it as one plane")
    if content.image:
        return content.image
    if _needs_libvips(path):
        return camera.load_plane(path, max_pixels=max_pixels)
    scan = open_files.enter_context(closing(SlideReader(path)))
    if scan.vendor == GENERIC_TIFF and not _is_8_bit_rgb(path):
        return camera.load_plane(path, max_pixels=max_pixels)
    return SourceImage(
        width=scan.width,
        height=scan.height,
        dtype=np.dtype(np.uint8),
        read_bands=partial(_read_scan_bands, scan),
        mpp=scan.mpp,
        lossy=scan.vendor != GENERIC_TIFF,
    )


def _read_scan_bands(scan: SlideReader, _plane: int, _channel: int) -> Iterator[Band]:
    for top in range(0, scan.height, TILE_PX):
        rows = min(TILE_PX, scan.height - top)
        yield scan.read(Window(0, top, scan.width, rows))
