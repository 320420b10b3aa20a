"""PNG, JPEG and ordinary TIFF images, upright and in sRGB."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import numpy as np
import pyvips

from coverslip.imaging.pyramids import TILE_PX, Band
from coverslip.imaging.reader import UnreadableSlide, plausible_mpp
from coverslip.imaging.stacks import Plane, Progress, camera_bits
from coverslip.imaging.tiff_planes import refuse_huge
from coverslip.storage.files import replacing

# Only these loaders see users' files; libvips would otherwise pick any it has, SVG included.
LOADERS = {b"\x89P": "pngload", b"\xff\xd8": "jpegload", b"II": "tiffload", b"MM": "tiffload"}


def load_image(path: Path, *, max_pixels: int) -> pyvips.Image:
    """A PNG, JPEG or TIFF whose pixels are not decoded yet."""
    with path.open("rb") as file:
        loader = LOADERS.get(file.read(2))
    if loader is None:
        raise UnreadableSlide("its content is not a PNG, JPEG or TIFF image")
    image = getattr(pyvips.Image, loader)(str(path), fail_on="error")
    refuse_huge(image.width, image.height, max_pixels=max_pixels)
    return image


def damaged(error: pyvips.Error) -> UnreadableSlide:
    detail = (error.detail or error.message).strip().splitlines()[0]
    return UnreadableSlide(f"the image is damaged or incomplete ({detail})")


def convert(path: Path, pyramid: Path, *, max_pixels: int, progress: Progress) -> None:
    """Write it as a lossless 8-bit pyramid."""
    image = _as_srgb(_upright(path, max_pixels))
    with replacing(pyramid) as scratch, ThreadPoolExecutor(1) as pool:
        # On a thread, so that this one can report progress, and be told to stop.
        done = deque([0.0], maxlen=1)
        image.set_progress(True)
        image.signal_connect("eval", lambda _, state: done.append(state.percent / 100))
        saving = pool.submit(_save, image, scratch)
        try:
            while not wait([saving], 0.5).done:
                progress(done[-1])
        except BaseException:
            image.set_kill(True)
            raise
        saving.result()


def _save(image: pyvips.Image, scratch: Path) -> None:
    image.tiffsave(
        str(scratch), tile=True, tile_width=TILE_PX, tile_height=TILE_PX, pyramid=True, bigtiff=True,
        compression="deflate", predictor="horizontal", level=1, resunit="cm", keep="none",
    )  # fmt: skip


def as_plane(path: Path, *, max_pixels: int) -> tuple[Plane, float | None]:
    """One file of a stack, and its pixel size. 16-bit values stay as they are, to be scaled with the other planes."""
    image = _upright(path, max_pixels)
    deep, mpp = image.format == "ushort" and image.interpretation != "cmyk", 1000 / (image.xres or 1)
    plane = Plane(path.name, (image.width, image.height), partial(_bands, path, max_pixels, deep), deep)
    return plane, mpp if plausible_mpp(mpp) else None


def _bands(path: Path, max_pixels: int, deep: bool) -> Iterator[Band]:
    image = _upright(path, max_pixels)
    samples = 3 if image.bands >= 3 else 1
    image = (image if deep else _as_srgb(image))[:samples]
    for top in range(0, image.height, TILE_PX):
        rows = min(TILE_PX, image.height - top)
        yield np.reshape(image.crop(0, top, image.width, rows).numpy(), (rows, image.width, samples))


def _upright(path: Path, max_pixels: int) -> pyvips.Image:
    image = load_image(path, max_pixels=max_pixels)
    if image.format not in ("uchar", "ushort"):
        raise UnreadableSlide(f"its pixels are of type {image.format}; save it with 8 or 16 bits a channel")
    return image.autorot()


def _as_srgb(image: pyvips.Image) -> pyvips.Image:
    if image.format == "ushort" and not image.hasalpha() and image.interpretation != "cmyk":
        calm = image.median(3) if min(image.width, image.height) >= 3 else image  # a hot pixel says nothing of depth
        image = (
            (image * 2 ** (16 - camera_bits(int(calm.max())))).cast("ushort").copy(interpretation=image.interpretation)
        )
    if image.get_typeof("icc-profile-data"):
        image = image.icc_transform("srgb", embedded=True, depth=8)
    image = image.colourspace("srgb")
    return (image.flatten(background=255) if image.hasalpha() else image)[:3].cast("uchar")
