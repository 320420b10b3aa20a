"""Joining the findings that the edges between a scan's regions have cut."""

import math
from collections.abc import Iterator, Sequence

import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.raster import simplified, valid_polygons
from training.methods.inference.tracing import MIN_FINDING_PX, SEAM_PX, within_vertex_limit
from training.methods.interface import Found

# A traced outline loses most of its vertices when it is simplified, so it may grow this far past the limit until then.
TRACED_VERTICES_FACTOR = 4


class Joiner:
    """Takes the pieces a row of regions at a time, from the top, and keeps only those that the next row may continue.

    Tissue may run through the whole slide. An outline with too many vertices ends at the row's edge, and goes on in
    another finding.
    """

    def __init__(self, scale: float, max_vertices: int) -> None:
        self._scale = scale
        self._max_vertices = max_vertices
        self._open: list[Found] = []
        self._joined: list[Found] = []

    def add_row(self, pieces: Sequence[Found], lower_edge: float) -> None:
        united = list(_unite([*self._open, *pieces]))
        self._open = []
        for found in united:
            if self._may_go_on(found.geometry, lower_edge):
                self._open.append(found)
            elif found.geometry.area >= MIN_FINDING_PX * self._scale**2:
                parts = within_vertex_limit(simplified(found.geometry, self._scale), self._max_vertices)
                self._joined += [Found(found.name, part, found.score) for part in parts]

    def finish(self) -> list[Found]:
        self.add_row([], math.inf)
        return self._joined

    def _may_go_on(self, outline: BaseGeometry, lower_edge: float) -> bool:
        has_room = shapely.get_num_coordinates(outline) <= TRACED_VERTICES_FACTOR * self._max_vertices
        return bool(has_room and outline.bounds[3] >= lower_edge - SEAM_PX)


def _unite(pieces: Sequence[Found]) -> Iterator[Found]:
    """One finding for the pieces of a class that adjoin, with the highest of their scores."""
    for name in sorted({piece.name for piece in pieces}):
        of_class = [piece for piece in pieces if piece.name == name]
        tree = shapely.STRtree([piece.geometry for piece in of_class])
        for outline in valid_polygons(shapely.disjoint_subset_union_all(tree.geometries)):
            score = max(of_class[index].score for index in tree.query(outline, "intersects"))
            yield Found(name, outline, score)
