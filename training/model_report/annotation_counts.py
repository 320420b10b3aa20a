"""Counting the cohort's shapes and labels, as they were recorded: by class, by person and by origin."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import shapely

from annotations.import_export.bulk_insert import chunks
from annotations.labels.models import Label
from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT, Origin, Revision, ShapeKind
from coverslip.projects.models import Split
from training.model_report.cohort import Cohort, Member
from training.rounds.snapshot_records import SnapshotSlide

FULLY_ANNOTATED = -1
"""Stands for a class's id where the shapes are fully annotated views."""
KINDS_WITH_AREA = (ShapeKind.OUTLINE, ShapeKind.REVIEWED)

Progress = Callable[[float, str], None]
Person = int | None
"""A user's id, or None for what came from files."""


@dataclass
class ClassCount:
    cases: set[int] = field(default_factory=set)
    shapes: Counter[str] = field(default_factory=Counter)
    pixels: float = 0
    area_mm2: float | None = 0
    """None once a slide without a pixel size has added to it."""

    def add_area(self, pixels: float, mpp: float | None) -> None:
        self.pixels += pixels
        known = self.area_mm2
        self.area_mm2 = known + pixels * mpp**2 / 1e6 if mpp and known is not None else None


class AnnotationCounts:
    """It reads every outline of the cohort, one slide at a time."""

    def __init__(self, cohort: Cohort, report: Progress) -> None:
        self.classes = defaultdict[str, defaultdict[int | None, ClassCount]](lambda: defaultdict(ClassCount))
        """By split and class id."""
        self.shapes = Counter[tuple[Person, str]]()
        """By who drew them, and split. Labels and origins go by split too."""
        self.labels = Counter[tuple[Person, str]]()
        self.origins = Counter[tuple[str, str]]()
        self.changed = Counter[int]()
        """How many shapes of others each person was the last to change."""
        self.labelled_by_several = 0
        self.labelled_alike = 0
        for index, member in enumerate(cohort.members):
            report(index / len(cohort.members), "Measuring the annotations")
            self._add_shapes(member.slide)
        for members in chunks([member for member in cohort.members if member.slide.label]):
            self._add_labels({member.slide.id: member for member in members})

    @property
    def people(self) -> set[int]:
        authors = {person for person, _ in (*self.shapes, *self.labels) if person is not None}
        return authors | self.changed.keys()

    def _add_shapes(self, slide: SnapshotSlide) -> None:
        classes = self.classes[slide.split]
        outlines = defaultdict(list)
        columns = ("kind", "shape_class", "shape__origin", "shape__author", "editor", "version")
        for batch in chunks(slide.revisions):
            rows = Revision.objects.filter(pk__in=batch).values_list(GEOMETRY_TEXT, *columns)
            for geometry, kind, class_id, origin, author, editor, version in rows:
                key = FULLY_ANNOTATED if kind == ShapeKind.REVIEWED else class_id
                classes[key].cases.add(slide.case_id)
                classes[key].shapes[kind] += 1
                if kind in KINDS_WITH_AREA:
                    outlines[key].append(geometry)
                person = None if origin == Origin.IMPORTED else author
                self.shapes[person, slide.split] += 1
                self.origins[origin, slide.split] += 1
                if version > 1 and editor not in (None, person):
                    self.changed[editor] += 1
        for key, texts in outlines.items():
            covered = shapely.disjoint_subset_union_all(shapely.make_valid(from_stored(texts)))
            classes[key].add_area(covered.area, slide.mpp)

    def _add_labels(self, members: dict[int, Member]) -> None:
        """Each person's last answer before the slide was recorded. An assisted one is no truth for a test."""
        answers = defaultdict[int, dict[Person, str]](dict)
        for label in Label.objects.filter(slide__in=members, shape=None).order_by("id"):
            member = members[label.slide_id]
            counts = label.approved and not (label.assisted and member.slide.split == Split.TEST)
            if label.created_at <= member.recorded_at:
                answers[label.slide_id][label.author_id] = label.answer if counts else ""
        for slide_id, answer_of in answers.items():
            given = {person: answer for person, answer in answer_of.items() if answer}
            self.labels.update((person, members[slide_id].slide.split) for person in given)
            if len(given) > 1:
                self.labelled_by_several += 1
                self.labelled_alike += len(set(given.values())) == 1
