"""Measuring one slide of a project: as a whole, inside given regions, or inside the regions of a class."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from django.db.models import QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import valid_area
from annotations.shapes.models import Origin, Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.projects.models import Project, ShapeClass
from coverslip.slides.embargoes import slides_open_to
from coverslip.slides.models import Slide
from coverslip.slides.names import shown_name
from coverslip.slides.prediction_exposure import record_exposure
from training.measurements.classes import measured_classes, tissue_of
from training.measurements.found_summary import found_summary
from training.measurements.geometry.areas import Scope
from training.measurements.geometry.batches import BATCH_SIZE, Contents, ObjectBatch
from training.measurements.geometry.corrections import Corrections
from training.measurements.geometry.totals import Tally, Totals, ready_to_add, whole_slide
from training.measurements.slide_objects import (
    as_marks,
    counted_findings,
    counting_rule,
    counting_version,
    finding_batches,
    live_shapes,
    near,
    overruled_ids,
    read_findings,
)
from training.methods.registry import get_method
from training.predictions.models import Prediction
from training.rounds.snapshots import to_slide_image

FORMAT = 2  # raise it when anything is measured otherwise, and all slides are measured again
NO_MODEL = "No trained model is in use yet."
HIDDEN = "It is a test or calibration slide, which shows no prediction until it is labelled."


@dataclass(frozen=True)
class Subject:
    """A slide, and what its figures rest on. `prediction_id` is None unless the version has judged it and may show it.

    `note` says what is missing or doubtful. With a `problem`, it cannot be measured at all.
    """

    slide: Slide
    prediction_id: int | None
    note: str = ""
    inside: "Subject | None" = None
    problem: str = ""


@dataclass(frozen=True)
class SlideTotals:
    """`totals` is None if the slide's file cannot be read. `is_corrected` says that people have drawn on it.

    `has_import` says that some of their objects came in a file. `unread_file` is the stamp of the file that failed.
    """

    totals: Totals | None
    is_corrected: bool = False
    has_import: bool = False
    unread_file: str = ""


class Measurer:
    """Measures a project's slides with its promoted version and people's corrections.

    With `inside`, a class of this or another project, only what lies in the regions of that class is measured. Whoever
    passes one must have checked that the user may see it. A command has no `user`.
    """

    def __init__(self, project: Project, user: User | None, inside: ShapeClass | None = None) -> None:
        self.project = project
        self.user = user
        self.inside = inside
        self.version = counting_version(project)
        self.method = get_method(self.version.card.method if self.version else project.method)
        project_classes = list(project.classes.all())
        self.rule = counting_rule(project, project_classes)
        self.all_classes = measured_classes(project, project_classes, self.version)
        self.classes = [measured for measured in self.all_classes if not inside or measured.id != inside.pk]
        self.region_ids = [measured.id for measured in self.all_classes if measured.is_region]
        self.host = Measurer(inside.project, user) if inside else None
        """The measurer of the project that `inside` belongs to."""
        roles = [replace(measured, name=str(measured.is_glass)) for measured in self.all_classes]
        self._signature = repr([FORMAT, self.rule, roles, self.method.calling_part.counts_whole_field])

    @property
    def slides(self) -> QuerySet[Slide]:
        slides = slides_open_to(self.user, self.project).select_related("case", "project")
        return slides.order_by(shown_name(self.user), "id")

    def subjects(self, slides: QuerySet[Slide]) -> list[Subject]:
        predictions = Prediction.objects.filter(slide__in=slides.values("pk"), version=self.version).finished()
        slide_list = list(slides)  # first, so that a prediction that ends meanwhile leaves the cache outdated
        rows = predictions.values_list("slide", "pk", "score", "reason", "grounds__flaws")
        by_slide = {slide_id: rest for slide_id, *rest in rows}
        subjects = [self._subject(slide, by_slide.get(slide.pk)) for slide in slide_list]
        if not self.host:
            return subjects
        twins = self.host.subjects(self.host.slides.filter(sha256__in=slides.values("sha256")))
        twins_by_hash = {twin.slide.sha256: twin for twin in twins}
        return [self._with_twin(subject, twins_by_hash.get(subject.slide.sha256), self.host) for subject in subjects]

    def _subject(self, slide: Slide, prediction: list[Any] | None) -> Subject:
        if not self.version:
            return Subject(slide, None, NO_MODEL)
        if slide.hides_predictions:
            return Subject(slide, None, HIDDEN)
        if not prediction:
            return Subject(slide, None, f"{self.version} has not predicted it yet.")
        prediction_id, score, reason, flaws = prediction
        if score is None:
            return Subject(slide, None, f"{self.version} cannot judge it. {reason}".strip())
        return Subject(slide, prediction_id, " ".join(flaws or ()))

    def _with_twin(self, subject: Subject, twin: Subject | None, host: "Measurer") -> Subject:
        """The twin is the same file in the project of `inside`. A hidden one is treated like one that is not there."""
        slide = subject.slide
        if twin is None:
            return replace(subject, problem=f"{host.project.name} has no slide with this file that is open to you.")
        if (twin.slide.width, twin.slide.height, twin.slide.planes) != (slide.width, slide.height, slide.planes):
            return replace(subject, problem=f"{host.project.name} shows another picture of this file.")
        if twin.prediction_id is None and self.predicts_inside:  # a few strokes are not all of its regions
            return replace(subject, problem=f"In {host.project.name}: {twin.note}")
        return replace(subject, inside=twin)

    @property
    def predicts_inside(self) -> bool:
        """Whether a version maps the class that is measured inside, or only people draw it."""
        if not self.host or not self.inside:
            return False
        return any(measured.is_found for measured in self.host.classes if measured.id == self.inside.pk)

    def state(self, subject: Subject) -> str:
        """A hash of all that the slide's totals depend on."""
        slide = subject.slide
        overruled = overruled_ids(slide, self.rule)
        parts = [self._signature, slide.pk, slide.edits, slide.predicted, subject.prediction_id, overruled]
        if self.host and subject.inside:
            parts.append(self.host.state(subject.inside))
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def record_exposure(self, subjects: Iterable[Subject]) -> None:
        """Note that the user has been shown what models have found on these slides."""
        slide_ids = []
        for subject in subjects:
            for shown in (subject, subject.inside):
                if shown and shown.prediction_id and not subject.problem:
                    slide_ids.append(shown.slide.pk)
        if self.user:
            record_exposure(self.user, slide_ids)

    def measure(self, subject: Subject, region: Scope | None = None) -> SlideTotals:
        """The totals of the whole slide, or of one region."""
        walk = SlideWalk(self, subject, [region or self.scope_of(subject)])
        walk.add_up()
        return walk.totals()[0]

    def scope_of(self, subject: Subject) -> Scope:
        if self.host and self.inside and subject.inside:
            return Scope(self.host.regions_of(subject.inside, self.inside.pk))
        return whole_slide(subject.slide.bounds)

    def regions_of(self, subject: Subject, class_id: int) -> BaseGeometry:
        """All that is drawn or predicted as this class, as one geometry."""
        slide = subject.slide
        corrections = Corrections(as_marks(live_shapes(slide.pk)), self.rule, {*self.region_ids, class_id})
        findings = counted_findings(subject.prediction_id, without=overruled_ids(slide, self.rule))
        batches = finding_batches(findings.filter(shape_class=class_id))
        patches = ObjectBatch.joined(contents.patches for contents in corrections.apply(batches))
        return valid_area(shapely.disjoint_subset_union_all(patches.geometries[patches.class_ids == class_id]))


