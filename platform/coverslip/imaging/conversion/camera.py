"""Reads PNG, JPEG, WebP and ordinary TIFF images through libvips, upright and in sRGB."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
import tifffile
from PIL import PngImagePlugin

from coverslip.imaging.colour import BAD_PROFILE_NOTE, is_usable_profile
from coverslip.imaging.conversion.limits import check_untiled_size
from coverslip.imaging.conversion.pyramid_writer import TILE_PX
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.conversion.stack_writer import Progress
from coverslip.imaging.errors import UnreadableSlide, decoding_error
from coverslip.imaging.file_grid import STEPS, UPRIGHT, FileGrid
from coverslip.imaging.formats.detection import TIFF, detect_format
from coverslip.imaging.reader import plausible_mpp
from coverslip.storage.files import atomic_write

# Only these loaders see users' files; libvips would otherwise pick any it has, SVG included.
LOADERS = {"PNG": "pngload", "JPEG": "jpegload", "WebP": "webpload", TIFF: "tiffload"}
UM_PER_MM = 1000
PROFILE = "icc-profile-data"


def load_image(path: Path, *, max_pixels: int) -> pyvips.Image:
    """A PNG, JPEG, WebP or TIFF whose pixels are not decoded yet."""
    image = _load_header(path)
    check_untiled_size(image.width, image.height, max_pixels=max_pixels)
    return image


def _load_header(path: Path, access: str = "random") -> pyvips.Image:
    loader_name = LOADERS.get(detect_format(path) or "")
    if loader_name is None:
        raise UnreadableSlide(
            "its content is not a PNG, a JPEG, a TIFF or another format that is read here; "
            "if it opens in the program that made it, export it from there as TIFF"
        )
    load = getattr(pyvips.Image, loader_name)
    return load(str(path), fail_on="error", access=access)


def damaged_image_error(error: pyvips.Error) -> UnreadableSlide:
    detail = (error.detail or error.message).strip().splitlines()[0]
    return decoding_error("image", detail)


def stated_pixel_size(path: Path) -> tuple[float | None, float | None]:
    """The width and height of an upright pixel in micrometres. None where the file states no plausible one."""
    image = _load_header(path)
    resolutions = [image.xres, image.yres] if _has_resolution_unit(path) else [0, 0]
    swaps, _, _ = STEPS[_orientation(image)]
    sizes = [UM_PER_MM / pixels_per_mm if pixels_per_mm else 0 for pixels_per_mm in resolutions]
    mpp, mpp_y = (size if plausible_mpp(size) else None for size in (sizes[::-1] if swaps else sizes))
    return mpp, mpp_y


def _has_resolution_unit(path: Path) -> bool:
    """Without one, the resolution of a TIFF or PNG is only a ratio, but libvips takes it for pixels a millimetre."""
    match detect_format(path):
        case "TIFF":
            with suppress(tifffile.TiffFileError), tifffile.TiffFile(path) as tiff:
                return tiff.pages.first.resolutionunit != tifffile.RESUNIT.NONE
        case "PNG":
            with suppress(OSError, SyntaxError, ValueError), PngImagePlugin.PngImageFile(path) as png:
                return "dpi" in png.info
        case _:
            return True
    return False


def _orientation(image: pyvips.Image) -> int:
    orientation = image.get("orientation") if image.get_typeof("orientation") else UPRIGHT
    return orientation if orientation in STEPS else UPRIGHT


def _has_bad_profile(image: pyvips.Image) -> bool:
    if not image.get_typeof(PROFILE):
        return False
    mode = "CMYK" if image.interpretation == "cmyk" else "RGB" if image.bands >= 3 else "L"
    return not is_usable_profile(image.get(PROFILE), mode)


def convert_to_pyramid(path: Path, pyramid: Path, *, max_pixels: int, progress: Progress) -> None:
    """Write an image as a lossless 8-bit pyramid."""
    # 16-bit values are read twice, the first time for their maximum.
    is_read_once = _load_header(path).format == "uchar"
    image = _to_srgb(_load_upright(path, max_pixels, is_read_once=is_read_once))
    if not _has_resolution_unit(path):
        image = image.copy(xres=1, yres=1)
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
    stored = _load_header(path)
    orientation = _orientation(stored)
    mpp, mpp_y = stated_pixel_size(path)
    return SourceImage(
        width=image.width,
        height=image.height,
        dtype=np.dtype(np.uint16 if deep else np.uint8),
        read_bands=partial(_read_bands, path, max_pixels, deep),
        mpp=mpp,
        mpp_y=mpp_y,
        file_grid=None if orientation == UPRIGHT else FileGrid(stored.width, stored.height, orientation),
        note=BAD_PROFILE_NOTE if _has_bad_profile(stored) else "",
        icc_profile=image.get(PROFILE) if deep and image.get_typeof(PROFILE) else None,
    )


def _read_bands(path: Path, max_pixels: int, deep: bool, _plane: int, _channel: int) -> Iterator[Band]:
    image = _load_upright(path, max_pixels, is_read_once=deep or _load_header(path).format == "uchar")
    samples = 3 if image.bands >= 3 else 1
    if not deep:
        image = _to_srgb(image)
    elif image.hasalpha():
        image = image.flatten(background=65535, max_alpha=65535)
    image = image[:samples].cast("ushort" if deep else "uchar")
    region = pyvips.Region.new(image)
    for top in range(0, image.height, TILE_PX):
        rows = min(TILE_PX, image.height - top)
        pixels = np.frombuffer(region.fetch(0, top, image.width, rows), np.uint16 if deep else np.uint8)
        yield np.reshape(pixels, (rows, image.width, samples))


def _load_upright(path: Path, max_pixels: int, *, is_read_once: bool = False) -> pyvips.Image:
    """What is read once, from the top, is streamed. libvips decodes anything else whole first."""
    image = load_image(path, max_pixels=max_pixels)
    if is_read_once and _orientation(image) == UPRIGHT:
        image = _load_header(path, "sequential")
    if image.format not in ("uchar", "ushort"):
        raise UnreadableSlide(f"its pixels are of type {image.format}; save it with 8 or 16 bits a channel")
    if _has_bad_profile(image):
        image = image.copy()
        image.remove(PROFILE)
    return image.autorot()


def camera_bit_depth(brightest: int) -> int:
    """Cameras store 10, 12 or 14 bits in 16; taken as 16-bit, their images would be nearly black."""
    bits = brightest.bit_length()
    return max(8, bits + bits % 2)


def _to_srgb(image: pyvips.Image) -> pyvips.Image:
    if image.format == "ushort" and not image.hasalpha() and image.interpretation != "cmyk":
        image = _stretch_to_16_bits(image)
    if image.get_typeof(PROFILE):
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
