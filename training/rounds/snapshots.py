"""Taking a snapshot of a project's labels, and turning one into the data set that a method is given."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import shapely
from django.db.models import Case, OuterRef, Subquery, When
from shapely.geometry.base import BaseGeometry

from annotations.import_export.bulk_insert import chunks
from annotations.labels.answers import case_label
from annotations.shapes.geometry import from_stored
from annotations.shapes.models import DRAWN_BY, GEOMETRY_TEXT, LAST_CHANGED_BY, Origin, Revision, ShapeKind
from coverslip.projects.models import Project, Split
from coverslip.slides.models import DISPUTED, Slide
from coverslip.slides.windows import current_windows
from training.methods.data import NEGATIVE, Dataset, Example, Mark, SlideImage
from training.methods.inference.card import ClassRecord
from training.methods.model_input import ModelInput
from training.methods.registry import get_method
from training.rounds.snapshot_records import SlideQuestion, Snapshot, SnapshotSlide
from training.splits.assignment import CaseSummary, assign_splits, rarest_classes

ClassNames = dict[int | None, str | None]
"""The name of each class by its id, and None for shapes without a class."""
ShapeCounts = Counter[tuple[str, int | None]]
"""The number of a slide's shapes, by kind and class id."""


def current_classes(project: Project) -> list[ClassRecord]:
    rows = project.classes.values("id", "name", "is_target", "is_learnt", "provisional", "group")
    return [ClassRecord(**row) for row in rows]


def to_slide_image(slide: Slide) -> SlideImage:
    return SlideImage(
        slide.path, slide.width, slide.height, slide.mpp, slide.stain, slide.cell_px, slide.folder / "cache"
    )


def take_snapshot(project: Project, left_out: Collection[int] = ()) -> Snapshot:
    """Every labelled slide outside the test cases, with the split that it has or would get. Writes nothing.

    `left_out` are the ids of further cases to do without, such as those that are about to become test cases.
    """
    slides = project.slides.exclude(case__split=Split.TEST).exclude(case__in=left_out).select_related("case")
    revision_ids: dict[int, list[int]] = defaultdict(list)
    shape_counts: dict[int, ShapeCounts] = defaultdict(Counter)
    rows = Revision.objects.live().filter(slide__in=slides).values_list("id", "slide", "kind", "shape_class")
    for revision_id, slide_id, kind, class_id in sorted(rows):
        revision_ids[slide_id].append(revision_id)
        shape_counts[slide_id][kind, class_id] += 1
    classes = current_classes(project)

    labelled = [slide for slide in slides if slide.pk in revision_ids or slide.label not in ("", DISPUTED)]
    finds_all_alike = not get_method(project.method).needs_target
    deciding = [record for record in classes if record.is_target or (finds_all_alike and record.is_learnt)]
    summaries = _case_summaries(labelled, shape_counts, deciding, by_label=project.makes_calls)
    new_splits = assign_splits(summaries)
    entries = []
    for slide in labelled:
        split = slide.case.split or new_splits[slide.case_id]
        entries.append(_snapshot_slide(slide, split, revision_ids[slide.pk], shape_counts[slide.pk]))
    snapshot = Snapshot(classes, entries, SlideQuestion(project.answers, project.sensitivity, project.incidence))
    return with_fitted_input(snapshot, project)


def with_fitted_input(snapshot: Snapshot, project: Project) -> Snapshot:
    """The snapshot with windows that suit its training slides. No held-out slide has a say in them."""
    train_ids = {entry.id for entry in snapshot.slides_in(Split.TRAIN)}
    rows = project.slides.exclude(channels=[]).order_by("pk").values_list("pk", "channels")
    images = [channels for pk, channels in rows if pk in train_ids]
    return replace(snapshot, model_input=ModelInput.fitted(images, current_windows(project)))


def with_untrained_input(snapshot: Snapshot, project: Project) -> Snapshot:
    """A version that learns from no slide gets windows that suit all but the test cases, and takes any channels."""
    images = project.slides.exclude(case__split=Split.TEST).order_by("pk").values_list("channels", flat=True)
    windows = ModelInput.fitted(list(images), current_windows(project)).windows
    return replace(snapshot, model_input=ModelInput(windows))


