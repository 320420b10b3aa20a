"""What people's marks say about the objects on a slide. Points, boxes and outlines all serve."""

from collections.abc import Collection, Sequence
from enum import StrEnum

import numpy as np
import shapely

from training.methods.arrays import Geometries, Values
from training.methods.data import Dataset, Example, Mark
from training.methods.sameness import LARGEST_AROUND, once_each

UNTYPED = -1
"""The type of an object about whose class people are split."""
# An outline that fills this share of its box is a box: that is how an accepted box comes back.
BOX_FILL = 0.999


class Form(StrEnum):
    POINT = "point"
    BOX = "box"
    OUTLINE = "outline"


class SlideMarks:
    """A slide's marks, one for each object. The arrays have a row for each of `objects`.

    `types` are indices into the targets. `others` are rejected findings and shapes of classes that are not learnt.
    `unknown` are shapes that may or may not be one object: disputed ones, and those around whole clusters.
    Shapes of the classes that it goes `without` say nothing at all.
    """

    def __init__(self, example: Example, data: Dataset, without: Collection[str] = ()) -> None:
        self.example = example
        self.reviewed = [mark.geometry for mark in example.marks if mark.kind == "reviewed"]
        self.objects: list[Mark] = []
        self.others: list[Mark] = []
        self.unknown: list[Mark] = []
        shapes = [mark for mark in example.marks if mark.kind != "reviewed" and mark.name not in without]
        for mark in once_each(shapes, data.targets, data.provisional):
            verdicts = {name in data.targets for name in mark.tied or [mark.name]}
            if len(verdicts) > 1:
                self.unknown.append(mark)
            elif True in verdicts:
                self.objects.append(mark)
            else:
                self.others.append(mark)
        self._set_clusters_aside()
        self.geometries = geometries_of(self.objects)
        self.centres = centres_of(self.geometries)
        self.forms = _forms(self.objects, self.geometries)
        self.types = np.array([_type_of(mark, data) for mark in self.objects], int)

    def _set_clusters_aside(self) -> None:
        areas = shapely.area(geometries_of(self.objects))
        names = np.array([mark.name for mark in self.objects], object)
        is_cluster = np.zeros(len(areas), bool)
        for name in set(names[areas > 0]):
            of_class = (names == name) & (areas > 0)
            is_cluster |= of_class & (areas > LARGEST_AROUND * np.median(areas[of_class]))
        self.unknown += [self.objects[index] for index in np.flatnonzero(is_cluster)]
        self.objects = [self.objects[index] for index in np.flatnonzero(~is_cluster)]


def geometries_of(marks: Sequence[Mark]) -> Geometries:
    return np.array([mark.geometry for mark in marks], object)


def centres_of(geometries: Geometries) -> Values:
    """The centre (x, y) of each. That of a bent object is moved onto the object."""
    centres = shapely.centroid(geometries)
    is_off = ~shapely.intersects(geometries, centres)
    centres[is_off] = shapely.point_on_surface(geometries[is_off])
    return shapely.get_coordinates(centres)


def _forms(marks: Sequence[Mark], geometries: Geometries) -> Values:
    areas = shapely.area(geometries)
    is_box = np.array([mark.kind == "box" for mark in marks], bool)
    is_box |= areas >= BOX_FILL * shapely.area(shapely.envelope(geometries))
    return np.where(areas == 0, Form.POINT, np.where(is_box, Form.BOX, Form.OUTLINE))


def _type_of(mark: Mark, data: Dataset) -> int:
    if mark.tied or mark.name is None:
        return UNTYPED
    return data.targets.index(mark.name)
