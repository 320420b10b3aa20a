"""How many objects of each class there are on each slide and in each case."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TextIO

from django.db.models import QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.geometry import from_geojson
from annotations.models import OBJECT_KINDS, Revision
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from coverslip.tables import write_table
from training.gallery.sightings import Objects, Settled
from training.methods.data import NEGATIVE
from training.models import Prediction

SLIDES_AT_ONCE = 500


@dataclass
class Tally:
    """`uncounted` slides have no result from the model, so only what people marked on them is in `by_class`."""

    case: str
    slide: Slide | None = None
    slides: int = 0
    uncounted: int = 0
    by_people: int = 0
    undecided: int = 0
    """Targets about whose class the experts are split."""
    by_class: Counter[int] = field(default_factory=Counter)


class Counts:
    """The promoted version's findings. If `corrected`, people's shapes replace those that they have settled."""

    def __init__(self, project: Project, user: User, *, corrected: bool = True) -> None:
        self.user, self.corrected = user, corrected
        self.version = project.versions.filter(promoted=True).first()
        self.slides = visible(user, Slide).filter(project=project).order_by("case__name", "case", "name", "id")
        classes = sorted(project.classes.all(), key=lambda each: each.provisional)
        self.targets, self.others = ([each for each in classes if each.is_target == side] for side in (True, False))

    def total(self, tally: Tally) -> int:
        return tally.undecided + sum(tally.by_class[each.pk] for each in self.targets)

    def of_slides(self, slides: QuerySet[Slide] | None = None) -> Iterator[Tally]:
        rows = list((self.slides if slides is None else slides).select_related("case"))
        for start in range(0, len(rows), SLIDES_AT_ONCE):
            yield from self._count(rows[start : start + SLIDES_AT_ONCE])

    def _count(self, slides: Sequence[Slide]) -> Iterator[Tally]:
        shown = Slide.objects.filter(pk__in=[each.pk for each in slides]).exclude(HIDES_PREDICTIONS)
        finished = Prediction.objects.filter(slide__in=shown, version=self.version).exclude(score=None)
        predictions = {each.slide_id: each for each in finished.only("slide", "counts")}
        note_exposure(self.user, predictions)
        ids, shapes = self.version.class_ids if self.version else {}, defaultdict[int, list[Any]](list)
        drawn = Revision.objects.live().filter(slide__in=slides if self.corrected else [])
        for slide_id, *shape in drawn.values_list("slide", "kind", "geometry", "shape_class", "tied"):
            shapes[slide_id].append(shape)
        targets = {each.pk for each in self.targets}
        for slide in slides:
            prediction, own = predictions.get(slide.pk), shapes[slide.pk]
            tally = Tally(slide.case.name, slide, 1, prediction is None)
            for class_id, tied in self._once_each(own):
                tally.by_people += 1
                tally.undecided += bool(tied) and targets.issuperset(tied)
                tally.by_class[class_id] += not tied
            is_negative = self.corrected and slide.label == NEGATIVE and not self.total(tally)
            if prediction and own:
                settled = Settled((kind, geometry) for kind, geometry, _, _ in own)
                found = prediction.findings.filter(faint=False).values_list("shape_class", "geometry")
                tally.by_class.update(class_id for class_id, geometry in found if from_geojson(geometry) not in settled)
            elif prediction:
                tally.by_class.update({ids[name]: count for name, count in prediction.counts.items() if name in ids})
            if is_negative:
                tally.by_class = Counter({pk: count for pk, count in tally.by_class.items() if pk not in targets})
            yield tally

    def _once_each(self, shapes: Iterable[Any]) -> list[tuple[int, Any]]:
        """The class and tie of each object. An outline with a box or a point on it is one object."""
        marks = [each for each in shapes if each[0] in OBJECT_KINDS and each[2]]
        if len({kind for kind, *_ in marks}) < 2:
            return [(class_id, tied) for _, _, class_id, tied in marks]
        targets = {each.pk: each for each in self.targets}
        places, objects = list[BaseGeometry](), list[tuple[int, Any]]()
        for kind in OBJECT_KINDS:
            earlier, paired = Objects(places), set[int]()
            for _, geometry, class_id, tied in (each for each in marks if each[0] == kind):
                at = earlier.same_as(place := from_geojson(geometry))
                if at is None or at in paired or (class_id in targets) != (objects[at][0] in targets):
                    places.append(place)
                    objects.append((class_id, tied))
                    continue
                paired.add(at)
                if class_id in targets and targets[objects[at][0]].provisional:
                    objects[at] = class_id, tied
        return objects

    def numbers(self, tally: Tally) -> list[int | None]:
        """The total, each target, the undecided, and each other class. None where nothing has been counted."""
        by_class = [[tally.by_class[each.pk] for each in side] for side in (self.targets, self.others)]
        numbers = [self.total(tally), *by_class[0], tally.undecided, *by_class[1]]
        return [None] * len(numbers) if tally.uncounted == tally.slides and not tally.by_people else [*numbers]

    def write(self, file: TextIO, *, by_slide: bool) -> None:
        names = [[f"count_{each.name}" for each in side] for side in (self.targets, self.others)]
        header = ["case", "file" if by_slide else "slides", "count", *names[0], "count_undecided", *names[1]]
        rows = (
            [each.case, each.slide.name if each.slide else each.slides, *self.numbers(each), each.by_people,
             int(each.uncounted), self.version and self.version.number]
            for each in (self.of_slides() if by_slide else by_case(self.of_slides()))
        )  # fmt: skip
        write_table(file, [*header, "marked_by_people", "slides_without_model", "model_version"], rows)


def by_case(tallies: Iterable[Tally]) -> list[Tally]:
    cases: dict[str, Tally] = {}
    for each in tallies:
        case = cases.setdefault(each.case, Tally(each.case))
        for name in ("slides", "uncounted", "by_people", "undecided", "by_class"):
            setattr(case, name, getattr(case, name) + getattr(each, name))
    return list(cases.values())
