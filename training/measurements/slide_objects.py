"""What is on a slide, read from the database: people's shapes, and a version's findings as they correct them."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_stored
from annotations.shapes.models import DRAWN_BY, GEOMETRY_TEXT, LAST_CHANGED_BY, OBJECT_KINDS, Revision, ShapeKind
from coverslip.imaging.coordinates import Bounds
from coverslip.projects.models import Project, ShapeClass
from coverslip.projects.template_files import template_of
from coverslip.slides.models import Slide
from training.measurements.geometry.batches import BATCH_SIZE, DISPUTED, Contents, ObjectBatch
from training.measurements.geometry.corrections import Corrections, CountingRule
from training.methods.data import NEGATIVE, Mark
from training.methods.sameness import SLIP_PX
from training.predictions.models import Finding, FindingQuerySet, Prediction
from training.versions.models import ModelVersion


class LiveShape(NamedTuple):
    geometry: BaseGeometry
    shape_id: UUID
    kind: str
    class_id: Any
    tied: Any
    sequence: int
    editor: int | None
    drawn_by: int | None
    plane: int | None


def counting_version(project: Project) -> ModelVersion | None:
    """The promoted version, unless it has learnt from no labels: suggestions are no counts."""
    promoted = project.versions.filter(promoted=True).only("project", "number", "card").first()
    return None if promoted is None or promoted.untrained else promoted


def counting_rule(project: Project, classes: Collection[ShapeClass]) -> CountingRule:
    learnt = [shape_class for shape_class in classes if shape_class.is_target or shape_class.is_learnt]
    targets = [shape_class for shape_class in learnt if shape_class.is_target]
    # Where targets are the rule, a shape of another class says what a look-alike really is, however loosely drawn.
    choosable = classes if template_of(project).get("call_is_optional") else []
    return CountingRule(
        targets=sorted(shape_class.pk for shape_class in targets),
        provisional=next((shape_class.pk for shape_class in targets if shape_class.provisional), ""),
        totalled=sorted(shape_class.pk for shape_class in targets or learnt),
        unlearnt=sorted(shape_class.pk for shape_class in choosable if shape_class not in learnt),
    )


def live_shapes(slide_id: int) -> list[LiveShape]:
    live = Revision.objects.live().filter(slide=slide_id).order_by("id")
    columns = (GEOMETRY_TEXT, "shape", "kind", "shape_class", "tied", "sequence", LAST_CHANGED_BY, DRAWN_BY, "plane")
    rows = list(live.values_list(*columns))
    geometries = from_stored(row[0] for row in rows)
    return [LiveShape(geometry, *row[1:]) for geometry, row in zip(geometries, rows, strict=True)]


def as_marks(shapes: Iterable[LiveShape]) -> list[Mark]:
    """The shapes that correct a model. The ids of classes stand in for their names."""
    marks = []
    for shape in shapes:
        if shape.kind in OBJECT_KINDS or shape.kind == ShapeKind.REVIEWED:
            mark = Mark(
                kind=shape.kind,
                name=shape.class_id,
                geometry=shape.geometry,
                author=shape.editor,
                plane=shape.plane,
                tied=tuple(shape.tied or ()),
                drawn_by=shape.drawn_by,
            )
            marks.append(mark)
    return marks


def counted_findings(prediction_id: int | None, *, without: Collection[int] = ()) -> FindingQuerySet:
    """Those that are not faint, and of none of these classes."""
    if prediction_id is None:
        return Finding.objects.none()
    return Finding.objects.filter(prediction=prediction_id, faint=False).exclude(shape_class__in=without).order_by()


def near(findings: FindingQuerySet, bounds: Bounds) -> FindingQuerySet:
    """Those that reach into the box, or that a point in it may be meant for."""
    x0, y0, x1, y1 = bounds
    return findings.meeting((x0 - SLIP_PX, y0 - SLIP_PX, x1 + SLIP_PX, y1 + SLIP_PX))


def finding_batches(findings: QuerySet[Finding]) -> Iterator[ObjectBatch]:
    """By their ids, so that no query stays open while the caller works or writes."""
    return read_findings(np.sort(np.fromiter(findings.values_list("pk", flat=True).iterator(), np.int64)))


def read_findings(ids: NDArray[np.int64]) -> Iterator[ObjectBatch]:
    for start in range(0, len(ids), BATCH_SIZE):
        batch = Finding.objects.filter(pk__in=ids[start : start + BATCH_SIZE].tolist()).order_by("pk")
        rows = list(batch.values_list(GEOMETRY_TEXT, "shape_class"))
        yield ObjectBatch.of(from_stored(text for text, _ in rows), [class_id for _, class_id in rows])


def overruled_ids(slide: Slide, rule: CountingRule) -> Collection[int]:
    """A negative label overrules all findings of targets."""
    return rule.targets if slide.label == NEGATIVE else ()


def corrected_contents(slide: Slide, version: ModelVersion | None) -> Iterator[Contents]:
    """The slide's objects and areas, by people and this version. The caller decides whether the user may see that."""
    rule = counting_rule(slide.project, slide.project.classes.all())
    judged = Prediction.objects.filter(slide=slide, version=version).exclude(score=None)
    findings = counted_findings(judged.values_list("pk", flat=True).first(), without=overruled_ids(slide, rule))
    corrections = Corrections(as_marks(live_shapes(slide.pk)), rule, version.region_ids if version else ())
    return corrections.apply(finding_batches(findings))


def corrected_objects(slide: Slide, version: ModelVersion | None) -> Iterator[ObjectBatch]:
    """The objects of `corrected_contents`, without those that some experts take for none."""
    for contents in corrected_contents(slide, version):
        yield contents.objects[contents.objects.class_ids != DISPUTED]
