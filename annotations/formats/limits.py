"""How much a file may hold. Its bytes are searched before it is parsed, which would take minutes and gigabytes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from coverslip.errors import CoverslipError

MIN_BYTES_PER_VERTEX = 4
MAX_BYTES_PER_VERTEX = 500


@dataclass(frozen=True)
class Limits:
    file_bytes: int = 500 * 10**6
    shapes: int = 10**6
    vertices: int = 100_000
    mask_pixels: int = 500 * 10**6

    def check_file(self, path: Path) -> None:
        size = path.stat().st_size
        if size > self.file_bytes:
            raise CoverslipError(f"it has {size / 1e6:,.0f} MB; the limit is {self.file_bytes / 1e6:,.0f} MB")

    def check_unpacked(self, size: int) -> None:
        if size > self.file_bytes:
            raise CoverslipError(f"unpacked, it has more MB than the limit of {self.file_bytes / 1e6:,.0f}")

    def check_shapes(self, count: int) -> None:
        if count > self.shapes:
            raise CoverslipError(f"it has more shapes than the limit of {self.shapes:,}")

    def check_vertices(self, count: int) -> None:
        if count > self.vertices:
            raise CoverslipError(f"a shape has more vertices than the limit of {self.vertices:,}")

    def prescan(
        self, data: bytes, *, shape_marker: bytes, separator: bytes, count_vertices: Callable[[bytes], int]
    ) -> None:
        """Check the limits on the unparsed bytes.

        `shape_marker` occurs once for each shape, and `separator` never among the vertices of one.
        """
        self.check_shapes(data.count(shape_marker))
        for start, end in _long_spans(data, separator, self.vertices * MIN_BYTES_PER_VERTEX):
            end = min(end, start + self.vertices * MAX_BYTES_PER_VERTEX)
            self.check_vertices(count_vertices(data[start:end]))

    def prescan_xml(self, data: bytes, *, shape_tag: bytes, vertex_tag: bytes) -> None:
        """Check the limits by counting the beginnings of these tags."""
        self.prescan(
            data, shape_marker=shape_tag, separator=shape_tag, count_vertices=lambda xml: xml.count(vertex_tag)
        )


def _long_spans(data: bytes, separator: bytes, min_length: int) -> Iterator[tuple[int, int]]:
    """The start and end of each span of at least `min_length` bytes between two separators."""
    start = 0
    while start + min_length <= len(data):
        last_nearby = data.rfind(separator, start + 1, start + min_length)
        if last_nearby >= 0:
            start = last_nearby
            continue
        end = data.find(separator, start + 1)
        if end < 0:
            end = len(data)
        yield start, end
        start = end
