"""What a round learns from, frozen as references to revisions."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import shapely
from django.db.models import Case, OuterRef, Subquery, When
from shapely.geometry.base import BaseGeometry

from annotations.import_export.bulk_insert import pieces
from annotations.labels.answers import case_label
from annotations.shapes.geometry import from_stored
from annotations.shapes.models import DRAWN_BY, GEOMETRY_TEXT, LAST_CHANGED_BY, Revision, ShapeKind
from coverslip.projects.models import Project, Split
from coverslip.slides.models import DISPUTED, Slide
from training.methods.data import NEGATIVE, Dataset, Example, Mark, SlideImage
from training.methods.inference.card import ClassRecord
from training.rounds.snapshot_records import SlideQuestion, Snapshot, SnapshotSlide
from training.splits.assignment import CaseSummary, assign_splits


def current_classes(project: Project) -> list[ClassRecord]:
    rows = project.classes.values("id", "name", "is_target", "provisional", "group")
    return [ClassRecord(**row) for row in rows]


def image_of(slide: Slide) -> SlideImage:
    return SlideImage(
        slide.path, slide.width, slide.height, slide.mpp, slide.stain, slide.cell_px, slide.folder / "cache"
    )


def take_snapshot(project: Project, reserved: Sequence[int] = ()) -> Snapshot:
    """Every labelled slide outside the test cases, with the split it has or would be dealt. Writes nothing.

    `reserved` are the ids of cases that are about to become test cases.
    """
    slides = project.slides.exclude(case__split=Split.TEST).exclude(case__in=reserved).select_related("case")
    revisions: dict[int, list[int]] = defaultdict(list)
    tallies: dict[int, Counter[tuple[str, Any]]] = defaultdict(Counter)
    rows = Revision.objects.live().filter(slide__in=slides).values_list("id", "slide", "kind", "shape_class")
    for pk, slide_id, kind, class_id in sorted(rows):
        revisions[slide_id].append(pk)
        tallies[slide_id][kind, class_id] += 1
    classes = current_classes(project)
    targets = {each.id: each.name for each in classes if each.is_target}

    labelled = [slide for slide in slides if slide.pk in revisions or slide.label not in ("", DISPUTED)]
    by_case = defaultdict(list)
    for slide in labelled:
        by_case[slide.case].append(slide)
    hands = []
    for case, own in by_case.items():
        marked = {pair for slide in own for pair in tallies[slide.pk]}
        names = frozenset(f"{kind} of {targets[class_id]}" for kind, class_id in marked if class_id in targets)
        outlined = any(kind == ShapeKind.OUTLINE and class_id in targets for kind, class_id in marked)
        hands.append(
            CaseSummary(case.pk, case.split, case_label(slide.label for slide in own), case.lab, names, outlined)
        )
    dealt = assign_splits(hands)
    entries = [
        SnapshotSlide(
            id=slide.pk,
            case_id=slide.case_id,
            lab=slide.case.lab,
            scanner=slide.case.scanner,
            split=slide.case.split or dealt[slide.case_id],
            label="" if slide.label == DISPUTED else slide.label,
            mpp=slide.mpp,
            stain=slide.stain,
            cell_px=slide.cell_px,
            revisions=revisions[slide.pk],
            tally=[(kind, class_id, count) for (kind, class_id), count in tallies[slide.pk].items()],
        )
        for slide in labelled
    ]
    return Snapshot(classes, entries, SlideQuestion(project.answers, project.sensitivity, project.incidence))


def in_class_names(snapshot: Snapshot, class_ids: Mapping[str, int]) -> Snapshot:
    """With the names that a version knows the classes by, which may have been renamed since."""
    names = {pk: name for name, pk in class_ids.items()}
    classes = [replace(record, name=names.get(record.id, record.name)) for record in snapshot.classes]
    return replace(snapshot, classes=classes)


def dataset_of(
    snapshot: Snapshot, project: Project, earlier: Snapshot | None = None, *, at_once: bool = False
) -> Dataset:
    """With an `earlier` snapshot, each example can tell where it has changed since.

    `at_once` is for a few thousand shapes: the first example that needs its marks reads everybody's.
    """
    before = {entry.id: entry for entry in earlier.slides} if earlier else {}
    names = {None: None} | {each.id: each.name for each in snapshot.classes}
    slides = project.slides.in_bulk()
    splits: dict[str, list[Example]] = defaultdict(list)

    @cache
    def all_marks() -> dict[int, Mark]:
        return _marks_by_id([pk for entry in snapshot.slides for pk in entry.revisions], names)

    def marks_of(revision_ids: list[int]) -> list[Mark]:
        return [all_marks()[pk] for pk in revision_ids] if at_once else _marks(revision_ids, names)

    for entry in snapshot.slides:
        slide = slides[entry.id]
        example = Example(
            id=slide.pk,
            name=slide.reference,
            image=replace(image_of(slide), mpp=entry.mpp, stain=entry.stain, cell_px=entry.cell_px),
            tally=Counter({(kind, names[class_id]): count for kind, class_id, count in entry.tally}),
            load_marks=partial(marks_of, entry.revisions),
            load_changes=partial(_changes, slide, entry, before.get(slide.pk), names) if earlier else tuple,
            state=(slide.path, entry.mpp, entry.cell_px, entry.label, *entry.revisions),
            case=entry.case,
            label=entry.label,
            lab=entry.lab,
            scanner=entry.scanner,
        )
        splits[entry.split].append(example)
    return replace(
        _empty_dataset(snapshot.classes),
        train=splits[Split.TRAIN],
        validation=splits[Split.VALIDATION],
        calibration=splits[Split.CALIBRATION] or splits[Split.VALIDATION],
        answers=snapshot.asked.answers,
        sensitivity=snapshot.asked.sensitivity,
        incidence=snapshot.asked.incidence,
    )


def _empty_dataset(classes: list[ClassRecord]) -> Dataset:
    return Dataset(
        classes=[each.name for each in classes],
        targets=[each.name for each in classes if each.is_target],
        train=(),
        provisional=next((each.name for each in classes if each.provisional), ""),
        groups={each.name: each.group for each in classes if each.group},
    )


def _changes(
    slide: Slide, entry: SnapshotSlide, before: SnapshotSlide | None, names: dict[int | None, Any]
) -> list[BaseGeometry]:
    """What was drawn, moved or deleted; the whole slide if it has become negative."""
    revisions_before = before.revisions if before else []
    label_before = before.label if before else ""
    changed = sorted(set(entry.revisions) ^ set(revisions_before))
    whole = [shapely.box(0, 0, slide.width, slide.height)] if entry.label == NEGATIVE != label_before else []
    return whole + [mark.geometry for mark in _marks(changed, names)]


def example_as_it_is(slide: Slide, classes: list[ClassRecord]) -> tuple[Example, Dataset]:
    """One slide's present marks, in the terms of a snapshot's classes. Classes made since count as no target."""
    names = {None: None} | {each.id: each.name for each in classes}
    marks = _marks(list(Revision.objects.live().filter(slide=slide).values_list("id", flat=True)), names)
    tally = Counter((mark.kind, mark.name) for mark in marks)
    example = Example(
        slide.pk, slide.reference, "", image_of(slide), slide.label, tally=tally, load_marks=lambda: marks
    )
    return example, replace(_empty_dataset(classes), train=[example])


def _marks(revision_ids: list[int], names: dict[int | None, Any]) -> list[Mark]:
    return [mark for ids in pieces(revision_ids) for mark in _marks_by_id(ids, names).values()]


def _marks_by_id(revision_ids: Sequence[int], names: dict[int | None, Any]) -> dict[int, Mark]:
    first = Revision.objects.filter(shape=OuterRef("shape"), version=1).values_list(GEOMETRY_TEXT)
    as_found = Case(When(version__gt=1, shape__model_version__isnull=False, then=Subquery(first)))
    columns = ("id", "kind", "shape_class", LAST_CHANGED_BY, "shape", "plane", "tied", "shape__model_version", DRAWN_BY)
    rows = list(
        Revision.objects.filter(pk__in=revision_ids).order_by("id").values_list(GEOMETRY_TEXT, as_found, *columns)
    )
    marks = {}
    for geometry, row in zip(from_stored(row[0] for row in rows), rows, strict=True):
        now, found, pk, kind, class_id, editor, shape, plane, tied, version, drawn_by = row
        from_model = version is not None and (found is None or json.loads(found) == json.loads(now))
        about = (str(shape), plane, tuple(map(names.get, tied or ())), from_model, drawn_by)
        marks[pk] = Mark(kind, names.get(class_id), geometry, editor, *about)
    return marks


def validation_key(snapshot: Snapshot) -> str:
    """The same for two snapshots exactly when their validation scores can be compared."""
    entries = [entry for entry in snapshot.slides if entry.split == Split.VALIDATION]
    content = sorted([entry.id, entry.label, entry.mpp, entry.cell_px, entry.revisions] for entry in entries)
    return hashlib.sha256(json.dumps([snapshot.target_ids, content]).encode()).hexdigest()[:16]
