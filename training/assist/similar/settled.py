"""The places of a slide that need no answer, because they are annotated or have been answered."""

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT, Revision, ShapeKind
from training.assist.models import PlaceAnswer, Verdict
from training.methods.sameness import LARGEST_AROUND, SAME_OBJECT, shared


class Annotations:
    """A slide's shapes, as they bear on objects of one class."""

    def __init__(self, slide_id: int, class_id: int) -> None:
        revisions = Revision.objects.drawn().filter(slide=slide_id).annotate(text=GEOMETRY_TEXT)
        rows = list(revisions.values_list("text", "kind", "shape_class"))
        self._tree = shapely.STRtree(from_stored(text for text, _, _ in rows))
        self._is_conclusive = [kind == ShapeKind.REVIEWED or drawn in (class_id, None) for _, kind, drawn in rows]

    def cover(self, geometry: BaseGeometry, object_area: float) -> bool:
        """Whether a shape says what lies there. A large region of another class does not, as objects lie in those."""
        for index in self._tree.query(geometry, "intersects"):
            shape = self._tree.geometries[index]
            is_region_around = shape.area > LARGEST_AROUND * object_area and not self._is_conclusive[index]
            if not is_region_around and shared(shape, geometry) >= SAME_OBJECT:
                return True
        return False

    def mark_near(self, point: shapely.Point, reach: float) -> bool:
        """Whether a point or a line is near, which has no extent that could cover the place."""
        near = self._tree.geometries[self._tree.query(point, "dwithin", reach)]
        return bool((shapely.area(near) == 0).any())


class SettledPlaces:
    """`size` is that of the objects, in level-0 pixels."""

    def __init__(self, slide_id: int, class_id: int, size: float) -> None:
        self._size = size
        self._annotations = Annotations(slide_id, class_id)
        answers = PlaceAnswer.objects.filter(slide=slide_id, shape_class=class_id).exclude(verdict=Verdict.UNDONE)
        self._answered = shapely.MultiPoint(list(answers.values_list("x", "y")))

    def include(self, x: float, y: float) -> bool:
        point = shapely.Point(x, y)
        if self._answered.dwithin(point, self._size):
            return True
        return self._annotations.cover(point, self._size**2) or self._annotations.mark_near(point, self._size / 2)
