"""How many objects of each class there are on each slide and in each case."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TextIO

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from coverslip.tables.writer import write_table
from training.measurements.count_cache import refresh_object_counts
from training.measurements.models import SlideObjectCounts
from training.methods.data import NEGATIVE
from training.predictions.models import Prediction


@dataclass(slots=True)
class CountRow:
    """`uncounted` slides have no result from the model, so only what people marked on them is in `by_class`."""

    case: str
    slide_id: int | None = None
    slide_name: str = ""
    slides: int = 0
    uncounted: int = 0
    by_people: int = 0
    undecided: int = 0
    """Targets about whose class the experts are split."""
    by_class: dict[int, int] = field(default_factory=dict)


class Counts:
    """The promoted version's findings. If `corrected`, people's shapes replace those that they have settled."""

    def __init__(self, project: Project, user: User, *, corrected: bool = True) -> None:
        self.project, self.user, self.corrected = project, user, corrected
        promoted = project.versions.filter(promoted=True).only("project", "number", "card").first()
        self.version = None if promoted is None or promoted.untrained else promoted  # suggestions are no counts
        self.slides = visible(user, Slide).filter(project=project).order_by("case__name", "case", "name", "id")
        classes = sorted(project.classes.all(), key=lambda each: each.provisional)
        self.targets, self.others = ([each for each in classes if each.is_target == side] for side in (True, False))
        self._ids = [[each.pk for each in side] for side in (self.targets, self.others)]

    def total(self, tally: CountRow) -> int:
        return tally.undecided + sum([tally.by_class.get(pk, 0) for pk in self._ids[0]])

    def of_slides(self, slides: QuerySet[Slide] | None = None) -> Iterator[CountRow]:
        slides = self.slides if slides is None else slides
        finished = Prediction.objects.filter(slide__in=slides.exclude(HIDES_PREDICTIONS), version=self.version)
        found = dict(finished.exclude(score=None).values_list("slide", _text("counts")))
        note_exposure(self.user, found)
        rows = list(slides.values_list("pk", "name", "label", "case__name"))
        corrections = self._corrections(slides) if self.corrected else {}
        ids, number = (self.version.class_ids, str(self.version.number)) if self.version else ({}, "")
        targets, meaning_of = {each.pk for each in self.targets}, cache(json.loads)
        for pk, name, label, case in rows:
            marked, unsettled = corrections.get(pk, ("{}", "{}"))
            tally = CountRow(case, pk, name, 1, pk not in found)
            for key, count in json.loads(marked).items():
                tally.by_people += count
                if isinstance(meaning := meaning_of(key), list):
                    tally.undecided += count * targets.issuperset(meaning)
                else:
                    tally.by_class[meaning] = count
            ruled_out = targets if self.corrected and label == NEGATIVE and not self.total(tally) else ()
            if pk in found:
                left = json.loads(unsettled).get(number)
                class_of, counts = (ids.get, json.loads(found[pk])) if left is None else (meaning_of, left)
                for key, count in counts.items():
                    if (class_id := class_of(key)) and class_id not in ruled_out:
                        tally.by_class[class_id] = tally.by_class.get(class_id, 0) + count
            yield tally

    def _corrections(self, slides: QuerySet[Slide]) -> dict[int, tuple[str, str]]:
        """What people have marked on each and, where it has shapes, each version's findings that those leave open."""
        refresh_object_counts(self.project, slides)
        rows = SlideObjectCounts.objects.filter(slide__in=slides).values_list(
            "slide", _text("marked"), _text("unsettled")
        )
        return {pk: (marked, unsettled) for pk, marked, unsettled in rows}

    def numbers(self, tally: CountRow) -> list[int | None]:
        """The total, each target, the undecided, and each other class. None where nothing has been counted."""
        targets, others = ([tally.by_class.get(pk, 0) for pk in side] for side in self._ids)
        numbers = [tally.undecided + sum(targets), *targets, tally.undecided, *others]
        return [None] * len(numbers) if tally.uncounted == tally.slides and not tally.by_people else [*numbers]

    def write(self, file: TextIO, *, by_slide: bool) -> None:
        names = [[f"count_{each.name}" for each in side] for side in (self.targets, self.others)]
        header = ["case", "file" if by_slide else "slides", "count", *names[0], "count_undecided", *names[1]]
        rows = (
            [each.case, each.slide_name if by_slide else each.slides, *self.numbers(each), each.by_people,
             int(each.uncounted), self.version and self.version.number]
            for each in (self.of_slides() if by_slide else by_case(self.of_slides()))
        )  # fmt: skip
        write_table(file, [*header, "marked_by_people", "slides_without_model", "model_version"], rows)


def _text(json_field: str) -> Cast:
    """Parsing each slide's when its turn comes is quicker than having Django parse and keep them all."""
    return Cast(json_field, TextField())


def by_case(tallies: Iterable[CountRow]) -> list[CountRow]:
    cases: dict[str, CountRow] = {}
    for each in tallies:
        case = cases[each.case] = cases.get(each.case) or CountRow(each.case)
        for pk, count in each.by_class.items():
            case.by_class[pk] = case.by_class.get(pk, 0) + count
        case.slides, case.uncounted = case.slides + each.slides, case.uncounted + each.uncounted
        case.by_people, case.undecided = case.by_people + each.by_people, case.undecided + each.undecided
    return list(cases.values())
