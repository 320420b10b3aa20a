"""How much a file may hold. Its bytes are searched before it is parsed, which would take minutes and gigabytes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from coverslip.errors import CoverslipError

LEAST_BYTES_OF_A_VERTEX, MOST_BYTES_OF_A_VERTEX = 4, 500


@dataclass(frozen=True)
class Limits:
    file_bytes: int = 500 * 10**6
    shapes: int = 10**6
    vertices: int = 100_000
    mask_pixels: int = 500 * 10**6

    def check_file(self, path: Path) -> None:
        if not (size := path.stat().st_size):
            raise CoverslipError("it is empty")
        if size > self.file_bytes:
            raise CoverslipError(f"it has {size / 1e6:,.0f} MB; the limit is {self.file_bytes / 1e6:,.0f} MB")

    def check_shapes(self, count: int) -> None:
        if count > self.shapes:
            raise CoverslipError(f"it has more shapes than the limit of {self.shapes:,}")

    def check_vertices(self, count: int) -> None:
        if count > self.vertices:
            raise CoverslipError(f"a shape has more vertices than the limit of {self.vertices:,}")

    def screen(self, data: bytes, *, shape: bytes, parting: bytes, vertices: Callable[[bytes], int]) -> None:
        """`shape` occurs once for each shape, and `parting` never among the vertices of one."""
        self.check_shapes(data.count(shape))
        for start, end in _long_stretches(data, parting, self.vertices * LEAST_BYTES_OF_A_VERTEX):
            self.check_vertices(vertices(data[start : min(end, start + self.vertices * MOST_BYTES_OF_A_VERTEX)]))

    def screen_xml(self, data: bytes, *, shape: bytes, vertex: bytes) -> None:
        """By how the tags of shapes and of vertices begin."""
        self.screen(data, shape=shape, parting=shape, vertices=lambda stretch: stretch.count(vertex))


def _long_stretches(data: bytes, parting: bytes, least: int) -> Iterator[tuple[int, int]]:
    """The start and end of each stretch of at least so many bytes between two partings."""
    start = 0
    while start + least <= len(data):
        if (later := data.rfind(parting, start + 1, start + least)) < 0:
            later = data.find(parting, start + 1) % (len(data) + 1)
            yield start, later
        start = later
