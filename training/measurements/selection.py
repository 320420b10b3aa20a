"""The figures of one slide, or of what is selected on it, as the API gives them."""

from typing import Any

import shapely
from django.conf import settings
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import AREA_TYPES, clean_geometry
from annotations.shapes.models import ShapeKind
from coverslip.accounts.models import User
from coverslip.slides.models import Slide
from training.measurements.cache import current_totals
from training.measurements.geometry.areas import Scope
from training.measurements.geometry.figures import Figures, units_of
from training.measurements.geometry.sizes import object_sizes
from training.measurements.geometry.totals import MeasuredClass
from training.measurements.measurer import Measurer
from training.measurements.rows import Row, slide_row

KINDS_BY_TYPE = {"Point": ShapeKind.POINT, "LineString": ShapeKind.LINE}


def measure_selection(slide: Slide, user: User, selected: BaseGeometry | None = None) -> dict[str, Any]:
    """The members of `MeasurementSerializer`. Of a point or a line there is only its size."""
    measurer = Measurer(slide.project, user)
    (subject,) = measurer.subjects(Slide.objects.filter(pk=slide.pk).select_related("case", "project"))
    slide = subject.slide
    size = None
    if selected is not None:
        selected = _cleaned(selected, slide)
        (sizes,) = object_sizes([selected]).scaled(slide.mpp).rows()
        size = dict(zip(("area", "length", "width"), sizes, strict=True))
    if selected is None:
        row = slide_row(measurer, subject, current_totals(measurer, subject))
    elif selected.geom_type in AREA_TYPES:
        row = slide_row(measurer, subject, measurer.measure(subject, Scope(selected)))
    else:
        row = Row([slide], Figures())
    if row.is_judged:
        measurer.record_exposure([subject])
    return _as_json(measurer, row, size)


def _cleaned(geometry: BaseGeometry, slide: Slide) -> BaseGeometry:
    """Where the parts of a selection overlap, the place counts once."""
    kind = KINDS_BY_TYPE.get(geometry.geom_type, ShapeKind.OUTLINE)
    cleaned = clean_geometry(
        geometry, kind, width=slide.width, height=slide.height, max_vertices=settings.MAX_SHAPE_VERTICES
    )
    return shapely.union_all(shapely.get_parts(cleaned)) if cleaned.geom_type == "MultiPolygon" else cleaned


def _as_json(measurer: Measurer, row: Row, size: dict[str, float | None] | None) -> dict[str, Any]:
    (slide,) = row.slides
    figures = row.figures
    units = units_of(slide.mpp)
    colours = dict(measurer.project.classes.values_list("pk", "colour"))
    classes = measurer.classes if figures.units else []
    return {
        "length_unit": units.length,
        "area_unit": units.area,
        "density_unit": units.density,
        "version": measurer.version.number if measurer.version and row.is_judged else None,
        "source": row.source(measurer),
        "note": row.note,
        "complete": bool(figures.known),
        "edits": slide.edits,
        "size": size,
        "region_area": figures.area if size else None,
        "tissue_area": figures.tissue_area,
        "count": figures.count(None),
        "density": figures.density(None),
        "classes": [_class_json(measured, figures, colours[measured.id]) for measured in classes],
    }


def _class_json(measured: MeasuredClass, figures: Figures, colour: str) -> dict[str, Any]:
    class_id = measured.id
    is_complete = class_id in figures.known
    count = figures.count(class_id) if is_complete else figures.drawn_count(class_id)
    return {
        "id": class_id,
        "name": measured.name,
        "colour": colour,
        "is_region": measured.is_region,
        "complete": is_complete,
        "area": figures.class_area(class_id) if is_complete else figures.drawn_area(class_id),
        "share": None if measured.is_glass else figures.share(class_id),
        "count": None if measured.is_region else count,
        "density": None if measured.is_region else figures.density(class_id),
        "fraction": figures.fraction(class_id) if measured.is_learnt and not measured.is_region else None,
        "by_people": figures.drawn_count(class_id) or 0,
    }
