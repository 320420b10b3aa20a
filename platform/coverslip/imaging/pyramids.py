"""Writes a tiled, pyramidal TIFF that OpenSlide opens from rows that stream past, so that size costs no memory."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

Band = NDArray[Any]  # whole rows of a picture: (rows, width, samples)
TILE_PX, SHRINK, OVERVIEW_PX = 256, 4, 2048
# A camera field is read whole and often, and unpacking it would take longer than counting its cells.
UNCOMPRESSED_PIXELS = 8 * 10**6


def write_pyramid(path: Path, bands: Iterable[Band], size: tuple[int, int], *, mpp: float | None, lossy: bool) -> None:
    """The bands are 8-bit grey or sRGB. `lossy` is for scans that came as JPEG, which would otherwise grow tenfold."""
    options: dict[str, Any] = {"resolution": (1e4 / mpp, 1e4 / mpp), "resolutionunit": "centimeter"} if mpp else {}
    if size[0] * size[1] > UNCOMPRESSED_PIXELS:
        options |= {"compression": "jpeg"} if lossy else {"compression": "deflate", "predictor": True}
        options["compressionargs"] = {"level": 90 if lossy else 1}  # a new one each time, as tifffile writes into it
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        _write_levels(tiff, _in_tile_rows(bands), size, path.parent, options)


def _write_levels(
    tiff: tifffile.TiffWriter, rows: Iterator[Band], size: tuple[int, int], scratch: Path, options: dict[str, Any]
) -> None:
    (width, height), first = size, next(rows)
    samples, last = first.shape[2], max(size) <= OVERVIEW_PX or min(size) < SHRINK
    with tempfile.TemporaryFile(dir=scratch) as smaller:
        tiles = _tiles(itertools.chain([first], rows), None if last else smaller)
        del first
        tiff.write(
            tiles, shape=(height, width, 3) if samples == 3 else (height, width), dtype=np.uint8, metadata=None,
            photometric="rgb" if samples == 3 else "minisblack", tile=(TILE_PX, TILE_PX), buffersize=2**24, **options,
        )  # fmt: skip
        if not last:
            smaller.seek(0)
            width, height = width // SHRINK, height // SHRINK
            stored = iter(lambda: smaller.read(TILE_PX * width * samples), b"")
            rows = (np.frombuffer(row, np.uint8).reshape(-1, width, samples) for row in stored)
            _write_levels(tiff, rows, (width, height), scratch, options | {"subfiletype": 1})


def _tiles(rows: Iterable[Band], smaller: IO[bytes] | None) -> Iterator[Band]:
    for row in rows:
        height, width = row.shape[0] // SHRINK, row.shape[1] // SHRINK
        if smaller and height:
            whole = row[: height * SHRINK, : width * SHRINK]
            smaller.write(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA).tobytes())
        for left in range(0, row.shape[1], TILE_PX):
            tile = row[:, left : left + TILE_PX]
            # Padded with black, a JPEG tile would darken the picture's edge.
            yield cv2.copyMakeBorder(tile, 0, TILE_PX - len(tile), 0, TILE_PX - tile.shape[1], cv2.BORDER_REPLICATE)


def _in_tile_rows(bands: Iterable[Band]) -> Iterator[Band]:
    waiting: list[Band] = []
    for band in bands:
        while len(band):
            room = TILE_PX - sum(map(len, waiting))
            waiting.append(band[:room])
            band = band[room:]
            if len(waiting[-1]) == room:
                yield waiting[0] if len(waiting) == 1 else np.concatenate(waiting)
                waiting = []
    if waiting:
        yield np.concatenate(waiting)
