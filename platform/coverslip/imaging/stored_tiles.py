"""The JPEG tiles inside a TIFF-based scan, each made into a JPEG file of its own without decoding it."""

import itertools
import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray

START_OF_IMAGE = b"\xff\xd8"
END_OF_IMAGE = b"\xff\xd9"
START_OF_SCAN = 0xDA
FRAME_MARKERS = frozenset({0xC0, 0xC1})  # sequential and Huffman-coded, which every browser reads
TABLE_MARKERS = frozenset({0xC4, 0xDB, 0xDD})  # Huffman, quantisation, restart interval
METADATA_MARKERS = frozenset({*range(0xE0, 0xF0), 0xFE})  # application data and comments
KNOWN_MARKERS = FRAME_MARKERS | TABLE_MARKERS | METADATA_MARKERS | {START_OF_SCAN}
MARKER_AFTER_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
# A TIFF names the colour space outside of its tiles. Told nothing, a decoder would take Aperio's RGB for YCbCr.
ADOBE_SEGMENT = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"
COLOUR_SEGMENTS = {
    tifffile.PHOTOMETRIC.RGB: ADOBE_SEGMENT + b"\x00",
    tifffile.PHOTOMETRIC.YCBCR: ADOBE_SEGMENT + b"\x01",
}


@dataclass(frozen=True)
class JpegColours:
    """What a TIFF's tags say about all JPEG tiles of a level. Those that are not RGB are YCbCr."""

    is_rgb: bool
    subsampling: tuple[int, int]


@dataclass(frozen=True)
class StoredLevel:
    """One level's tiles. `offsets` and `lengths` go by row and column; a length is 0 where a tile cannot be used."""

    path: Path
    size: tuple[int, int]
    tile_px: int
    header: bytes
    offsets: NDArray[np.int64]
    lengths: NDArray[np.int64]

    def jpeg(self, column: int, row: int) -> bytes | None:
        """A tile as a JPEG file. None if it is missing, cut off or unusual, or overhangs the image with padding."""
        width, height = self.size
        overhangs = column >= width // self.tile_px or row >= height // self.tile_px
        if overhangs or not self.lengths[row, column]:
            return None
        with self.path.open("rb", buffering=0) as file:
            file.seek(self.offsets[row, column])
            stored = file.read(self.lengths[row, column])
        segments, scan_start = _header_segments(stored)
        if not self._is_usual_header(segments):
            return None
        next_marker = MARKER_AFTER_SCAN.search(stored, scan_start)
        if next_marker is None or next_marker[0] != END_OF_IMAGE:
            return None
        return b"".join([self.header, *segments, stored[scan_start : next_marker.end()]])

    def _is_usual_header(self, segments: list[bytes]) -> bool:
        """Whether it has one frame, of 8 bits, the tile's size and three channels, and ends with a scan."""
        frames = [segment[4:10] for segment in segments if segment[1] in FRAME_MARKERS]
        usual_frame = struct.pack(">BHHB", 8, self.tile_px, self.tile_px, 3)
        return frames == [usual_frame] and segments[-1][1] == START_OF_SCAN


def read_stored_levels(path: Path, tile_px: int) -> list[StoredLevel]:
    """The file's levels that are made of square JPEG tiles of this size, finest first."""
    levels = []
    with tifffile.TiffFile(path) as tiff:
        for frame in tiff.pages:
            page = frame.aspage()
            if _has_jpeg_tiles(page, tile_px):
                levels.append(_read_level(path, page))
    levels.sort(key=lambda level: level.size[0], reverse=True)
    return levels


def jpeg_colours(jpeg: bytes) -> JpegColours | None:
    """Of a tile from `StoredLevel.jpeg`. None if its channels are sampled in a way that TIFF has no tag for."""
    segments, _ = _header_segments(jpeg)
    (frame,) = [segment for segment in segments if segment[1] in FRAME_MARKERS]
    first, *others = [divmod(sampling, 16) for sampling in frame[11::3]]
    is_rgb = jpeg.startswith(COLOUR_SEGMENTS[tifffile.PHOTOMETRIC.RGB], len(START_OF_IMAGE))
    allowed = [(1, 1)] if is_rgb else [(1, 1), (2, 1), (2, 2)]
    if first not in allowed or others != [(1, 1), (1, 1)]:
        return None
    return JpegColours(is_rgb, first)


def mark_missing_tiles(levels: list[StoredLevel]) -> None:
    """Mark every tile as missing that covers a missing tile of a finer level."""
    for finer, coarser in itertools.pairwise(levels):
        shrink = round(finer.size[0] / coarser.size[0])
        rows, columns = np.argwhere(finer.lengths == 0).T // shrink
        last_row, last_column = np.subtract(coarser.lengths.shape, 1)
        coarser.lengths[rows.clip(max=last_row), columns.clip(max=last_column)] = 0


def _has_jpeg_tiles(page: tifffile.TiffPage, tile_px: int) -> bool:
    return (
        page.compression == tifffile.COMPRESSION.JPEG
        and page.photometric in COLOUR_SEGMENTS
        and page.chunks == (tile_px, tile_px, 3)
        and page.is_tiled
        and len(page.dataoffsets) == len(page.databytecounts) == np.prod(page.chunked)
    )


def _read_level(path: Path, page: tifffile.TiffPage) -> StoredLevel:
    shared_segments, _ = _header_segments(page.jpegtables or b"")
    tables = [segment for segment in shared_segments if segment[1] in TABLE_MARKERS]
    colour_segment = COLOUR_SEGMENTS[tifffile.PHOTOMETRIC(page.photometric)]
    grid_shape = page.chunked[:2]
    return StoredLevel(
        path=path,
        size=(page.imagewidth, page.imagelength),
        tile_px=page.tilewidth,
        header=b"".join([START_OF_IMAGE, colour_segment, *tables]),
        offsets=np.array(page.dataoffsets, np.int64).reshape(grid_shape),
        lengths=np.array(page.databytecounts, np.int64).reshape(grid_shape),
    )


def _header_segments(stream: bytes) -> tuple[list[bytes], int]:
    """The segments before the pixels, without metadata, and where the pixels begin. Stops at an unknown marker."""
    segments = []
    position = len(START_OF_IMAGE)
    while stream.startswith(START_OF_IMAGE) and position + 4 <= len(stream):
        prefix, marker, length = struct.unpack_from(">BBH", stream, position)
        if prefix != 0xFF or marker not in KNOWN_MARKERS:
            break
        if marker not in METADATA_MARKERS:
            segments.append(stream[position : position + 2 + length])
        position += 2 + length
        if marker == START_OF_SCAN:
            break
    return segments, position
