"""Where the project's promoted version has outlined the clicked object, and how well it outlines that class."""

import threading

import shapely
from cachetools import TTLCache, cached
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT, SUGGESTED_ORIGINS, Revision, ShapeKind
from coverslip.projects.models import Split
from coverslip.slides.models import LABELLED_BLIND
from training.assist.outline.frames import extent
from training.assist.outline.outliner import KnownOutline
from training.assist.outline.prompts import Prompt
from training.assist.view import View
from training.predictions.models import Finding, FindingQuerySet, Prediction

MIN_COMPARED = 10
MAX_COMPARED = 100
MIN_IOU = 0.5
MAX_VIEWS_LONG = 2  # nobody means to take over a region that is mostly out of sight
KEEP_SECONDS = 300


def known_outline(view: View, prompt: Prompt, class_id: int | None) -> tuple[int | None, KnownOutline | None]:
    """The version's number and its finding of the class under the first click. A box is the user's own statement."""
    if class_id is None or prompt.box:
        return None, None
    predictions = Prediction.objects.filter(slide=view.slide_id, version__promoted=True)
    predictions = predictions.exclude(slide__case__split__in=LABELLED_BLIND)
    row = predictions.values_list("pk", "version", "version__number").first()
    if row is None:
        return None, None
    prediction_id, version_id, number = row
    area = _finding_at(Finding.objects.filter(prediction=prediction_id, shape_class=class_id), prompt.inside[0])
    if area is None or extent(area.bounds) > MAX_VIEWS_LONG * extent(view.bounds):
        return None, None
    iou = validated_iou(version_id, class_id)
    return (number, KnownOutline(area, iou)) if iou >= MIN_IOU else (None, None)


@cached(TTLCache(256, KEEP_SECONDS), lock=threading.Lock())
def validated_iou(version_id: int, class_id: int) -> float:
    """The mean IoU of people's outlines on validation slides with the findings in their middle. 0 if there are few.

    Outlines that came from a model do not count, as they would agree with it.
    """
    predictions = Prediction.objects.finished().filter(version=version_id, slide__case__split=Split.VALIDATION)
    prediction_ids = dict(predictions.values_list("slide", "pk"))
    outlines = Revision.objects.live().filter(
        slide__in=predictions.values("slide"), kind=ShapeKind.OUTLINE, shape_class=class_id, shape__model_version=None
    )
    ids = list(outlines.exclude(shape__origin__in=SUGGESTED_ORIGINS).order_by("id").values_list("id", flat=True))
    sample = Revision.objects.filter(pk__in=ids[:: len(ids) // MAX_COMPARED + 1])
    ious = []
    for slide_id, text in sample.values_list("slide", GEOMETRY_TEXT):
        [drawn] = from_stored([text])
        findings = Finding.objects.filter(prediction=prediction_ids.get(slide_id), shape_class=class_id)
        found = _finding_at(findings, drawn.representative_point())
        if found:
            ious.append((found & drawn).area / (found | drawn).area)
    return sum(ious) / len(ious) if len(ious) >= MIN_COMPARED else 0


def _finding_at(findings: FindingQuerySet, point: shapely.Point) -> BaseGeometry | None:
    around = findings.filter(faint=False).meeting(point.bounds)
    areas = from_stored(around.order_by().values_list(GEOMETRY_TEXT, flat=True))
    return next((area for area in areas if area.area and area.intersects(point)), None)
