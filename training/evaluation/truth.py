"""The truth that a version is scored against: what people said about unseen cases, without a model's help."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import shapely
from django.db.models import Exists, OuterRef, Q, QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.labels.answers import case_label, majority_answer
from annotations.labels.models import Label
from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT, SUGGESTED_ORIGINS, Revision, ShapeKind
from coverslip.projects.models import Split
from coverslip.slides.models import DISPUTED, Slide
from training.evaluation.records import LeftOut, Reason
from training.methods.data import NEGATIVE
from training.methods.inference.card import ClassRecord
from training.rounds.snapshot_records import SlideQuestion, Snapshot, SnapshotSlide
from training.rounds.snapshots import current_classes, with_class_names
from training.versions.models import ModelVersion

Shapes = dict[int, tuple[str, int | None]]
"""The kind and the class id of shapes, by the id of their revision."""
Geometries = dict[int, BaseGeometry]


@dataclass
class _SlideTruth:
    """What is clean of one slide's truth, and how many shapes are left out for each reason."""

    label: str = ""
    shapes: Shapes = field(default_factory=dict)
    left_out: dict[Reason, int] = field(default_factory=dict)


def clean_snapshot(version: ModelVersion, split: str) -> tuple[Snapshot, list[LeftOut]]:
    """The slides of the split that can measure the version, and what is left out. Writes nothing.

    The slides are marked as validation slides, which are the ones that a method scores.
    """
    project = version.project
    slides = project.slides.filter(case__split=split)
    truths = defaultdict[int, _SlideTruth](_SlideTruth)
    _add_labels(truths, slides)
    _add_shapes(truths, slides)
    seen = _seen_cases(version, split)
    target_ids = version.target_ids
    entries = []
    left_out = []
    for slide in _in_portable_order(slides):
        if slide.case_id in seen:
            left_out.append(LeftOut(slide.pk, slide.case_id, seen[slide.case_id]))
            continue
        truth = truths[slide.pk]
        if truth.label == NEGATIVE and any(class_id in target_ids for _, class_id in truth.shapes.values()):
            truth.label = ""
            truth.left_out[Reason.CONTRADICTED_LABEL] = 0
        if truth.label or truth.shapes:
            entries.append(_entry(slide, truth))
        else:
            truth.left_out[Reason.NO_TRUTH] = 0
        left_out += [LeftOut(slide.pk, slide.case_id, reason, count) for reason, count in truth.left_out.items()]
    answers = list(dict.fromkeys([*project.answers, *version.card.answers])) if project.makes_calls else []
    question = SlideQuestion(answers, project.sensitivity, project.incidence)
    snapshot = Snapshot(current_classes(project), entries, question, version.card.model_input)
    return replace(snapshot, classes=_known_classes(snapshot, version.card.classes)), left_out


def case_truths(snapshot: Snapshot, left_out: Sequence[LeftOut]) -> dict[int, str]:
    """The label of each case. It is empty where a slide without a clean label leaves that open."""
    labels = defaultdict(list)
    for entry in snapshot.slides:
        labels[entry.case_id].append(entry.label)
    for omitted in left_out:
        if omitted.reason == Reason.NO_TRUTH:
            labels[omitted.case_id].append("")
    return {case_id: case_label(of_slides) for case_id, of_slides in labels.items()}


def _in_portable_order(slides: QuerySet[Slide]) -> list[Slide]:
    """Case by case, by the hashes of their files. Resampling then draws the same cases in every installation."""
    by_case = defaultdict(list)
    for slide in slides.select_related("case").order_by("sha256"):
        by_case[slide.case_id].append(slide)
    return [slide for of_case in by_case.values() for slide in of_case]


def _seen_cases(version: ModelVersion, split: str) -> dict[int, Reason]:
    """Whoever asks for another split than the test cases knows that those have tuned the version, so they stay."""
    learnt_from = set(version.card.learnt_from)
    known_by_file = version.cases_known_by_file
    seen = version.seen_cases
    reasons = {}
    for case in version.project.cases.filter(split=split).only("project"):
        if case.pk in known_by_file:
            reasons[case.pk] = Reason.SEEN_FILE
        elif case.pk in seen and case.reference in learnt_from:
            reasons[case.pk] = Reason.LEARNT
        elif case.pk in seen and split == Split.TEST:
            reasons[case.pk] = Reason.TUNED
    return reasons