def _case_summaries(
    slides: list[Slide], shape_counts: Mapping[int, ShapeCounts], targets: list[ClassRecord], *, by_label: bool
) -> list[CaseSummary]:
    """`targets` are the classes that the gate goes by. Without labels, a case's rarest class takes their place."""
    target_names = {shape_class.id: shape_class.name for shape_class in targets}
    slides_by_case = defaultdict(list)
    for slide in slides:
        slides_by_case[slide.case].append(slide)
    summaries = []
    drawn = defaultdict[int, set[str]](set)
    for case, case_slides in slides_by_case.items():
        marked_targets = set()
        outlined = False
        for slide in case_slides:
            for kind, class_id in shape_counts[slide.pk]:
                if class_id in target_names:
                    marked_targets.add(f"{kind} of {target_names[class_id]}")
                    drawn[case.pk].add(target_names[class_id])
                    outlined = outlined or kind == ShapeKind.OUTLINE
        label = case_label(slide.label for slide in case_slides)
        summaries.append(CaseSummary(case.pk, case.split, label, case.lab, frozenset(marked_targets), outlined))
    if by_label:
        return summaries
    rarest = rarest_classes(drawn)
    return [replace(summary, label=rarest.get(summary.case_id, "")) for summary in summaries]


def _snapshot_slide(slide: Slide, split: str, revision_ids: list[int], shape_counts: ShapeCounts) -> SnapshotSlide:
    return SnapshotSlide(
        id=slide.pk,
        case_id=slide.case_id,
        lab=slide.case.lab,
        scanner=slide.case.scanner,
        split=split,
        label="" if slide.label == DISPUTED else slide.label,
        mpp=slide.mpp,
        stain=slide.stain,
        cell_px=slide.cell_px,
        revisions=revision_ids,
        tally=[(kind, class_id, count) for (kind, class_id), count in shape_counts.items()],
    )


def with_class_names(snapshot: Snapshot, known: Sequence[ClassRecord]) -> Snapshot:
    """The snapshot with the names that a version knows the classes by. They may have been renamed since.

    A class that is new to the version must not be taken for one whose name it has taken over.
    """
    names = {record.id: record.name for record in known}
    classes = []
    for shape_class in snapshot.classes:
        own_name = f"{shape_class.name} (new)" if shape_class.name in names.values() else shape_class.name
        classes.append(replace(shape_class, name=names.get(shape_class.id, own_name)))
    return replace(snapshot, classes=classes)


def with_target_order(snapshot: Snapshot, target_ids: list[int]) -> Snapshot:
    """The snapshot with its targets in this order, if they are the same targets.

    An imported version may have the project's targets in another order, which its descendants then keep.
    """
    if sorted(snapshot.target_ids) != sorted(target_ids):
        return snapshot
    class_by_id = {shape_class.id: shape_class for shape_class in snapshot.classes}
    replacement_ids = dict(zip(snapshot.target_ids, target_ids, strict=True))
    classes = [class_by_id[replacement_ids.get(pk, pk)] for pk in class_by_id]
    return replace(snapshot, classes=classes)


def validation_key(snapshot: Snapshot) -> str:
    """A hash that is the same for two snapshots exactly when their validation scores can be compared."""
    entries = snapshot.slides_in(Split.VALIDATION)
    content = sorted([entry.id, entry.label, entry.mpp, entry.cell_px, entry.revisions] for entry in entries)
    further_ids = [shape_class.id for shape_class in snapshot.classes if shape_class.is_further]
    return hashlib.sha256(json.dumps([snapshot.target_ids, content, *further_ids]).encode()).hexdigest()[:16]


def build_dataset(
    snapshot: Snapshot, project: Project, earlier: Snapshot | None = None, *, at_once: bool = False
) -> Dataset:
    """The snapshot as a data set, whose examples load their marks when first asked.

    With an `earlier` snapshot, each example can tell where it has changed since. With `at_once`, which suits a few
    thousand shapes, the marks of all examples are loaded in one query.
    """
    earlier_entries = {entry.id: entry for entry in earlier.slides} if earlier else {}
    names = _class_names(snapshot.classes)
    slides = project.slides.in_bulk()

    @cache
    def all_marks() -> dict[int, Mark]:
        revision_ids = []
        for entry in snapshot.slides:
            revision_ids += entry.revisions
        return _marks_by_id(revision_ids, names)

    def load_marks(revision_ids: list[int]) -> list[Mark]:
        if at_once:
            return [all_marks()[pk] for pk in revision_ids]
        return _load_marks(revision_ids, names)

    examples_by_split: dict[str, list[Example]] = defaultdict(list)
    for entry in snapshot.slides:
        slide = slides[entry.id]
        load_changes = partial(_changed_areas, slide, entry, earlier_entries.get(slide.pk), names)
        example = Example(
            id=slide.pk,
            name=slide.reference,
            image=replace(to_slide_image(slide), mpp=entry.mpp, stain=entry.stain, cell_px=entry.cell_px),
            tally=Counter({(kind, names[class_id]): count for kind, class_id, count in entry.tally}),
            load_marks=partial(load_marks, entry.revisions),
            load_changes=load_changes if earlier else tuple,
            state=(slide.path, entry.mpp, entry.cell_px, entry.label, *entry.revisions),
            case=entry.case,
            label=entry.label,
            lab=entry.lab,
            scanner=entry.scanner,
        )
        examples_by_split[entry.split].append(example.seen_through(snapshot.model_input))
    return _with_examples(snapshot, examples_by_split)


