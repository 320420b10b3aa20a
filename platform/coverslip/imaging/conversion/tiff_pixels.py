"""Streams the pixels of the pages of a TIFF that are focal planes and channels."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffPage, TiffPageSeries

from coverslip.imaging.channels import Channel
from coverslip.imaging.conversion.limits import check_channel_count, check_untiled_size
from coverslip.imaging.conversion.pyramid_writer import TILE_PX
from coverslip.imaging.conversion.source_image import Band, SourceImage, join_planes
from coverslip.imaging.conversion.tiff_channels import is_fluorescence, read_channels
from coverslip.imaging.conversion.tiff_pages import PageRef, PageSelection, count_grey_channels
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.formats.compression import is_lossy_page

READABLE_PHOTOMETRICS = {
    PHOTOMETRIC.MINISBLACK,
    PHOTOMETRIC.MINISWHITE,
    PHOTOMETRIC.PALETTE,
    PHOTOMETRIC.RGB,
    PHOTOMETRIC.YCBCR,
}


def is_plain_picture(selection: PageSelection) -> bool:
    """Whether it is one grey or colour picture, of a type that OpenSlide or libvips reads as well."""
    pages = selection.planes[0]
    page = pages[0].series.keyframe
    has_usual_type = page.dtype == np.uint16 if page.bitspersample == 16 else page.bitspersample <= 8
    return len(selection.planes) == 1 and has_usual_type and page.dtype != np.int8 and not _channels(pages)


def load_pages(selection: PageSelection, *, max_pixels: int) -> SourceImage:
    """The selected pages as an image whose pixels are not decoded yet."""
    planes = {}
    channels = _channels(selection.planes[0])
    for number, pages in enumerate(selection.planes, 1):
        if any(map(_is_missing, pages)):
            raise UnreadableSlide(f"plane {number} of its {len(selection.planes)} is missing")
        page = pages[0].series.keyframe
        _check_decodable(page, max_pixels)
        planes[f"plane {number}"] = SourceImage(
            width=page.imagewidth,
            height=page.imagelength,
            dtype=np.dtype(page.dtype),
            read_bands=partial(_read_plane_bands, pages, number, bool(channels)),
            channels=channels,
            lossy=is_lossy_page(page),
            icc_profile=page.iccprofile if page.samplesperpixel >= 3 else None,
            note=" ".join(selection.notes),
            caveat=" ".join(selection.caveats),
        )
    return join_planes(planes)


def _channels(pages: Sequence[PageRef]) -> tuple[Channel, ...]:
    """The channels of a plane, which lie on a page each or all in one page. An ordinary picture has none."""
    series = pages[0].series
    count = max(len(pages), count_grey_channels(series.keyframe))
    if count > 1:
        check_channel_count(count)
        return read_channels(series, count)
    if series.keyframe.photometric != PHOTOMETRIC.MINISBLACK:
        return ()
    channels = read_channels(series, 1)
    return channels if is_fluorescence(channels[0]) else ()


def _is_missing(page: PageRef) -> bool:
    return page.series.dataoffset is None and page.series[page.index] is None


def _check_decodable(page: TiffPage, max_pixels: int) -> None:
    if page.photometric not in READABLE_PHOTOMETRICS or page.dtype is None or page.dtype.kind not in "uif":
        raise UnreadableSlide("its kind of pixel cannot be read; save it as grey or RGB")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise UnreadableSlide(f"it is a TIFF whose compression ({name}) is not read; save it with LZW or deflate")
    if page.is_tiled:
        check_untiled_size(page.tilewidth, page.tilelength, max_pixels=max_pixels)
    else:
        check_untiled_size(page.imagewidth, page.imagelength, max_pixels=max_pixels)


def _read_plane_bands(
    pages: Sequence[PageRef], number: int, has_channels: bool, _plane: int, channel: int
) -> Iterator[Band]:
    page = pages[channel % len(pages)]
    sample = channel // len(pages)
    try:
        for band in _read_page_bands(page):
            yield band[..., sample : sample + 1] if has_channels else _to_grey_or_rgb(band, page.series.keyframe)
    except (ValueError, RuntimeError, IndexError) as error:
        raise UnreadableSlide(f"plane {number} is damaged or cut off ({error})") from error


def _is_8_bit_colour(page: TiffPage) -> bool:
    return page.samplesperpixel >= 3 and page.photometric != PHOTOMETRIC.MINISBLACK and page.dtype == np.uint8


def _to_grey_or_rgb(band: Band, page: TiffPage) -> Band:
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and band.dtype == np.uint8:
        shift = 8 if page.colormap.max() > 255 else 0
        palette = (page.colormap.T >> shift).astype(np.uint8)
        return palette[band[..., 0]]
    if page.photometric == PHOTOMETRIC.MINISWHITE and band.dtype.kind == "u":
        white = 2**page.bitspersample - 1
        return white - band[..., :1]
    samples = 3 if band.shape[2] >= 3 else 1
    return band[..., :samples]


def _read_page_bands(page: PageRef) -> Iterator[Band]:
    separate_samples = page.series.keyframe.shaped[0]
    if page.series.dataoffset is not None and separate_samples == 1:
        return _read_contiguous_bands(page.series, page.index)
    return _decode_segment_bands(page.series, page.index)


def _read_contiguous_bands(series: TiffPageSeries, index: int) -> Iterator[Band]:
    """ImageJ stores a plane as one uncompressed strip, and beyond 4 GB only the first has a page of its own."""
    assert series.dataoffset is not None
    page = series.keyframe
    file = page.parent.filehandle
    _, _, height, width, samples = page.shaped
    stored_dtype = np.dtype(series.dtype).newbyteorder(page.parent.byteorder)
    row_bytes = width * samples * stored_dtype.itemsize
    page_offset = series.dataoffset + index * page.nbytes
    for top in range(0, height, TILE_PX):
        rows = min(TILE_PX, height - top)
        file.seek(page_offset + top * row_bytes)
        stored = np.frombuffer(file.read(rows * row_bytes), stored_dtype)
        yield stored.reshape(rows, width, samples).astype(series.dtype, copy=False)


def _decode_segment_bands(series: TiffPageSeries, index: int) -> Iterator[Band]:
    """One band for each strip, or for each row of tiles. Both are called segments."""
    page = series.keyframe
    frame = series[index]
    assert frame is not None
    separate_samples, _, height, width, samples = page.shaped
    band_height = page.tilelength if page.is_tiled else page.rowsperstrip
    segments_across = math.ceil(width / page.tilewidth) if page.is_tiled else 1
    segments_down = math.ceil(height / band_height)
    unscanned_value = 255 if _is_8_bit_colour(page) else 0
    for row in range(segments_down):
        rows = min(band_height, height - row * band_height)
        band = np.full((rows, width, separate_samples * samples), unscanned_value, series.dtype)
        for sample, column in np.ndindex(separate_samples, segments_across):
            number = (sample * segments_down + row) * segments_across + column
            if frame.databytecounts[number]:
                pixels, left = _decode_segment(page, frame, number)
                target = band[:, left : left + pixels.shape[1], sample * samples : (sample + 1) * samples]
                target[:] = pixels[: target.shape[0], : target.shape[1]]
        yield band


def _decode_segment(keyframe: TiffPage, frame: TiffPage | tifffile.TiffFrame, number: int) -> tuple[Band, int]:
    """The pixels of a strip or tile, and its left edge."""
    file = keyframe.parent.filehandle
    # NDPI's tiles are pieces of one JPEG for each plane, and need its header.
    jpeg_header = frame.jpegheader if isinstance(frame, TiffPage) else None
    jpeg_tables = frame.jpegtables
    file.seek(frame.dataoffsets[number])
    data = file.read(frame.databytecounts[number])  # first: getting `decode` moves about in the file
    pixels, position, _ = keyframe.decode(data, number, jpegtables=jpeg_tables, jpegheader=jpeg_header)
    assert pixels is not None
    _, _, _, left, _ = position
    return pixels[0], left