def _add_labels(truths: dict[int, _SlideTruth], slides: QuerySet[Slide]) -> None:
    labels = Label.objects.filter(slide__in=slides, shape=None, current=True, approved=True).exclude(answer="")
    unassisted = defaultdict(list)
    for slide_id, answer, assisted in labels.values_list("slide", "answer", "assisted"):
        if assisted:
            truths[slide_id].left_out[Reason.ASSISTED_LABEL] = 0
        else:
            unassisted[slide_id].append(answer)
    for slide_id, answers in unassisted.items():
        label = majority_answer(answers)
        if label == DISPUTED:
            truths[slide_id].left_out[Reason.DISPUTED_LABEL] = 0
        else:
            truths[slide_id].label = label


def _add_shapes(truths: dict[int, _SlideTruth], slides: QuerySet[Slide]) -> None:
    live = Revision.objects.live().filter(slide__in=slides)
    for pk, slide_id, kind, class_id in live.values_list("id", "slide", "kind", "shape_class"):
        truths[slide_id].shapes[pk] = (kind, class_id)
    assisted_labels = Label.objects.filter(shape=OuterRef("shape"), current=True, assisted=True)
    suggested = live.filter(Q(shape__origin__in=SUGGESTED_ORIGINS) | Exists(assisted_labels))
    suggested_by_slide = _geometries_by_slide(suggested)
    views_by_slide = _geometries_by_slide(live.filter(kind=ShapeKind.REVIEWED, slide__in=suggested.values("slide")))
    for slide_id, geometries in suggested_by_slide.items():
        _leave_out_suggested(truths[slide_id], geometries, views_by_slide[slide_id])


def _leave_out_suggested(truth: _SlideTruth, suggested: Geometries, views: Geometries) -> None:
    """Without its shape, an object in a fully annotated view would count as background. One without a class is that."""
    classed = {pk for pk, (_, class_id) in truth.shapes.items() if class_id is not None}
    objects = shapely.STRtree([geometry for pk, geometry in suggested.items() if pk in classed])
    touched = {pk for pk, view in views.items() if objects.query(view, "intersects").size}
    incomplete = touched - suggested.keys()
    truth.left_out[Reason.SUGGESTED_SHAPES] = len(suggested)
    if incomplete:
        truth.left_out[Reason.INCOMPLETE_VIEWS] = len(incomplete)
    for pk in (*suggested, *incomplete):
        truth.shapes.pop(pk, None)


def _geometries_by_slide(revisions: QuerySet[Revision]) -> dict[int, Geometries]:
    rows = list(revisions.values_list(GEOMETRY_TEXT, "slide", "id"))
    by_slide = defaultdict[int, Geometries](dict)
    for geometry, (_, slide_id, pk) in zip(from_stored(row[0] for row in rows), rows, strict=True):
        by_slide[slide_id][pk] = geometry
    return by_slide


def _entry(slide: Slide, truth: _SlideTruth) -> SnapshotSlide:
    revision_ids = sorted(truth.shapes)
    tally = Counter(truth.shapes[pk] for pk in revision_ids)
    return SnapshotSlide(
        id=slide.pk,
        case_id=slide.case_id,
        lab=slide.case.lab,
        scanner=slide.case.scanner,
        split=Split.VALIDATION,
        label=truth.label,
        mpp=slide.mpp,
        stain=slide.stain,
        cell_px=slide.cell_px,
        revisions=revision_ids,
        tally=[(kind, class_id, count) for (kind, class_id), count in tally.items()],
    )


def _known_classes(snapshot: Snapshot, known: list[ClassRecord]) -> list[ClassRecord]:
    """The classes as the version learnt them, and then the newer ones, which it is not expected to find."""
    known_ids = {record.id for record in known}
    newer = [record for record in with_class_names(snapshot, known).classes if record.id not in known_ids]
    return [*known, *(replace(record, is_target=False, is_learnt=False, provisional=False) for record in newer)]
