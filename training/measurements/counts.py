"""How many objects of each class there are on each slide and in each case."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TextIO

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from coverslip.slides.names import shown_name
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.tables.writer import write_table
from training.measurements.classes import measured_classes
from training.measurements.count_cache import refresh_object_counts
from training.measurements.geometry.batches import DISPUTED, UNDECIDED
from training.measurements.geometry.corrections import counted_as
from training.measurements.geometry.totals import MeasuredClass
from training.measurements.models import SlideObjectCounts
from training.measurements.slide_objects import counting_rule, counting_version
from training.methods.data import NEGATIVE
from training.predictions.class_names import lacking_class_name
from training.predictions.models import Prediction


@dataclass(slots=True)
class CountRow:
    """The counts of one slide, or of one case.

    `uncounted` slides have no result from the model, so only what people marked on them is in `by_class`.
    """

    case: str
    slide_id: int | None = None
    slide_name: str = ""
    slides: int = 0
    uncounted: int = 0
    by_people: int = 0
    undecided: int = 0
    """Targets about whose class the experts are split."""
    disputed: int = 0
    """Objects about which the experts are split, and that some of them take for no target."""
    contradictory: int = 0
    """Slides that are labelled negative, although people have marked a target on them."""
    by_class: dict[int, int] = field(default_factory=dict)


class Column(NamedTuple):
    title: str
    csv_name: str
    in_total: bool = True


class Counts:
    """Counts of the promoted version's findings. If `corrected`, people's shapes replace those that they settle."""

    def __init__(self, project: Project, user: User, *, corrected: bool = True) -> None:
        self.project = project
        self.user = user
        self.corrected = corrected
        self.version = counting_version(project)
        slides = visible(user, Slide).filter(project=project)
        slides = slides.alias(shown_name=shown_name(user), shown_case=shown_name(user, "case__"))
        self.slides = slides.order_by("shown_case", "case", "shown_name", "id")
        classes = sorted(project.classes.all(), key=lambda shape_class: shape_class.provisional)
        self._rule = counting_rule(project, classes)
        totalled_ids = self._rule.totalled
        self.targets = [shape_class for shape_class in classes if shape_class.pk in totalled_ids]
        """The classes in the total. In a project without targets, these are all that are learnt."""
        self.others = [shape_class for shape_class in classes if shape_class.pk not in totalled_ids]
        self._target_ids = [shape_class.pk for shape_class in self.targets]
        measured = measured_classes(project, classes, self.version)
        self._region_ids = {measured_class.id for measured_class in measured if measured_class.is_region}
        self.unfound = self._unfound_classes(measured)
        """By id, the names of the classes that the version does not look for."""
        card_classes = self.version.card.classes if self.version else []
        existing_ids = {shape_class.pk for shape_class in classes}
        self.lacking = [record for record in card_classes if record.id not in existing_ids]
        """The version's classes that the project does not have, or no longer has."""
        self._class_ids_by_name = {record.name: record.id for record in card_classes}
        self._other_ids = [shape_class.pk for shape_class in self.others] + [record.id for record in self.lacking]
        self._version_key = str(self.version.number) if self.version else ""
        self._parse_key = cache(json.loads)  # the same few keys come on every slide

    def _unfound_classes(self, measured: Iterable[MeasuredClass]) -> dict[int, str]:
        """Beside a model of targets, the other classes are people's own, and are zero until they mark some."""
        if not self.version:
            return {}
        unfound = {}
        for measured_class in measured:
            is_expected = measured_class.id in self._target_ids or not self.version.card.needs_target
            if is_expected and not measured_class.is_found and not measured_class.is_region:
                unfound[measured_class.id] = measured_class.name
        return unfound

    def total(self, row: CountRow) -> int:
        """The number of targets."""
        return row.undecided + sum([row.by_class.get(class_id, 0) for class_id in self._target_ids])

    def of_slides(self, slides: QuerySet[Slide] | None = None) -> Iterator[CountRow]:
        """A row for each of these slides, or for all that the user may see."""
        if slides is None:
            slides = self.slides
        predictions = Prediction.objects.filter(slide__in=slides.exclude(HIDES_PREDICTIONS), version=self.version)
        model_counts = dict(predictions.exclude(score=None).values_list("slide", _json_text("counts")))
        record_exposure(self.user, model_counts)
        slide_rows = list(slides.values_list("pk", shown_name(self.user), "label", shown_name(self.user, "case__")))
        corrections = self._corrections(slides) if self.corrected else {}
        for slide_id, name, label, case_name in slide_rows:
            marked, unsettled = corrections.get(slide_id, ("{}", "{}"))
            row = CountRow(case_name, slide_id, name, slides=1)
            self._add_marks(row, marked)
            if label == NEGATIVE and self.total(row):
                row.contradictory = 1
            if slide_id in model_counts:
                self._add_findings(row, label, model_counts[slide_id], unsettled)
            else:
                row.uncounted = 1
            yield row

    def _corrections(self, slides: QuerySet[Slide]) -> dict[int, tuple[str, str]]:
        """By slide id, the JSON text of its cached `marked` and `unsettled` counts."""
        refresh_object_counts(self.project, slides)
        cached = SlideObjectCounts.objects.filter(slide__in=slides)
        rows = cached.values_list("slide", _json_text("marked"), _json_text("unsettled"))
        return {slide_id: (marked, unsettled) for slide_id, marked, unsettled in rows}

    def _add_marks(self, row: CountRow, marked_json: str) -> None:
        for key, count in json.loads(marked_json).items():
            row.by_people += count
            class_id = counted_as(self._parse_key(key), self._rule)
            if class_id == UNDECIDED:
                row.undecided += count
            elif class_id == DISPUTED:
                row.disputed += count
            else:
                row.by_class[class_id] = count

    def _add_findings(self, row: CountRow, label: str, counts_json: str, unsettled_json: str) -> None:
        """Add the findings that people's shapes leave open. A negative label overrules all findings of targets."""
        is_negative = self.corrected and label == NEGATIVE
        overruled_ids = self._rule.targets if is_negative else ()
        class_id_for: Callable[[str], Any] = self._parse_key
        counts = json.loads(unsettled_json).get(self._version_key)
        if counts is None:  # then the prediction's own counts stand, and those go by class name
            counts = json.loads(counts_json)
            class_id_for = self._class_ids_by_name.get
        for key, count in counts.items():
            class_id = class_id_for(key)
            if class_id and class_id not in overruled_ids:
                row.by_class[class_id] = row.by_class.get(class_id, 0) + count
        for record in self.lacking:  # they have no stored findings, which people's shapes could settle
            row.by_class[record.id] = json.loads(counts_json).get(record.name, 0)

    def columns(self) -> list[Column]:
        """What each of `numbers` is."""
        other_names = [shape_class.name for shape_class in self.others]
        other_names += [lacking_class_name(record.name) for record in self.lacking]
        return [
            Column("Total", "count"),
            *(Column(shape_class.name, f"count_{shape_class.name}") for shape_class in self.targets),
            Column("experts split", "count_undecided"),
            *(Column(name, f"count_{name}", in_total=False) for name in other_names),
            Column(self._disputed_title, "count_disputed", in_total=False),
        ]

    @property
    def _disputed_title(self) -> str:
        return "experts split, maybe no target" if self._rule.targets else "experts split, maybe no object"

    def numbers(self, row: CountRow) -> Sequence[int | None]:
        """The row's number in each of `columns`. None where nothing has been looked for, and for regions."""
        targets = [self._count(row, class_id) for class_id in self._target_ids]
        others = [self._count(row, class_id) for class_id in self._other_ids]
        numbers: list[int | None] = [self.total(row), *targets, row.undecided, *others, row.disputed]
        if row.uncounted == row.slides and not row.by_people:
            return [None] * len(numbers)
        if self._region_ids.intersection(self._target_ids):
            numbers[0] = None
        return numbers

    def _count(self, row: CountRow, class_id: int) -> int | None:
        if class_id in self._region_ids:
            return None
        return row.by_class.get(class_id, None if class_id in self.unfound else 0)

    def write(self, file: TextIO, *, by_slide: bool) -> None:
        """Write a CSV table with a row for each slide, or for each case."""
        header = ["case", "file" if by_slide else "slides", *(column.csv_name for column in self.columns())]
        header += ["marked_by_people", "slides_without_model", "model_version"]
        version_number = self.version.number if self.version else None

        def cells(row: CountRow) -> list[Any]:
            file_or_slides = row.slide_name if by_slide else row.slides
            return [row.case, file_or_slides, *self.numbers(row), row.by_people, row.uncounted, version_number]

        rows = self.of_slides() if by_slide else sum_by_case(self.of_slides())
        write_table(file, header, map(cells, rows))


def _json_text(json_field: str) -> Cast:
    """A JSON column as text. Parsing each slide's in its turn is quicker than having Django parse and keep them all."""
    return Cast(json_field, TextField())


def sum_by_case(slide_rows: Iterable[CountRow]) -> list[CountRow]:
    cases: dict[str, CountRow] = {}
    for row in slide_rows:
        if row.case not in cases:
            cases[row.case] = CountRow(row.case)
        case = cases[row.case]
        for class_id, count in row.by_class.items():
            case.by_class[class_id] = case.by_class.get(class_id, 0) + count
        case.slides += row.slides
        case.uncounted += row.uncounted
        case.by_people += row.by_people
        case.undecided += row.undecided
        case.disputed += row.disputed
        case.contradictory += row.contradictory
    return list(cases.values())
