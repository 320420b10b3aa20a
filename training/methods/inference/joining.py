"""Joining the findings that the edges between a scan's regions have cut."""

from collections.abc import Iterator, Sequence

import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import simplified, valid_polygons
from training.methods.inference.tracing import MIN_FINDING_PX, SEAM_PX, within_vertex_limit
from training.methods.interface import Found

# A traced outline loses most of its vertices when it is simplified, so it may grow this far past the limit until then.
TRACED_VERTICES_FACTOR = 4


class Joiner:
    """Takes the pieces of one region after another, in reading order, and keeps only those that may yet go on.

    Tissue may run through the whole slide. An outline with too many vertices ends at a region's edge, and goes on in
    another finding.
    """

    def __init__(self, scale: float, max_vertices: int) -> None:
        self._scale = scale
        self._max_vertices = max_vertices
        self._open: list[Found] = []
        self._new_vertices = 0
        self._joined: list[Found] = []

    def add(self, pieces: Sequence[Found], region: Window) -> None:
        self._open += pieces
        self._new_vertices += sum(int(shapely.get_num_coordinates(piece.geometry)) for piece in pieces)
        if self._new_vertices < self._max_vertices:
            return
        united = list(_unite(self._open))
        self._open = []
        self._new_vertices = 0
        for found in united:
            if self._may_go_on(found.geometry, region):
                self._open.append(found)
            else:
                self._close(found)

    def finish(self) -> list[Found]:
        for found in _unite(self._open):
            self._close(found)
        return self._joined

    def _may_go_on(self, outline: BaseGeometry, region: Window) -> bool:
        """Whether it has room to grow, and may reach the regions after this one: to its right, or in later rows."""
        if shapely.get_num_coordinates(outline) > TRACED_VERTICES_FACTOR * self._max_vertices:
            return False
        _, top, right, bottom = region.bounds
        _, _, x1, y1 = outline.bounds
        return bool(y1 + SEAM_PX >= bottom or (x1 + SEAM_PX >= right and y1 + SEAM_PX >= top))

    def _close(self, found: Found) -> None:
        if found.geometry.area >= MIN_FINDING_PX * self._scale**2:
            parts = within_vertex_limit(simplified(found.geometry, self._scale), self._max_vertices)
            self._joined += [Found(found.name, part, found.score) for part in parts]


def _unite(pieces: Sequence[Found]) -> Iterator[Found]:
    """One finding for the pieces of a class that adjoin, with the highest of their scores."""
    for name in sorted({piece.name for piece in pieces}):
        of_class = [piece for piece in pieces if piece.name == name]
        tree = shapely.STRtree([piece.geometry for piece in of_class])
        for outline in valid_polygons(shapely.disjoint_subset_union_all(tree.geometries)):
            score = max(of_class[index].score for index in tree.query(outline, "intersects"))
            yield Found(name, outline, score)
