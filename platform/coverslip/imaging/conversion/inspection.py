"""Reads the headers of a source, to tell whether it can be shown as it is or has to be converted."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyvips

from coverslip.imaging.backends.openslide_backend import GENERIC_TIFF, detect_vendor, read_properties
from coverslip.imaging.conversion import camera
from coverslip.imaging.conversion.geometry import has_oblong_pixels, straightened
from coverslip.imaging.conversion.pyramid_writer import TILE_PX
from coverslip.imaging.conversion.source_image import Band, SourceImage, join_planes
from coverslip.imaging.conversion.tiff_files import has_common_compression, is_plain_scan, open_tiff, read_orientation
from coverslip.imaging.conversion.tiff_pages import PLANES, select_pages
from coverslip.imaging.conversion.tiff_pixels import is_plain_picture, load_pages
from coverslip.imaging.conversion.tiff_resolution import read_pixel_size
from coverslip.imaging.conversion.unsupported_planes import count_unsupported_planes
from coverslip.imaging.coordinates import Window
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.formats.registry import open_image
from coverslip.imaging.formats.side_files import refuse_side_page, refuse_unrecognised_scan
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source

# The vendors whose full-size pages are the slide as OpenSlide shows it. The others place or stitch theirs.
PLAIN_PAGE_VENDORS = frozenset({None, GENERIC_TIFF, "aperio", "hamamatsu"})


@dataclass(frozen=True)
class SourceContent:
    """What a source holds. Without an `image` to convert, it is one plain picture, which OpenSlide or libvips reads."""

    image: SourceImage | None = None
    caveat: str = ""  # of the plain picture


def inspect_source(source: Source, open_files: ExitStack, max_pixels: int) -> SourceContent:
    """The image can be read for as long as `open_files` is open."""
    if source.planes:
        return SourceContent(_join_plane_files(source, open_files, max_pixels))
    image = None if source.never_convert else open_image(source, open_files, max_pixels)
    if not image:
        planes = count_unsupported_planes(source.path)
        if planes > 1:
            return SourceContent(caveat=f"Only one of its {planes} focal planes is shown and used.")
        if source.never_convert:
            return SourceContent()
        image = _inspect_pages(source, open_files, max_pixels)
    if source.keep_grid:
        return SourceContent(image)
    if not image and has_oblong_pixels(*_plain_pixel_size(source.path)):
        image = _load_plain_picture(source.path, open_files, max_pixels)
    return SourceContent(straightened(image) if image else None)


def _inspect_pages(source: Source, open_files: ExitStack, max_pixels: int) -> SourceImage | None:
    """None unless it is a TIFF whose pages have to be decoded one by one."""
    vendor = detect_vendor(source.path)
    tiff = open_tiff(source.path, open_files)
    if vendor in (None, GENERIC_TIFF):
        refuse_unrecognised_scan(source.path)
    if tiff is None or vendor not in PLAIN_PAGE_VENDORS:
        return None
    selection = select_pages(tiff, source.pages, presume_planes=source.presume_planes)
    series = selection.planes[0][0].series
    refuse_side_page(series)
    has_own_metadata = tiff.is_ome or tiff.is_imagej or (tiff.is_svs and vendor is None)
    needs_conversion = selection.notes or selection.caveats or has_own_metadata
    if is_plain_picture(selection) and has_common_compression(series.keyframe, vendor) and not needs_conversion:
        return None
    mpp, mpp_y = read_pixel_size(tiff, series)
    image = load_pages(selection, max_pixels=max_pixels)
    return replace(image, mpp=mpp, mpp_y=mpp_y, orientation=read_orientation(series.keyframe))


def _plain_pixel_size(path: Path) -> tuple[float | None, float | None]:
    if detect_vendor(path) in (None, GENERIC_TIFF):
        with suppress(pyvips.Error):  # it is reported when the picture is converted
            return camera.stated_pixel_size(path)
        return None, None
    properties = read_properties(path)
    return float(properties.get("openslide.mpp-x", 0)), float(properties.get("openslide.mpp-y", 0))


def _join_plane_files(source: Source, open_files: ExitStack, max_pixels: int) -> SourceImage:
    """A stack with a file for each plane."""
    planes = {}
    for number, path in enumerate(source.planes, 1):
        name = f"{path.name} (plane {number})" if path.name in planes else path.name
        try:
            plane = Source(path, pages=PLANES, keep_grid=source.keep_grid)
            planes[name] = _load_plane_file(plane, open_files, max_pixels)
        except pyvips.Error as error:
            raise UnreadableSlide(f"{path.name}: {camera.damaged_image_error(error)}") from error
        except UnreadableSlide as error:
            raise UnreadableSlide(f"{path.name}: {error}") from error
    return replace(join_planes(planes), note="", caveat="")


def _load_plane_file(source: Source, open_files: ExitStack, max_pixels: int) -> SourceImage:
    content = inspect_source(source, open_files, max_pixels)
    if content.caveat or (content.image and content.image.planes > 1):
        raise UnreadableSlide("it holds several pictures, but the manifest lists it as one plane")
    return content.image or _load_plain_picture(source.path, open_files, max_pixels)


def _load_plain_picture(path: Path, open_files: ExitStack, max_pixels: int) -> SourceImage:
    vendor = detect_vendor(path)
    if vendor is None or (vendor == GENERIC_TIFF and not is_plain_scan(path)):
        return camera.load_plane(path, max_pixels=max_pixels)
    scan = open_files.enter_context(closing(SlideReader(path)))
    mpp, mpp_y = _plain_pixel_size(path)
    if has_oblong_pixels(mpp, mpp_y) and any(scan.bounds[:2]):  # the copy would lose the corner that shapes count from
        raise UnreadableSlide(f"its pixels of {mpp:.3g} × {mpp_y:.3g} µm are not square; export it as OME-TIFF")
    return SourceImage(
        width=scan.width,
        height=scan.height,
        dtype=np.dtype(np.uint8),
        read_bands=partial(_read_scan_bands, scan),
        mpp=scan.mpp,
        mpp_y=mpp_y,
        lossy=scan.vendor != GENERIC_TIFF,
    )


def _read_scan_bands(scan: SlideReader, _plane: int, _channel: int) -> Iterator[Band]:
    for top in range(0, scan.height, TILE_PX):
        rows = min(TILE_PX, scan.height - top)
        yield scan.read(Window(0, top, scan.width, rows))
