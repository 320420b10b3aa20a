"""What people's marks say about the objects on a slide. Points, boxes and outlines all serve."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import shapely

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Geometries, Values
from training.methods.data import Dataset, Example, Mark
from training.methods.focal_stack.pairing import pair_up
from training.methods.sameness import as_objects, once_each
from training.methods.truth import counts_as_negative

PLAIN_REGIONS, MARKED_REGIONS = 8, 200
T = TypeVar("T")


class Known:
    """A slide's targets and other objects, and where there is known to be no further target."""

    def __init__(self, example: Example, data: Dataset) -> None:
        self.example, self.negative = example, counts_as_negative(example, data.targets)
        objects = once_each([mark for mark in example.marks if mark.kind != "reviewed"], data.targets, data.provisional)
        disputed = [len({name in data.targets for name in mark.tied}) > 1 for mark in objects]
        agreed = [mark for mark, split in zip(objects, disputed, strict=True) if not split]
        self.targets = [mark for mark in agreed if mark.name in data.targets]
        self.others = [mark for mark in agreed if mark.name not in data.targets]
        self.target_shapes, self.other_shapes = (
            as_objects([mark.geometry for mark in side]) for side in (self.targets, self.others)
        )
        self._disputed = as_objects([mark.geometry for mark, split in zip(objects, disputed, strict=True) if split])
        self._slide = example.image.grid().box
        regions = [mark.geometry for mark in example.marks if mark.kind == "reviewed"]
        self.reviewed = self._slide if self.negative else shapely.union_all(regions)
        shapely.prepare(self.reviewed)

    def covers(self, outlines: Geometries) -> Values:
        """Which of them people have had their say on, so that one that is no marked target is wrong."""
        middles = shapely.centroid(outlines)
        known = shapely.intersects(self.reviewed, middles)
        for shapes in (self.target_shapes, self.other_shapes):
            known[shapely.STRtree(shapes).query(middles, "intersects")[0]] = True
            pairs = pair_up(shapes, outlines)
            known[pairs.outline[(pairs.fit == 1) | (shapely.area(shapes[pairs.mark]) > 0)]] = True
        known[pair_up(self._disputed, outlines).outline] = False
        return known

    def is_complete(self) -> bool:
        return bool((self.reviewed & self._slide).area >= 0.99 * self._slide.area)

    def regions(self, grid: Window, size: int) -> list[Window]:
        """The squares of the grid with marked objects, and some that are only reviewed; a sample, if there are many."""
        middles = shapely.get_coordinates(shapely.centroid(np.r_[self.target_shapes, self.other_shapes]))
        places = np.clip(middles / grid.scale, 0, (grid.width - 1, grid.height - 1)) // size
        marked = {(int(column), int(row)) for column, row in places}
        near = () if self.reviewed.is_empty else grid.cells(size, self.reviewed.bounds)
        plain = [cell for cell in near if cell not in marked and self.reviewed.intersects(grid.cell(*cell, size).box)]
        cells = evenly(sorted(marked), MARKED_REGIONS) + evenly(plain, PLAIN_REGIONS)
        return [grid.cell(*cell, size) for cell in cells]


def evenly(items: Sequence[T], most: int) -> list[T]:
    return [items[index * len(items) // most] for index in range(most)] if len(items) > most else list(items)


def type_of(mark: Mark, data: Dataset) -> str | None:
    """Its class, unless that is yet to be given or agreed on."""
    return None if mark.tied or mark.name == data.provisional else mark.name
