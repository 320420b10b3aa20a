"""Writes a slide anew as a pyramidal TIFF, a tile at a time. Only pixels and their size come from the slide's file."""

import math
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from coverslip.imaging.backends.channel_backend import ChannelBackend, ValuePyramid
from coverslip.imaging.channels import StoredChannel
from coverslip.imaging.reader import SlideReader
from coverslip_ops.sharing.tile_sources import LevelFormat, PictureTiles, TileSource, ValueTiles, is_lossy

BUFFER_BYTES = 2**24
# For the estimate of a new file's size, on the high side.
JPEG_BYTES_PER_PIXEL = 0.6
LOSSLESS_SHARE = 0.9
GROWTH_OF_HANDED_ON = 1.2


class SlideWriter:
    """A plain picture becomes a generic TIFF. Planes and channels need OME-TIFF, which OpenSlide does not read."""

    def __init__(self, reader: SlideReader) -> None:
        self._reader = reader
        self._pages = _pages(reader)
        self._is_ome = bool(reader.channels) or reader.planes > 1
        self._tiles_done = 0

    @property
    def suffix(self) -> str:
        return ".ome.tif" if self._is_ome else ".tif"

    @property
    def drops_colour_profile(self) -> bool:
        """Values of more than 8 bits are kept, and so not converted. The profile holds text, and stays behind."""
        return bool(self._reader.channels) and not self._reader.is_srgb

    def expected_bytes(self) -> int:
        first = self._pages[0]
        level = first.levels[0]
        _, _, width, height = self._reader.bounds
        if isinstance(first, PictureTiles) and first.hands_tiles_on:
            page_bytes = GROWTH_OF_HANDED_ON * self._reader.plane(0).path.stat().st_size
        elif level.jpeg:
            page_bytes = JPEG_BYTES_PER_PIXEL * width * height
        else:
            page_bytes = LOSSLESS_SHARE * width * height * level.samples * level.dtype.itemsize
        return round(page_bytes * len(self._pages))

    def write(
        self, path: Path, name: str, *, mpp: float | None, channel_names: bool, progress: Callable[[float], None]
    ) -> None:
        levels = self._pages[0].levels
        total_tiles = len(self._pages) * sum(math.prod(level.grid) for level in levels)
        self._tiles_done = 0
        with tifffile.TiffWriter(path, bigtiff=True, ome=self._is_ome) as tiff:
            for index, level in enumerate(levels):
                options = _level_options(level, mpp and mpp * levels[0].width / level.width)
                if index:
                    options["subfiletype"] = tifffile.FILETYPE.REDUCEDIMAGE
                elif self._is_ome:
                    options["subifds"] = len(levels) - 1
                    options["metadata"] = self._ome_metadata(name, mpp, channel_names)
                tiles = self._tiles(index, level, lambda: progress(self._tiles_done / total_tiles))
                tiff.write(tiles, shape=self._shape(level), **options)

    def _tiles(self, index: int, level: LevelFormat, report: Callable[[], None]) -> Iterator[Any]:
        for page in self._pages:
            for tile in page.tiles(index, level):
                report()
                self._tiles_done += 1
                yield tile

    def _shape(self, level: LevelFormat) -> tuple[int, ...]:
        picture = (level.height, level.width, 3) if level.samples == 3 else (level.height, level.width)
        if not self._is_ome:
            return picture
        return (self._reader.planes, len(self._pages) // self._reader.planes, *picture)

    def _ome_metadata(self, name: str, mpp: float | None, channel_names: bool) -> dict[str, Any]:
        is_rgb = self._pages[0].levels[0].samples == 3
        metadata: dict[str, Any] = {
            "axes": "ZCYXS" if is_rgb else "ZCYX",
            "Name": name,
            # tifffile's own would hold the time and the address of the machine's network card.
            "UUID": str(uuid.uuid5(uuid.NAMESPACE_URL, name)),
        }
        if mpp:
            metadata |= {"PhysicalSizeX": mpp, "PhysicalSizeY": mpp}
        channels = self._reader.channels
        if channels and not is_rgb:
            metadata["Channel"] = {"Color": list(map(_ome_colour, channels))}
            if channel_names:
                metadata["Channel"]["Name"] = [channel.name for channel in channels]
        return metadata


def _pages(reader: SlideReader) -> list[TileSource]:
    """Each channel of the first plane, then of the second, and so on."""
    backend = reader.backend
    if isinstance(backend, ChannelBackend):
        places = np.ndindex(reader.planes, len(reader.channels))
        return [ValueTiles(backend.image.pyramid(channel, plane)) for plane, channel in places]
    planes = [reader.plane(index) for index in range(reader.planes)]
    if len(planes) > 1 and not is_lossy(planes[0]):
        return [ValueTiles(ValuePyramid(plane.path)) for plane in planes]
    return [PictureTiles(plane) for plane in planes]


def _level_options(level: LevelFormat, mpp: float | None) -> dict[str, Any]:
    options: dict[str, Any] = {
        "dtype": level.dtype,
        "tile": (level.tile_px, level.tile_px),
        "photometric": "rgb" if level.samples == 3 else "minisblack",
        "metadata": None,
        "software": False,
        "buffersize": BUFFER_BYTES,
    }
    if mpp:
        options.update(resolution=(1e4 / mpp, 1e4 / mpp), resolutionunit="centimeter")
    if level.jpeg is None:
        options.update(compression="deflate", predictor=level.dtype in (np.uint8, np.uint16))
    elif level.jpeg.is_rgb:
        options.update(compression="jpeg", compressionargs={"outcolorspace": "rgb"})
    else:
        options.update(compression="jpeg", photometric="ycbcr", subsampling=level.jpeg.subsampling)
    return options


def _ome_colour(channel: StoredChannel) -> int:
    """Red, green, blue and opacity as one signed number."""
    return int.from_bytes(bytes.fromhex(f"{channel.colour[1:]}ff"), signed=True)
