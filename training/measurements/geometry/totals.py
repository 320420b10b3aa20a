"""Adding up what lies in a slide or in a part of it, in level-0 pixels."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.imaging.tissue import Tissue
from training.measurements.geometry.areas import Scope, in_small_pieces
from training.measurements.geometry.batches import Contents, ObjectBatch
from training.methods.arrays import Mask, Values

GLASS_NAMES = frozenset({"glass", "background", "empty"})
FULLY_ANNOTATED_SHARE = 0.995  # of the tissue; the mask of it is coarse


@dataclass(frozen=True)
class MeasuredClass:
    """A class, and how it is measured. A region has no count. `is_found` says that the version looks for it."""

    id: int
    name: str
    is_region: bool = False
    is_found: bool = False
    is_learnt: bool = False
    is_annotated_fully: bool = False
    """Whether a fully annotated region has all of it."""

    @property
    def is_glass(self) -> bool:
        return self.is_region and self.name.casefold() in GLASS_NAMES


@dataclass
class ClassTotals:
    """`points` are those of `count` that have no outline. `drawn` and `drawn_area` are people's part of it all."""

    count: int = 0
    points: int = 0
    area: float = 0.0
    drawn: int = 0
    drawn_area: float = 0.0


@dataclass
class Totals:
    """`classes` goes by class id, or by `UNDECIDED` or `DISPUTED`."""

    area: float
    tissue_area: float
    is_fully_annotated: bool = False
    classes: dict[int, ClassTotals] = field(default_factory=dict)


class Tally:
    """Adds up the contents of one scope. Without a mask of the `tissue`, all of the scope counts as tissue."""

    def __init__(self, scope: Scope, classes: Sequence[MeasuredClass], tissue: Tissue | None) -> None:
        self.scope = scope
        self._region_ids = [measured.id for measured in classes if measured.is_region]
        self._glass_ids = [measured.id for measured in classes if measured.is_glass]
        self._classes: dict[int, ClassTotals] = {}
        self._unmapped = _TissueSample(tissue, scope) if tissue and scope.geometry.area else None

    def add(self, contents: Contents) -> None:
        objects = contents.objects
        is_inside = self.scope.holds(objects) & ~self._is_the_scope(objects)
        for class_id in np.unique(objects.class_ids[is_inside]).tolist():
            of_class = is_inside & (objects.class_ids == class_id)
            totals = self._classes.setdefault(class_id, ClassTotals())
            totals.count += int(of_class.sum())
            totals.points += int((objects.areas[of_class] == 0).sum())
            totals.drawn += int(objects.by_people[of_class].sum())
        self._add_patches(contents.patches)

    def add_found_objects(self, class_ids: Values, areas: Values) -> None:
        """Objects of which only class and area are at hand, and which lie wholly in the scope."""
        for class_id in np.unique(class_ids).tolist():
            own_areas = areas[class_ids == class_id]
            totals = self._classes.setdefault(class_id, ClassTotals())
            totals.count += len(own_areas)
            totals.points += int((own_areas == 0).sum())
            totals.area += float(own_areas.sum())

    def _is_the_scope(self, objects: ObjectBatch) -> Mask:
        """A drawn outline is no object inside itself."""
        is_it = objects.by_people & np.isclose(objects.areas, self.scope.geometry.area) & (not self.scope.is_whole)
        is_it[is_it] = shapely.dwithin(shapely.centroid(objects.geometries[is_it]), self.scope.geometry.centroid, 0.1)
        return is_it

    def _add_patches(self, patches: ObjectBatch) -> None:
        areas = self.scope.areas_of(patches)
        for class_id in np.unique(patches.class_ids[areas > 0]).tolist():
            of_class = (areas > 0) & (patches.class_ids == class_id)
            totals = self._classes.setdefault(class_id, ClassTotals())
            totals.area += float(areas[of_class].sum())
            totals.drawn_area += float(areas[of_class & patches.by_people].sum())
            if class_id in self._region_ids:
                totals.drawn += int(patches.by_people[of_class].sum())
        if self._unmapped:
            self._unmapped.leave_out(patches[(areas > 0) & patches.is_of(self._region_ids)])

    def totals(self, reviewed: Scope | None = None) -> Totals:
        """Regions are tissue however pale they are, so that their shares never add up to more than the whole."""
        area = self.scope.geometry.area
        mapped = self._area_of(self._region_ids)
        unmapped_share = self._unmapped.tissue_share() if self._unmapped else 1.0
        tissue_area = mapped - self._area_of(self._glass_ids) + max(0.0, area - mapped) * unmapped_share
        is_fully_annotated = reviewed is not None and self._lies_in(reviewed)
        return Totals(area, tissue_area, is_fully_annotated, self._classes)

    def _area_of(self, class_ids: Collection[int]) -> float:
        return sum(totals.area for class_id, totals in self._classes.items() if class_id in class_ids)

    def _lies_in(self, reviewed: Scope) -> bool:
        scope = self.scope.geometry
        if not reviewed.geometry.intersects(scope):
            return False
        if reviewed.geometry.intersection(scope).area >= FULLY_ANNOTATED_SHARE * scope.area:
            return True
        return self._unmapped is not None and self._unmapped.share_under(reviewed) >= FULLY_ANNOTATED_SHARE


def ready_to_add(contents: Contents, scopes: Iterable[Scope]) -> Contents:
    """The contents with their large patches cut up, once for all the scopes that will cut them."""
    if all(scope.is_whole for scope in scopes):
        return contents
    return Contents(contents.objects, in_small_pieces(contents.patches))


class _TissueSample:
    """The pixels of the tissue mask whose centres lie in a scope. They say which share of it is tissue."""

    def __init__(self, tissue: Tissue, scope: Scope) -> None:
        (rows, columns), self._inside = rasterize(scope.geometry, tissue.window)
        height, width = self._inside.shape
        self._window: Window = tissue.window.part(columns.start, rows.start, width, height)
        self._is_tissue = tissue.mask[rows, columns]
        if not self._inside.any():  # it is thinner than a pixel of the mask
            self._inside[:] = True
        self._unmapped = self._inside.copy()

    def leave_out(self, regions: ObjectBatch) -> None:
        large_enough = regions.geometries[regions.areas >= self._window.scale**2]
        self._clear(self._unmapped, large_enough)

    def tissue_share(self) -> float:
        """Of the pixels that have not been left out."""
        pixels = np.count_nonzero(self._unmapped)
        return np.count_nonzero(self._is_tissue & self._unmapped) / pixels if pixels else 0.0

    def share_under(self, cover: Scope) -> float:
        """The share of the tissue that lies under the cover."""
        tissue = self._is_tissue & self._inside
        pixels = np.count_nonzero(tissue)
        self._clear(tissue, [cover.geometry])
        return 1 - np.count_nonzero(tissue) / pixels if pixels else 0.0

    def _clear(self, mask: Mask, geometries: Iterable[BaseGeometry]) -> None:
        for geometry in geometries:
            area, inside = rasterize(geometry, self._window)
            mask[area] &= ~inside


def whole_slide(bounds: Sequence[float]) -> Scope:
    """`bounds` are x, y, width and height of the scanned area."""
    x, y, width, height = bounds
    return Scope(shapely.box(x, y, x + width, y + height), is_whole=True)
