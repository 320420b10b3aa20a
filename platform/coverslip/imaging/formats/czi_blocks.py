"""The sub-blocks of a CZI file: where each lies, and its pixels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import czifile
import imagecodecs
import numpy as np

from coverslip.imaging.conversion.source_image import Band
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.formats.mosaic import StoredRows, Tile

UNCOMPRESSED = 0
JPEG = 1
LZW = 2
JPEG_XR = 4
ZSTD = 5
ZSTD_WITH_HEADER = 6
COMPRESSIONS = frozenset({UNCOMPRESSED, JPEG, LZW, JPEG_XR, ZSTD, ZSTD_WITH_HEADER})
SPLIT_BYTES_HEADER = b"\x03\x01\x01"  # all low bytes come before all high bytes
WAY_OUT = "in ZEN, export it as OME-TIFF"


@dataclass(frozen=True, slots=True)
class Block:
    """A tile of one plane and channel, at full resolution. `place` has its index on each axis, by Zeiss's letters."""

    path: Path
    entry: czifile.DirectoryEntryDV
    place: dict[str, int]
    width: int
    height: int

    @property
    def x(self) -> int:
        return self.place["X"]

    @property
    def y(self) -> int:
        return self.place["Y"]

    @property
    def plane(self) -> int:
        return self.place.get("Z", 0)

    @property
    def channel(self) -> int:
        return self.place.get("C", 0)

    @property
    def compression(self) -> int:
        return self.entry.compression

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.entry.dtype).base

    @property
    def samples(self) -> int:
        return np.dtype(self.entry.dtype).itemsize // self.dtype.itemsize

    @property
    def is_colour(self) -> bool:
        return self.samples > 1

    def tile(self, left: int, top: int) -> Tile:
        return Tile(self.x - left, self.y - top, self.width, self.height, self._load)

    def _load(self) -> Band | StoredRows:
        segment = self.entry.data_segment()
        order = [2, 1, 0] if self.is_colour else [0]  # plain samples are blue, green, red and perhaps alpha
        pixel_bytes = self.samples * self.dtype.itemsize
        if self.compression == UNCOMPRESSED:
            offsets = [sample * self.dtype.itemsize for sample in order]
            row_bytes = self.width * pixel_bytes
            return StoredRows(self.path, segment.data_offset, self.width, self.dtype, row_bytes, pixel_bytes, offsets)
        data = segment.data(raw=True)
        if self.compression in (JPEG, JPEG_XR):
            decode = imagecodecs.jpeg8_decode if self.compression == JPEG else imagecodecs.jpegxr_decode
            return np.atleast_3d(decode(data))[..., :3]
        plain = _decompress(data, self.compression, self.height * self.width * pixel_bytes)
        return np.frombuffer(plain, self.dtype).reshape(self.height, self.width, self.samples)[..., order]


def _decompress(data: bytes, compression: int, size: int) -> bytes:
    if compression == LZW:
        return bytes(imagecodecs.lzw_decode(data, out=size))
    header = data[: data[0]] if compression == ZSTD_WITH_HEADER else b""
    plain = bytes(imagecodecs.zstd_decode(data[len(header) :], out=size))
    if header == SPLIT_BYTES_HEADER:
        return np.frombuffer(plain, np.uint8).reshape(2, -1).T.tobytes()
    return plain


def read_blocks(czi: czifile.CziFile, path: Path) -> list[Block]:
    """In the order of painting, and without the levels of a pyramid."""
    size = path.stat().st_size
    if max(czi.header.directory_position, czi.header.metadata_position) >= size:
        raise UnreadableSlide("the file is damaged or incomplete: it is cut off")
    blocks = []
    for entry in czi.subblock_directory:
        dimensions = {dimension.dimension: dimension for dimension in entry.dimension_entries}
        across = dimensions.pop("X")
        down = dimensions.pop("Y")
        if czi.header.file_part or entry.file_part:
            raise UnreadableSlide(f"it is a CZI image that is split over several files; {WAY_OUT}")
        if entry.file_position >= size:
            raise UnreadableSlide("the file is damaged or incomplete: it is cut off")
        if (across.stored_size, down.stored_size) != (across.size, down.size):
            continue
        is_volume = any(dimension.size > 1 for axis, dimension in dimensions.items() if axis != "M")
        if entry.compression not in COMPRESSIONS or "F" in entry.dtype or is_volume:
            raise UnreadableSlide(f"it is a CZI file of raw camera data, complex numbers or line scans; {WAY_OUT}")
        place = {dimension.dimension: dimension.start for dimension in entry.dimension_entries}
        blocks.append(Block(path, entry, place, across.size, down.size))
    if not blocks:
        raise UnreadableSlide(f"it is a CZI file without a picture at its stated resolution; {WAY_OUT}")
    return sorted(blocks, key=lambda block: (block.place.get("S", 0), block.place.get("M", 0)))
