"""Writes a focal stack as a folder with a pyramid for each plane, and an all-in-focus one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import pyvips
from numpy.typing import NDArray

from coverslip.imaging.backends.stack_backend import IN_FOCUS_FILE, plane_file
from coverslip.imaging.colour import apply_transform, srgb_transform
from coverslip.imaging.conversion.limits import check_plane_count, check_side_lengths
from coverslip.imaging.conversion.pyramid_writer import TILE_PX, write_pyramid
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.errors import UnreadableSlide

Progress = Callable[[float], None]
SHARPNESS_PX = 15  # the side of the square over which sharpness is measured
MARGIN_PX = SHARPNESS_PX // 2 + 3  # as far as the filters reach
BLOCK_PX = 2048


def camera_bit_depth(brightest: int) -> int:
    """Cameras store 10, 12 or 14 bits in 16; taken as 16-bit, their images would be nearly black."""
    bits = brightest.bit_length()
    return max(8, bits + bits % 2)


def write_stack(image: SourceImage, folder: Path, *, progress: Progress) -> Path:
    """Returns the file to open. A single plane is its own all-in-focus image."""
    check_plane_count(image.planes)
    check_side_lengths(image.width, image.height)
    width = image.width
    height = image.height
    folder.mkdir(parents=True)
    in_focus_file = folder / IN_FOCUS_FILE
    to_8_bits = _shared_8_bit_scaling(image, progress)

    def report_progress(step: int, bands: Iterable[Band]) -> Iterator[Band]:
        rows_done = 0
        for band in bands:
            progress((step + rows_done / height) / (image.planes + 1))
            rows_done += len(band)
            yield band

    def write(step: int, file: Path, bands: Iterable[Band]) -> None:
        write_pyramid(file, report_progress(step, bands), (width, height), mpp=image.mpp, lossy=image.lossy)

    if image.planes == 1:
        write(0, in_focus_file, map(to_8_bits, _picture_bands(image, 0)))
        return in_focus_file
    plane_files = [plane_file(in_focus_file, index) for index in range(image.planes)]
    for index, file in enumerate(plane_files):
        write(index, file, map(to_8_bits, _picture_bands(image, index)))
    write(image.planes, in_focus_file, _in_focus_bands(plane_files, width, height))
    return in_focus_file


def _picture_bands(image: SourceImage, plane: int) -> Iterator[Band]:
    """Three channels are red, green and blue. Of any other number, the first is grey."""
    if len(image.channels) == 3:
        for bands in zip(*(image.read_bands(plane, channel) for channel in range(3)), strict=True):
            yield np.concatenate(bands, axis=2)
        return
    transform = srgb_transform(image.icc_profile) if image.icc_profile and image.dtype == np.uint8 else None
    for band in image.read_bands(plane, 0):
        yield apply_transform(transform, band)


def _shared_8_bit_scaling(image: SourceImage, progress: Progress) -> Callable[[Band], Band]:
    """A function that turns a band into 8 bits. All planes share it, or focusing would change the brightness."""
    if image.dtype == np.uint8:
        return lambda band: band
    low = 0.0
    high = 0.0
    is_unsigned = True
    for plane in range(image.planes):
        for band in _picture_bands(image, plane):
            progress(0)
            is_unsigned = band.dtype.kind == "u"
            values = band if is_unsigned else _to_finite_floats(band)
            low = min(low, float(values.min()))
            high = max(high, float(values.max()))
    if is_unsigned:
        shift = camera_bit_depth(int(high)) - 8
        return lambda band: (band >> shift).astype(np.uint8)
    gain = 255 / (high - low) if high > low else 255.0
    return lambda band: ((_to_finite_floats(band) - low) * gain).round().astype(np.uint8)


def _to_finite_floats(band: Band) -> Band:
    return np.nan_to_num(band.astype(np.float32), posinf=0, neginf=0)


def _in_focus_bands(files: Sequence[Path], width: int, height: int) -> Iterator[Band]:
    images = [pyvips.Image.tiffload(str(file)) for file in files]
    samples = images[0].bands
    if any(image.bands != samples for image in images):
        raise UnreadableSlide("some of its planes are grey and some are in colour")
    # A band has about the pixels of one block, but at least two rows of tiles.
    tile_rows = max(2, BLOCK_PX**2 // width // TILE_PX)
    band_height = TILE_PX * min(tile_rows, BLOCK_PX // TILE_PX)
    for top in range(0, height, band_height):
        band = np.empty((min(band_height, height - top), width, samples), np.uint8)
        for left in range(0, width, BLOCK_PX):
            band[:, left : left + BLOCK_PX] = _in_focus_block(images, left, top, BLOCK_PX, band_height)
        yield band


def _in_focus_block(images: Sequence[pyvips.Image], left: int, top: int, width: int, height: int) -> Band:
    """A box of the all-in-focus image, cut off at its edge. It is computed with a margin, so that no seams show."""
    x0 = max(0, left - MARGIN_PX)
    y0 = max(0, top - MARGIN_PX)
    x1 = min(images[0].width, left + width + MARGIN_PX)
    y1 = min(images[0].height, top + height + MARGIN_PX)
    crops = (image.crop(x0, y0, x1 - x0, y1 - y0).numpy() for image in images)
    block = all_in_focus(crops).reshape(y1 - y0, x1 - x0, -1)
    return block[top - y0 : top - y0 + height, left - x0 : left - x0 + width]


def all_in_focus(planes: Iterable[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """At each pixel, a mean of the planes in which the locally sharpest far outweighs the rest."""
    weighted_sum: Band | None = None
    weight_sum: Band | None = None
    for plane in planes:
        weight = _sharpness_weight(plane)
        if weighted_sum is None or weight_sum is None:
            weighted_sum = np.zeros_like(weight)
            weight_sum = np.zeros_like(weight)
        weight_sum += weight
        weight *= plane
        weighted_sum += weight
    if weighted_sum is None or weight_sum is None:
        raise ValueError("A stack has at least one plane.")
    return np.asarray(cv2.divide(weighted_sum, weight_sum, dtype=cv2.CV_8U), np.uint8)


def _sharpness_weight(plane: NDArray[np.uint8]) -> Band:
    """The local energy of the Laplacian, to the fourth power, in the plane's own shape."""
    is_rgb = plane.ndim == 3
    grey = cv2.cvtColor(plane, cv2.COLOR_RGB2GRAY) if is_rgb else plane
    edges = cv2.Laplacian(grey, cv2.CV_32F, ksize=3)
    weight = cv2.sqrBoxFilter(edges, cv2.CV_32F, (SHARPNESS_PX, SHARPNESS_PX))
    weight += 1  # blank glass is the plain mean
    np.square(weight, out=weight)
    np.square(weight, out=weight)
    return cv2.merge([weight, weight, weight]) if is_rgb else weight