class SlideWalk:
    """One pass over a slide's corrected contents, which adds them up for several scopes at once."""

    def __init__(self, measurer: Measurer, subject: Subject, scopes: Sequence[Scope]) -> None:
        self._measurer = measurer
        self._subject = subject
        self._scopes = scopes
        # The regions of a class are tissue, all of them.
        tissue = None if measurer.inside else tissue_of(to_slide_image(subject.slide), measurer.method)
        self._tallies = [Tally(scope, measurer.classes, tissue) for scope in scopes]
        shapes = live_shapes(subject.slide.pk)
        self._has_marks = any(shape.kind != ShapeKind.LINE for shape in shapes)
        self._overruled_ids = list(overruled_ids(subject.slide, measurer.rule))
        inside = measurer.inside
        if inside and inside.pk not in measurer.region_ids:  # its outlines lie around objects, and replace none
            shapes = [shape for shape in shapes if shape.class_id != inside.pk]
        self._corrections = Corrections(as_marks(shapes), measurer.rule, measurer.region_ids)

    def contents(self) -> Iterator[Contents]:
        """Each part is added up as it is handed on."""
        findings = counted_findings(self._subject.prediction_id, without=self._overruled_ids)
        areas = [scope.geometry for scope in self._scopes if not scope.geometry.is_empty]
        if not areas:
            return
        if not any(scope.is_whole for scope in self._scopes):
            findings = near(findings, shapely.GeometryCollection(areas).bounds)
        yield from self._add(finding_batches(findings))

    def add_up(self) -> None:
        """In place of `contents`. Of a whole slide, it reads only the outlines that an edit may have changed."""
        if all(scope.is_whole for scope in self._scopes):
            parts = self._add(self._findings_to_correct())
        else:
            parts = self.contents()
        for _ in parts:
            pass

    def _findings_to_correct(self) -> Iterator[ObjectBatch]:
        """Regions, and objects near a shape. The other objects are added up as they were found."""
        found = found_summary(self._subject.slide, self._subject.prediction_id)
        for start in range(0, len(found["ids"]), BATCH_SIZE):
            part = {name: values[start : start + BATCH_SIZE] for name, values in found.items()}
            is_counted = ~np.isin(part["class_ids"], self._overruled_ids)
            is_region = np.isin(part["class_ids"], self._measurer.region_ids)
            needs_outline = is_region | self._corrections.may_change(part["boxes"])
            as_found = is_counted & ~needs_outline
            for tally in self._tallies:
                tally.add_found_objects(part["class_ids"][as_found], part["areas"][as_found])
            yield from read_findings(part["ids"][is_counted & needs_outline])

    def _add(self, findings: Iterable[ObjectBatch]) -> Iterator[Contents]:
        for contents in self._corrections.apply(findings):
            ready = ready_to_add(contents, self._scopes)
            for tally in self._tallies:
                tally.add(ready)
            yield contents

    def totals(self) -> list[SlideTotals]:
        """For each scope, once `contents` has been gone through."""
        is_corrected = self._has_marks or bool(self._overruled_ids)
        reviewed = self._corrections.reviewed
        imported = Revision.objects.classed().filter(slide=self._subject.slide, shape__origin=Origin.IMPORTED)
        has_import = self._has_marks and imported.exists()
        return [SlideTotals(tally.totals(reviewed), is_corrected, has_import) for tally in self._tallies]
