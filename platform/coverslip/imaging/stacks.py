"""A focal stack as the reader wants it: a folder with a pyramid for each plane, and one with everything in focus."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pyvips
from numpy.typing import NDArray

from coverslip.imaging.pyramids import TILE_PX, Band, write_pyramid
from coverslip.imaging.reader import IN_FOCUS_FILE, UnreadableSlide, plane_file

Progress = Callable[[float], None]
SHARPNESS_PX = 15  # the side of the square in which planes compete
MARGIN = SHARPNESS_PX // 2 + 3  # as far as the filters reach
BLOCK_PX = 2048
MAX_PLANES, MAX_SIDE_PX = 1000, 400_000


@dataclass(frozen=True)
class Plane:
    """`bands` streams its rows from the top: grey or RGB, 8-bit unless `deep`."""

    name: str
    size: tuple[int, int]
    bands: Callable[[], Iterator[Band]]
    deep: bool = False
    lossy: bool = False


def camera_bits(brightest: int) -> int:
    """Cameras store 10, 12 or 14 bits in 16; taken as 16-bit, their pictures would be nearly black."""
    return max(8, brightest.bit_length() + 1 & ~1)


def refuse_endless(width: int, height: int) -> None:
    """Converting needs memory for whole rows, and a tiled file can claim any size at no cost."""
    if max(width, height) > MAX_SIDE_PX:
        raise UnreadableSlide(
            f"it has {width:,} x {height:,} pixels; the limit for converting is {MAX_SIDE_PX:,} a side"
        )


def write_stack(planes: Sequence[Plane], folder: Path, *, mpp: float | None, progress: Progress) -> Path:
    """Returns the file to open. A single plane is its own all-in-focus picture."""
    first = planes[0]
    if len(planes) > MAX_PLANES:
        raise UnreadableSlide(f"it has {len(planes):,} planes; the limit is {MAX_PLANES:,}")
    refuse_endless(*first.size)
    for plane in planes:
        if plane.size != first.size:
            sizes = (f"{each.name} has {each.size[0]} x {each.size[1]} pixels" for each in (first, plane))
            raise UnreadableSlide(f"its planes differ in size: {', but '.join(sizes)}")
        if plane.deep != first.deep:
            raise UnreadableSlide(f"its planes differ in bit depth: compare {first.name} and {plane.name}")
    folder.mkdir(parents=True)
    in_focus, scaled = folder / IN_FOCUS_FILE, _common_scaling(planes, progress)
    files = [plane_file(in_focus, index) for index in range(len(planes))] if len(planes) > 1 else [in_focus]

    def write(step: int, file: Path, bands: Iterable[Band]) -> None:
        def reported() -> Iterator[Band]:
            rows = 0
            for band in bands:
                progress((step + rows / first.size[1]) / (len(planes) + 1))
                rows += len(band)
                yield band

        write_pyramid(file, reported(), first.size, mpp=mpp, lossy=first.lossy)

    for step, (plane, file) in enumerate(zip(planes, files, strict=True)):
        write(step, file, map(scaled, plane.bands()))
    if len(planes) > 1:
        write(len(planes), in_focus, _in_focus_bands(files, *first.size))
    return in_focus


def _common_scaling(planes: Sequence[Plane], progress: Progress) -> Callable[[Band], Band]:
    """One for all planes, or focusing would change the brightness."""
    if not planes[0].deep:
        return lambda band: band
    low, high, whole = 0.0, 0.0, True
    for band in (band for plane in planes for band in plane.bands()):
        progress(0)
        whole = band.dtype.kind == "u"
        values = band if whole else _finite(band)
        low, high = min(low, float(values.min())), max(high, float(values.max()))
    if whole:
        shift = camera_bits(int(high)) - 8
        return lambda band: (band >> shift).astype(np.uint8)
    return lambda band: ((_finite(band) - low) * (255 / (high - low or 1))).round().astype(np.uint8)


def _finite(band: Band) -> Band:
    return np.nan_to_num(band.astype(np.float32), posinf=0, neginf=0)


def _in_focus_bands(files: Sequence[Path], width: int, height: int) -> Iterator[Band]:
    images = [pyvips.Image.tiffload(str(file)) for file in files]
    samples = images[0].bands
    if any(image.bands != samples for image in images):
        raise UnreadableSlide("some of its planes are grey and some are in colour")
    step = TILE_PX * min(max(2, BLOCK_PX**2 // width // TILE_PX), BLOCK_PX // TILE_PX)
    for top in range(0, height, step):
        band = np.empty((min(step, height - top), width, samples), np.uint8)
        y0, y1 = max(0, top - MARGIN), min(height, top + step + MARGIN)
        for left in range(0, width, BLOCK_PX):
            x0, x1 = max(0, left - MARGIN), min(width, left + BLOCK_PX + MARGIN)
            block = all_in_focus(image.crop(x0, y0, x1 - x0, y1 - y0).numpy() for image in images)
            inner = block.reshape(y1 - y0, x1 - x0, samples)[top - y0 :, left - x0 :]
            band[:, left : left + BLOCK_PX] = inner[:step, :BLOCK_PX]
        yield band


def all_in_focus(planes: Iterable[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """At each pixel, a mean of the planes in which the locally sharpest far outweighs the rest."""
    total: Band | None = None
    weights: Band | None = None
    for plane in planes:
        grey = cv2.cvtColor(plane, cv2.COLOR_RGB2GRAY) if plane.ndim == 3 else plane
        edges = cv2.Laplacian(grey, cv2.CV_32F, ksize=3)
        weight = cv2.sqrBoxFilter(edges, cv2.CV_32F, (SHARPNESS_PX, SHARPNESS_PX))
        weight += 1  # blank glass is the plain mean
        for _ in range(2):
            np.square(weight, out=weight)
        weight = cv2.merge([weight] * 3) if plane.ndim == 3 else weight
        if total is None or weights is None:
            total, weights = np.zeros_like(weight), np.zeros_like(weight)
        weights += weight
        weight *= plane
        total += weight
    if total is None or weights is None:
        raise ValueError("A stack has at least one plane.")
    return np.asarray(cv2.divide(total, weights, dtype=cv2.CV_8U), np.uint8)
