"""Opens a TIFF, and tells from its tags whether OpenSlide and libvips would show it rightly."""

import operator
from contextlib import ExitStack
from pathlib import Path

import tifffile
from tifffile import COMPRESSION, TiffPage

from coverslip.imaging.conversion.tiff_pages import check_page_count
from coverslip.imaging.conversion.tiff_series import main_series
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.file_grid import STEPS, UPRIGHT

# What every build of libtiff decodes. Only tifffile has JPEG 2000, WebP, Zstandard and the like.
COMMON_COMPRESSIONS = frozenset(
    {COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE}
    | {COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4}
)
APERIO_COMPRESSIONS = frozenset({COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.APERIO_JP2000_RGB})


def open_tiff(path: Path, open_files: ExitStack) -> tifffile.TiffFile | None:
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


def has_common_compression(page: TiffPage, vendor: str | None) -> bool:
    return page.compression in COMMON_COMPRESSIONS or (vendor == "aperio" and page.compression in APERIO_COMPRESSIONS)


def read_orientation(page: TiffPage) -> int:
    orientation = page.tags.valueof("Orientation", UPRIGHT)
    return int(orientation) if orientation in STEPS else UPRIGHT


def is_plain_scan(path: Path) -> bool:
    """Whether a tiled TIFF is upright 8-bit RGB. OpenSlide would turn each tile by itself, or none."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        is_cmyk = page.photometric == tifffile.PHOTOMETRIC.SEPARATED
        is_rgb = page.bitspersample == 8 and page.samplesperpixel >= 3 and not is_cmyk
        return is_rgb and read_orientation(page) == UPRIGHT
