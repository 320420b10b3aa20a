"""Where on a slide an unmarked place is known to hold no object."""

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely.geometry.base import BaseGeometry

from training.methods.arrays import Geometries, Mask, Values
from training.methods.cells.marks import SlideMarks, geometries_of

# All lengths are in widths of a typical object.
REACH = 5
FIELD_SIDE = 150
"""An image up to this long is a single field of view."""
LARGEST_LOOK_ALIKE = 4
"""A wider shape of a class that is not learnt is a region, which may hold unmarked objects."""
# Marks that span this share of a field's width and height cover it.
FIELD_SPAN = 0.75


class AnnotatedArea:
    """The fully annotated `area` of a slide, with its `look_alikes`, which are no objects, and its `unknown` shapes.

    `width` is that of a typical object, in level-0 pixels.
    """

    def __init__(self, marks: SlideMarks, width: float) -> None:
        presumed = [_presumed_area(marks, width)] if is_presumed(marks) else []
        self.area = shapely.union_all([*marks.reviewed, *presumed])
        shapely.prepare(self.area)
        others = _as_areas(geometries_of(marks.others), width)
        is_rejected = np.array([mark.name is None for mark in marks.others], bool)
        self.look_alikes = others[is_rejected | (shapely.area(others) <= (LARGEST_LOOK_ALIKE * width) ** 2)]
        self.unknown = _as_areas(geometries_of(marks.unknown), width)

    def covers(self, centres: Values) -> Mask:
        """At which of these places (x, y) an object that nobody marked is a false one."""
        points = shapely.points(centres)
        covered = np.asarray(shapely.intersects(self.area, points))
        covered[shapely.STRtree(self.look_alikes).query(points, "intersects")[0]] = True
        covered[shapely.STRtree(self.unknown).query(points, "intersects")[0]] = False
        return covered


def is_presumed(marks: SlideMarks) -> bool:
    """Whether a file brought its objects without saying where they are complete, as few formats can.

    Where people have added more objects in their fully annotated views than the file has there, it was only a sample.
    """
    is_imported = np.array([mark.imported for mark in marks.objects], bool)
    if not is_imported.any() or any(mark.kind == "reviewed" and mark.imported for mark in marks.example.marks):
        return False
    in_views = shapely.intersects_xy(shapely.union_all(marks.reviewed), marks.centres)
    return bool((in_views & ~is_imported).sum() <= (in_views & is_imported).sum())


def _presumed_area(marks: SlideMarks, width: float) -> BaseGeometry:
    """The ground among crowded marks, or around rare ones. A field that they spread over counts as a whole."""
    image = marks.example.image
    slide_box = image.grid().box
    centres = marks.centres[[mark.imported for mark in marks.objects]]
    reach = REACH * width
    distances, _ = KDTree(centres).query(centres, [2])
    are_rare = np.median(distances) > reach
    size = np.array([image.width, image.height])
    spans_image = (np.ptp(centres, axis=0) + 2 * width >= FIELD_SPAN * size).all()
    if size.max() <= FIELD_SIDE * width and (are_rare or spans_image):
        return slide_box
    _, thinned = np.unique(centres // width, axis=0, return_index=True)
    around = shapely.union_all(shapely.buffer(shapely.points(centres[thinned]), reach, quad_segs=4))
    if not are_rare:  # just past the outermost marks, unmarked objects are as crowded
        around = around.buffer(width - reach)
    return around & slide_box


def _as_areas(geometries: Geometries, width: float) -> Geometries:
    """Points and lines become as wide as an object."""
    areas = geometries.copy()
    is_thin = shapely.area(areas) == 0
    areas[is_thin] = shapely.buffer(areas[is_thin], width / 2, quad_segs=4)
    return areas
