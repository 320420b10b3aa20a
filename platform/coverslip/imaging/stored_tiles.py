"""The JPEG tiles inside a TIFF-based scan, each made into a JPEG file of its own without decoding it."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray

START, END = b"\xff\xd8", b"\xff\xd9"
FRAMES = frozenset({0xC0, 0xC1})  # sequential and Huffman-coded, which every browser reads
TABLES = frozenset({0xC4, 0xDB, 0xDD})  # Huffman, quantisation, restart interval
NOTES = frozenset({*range(0xE0, 0xF0), 0xFE})  # application data and comments, where vendors keep their metadata
SCAN = 0xDA
MARKER_AFTER_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
# A TIFF names the colour space outside of its tiles. Told nothing, a decoder would take Aperio's RGB for YCbCr.
ADOBE_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"
COLOUR_MARKERS = {tifffile.PHOTOMETRIC.RGB: ADOBE_MARKER + b"\x00", tifffile.PHOTOMETRIC.YCBCR: ADOBE_MARKER + b"\x01"}


@dataclass(frozen=True)
class StoredLevel:
    """One level's tiles. `lengths` is 0 where a tile cannot be used."""

    path: Path
    size: tuple[int, int]
    tile_px: int
    header: bytes
    offsets: NDArray[np.int64]
    lengths: NDArray[np.int64]

    def jpeg(self, column: int, row: int) -> bytes | None:
        """None for a tile that is missing, cut off or unusual, or that overhangs the picture with padding."""
        width, height = self.size
        if column >= width // self.tile_px or row >= height // self.tile_px or not self.lengths[row, column]:
            return None
        with self.path.open("rb", buffering=0) as file:
            file.seek(self.offsets[row, column])
            stored = file.read(self.lengths[row, column])
        segments, position = _segments(stored)
        frames = [segment[4:10] for segment in segments if segment[1] in FRAMES]
        if frames != [struct.pack(">BHHB", 8, self.tile_px, self.tile_px, 3)] or segments[-1][1] != SCAN:
            return None
        end = MARKER_AFTER_SCAN.search(stored, position)
        return b"".join([self.header, *segments, stored[position : end.end()]]) if end and end[0] == END else None


def stored_levels(path: Path, tile_px: int, *, gaps_spread: bool) -> list[StoredLevel]:
    """The file's levels that are made of such tiles, finest first.

    With `gaps_spread`, a tile that covers a missing tile of a finer level is missing too: OpenSlide's Aperio rule.
    """
    with tifffile.TiffFile(path) as tiff:
        levels = [_level(path, page) for page in tiff.pages if _has_jpeg_tiles(page.aspage(), tile_px)]
    levels.sort(key=lambda level: -level.size[0])
    for finer, coarser in zip(levels, levels[1:] if gaps_spread else (), strict=False):
        rows, columns = np.argwhere(finer.lengths == 0).T // round(finer.size[0] / coarser.size[0])
        last_row, last_column = np.subtract(coarser.lengths.shape, 1)
        coarser.lengths[rows.clip(max=last_row), columns.clip(max=last_column)] = 0
    return levels


def _has_jpeg_tiles(page: tifffile.TiffPage, tile_px: int) -> bool:
    return (
        page.compression == tifffile.COMPRESSION.JPEG
        and page.photometric in COLOUR_MARKERS
        and page.chunks == (tile_px, tile_px, 3)
        and page.is_tiled
        and len(page.dataoffsets) == len(page.databytecounts) == np.prod(page.chunked)
    )


def _level(path: Path, page: tifffile.TiffPage | tifffile.TiffFrame) -> StoredLevel:
    page = page.aspage()
    shared_tables = [segment for segment in _segments(page.jpegtables or b"")[0] if segment[1] in TABLES]
    header = b"".join([START, COLOUR_MARKERS[tifffile.PHOTOMETRIC(page.photometric)], *shared_tables])
    offsets, lengths = np.array([page.dataoffsets, page.databytecounts], np.int64).reshape(2, *page.chunked[:2])
    return StoredLevel(path, (page.imagewidth, page.imagelength), page.tilewidth, header, offsets, lengths)


def _segments(stream: bytes) -> tuple[list[bytes], int]:
    """What a decoder needs of the segments before the pixels, and where those begin. Stops at anything unusual."""
    segments, position = list[bytes](), len(START)
    while stream.startswith(START) and position + 4 <= len(stream):
        prefix, marker, length = struct.unpack_from(">BBH", stream, position)
        if prefix != 0xFF or not (marker == SCAN or marker in FRAMES or marker in TABLES or marker in NOTES):
            break
        if marker not in NOTES:
            segments.append(stream[position : position + 2 + length])
        position += 2 + length
        if marker == SCAN:
            break
    return segments, position
