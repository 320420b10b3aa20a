"""What people's marks say about the objects on a slide. Points, boxes and outlines all serve."""

import numpy as np
import shapely

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Geometries, Values
from training.methods.data import Dataset, Example, Mark
from training.methods.focal_stack.pairing import find_pairs
from training.methods.focal_stack.regions import grid_cells, sample_evenly
from training.methods.sameness import as_objects, once_each
from training.methods.truth import counts_as_negative

MAX_MARKED_REGIONS = 200
MAX_PLAIN_REGIONS = 8


class SlideLabels:
    """A slide's marked targets and other objects, and the area that is known to hold no further target."""

    def __init__(self, example: Example, data: Dataset) -> None:
        self.example = example
        self.targets: list[Mark] = []
        self.others: list[Mark] = []
        disputed = []
        marks = [mark for mark in example.marks if mark.kind != "reviewed"]
        for mark in once_each(marks, data.targets, data.provisional):
            if _is_disputed(mark, data):
                disputed.append(mark)
            elif mark.name in data.targets:
                self.targets.append(mark)
            else:
                self.others.append(mark)
        self.target_shapes = _shapes(self.targets)
        self.other_shapes = _shapes(self.others)
        self._disputed_shapes = _shapes(disputed)
        self._slide_box = example.image.grid().box
        regions = [mark.geometry for mark in example.marks if mark.kind == "reviewed"]
        self.reviewed = self._slide_box if counts_as_negative(example, data.targets) else shapely.union_all(regions)
        shapely.prepare(self.reviewed)

    def covers(self, outlines: Geometries) -> Values:
        """Which outlines lie on annotated ground. Such an outline is false unless it is a marked target."""
        centres = shapely.centroid(outlines)
        annotated = shapely.intersects(self.reviewed, centres)
        for shapes in (self.target_shapes, self.other_shapes):
            centred_on_a_shape, _ = shapely.STRtree(shapes).query(centres, "intersects")
            annotated[centred_on_a_shape] = True
            pairs = find_pairs(shapes, outlines)
            is_mere_near_miss = (pairs.fit != 1) & (shapely.area(shapes[pairs.mark]) == 0)
            annotated[pairs.outline[~is_mere_near_miss]] = True
        annotated[find_pairs(self._disputed_shapes, outlines).outline] = False
        return annotated

    def is_complete(self) -> bool:
        """Whether the whole slide is reviewed."""
        return bool((self.reviewed & self._slide_box).area >= 0.99 * self._slide_box.area)

    def regions(self, grid: Window, size: int) -> list[Window]:
        """The squares of the grid with marked objects, and some that are only reviewed; a sample, if there are many."""
        marked = set(grid_cells(np.r_[self.target_shapes, self.other_shapes], grid, size))
        plain = []
        if not self.reviewed.is_empty:
            for cell in grid.cells(size, self.reviewed.bounds):
                if cell not in marked and self.reviewed.intersects(grid.cell(*cell, size).box):
                    plain.append(cell)
        cells = sample_evenly(sorted(marked), MAX_MARKED_REGIONS) + sample_evenly(plain, MAX_PLAIN_REGIONS)
        return [grid.cell(*cell, size) for cell in cells]


def _is_disputed(mark: Mark, data: Dataset) -> bool:
    """Whether people are evenly split about whether it is a target at all."""
    verdicts = {name in data.targets for name in mark.tied}
    return len(verdicts) > 1


def _shapes(marks: list[Mark]) -> Geometries:
    return as_objects([mark.geometry for mark in marks])


def agreed_type(mark: Mark, data: Dataset) -> str | None:
    """The mark's class, or None if that is provisional or people are split about it."""
    if mark.tied or mark.name == data.provisional:
        return None
    return mark.name