def current_example(slide: Slide, classes: list[ClassRecord]) -> tuple[Example, Dataset]:
    """One slide with its current marks, and a data set of it alone. Marks of other classes count as no target."""
    revision_ids = list(Revision.objects.live().filter(slide=slide).values_list("id", flat=True))
    marks = _load_marks(revision_ids, _class_names(classes))
    tally = Counter((mark.kind, mark.name) for mark in marks)
    example = Example(
        slide.pk, slide.reference, "", to_slide_image(slide), slide.label, tally=tally, load_marks=lambda: marks
    )
    return example, replace(_empty_dataset(classes), train=[example])


def _class_names(classes: list[ClassRecord]) -> ClassNames:
    names: ClassNames = {None: None}
    for shape_class in classes:
        names[shape_class.id] = shape_class.name
    return names


def _empty_dataset(classes: list[ClassRecord]) -> Dataset:
    return Dataset(
        classes=[shape_class.name for shape_class in classes],
        targets=[shape_class.name for shape_class in classes if shape_class.is_target],
        further=[shape_class.name for shape_class in classes if shape_class.is_further],
        train=(),
        provisional=next((shape_class.name for shape_class in classes if shape_class.provisional), ""),
        groups={shape_class.name: shape_class.group for shape_class in classes if shape_class.group},
    )


def _with_examples(snapshot: Snapshot, examples_by_split: Mapping[str, list[Example]]) -> Dataset:
    validation = examples_by_split.get(Split.VALIDATION, [])
    return replace(
        _empty_dataset(snapshot.classes),
        train=examples_by_split.get(Split.TRAIN, []),
        validation=validation,
        calibration=examples_by_split.get(Split.CALIBRATION, validation),
        answers=snapshot.asked.answers,
        sensitivity=snapshot.asked.sensitivity,
        incidence=snapshot.asked.incidence,
    )


def _changed_areas(
    slide: Slide, entry: SnapshotSlide, before: SnapshotSlide | None, names: ClassNames
) -> list[BaseGeometry]:
    """The shapes that were drawn, moved or deleted, and the whole slide if it has become negative."""
    revisions_before = before.revisions if before else []
    label_before = before.label if before else ""
    areas: list[BaseGeometry] = []
    if entry.label == NEGATIVE and label_before != NEGATIVE:
        areas.append(shapely.box(0, 0, slide.width, slide.height))
    changed_ids = sorted(set(entry.revisions) ^ set(revisions_before))
    areas += [mark.geometry for mark in _load_marks(changed_ids, names)]
    return areas


def _load_marks(revision_ids: list[int], names: ClassNames) -> list[Mark]:
    marks: list[Mark] = []
    for batch in chunks(revision_ids):
        marks += _marks_by_id(batch, names).values()
    return marks


def _marks_by_id(revision_ids: Sequence[int], names: ClassNames) -> dict[int, Mark]:
    first_geometry = Revision.objects.filter(shape=OuterRef("shape"), version=1).values_list(GEOMETRY_TEXT)
    # Only a model's finding that has been saved again can differ from what was found.
    found_geometry = Case(When(version__gt=1, shape__model_version__isnull=False, then=Subquery(first_geometry)))
    columns = ("id", "kind", "shape_class", LAST_CHANGED_BY, "shape", "plane", "tied", "shape__model_version", DRAWN_BY)
    revisions = Revision.objects.filter(pk__in=revision_ids).order_by("id")
    rows = list(revisions.values_list(GEOMETRY_TEXT, found_geometry, "shape__origin", *columns))
    geometries = from_stored(row[0] for row in rows)
    marks = {}
    for geometry, row in zip(geometries, rows, strict=True):
        geometry_text, found_text, origin, *values = row
        pk, kind, class_id, editor, shape_id, plane, tied, model_version, drawn_by = values
        unedited = found_text is None or json.loads(found_text) == json.loads(geometry_text)
        marks[pk] = Mark(
            kind=kind,
            name=names.get(class_id),
            geometry=geometry,
            author=editor,
            id=str(shape_id),
            plane=plane,
            tied=tuple(map(names.get, tied or ())),
            from_model=model_version is not None and unedited,
            drawn_by=drawn_by,
            imported=origin == Origin.IMPORTED,
        )
    return marks
