"""Reads the single pictures that libvips cannot: HEIC, JPEG 2000 and BMP."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import imagecodecs
import numpy as np
import pi_heif
from PIL import BmpImagePlugin, Image, Jpeg2KImagePlugin

from coverslip.imaging.channels import Channel
from coverslip.imaging.colour import flatten_alpha
from coverslip.imaging.conversion.limits import check_untiled_size
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.formats.choice import Picture
from coverslip.imaging.formats.compression import JPEG_2000_START, is_lossy_jpeg_2000
from coverslip.imaging.formats.mosaic import row_ranges
from coverslip.wording import counted

UM_PER_INCH = 25_400
HEADER_BYTES = 2**22  # colour profiles and XML can come before the pixels


def read_heic(path: Path, _open_files: ExitStack, max_pixels: int) -> list[Picture]:
    """The main picture, which the library turns upright."""
    file = pi_heif.open_heif(path)
    width, height = file.size
    check_untiled_size(width, height, max_pixels=max_pixels)

    def read_bands(_plane: int, _channel: int) -> Iterator[Band]:
        return _cut_into_bands(file.to_pillow())

    others = len(file) - 1
    image = SourceImage(
        width=width,
        height=height,
        dtype=np.dtype(np.uint8),
        read_bands=read_bands,
        icc_profile=file.info.get("icc_profile") if file.mode.startswith("RGB") else None,
        caveat=f"Left out: {counted(others, 'further picture')}." if others else "",
    )
    return [Picture({}, lambda: image)]


def read_bmp(path: Path, open_files: ExitStack, max_pixels: int) -> list[Picture]:
    header = open_files.enter_context(BmpImagePlugin.BmpImageFile(path))
    check_untiled_size(header.width, header.height, max_pixels=max_pixels)
    is_run_length_encoded = header.tile[0].codec_name != "raw"

    def read_bands(_plane: int, _channel: int) -> Iterator[Band]:
        return _cut_into_bands(header) if is_run_length_encoded else _read_bmp_rows(path, header)

    mpp, mpp_y = _pixel_size(header)
    image = SourceImage(header.width, header.height, np.dtype(np.uint8), read_bands, mpp=mpp, mpp_y=mpp_y)
    return [Picture({}, lambda: image)]


def _read_bmp_rows(path: Path, header: BmpImagePlugin.BmpImageFile) -> Iterator[Band]:
    _, _, offset, layout = header.tile[0]
    assert isinstance(layout, tuple)
    _, row_bytes, direction = layout
    with path.open("rb") as file:
        for rows in row_ranges(header.height):
            count = rows.stop - rows.start
            first_stored_row = rows.start if direction > 0 else header.height - rows.stop
            file.seek(offset + first_stored_row * row_bytes)
            band = Image.frombytes(header.mode, (header.width, count), file.read(count * row_bytes), "raw", *layout)
            if header.mode == "P" and header.palette:
                band.putpalette(header.palette)
            yield _grey_or_rgb(band)


def _cut_into_bands(picture: Image.Image) -> Iterator[Band]:
    for rows in row_ranges(picture.height):
        yield _grey_or_rgb(picture.crop((0, rows.start, picture.width, rows.stop)))


def _grey_or_rgb(picture: Image.Image) -> Band:
    if picture.mode in ("1", "L"):
        return np.atleast_3d(np.asarray(picture.convert("L")))
    return flatten_alpha(np.asarray(picture.convert("RGBA")), "white")


def read_jpeg_2000(path: Path, open_files: ExitStack, max_pixels: int) -> list[Picture]:
    """Pillow reads the resolution, but would cut colour to 8 bits. The decoder applies any colour profile."""
    with path.open("rb") as file:
        start = file.read(HEADER_BYTES)
    size_marker = start.index(JPEG_2000_START) + len(JPEG_2000_START)
    right, bottom, left, top, samples, depth = struct.unpack_from(">4x4I16xHB", start, size_marker)
    width = right - left
    height = bottom - top
    check_untiled_size(width, height, max_pixels=max_pixels)
    if samples > 4:
        raise UnreadableSlide(f"it is JPEG 2000 with {samples} components; save it as OME-TIFF")
    header = open_files.enter_context(Jpeg2KImagePlugin.Jpeg2KImageFile(path))
    is_signed, bits_less_one = divmod(depth, 128)
    size = next(size for size in (1, 2, 4) if bits_less_one < 8 * size)
    dtype = np.dtype(f"{'i' if is_signed else 'u'}{size}")
    has_alpha = b"cdef" in start[:size_marker]
    channels = (Channel(),) * samples if samples in (2, 4) and not has_alpha else ()

    def read_bands(_plane: int, channel: int) -> Iterator[Band]:
        pixels = np.atleast_3d(imagecodecs.jpeg2k_decode(path.read_bytes()))
        for rows in row_ranges(height):
            yield pixels[rows, :, channel : channel + 1] if channels else _on_white(pixels[rows], bits_less_one + 1)

    mpp, mpp_y = _pixel_size(header)
    lossy = is_lossy_jpeg_2000(start)
    image = SourceImage(width, height, dtype, read_bands, channels=channels, mpp=mpp, mpp_y=mpp_y, lossy=lossy)
    return [Picture({}, lambda: image)]


def _on_white(band: Band, bits: int) -> Band:
    if band.shape[2] in (1, 3):
        return band
    white = 2**bits - 1
    opacity = band[..., -1:] / white
    return np.round(band[..., :-1] * opacity + white * (1 - opacity)).astype(band.dtype)


def _pixel_size(header: Image.Image) -> tuple[float | None, float | None]:
    across, down = header.info.get("dpi") or (0, 0)
    return (UM_PER_INCH / across, UM_PER_INCH / down) if across and down else (None, None)
