"""Turns an image upright and makes its pixels square, without ever holding all of it."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from coverslip.imaging.conversion.pyramid_writer import regroup_rows, to_dtype
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.file_grid import STEPS, UPRIGHT, FileGrid
from coverslip.imaging.reader import plausible_mpp

SQUARE_TOLERANCE = 0.02  # scanners' calibrations differ a little between x and y
BAND_ROWS = 256


def has_oblong_pixels(mpp: float | None, mpp_y: float | None) -> bool:
    if not (mpp and mpp_y and plausible_mpp(mpp) and plausible_mpp(mpp_y)):
        return False
    return max(mpp, mpp_y) / min(mpp, mpp_y) > 1 + SQUARE_TOLERANCE


def straightened(image: SourceImage) -> SourceImage:
    """The image upright and with square pixels. If that changes it, `file_grid` says how it was."""
    grid = image.file_grid or FileGrid(image.width, image.height, image.orientation)
    if image.orientation != UPRIGHT:
        image = replace(_turned(image), file_grid=grid)
    if has_oblong_pixels(image.mpp, image.mpp_y):
        square = _with_square_pixels(image)
        grid = replace(grid, stretch_x=square.width / image.width, stretch_y=square.height / image.height)
        image = replace(square, file_grid=grid)
    return image


def _turned(image: SourceImage) -> SourceImage:
    swaps, mirrors_x, mirrors_y = STEPS[image.orientation]

    def read_bands(plane: int, channel: int) -> Iterator[Band]:
        bands = image.read_bands(plane, channel)
        if swaps or mirrors_y:
            bands = _reordered(bands, swaps=swaps, from_bottom=mirrors_y)
        for band in bands:
            yield np.ascontiguousarray(band[:, ::-1] if mirrors_x else band)

    turned = replace(image, read_bands=read_bands, orientation=UPRIGHT)
    if not swaps:
        return turned
    return replace(turned, width=image.height, height=image.width, mpp=image.mpp_y or image.mpp, mpp_y=image.mpp)


def _reordered(bands: Iterable[Band], *, swaps: bool, from_bottom: bool) -> Iterator[Band]:
    """The first rows that are wanted come last, or from every band, so all wait in a temporary file."""
    with tempfile.TemporaryFile() as file:
        offsets = []
        shapes = []
        for band in regroup_rows(bands, BAND_ROWS):
            block = band.swapaxes(0, 1) if swaps else band
            offsets.append(file.tell())
            shapes.append(block.shape)
            file.write(block.tobytes())
        dtype = band.dtype

        def read_rows(index: int, top: int) -> Band:
            height, width, samples = shapes[index]
            row_bytes = width * samples * dtype.itemsize
            file.seek(offsets[index] + top * row_bytes)
            data = file.read(min(BAND_ROWS, height - top) * row_bytes)
            return np.frombuffer(data, dtype).reshape(-1, width, samples)

        step = -1 if from_bottom else 1
        blocks = range(len(shapes))
        if swaps:
            for top in range(0, shapes[0][0], BAND_ROWS)[::step]:
                yield np.concatenate([read_rows(index, top) for index in blocks], axis=1)[::step]
        else:
            for index in blocks[::step]:
                yield read_rows(index, 0)[::step]


def _with_square_pixels(image: SourceImage) -> SourceImage:
    """The coarser axis is stretched, so that no detail is lost."""
    assert image.mpp
    assert image.mpp_y
    mpp = min(image.mpp, image.mpp_y)
    width = round(image.width * image.mpp / mpp)
    height = round(image.height * image.mpp_y / mpp)

    def read_bands(plane: int, channel: int) -> Iterator[Band]:
        bands = regroup_rows(image.read_bands(plane, channel), BAND_ROWS)
        if height != image.height:
            return _stretched_down(bands, image.height, height)
        return (_stretched_across(band, width) for band in bands)

    note = f"Its pixels of {image.mpp:.3g} × {image.mpp_y:.3g} µm were made square, at {mpp:.3g} µm."
    square = replace(image, width=width, height=height, read_bands=read_bands, mpp=mpp, mpp_y=None)
    return replace(square, note=f"{image.note} {note}".strip())


def _stretched_across(band: Band, width: int) -> Band:
    stretched = cv2.resize(band.astype(np.float64), (width, len(band)), interpolation=cv2.INTER_LINEAR)
    return to_dtype(np.atleast_3d(stretched), band.dtype)


def _stretched_down(bands: Iterable[Band], stored_height: int, height: int) -> Iterator[Band]:
    """Each row is mixed from the two stored rows around its centre, which may lie in two bands."""
    centres = np.clip((np.arange(height) + 0.5) * stored_height / height - 0.5, 0, stored_height - 1)
    done = 0
    top = 0
    last_row: list[Band] = []
    for band in bands:
        rows = np.concatenate([*last_row, band])
        first = top - len(last_row)
        top += len(band)
        ready = int(np.searchsorted(centres, top - 1, side="right"))
        for start in range(done, ready, BAND_ROWS):
            wanted = centres[start : min(ready, start + BAND_ROWS)] - first
            above = wanted.astype(int)
            below = np.minimum(above + 1, len(rows) - 1)
            share = (wanted - above).astype(np.float32)[:, None, None]
            yield to_dtype(rows[above] * (1 - share) + rows[below] * share, band.dtype)
        done = ready
        last_row = [band[-1:]]
