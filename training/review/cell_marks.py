"""Which of the model's cells people have marked, whether either side has points, boxes or outlines."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.slides.models import Slide
from training.methods.arrays import Geometries
from training.methods.sameness import SLIP_PX

REACH_UM = 3.0  # two centres that are closer are one cell's

Indices = NDArray[np.intp]


class CellMarks:
    """People's marks of cells on one slide."""

    def __init__(self, geometries: Sequence[BaseGeometry], slide: Slide) -> None:
        self._tree = shapely.STRtree(geometries)
        self._centres = shapely.centroid(self._tree.geometries)
        self._reach = max(SLIP_PX, REACH_UM / slide.mpp) if slide.mpp else SLIP_PX

    def pairs(self, cells: Geometries) -> tuple[Indices, Indices]:
        """The indices of the cells and of the marks that may be one cell, the closest pair first."""
        cell_indices, mark_indices = self._tree.query(cells, "dwithin", self._reach)
        near_cells = cells[cell_indices]
        cell_centres = shapely.centroid(near_cells)
        mark_centres = self._centres[mark_indices]
        distances = shapely.distance(cell_centres, mark_centres)
        is_same = distances <= self._reach
        is_same |= shapely.intersects(near_cells, mark_centres)
        is_same |= shapely.intersects(self._tree.geometries[mark_indices], cell_centres)
        order = np.flatnonzero(is_same)[np.argsort(distances[is_same], kind="stable")]
        return cell_indices[order], mark_indices[order]

    def marked(self, cells: Geometries) -> set[int]:
        """The indices of the cells that have a mark. A mark stands for one cell, and never for its neighbour too."""
        marked_cells = set()
        used_marks = set()
        cell_indices, mark_indices = self.pairs(cells)
        for cell, mark in zip(cell_indices.tolist(), mark_indices.tolist(), strict=True):
            if cell not in marked_cells and mark not in used_marks:
                marked_cells.add(cell)
                used_marks.add(mark)
        return marked_cells
