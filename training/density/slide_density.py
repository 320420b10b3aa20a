"""The density map and the hot spot of some classes on one slide, as the API gives them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import to_geojson
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.slides.models import Slide
from training.density.grids import MAX_SIDE, MIN_STEPS_IN_A_RADIUS, Grid, Values
from training.density.hot_spots import Field, densest, most_covered
from training.density.places import Places
from training.measurements.geometry.areas import Scope
from training.measurements.geometry.batches import UNDECIDED
from training.measurements.geometry.figures import Figures, units_of
from training.measurements.geometry.totals import FULLY_ANNOTATED_SHARE, MeasuredClass
from training.measurements.measurer import Measurer
from training.measurements.rows import Row

# In µm, or in pixels where their size is unknown. 250 µm is about the radius of a high-power field.
RADII = (10, 25, 50, 100, 250, 500, 1000)
LARGEST_DEFAULT_RADIUS = 250
RADII_ACROSS_A_SLIDE = 8
SIGNIFICANT_DIGITS = 4


def types_of(classes: Sequence[MeasuredClass]) -> list[MeasuredClass]:
    """The learnt classes that are counted."""
    return [measured for measured in classes if measured.is_learnt and not measured.is_region]


class SlideDensity:
    """Without `class_ids`, it is of all types of object. The user is recorded as having seen the prediction."""

    def __init__(self, slide: Slide, user: User, class_ids: Sequence[int]) -> None:
        self._measurer = Measurer(slide.project, user)
        (self._subject,) = self._measurer.subjects(Slide.objects.filter(pk=slide.pk).select_related("case", "project"))
        self._slide = self._subject.slide
        self._classes = _chosen(self._measurer.classes, class_ids)
        self._is_share = self._classes[0].is_region
        self._class_ids = [measured.id for measured in self._classes]
        if set(self._class_ids).issuperset(self._measurer.rule.totalled):  # whoever is right, these count
            self._class_ids.append(UNDECIDED)
        self._length_px = 1 / (self._slide.mpp or 1)
        self._area_px = (1000 * self._length_px) ** 2  # of a mm², or a megapixel
        self._places = Places(self._measurer, self._subject)
        self._measurer.record_exposure([self._subject])

    def map(self, radius: float | None) -> dict[str, Any]:
        """The members of `DensityMapSerializer`. A radius that is too small for the slide's size is raised."""
        slide = self._slide
        smallest_px = MIN_STEPS_IN_A_RADIUS * max(slide.width, slide.height) / MAX_SIDE
        radius_px = max(smallest_px, (radius or self._default_radius()) * self._length_px)
        grid = Grid.for_radius(slide.width, slide.height, radius_px)
        if self._is_share:
            values = np.minimum(grid.per_area(grid.areas(self._places.patches(self._class_ids)), radius_px), 1)
        else:
            values = grid.per_area(grid.counts(self._places.points(self._class_ids)), radius_px) * self._area_px
        values = _rounded(values)
        units = units_of(slide.mpp)
        return self._credit() | {
            "is_share": self._is_share,
            "unit": "share of the area" if self._is_share else units.density,
            "length_unit": units.length,
            "radius": radius_px / self._length_px,
            "radius_px": radius_px,
            "step_px": grid.step,
            "highest": values.max(),
            "values": values.tolist(),
        }

    def hot_spot(self, area: float) -> dict[str, Any]:
        """The members of `HotSpotSerializer`. The circle is measured like any region, so a kept one says the same."""
        slide = self._slide
        field = Field(area * self._area_px, slide.width, slide.height)
        outline = self._best_outline(field)
        count = 0
        covered_px = 0.0
        totals = self._measurer.measure(self._subject, Scope(outline)).totals if outline else None
        for class_id, class_totals in totals.classes.items() if totals else ():
            if class_id in self._class_ids:
                count += class_totals.count
                covered_px += class_totals.area
        is_cut = outline is not None and field.is_cut
        return self._credit() | {
            "geometry": to_geojson(outline) if outline else None,
            "area": outline.area / self._area_px if outline and is_cut else area,
            "area_unit": "mm²" if slide.mpp else "megapixels",
            "is_cut": is_cut,
            "count": None if self._is_share else count,
            "share": covered_px / outline.area if outline and self._is_share else None,
        }

    def _best_outline(self, field: Field) -> BaseGeometry | None:
        if self._is_share:
            patches = self._places.patches(self._class_ids)
            return most_covered(patches, field) if patches.areas.any() else None
        points = self._places.points(self._class_ids)
        return densest(points, field) if len(points) else None

    def _default_radius(self) -> float:
        longest_side = max(self._slide.width, self._slide.height) / self._length_px
        limit = min(LARGEST_DEFAULT_RADIUS, longest_side / RADII_ACROSS_A_SLIDE)
        return max((radius for radius in RADII if radius <= limit), default=limit)

    def _credit(self) -> dict[str, Any]:
        """Who made the figures, and whether they are of all that is there."""
        version = self._measurer.version
        is_predicted = self._subject.prediction_id is not None
        is_judged = is_predicted and any(measured.is_found for measured in self._classes)
        row = Row([self._slide], Figures(), is_judged=is_judged, is_corrected=self._places.is_corrected)
        _, _, width, height = self._slide.bounds
        is_annotated = self._places.corrections.reviewed.geometry.area >= FULLY_ANNOTATED_SHARE * width * height
        known = [
            (is_predicted and measured.is_found) or (is_annotated and measured.is_annotated_fully)
            for measured in self._classes
        ]
        return {
            "version": version.number if version and is_judged else None,
            "source": row.source(self._measurer),
            "complete": all(known),
            "note": self._subject.note if is_judged or not all(known) else "",
        }


def _chosen(classes: Sequence[MeasuredClass], class_ids: Sequence[int]) -> list[MeasuredClass]:
    chosen = [measured for measured in classes if measured.id in class_ids] if class_ids else types_of(classes)
    if len(chosen) < len(set(class_ids)):
        raise CoverslipError("One of these classes is not in the slide's project.")
    if not chosen:
        raise CoverslipError("This project has no types of object to count. Name a class.")
    if len({measured.is_region for measured in chosen}) > 1:
        raise CoverslipError("Objects are counted and regions are measured by area, so choose one or the other.")
    return chosen


def _rounded(values: Values) -> Values:
    """To a few digits of the highest value. That also takes out the noise which the Fourier transform leaves."""
    highest = values.max()
    if highest == 0:
        return values
    return np.round(values, SIGNIFICANT_DIGITS - math.ceil(math.log10(highest)))
