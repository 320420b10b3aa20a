"""The circle of a given area that holds the most objects, or the most of a class of tissue."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
import shapely
from shapely.geometry.base import BaseGeometry

from training.density.grids import Grid, Values
from training.measurements.geometry.batches import ObjectBatch

VERTICES = 180
DECIMALS = 2  # what the viewer keeps of a coordinate
FINEST_SHARE_OF_RADIUS = 0.0002
# Each round of the search follows as many places as hold about this many objects between them, within these limits.
OBJECTS_IN_A_ROUND = 400_000
FOLLOWED_PLACES = (24, 2000)
QUARTERS = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]]) / 4


@dataclass(frozen=True)
class Field:
    """A circle with this area on a slide of this size. It is kept on the slide, and cut only if there is no room."""

    area: float
    width: float
    height: float

    @cached_property
    def radius(self) -> float:
        """To the sides of the polygon that stands for the circle."""
        return math.sqrt(self.area / (VERTICES * math.tan(math.pi / VERTICES)))

    @cached_property
    def outer_radius(self) -> float:
        return self.radius / math.cos(math.pi / VERTICES)

    @property
    def is_cut(self) -> bool:
        return 2 * self.outer_radius > min(self.width, self.height)

    @property
    def grid(self) -> Grid:
        return Grid.for_radius(self.width, self.height, self.radius)

    def on_slide(self, centres: Values) -> Values:
        """The nearest centres at which as much of the circle as possible lies on the slide."""
        size = np.array([self.width, self.height])
        margin = np.minimum(self.outer_radius, size / 2)
        return np.clip(centres, margin, size - margin)

    def outline(self, centre: Values) -> BaseGeometry:
        angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
        ring = centre + self.outer_radius * np.column_stack([np.cos(angles), np.sin(angles)])
        circle = shapely.Polygon(ring).intersection(shapely.box(0, 0, self.width, self.height))
        return shapely.transform(circle, lambda xy: np.round(xy, DECIMALS))


def densest(points: Values, field: Field) -> BaseGeometry:
    """The circle around the most points. There is at least one point."""
    tree = scipy.spatial.KDTree(points, balanced_tree=False, compact_nodes=False)
    centre = _best_centre(tree, points, field)
    held = points[tree.query_ball_point(centre, field.radius)]
    if not len(held):  # they all lie in corners of the slide, which no circle on it reaches
        return field.outline(centre)
    # Of all circles that hold them, this one leaves the widest margin, so that few objects lie on its edge.
    tightest = shapely.minimum_bounding_circle(shapely.multipoints(held).convex_hull)
    middle = held.mean(axis=0) if tightest.is_empty else shapely.get_coordinates(tightest.centroid)[0]
    outlines = [field.outline(field.on_slide(middle)), field.outline(centre)]
    return max(outlines, key=lambda outline: count_in(outline, points))


def count_in(outline: BaseGeometry, points: Values) -> int:
    left, top, right, bottom = outline.bounds
    near = points[((points >= (left, top)) & (points <= (right, bottom))).all(axis=1)]
    shapely.prepare(outline)
    return int(shapely.intersects_xy(outline, near).sum())


def _best_centre(tree: "scipy.spatial.KDTree", points: Values, field: Field) -> Values:
    """Branch and bound: a square is quartered for as long as a centre in it could beat the best so far.

    Where too many squares could, only the most promising are followed. Circles then hold thousands, and differ little.
    """
    grid = field.grid
    estimates = grid.sums_within(grid.counts(points), field.radius + grid.step).ravel()
    followed = int(np.clip(OBJECTS_IN_A_ROUND / max(1.0, estimates.max()), *FOLLOWED_PLACES))
    centres = field.on_slide(grid.middles(np.argsort(-estimates)[: 4 * followed]))
    side = grid.step
    best = centres[0]
    best_count = 0
    while len(centres) and side > FINEST_SHARE_OF_RADIUS * field.radius:
        counts = tree.query_ball_point(centres, field.radius, return_length=True)
        if counts.max() > best_count:
            best = centres[counts.argmax()]
            best_count = counts.max()
        bounds = tree.query_ball_point(centres, field.radius + side / math.sqrt(2), return_length=True)
        promising = np.argsort(-(bounds + counts))
        promising = promising[bounds[promising] > best_count][:followed]
        quartered = (centres[promising, None] + side * QUARTERS).reshape(-1, 2)
        centres = np.unique(field.on_slide(quartered), axis=0)
        side /= 2
    return np.asarray(best)


def most_covered(patches: ObjectBatch, field: Field) -> BaseGeometry:
    """The circle of which the patches cover most, to within a step of the grid."""
    grid = field.grid
    areas = grid.areas(patches)
    # The wider circle only breaks ties: it leads to the middle of a large region, and not to its rim.
    covered = grid.sums_within(areas, field.radius) + 1e-4 * grid.sums_within(areas, 2 * field.radius)
    centre = grid.middles(np.array([covered.argmax()]))[0]
    return field.outline(field.on_slide(centre))
