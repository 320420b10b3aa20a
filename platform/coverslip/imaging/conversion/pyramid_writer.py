"""Writes a tiled, pyramidal TIFF from a stream of rows, so that the image's height costs no memory."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
import tifffile

from coverslip.imaging.conversion.source_image import Band

TILE_PX = 256
LEVEL_SHRINK = 4
OVERVIEW_PX = 2048  # a level of at most this size is the last
# A camera field is read whole and often, and unpacking it would take longer than counting its cells.
UNCOMPRESSED_PIXELS = 8 * 10**6


def write_pyramid(
    path: Path,
    bands: Iterable[Band],
    size: tuple[int, int],
    *,
    mpp: float | None,
    lossy: bool,
    icc_profile: bytes | None = None,
    overview_px: int | None = None,
) -> None:
    """The bands are grey or RGB, of any type. `lossy` is for scans that came as JPEG, which would grow tenfold."""
    options = _tiff_options(size, mpp, lossy) | {"iccprofile": icc_profile}
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        _write_levels(tiff, regroup_rows(bands, TILE_PX), size, overview_px or OVERVIEW_PX, path.parent, options)


def finite_floats(band: Band) -> Band:
    """The values as float32, with 0 for what is not a number or infinite."""
    return np.nan_to_num(band.astype(np.float32), copy=False, posinf=0, neginf=0)


def to_dtype(means: Band, dtype: np.dtype[Any]) -> Band:
    """Means of values of this type, in that type again."""
    return (means if dtype.kind == "f" else np.rint(means)).astype(dtype)


def _tiff_options(size: tuple[int, int], mpp: float | None, lossy: bool) -> dict[str, Any]:
    """Made anew for each file, as tifffile writes into `compressionargs`."""
    options: dict[str, Any] = {}
    if mpp:
        options.update(resolution=(1e4 / mpp, 1e4 / mpp), resolutionunit="centimeter")
    width, height = size
    if width * height <= UNCOMPRESSED_PIXELS:
        return options
    if lossy:
        # A hypha is a thin line of another colour, which subsampling would wash out.
        options.update(compression="jpeg", compressionargs={"level": 90}, subsampling=(1, 1))
    else:
        options.update(compression="deflate", predictor=True, compressionargs={"level": 1})
    return options


def _write_levels(
    tiff: tifffile.TiffWriter,
    tile_rows: Iterator[Band],
    size: tuple[int, int],
    overview_px: int,
    scratch_folder: Path,
    options: dict[str, Any],
) -> None:
    """Write one level and all coarser ones. The next level's pixels wait in a temporary file."""
    width, height = size
    first_row = next(tile_rows)
    samples = first_row.shape[2]
    dtype = first_row.dtype
    if dtype.itemsize > 4:
        options = options | {"predictor": False}  # TIFF has none for such integers
    is_last = max(size) <= overview_px or min(size) < LEVEL_SHRINK
    with tempfile.TemporaryFile(dir=scratch_folder) as next_level:
        tiles = _cut_tiles(itertools.chain([first_row], tile_rows), None if is_last else next_level)
        del first_row
        tiff.write(
            tiles,
            shape=(height, width, 3) if samples == 3 else (height, width),
            dtype=dtype,
            metadata=None,
            photometric="rgb" if samples == 3 else "minisblack",
            tile=(TILE_PX, TILE_PX),
            buffersize=2**24,
            **options,
        )
        if not is_last:
            next_size = (width // LEVEL_SHRINK, height // LEVEL_SHRINK)
            next_rows = _read_tile_rows(next_level, next_size[0], samples, dtype)
            _write_levels(tiff, next_rows, next_size, overview_px, scratch_folder, options | {"subfiletype": 1})


def _read_tile_rows(file: IO[bytes], width: int, samples: int, dtype: np.dtype[Any]) -> Iterator[Band]:
    file.seek(0)
    while data := file.read(TILE_PX * width * samples * dtype.itemsize):
        yield np.frombuffer(data, dtype).reshape(-1, width, samples)


def _cut_tiles(tile_rows: Iterable[Band], next_level: IO[bytes] | None) -> Iterator[Band]:
    """The tiles of each row. A shrunk copy of the row goes to `next_level`."""
    for row in tile_rows:
        if next_level:
            _write_shrunk(row, next_level)
        for left in range(0, row.shape[1], TILE_PX):
            tile = row[:, left : left + TILE_PX]
            height, width, _ = tile.shape
            if (height, width) != (TILE_PX, TILE_PX):
                # Padded with black, a JPEG tile would darken the image's edge.
                tile = np.pad(tile, ((0, TILE_PX - height), (0, TILE_PX - width), (0, 0)), "edge")
            yield tile


def _write_shrunk(band: Band, file: IO[bytes]) -> None:
    height = band.shape[0] // LEVEL_SHRINK
    width = band.shape[1] // LEVEL_SHRINK
    if height:
        cropped = band[: height * LEVEL_SHRINK, : width * LEVEL_SHRINK]
        file.write(_shrink(cropped, (width, height)).tobytes())


def _shrink(band: Band, size: tuple[int, int]) -> Band:
    if band.dtype in (np.uint8, np.uint16):
        return cv2.resize(band, size, interpolation=cv2.INTER_AREA)
    values = np.nan_to_num(band.astype(np.float64), copy=False, posinf=0, neginf=0)
    return to_dtype(cv2.resize(values, size, interpolation=cv2.INTER_AREA), band.dtype)


def regroup_rows(bands: Iterable[Band], rows: int) -> Iterator[Band]:
    """Bands of any height as bands of so many rows. The last may have fewer."""
    waiting: list[Band] = []
    for band in bands:
        while len(band):
            rows_needed = rows - sum(map(len, waiting))
            waiting.append(band[:rows_needed])
            band = band[rows_needed:]
            if len(waiting[-1]) == rows_needed:
                yield waiting[0] if len(waiting) == 1 else np.concatenate(waiting)
                waiting = []
    if waiting:
        yield np.concatenate(waiting)
