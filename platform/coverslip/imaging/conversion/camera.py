"""Reads PNG, JPEG and ordinary TIFF images through libvips, upright and in sRGB."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyvips

from coverslip.imaging.conversion.limits import check_untiled_size
from coverslip.imaging.conversion.pyramid_writer import TILE_PX
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.conversion.stack_writer import Progress
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.reader import plausible_mpp
from coverslip.storage.files import atomic_write

# Only these loaders see users' files; libvips would otherwise pick any it has, SVG included.
LOADERS = {b"\x89P": "pngload", b"\xff\xd8": "jpegload", b"II": "tiffload", b"MM": "tiffload"}


def load_image(path: Path, *, max_pixels: int) -> pyvips.Image:
    """A PNG, JPEG or TIFF whose pixels are not decoded yet."""
    with path.open("rb") as file:
        loader_name = LOADERS.get(file.read(2))
    if loader_name is None:
        raise UnreadableSlide("its content is not a PNG, JPEG or TIFF image")
    load = getattr(pyvips.Image, loader_name)
    image = load(str(path), fail_on="error")
    check_untiled_size(image.width, image.height, max_pixels=max_pixels)
    return image


def damaged_image_error(error: pyvips.Error) -> UnreadableSlide:
    detail = (error.detail or error.message).strip().splitlines()[0]
    return UnreadableSlide(f"the image is damaged or incomplete ({detail})")


def convert_to_pyramid(path: Path, pyramid: Path, *, max_pixels: int, progress: Progress) -> None:
    """Write an image as a lossless 8-bit pyramid."""
    image = _to_srgb(_load_upright(path, max_pixels))
    share_done = 0.0

    def record_progress(_image: pyvips.Image, state: Any) -> None:
        nonlocal share_done
        share_done = state.percent / 100

    image.set_progress(True)
    image.signal_connect("eval", record_progress)
    # On a thread, so that this one can report progress, and be told to stop.
    with atomic_write(pyramid) as scratch, ThreadPoolExecutor(1) as pool:
        saving = pool.submit(_save_pyramid, image, scratch)
        try:
            while not wait([saving], 0.5).done:
                progress(share_done)
        except BaseException:
            image.set_kill(True)
            raise
        saving.result()


def _save_pyramid(image: pyvips.Image, path: Path) -> None:
    image.tiffsave(
        str(path),
        tile=True,
        tile_width=TILE_PX,
        tile_height=TILE_PX,
        pyramid=True,
        bigtiff=True,
        compression="deflate",
        predictor="horizontal",
        level=1,
        resunit="cm",
        keep="none",
    )


def has_deep_values(image: pyvips.Image) -> bool:
    """Whether it has more than 8 bits. Those of CMYK mean nothing until they are converted."""
    return image.format == "ushort" and image.interpretation != "cmyk"


def load_plane(path: Path, *, max_pixels: int) -> SourceImage:
    """An image by itself, or one file of a stack. 16-bit values stay as they are."""
    image = _load_upright(path, max_pixels)
    deep = has_deep_values(image)
    pixels_per_mm = image.xres or 1
    mpp = 1000 / pixels_per_mm
    return SourceImage(
        width=image.width,
        height=image.height,
        dtype=np.dtype(np.uint16 if deep else np.uint8),
        read_bands=partial(_read_bands, path, max_pixels, deep),
        mpp=mpp if plausible_mpp(mpp) else None,
        icc_profile=image.get("icc-profile-data") if deep and image.get_typeof("icc-profile-data") else None,
    )


def _read_bands(path: Path, max_pixels: int, deep: bool, _plane: int, _channel: int) -> Iterator[Band]:
    image = _load_upright(path, max_pixels)
    samples = 3 if image.bands >= 3 else 1
    if not deep:
        image = _to_srgb(image)
    elif image.hasalpha():
        image = image.flatten(background=65535, max_alpha=65535)
    image = image[:samples]
    for top in range(0, image.height, TILE_PX):
        rows = min(TILE_PX, image.height - top)
        pixels = image.crop(0, top, image.width, rows).numpy()
        yield np.reshape(pixels, (rows, image.width, samples))


def _load_upright(path: Path, max_pixels: int) -> pyvips.Image:
    image = load_image(path, max_pixels=max_pixels)
    if image.format not in ("uchar", "ushort"):
        raise UnreadableSlide(f"its pixels are of type {image.format}; save it with 8 or 16 bits a channel")
    return image.autorot()


def camera_bit_depth(brightest: int) -> int:
    """Cameras store 10, 12 or 14 bits in 16; taken as 16-bit, their images would be nearly black."""
    bits = brightest.bit_length()
    return max(8, bits + bits % 2)


def _to_srgb(image: pyvips.Image) -> pyvips.Image:
    if image.format == "ushort" and not image.hasalpha() and image.interpretation != "cmyk":
        image = _stretch_to_16_bits(image)
    if image.get_typeof("icc-profile-data"):
        image = image.icc_transform("srgb", embedded=True, depth=8)
    image = image.colourspace("srgb")
    if image.hasalpha():
        image = image.flatten(background=255)
    return image[:3].cast("uchar")


def _stretch_to_16_bits(image: pyvips.Image) -> pyvips.Image:
    # A hot pixel says nothing of the camera's depth.
    denoised = image.median(3) if min(image.width, image.height) >= 3 else image
    bit_depth = camera_bit_depth(int(denoised.max()))
    stretched = image * 2 ** (16 - bit_depth)
    return stretched.cast("ushort").copy(interpretation=image.interpretation)
