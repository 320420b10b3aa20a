"""Where a case's truth and the model's answer come from: labels, classes, stored predictions, and folds.

Both speak in the project's names (labels, classes). `meanings_of` turns those into the study's answers.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import shapely
from django.db.models import Exists, OuterRef, Q, QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.labels.answers import consensus
from annotations.labels.models import Label
from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Origin, Revision
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.stats.study import NOT_CLASSIFIABLE
from studies.design.models import Item, Reference, Scale, Study, Unit
from training.gallery.models import GalleryObject
from training.gallery.source import ids_from_keys
from training.methods.data import NEGATIVE, POSITIVE
from training.methods.sameness import SAME_OBJECT, shared
from training.predictions.models import Finding, PinnedPrediction, Prediction

NOTHING = "background"  # where the model finds nothing; no class can have this name
OTHER = "other"  # an answer of this name stands for all that no other answer names
REACH_PX = 10  # of a point or a line, which has no area to overlap with
Slides = Collection[int] | QuerySet[Slide]


def meanings_of(study: Study) -> dict[str, str]:
    """For each of the project's labels or classes, the answer that it stands for, or nothing."""
    return {name: study.meanings.get(name, usual) for name, usual in usual_meanings(study).items()}


def usual_meanings(study: Study) -> dict[str, str]:
    """The answer of the same name or, for a binary question, whatever plainly follows."""
    if study.unit == Unit.SLIDES:
        sought = {label: label == POSITIVE for label in study.project.answers}
    else:
        sought = dict(study.project.classes.values_list("name", "is_target")) | {NOTHING: False}
    spelt, names = {answer.casefold(): answer for answer in study.answers}, {name.casefold() for name in sought}
    usual: dict[str, str] = dict.fromkeys(sought, spelt.get(OTHER) or "")
    if study.scale == Scale.BINARY and study.positive:
        other = next(answer for answer in study.answers if answer != study.positive)
        # "Is this serum? Yes or no" is binary too, so a target is the positive answer only if that is called so.
        if names == {POSITIVE, NEGATIVE} or (study.unit != Unit.SLIDES and study.positive.casefold() == POSITIVE):
            usual = {name: study.positive if target else other for name, target in sought.items()}
        elif study.positive.casefold() in names and other.casefold() not in names:
            usual = dict.fromkeys(sought, other)
    return {name: spelt.get(name.casefold(), answer) for name, answer in usual.items()}


def truths(study: Study, slides: Slides, only: Collection[str] | None = None) -> dict[str, str]:
    """The known answer of each source on these slides, or at least of `only` some.

    Whatever was decided with a prediction in view is no truth. It counts where labels are merely one expert's opinion.
    """
    blind = {} if study.reference == Reference.OPINION else {"assisted": False}
    names: dict[str, str] = {}
    if study.unit == Unit.SLIDES:
        given = defaultdict(list)
        labels = Label.objects.filter(slide__in=slides, shape=None, current=True, **blind)
        for slide, answer in labels.values_list("slide", "answer"):
            given[f"slide-{slide}"].append(answer)
        names = {source: consensus(answers) for source, answers in given.items()}
    elif study.unit == Unit.SHAPES:
        shapes = (
            Revision.objects.live().filter(slide__in=slides, tied__isnull=True).exclude(shape_class__provisional=True)
        )
        if only is not None:
            shapes = shapes.filter(shape__in=ids_from_keys(list(only), "shape"))
        if blind:
            helped = Label.objects.filter(shape=OuterRef("shape"), current=True, assisted=True)
            shapes = shapes.exclude(Q(shape__origin__in=[Origin.ACCEPTED, Origin.REJECTED]) | Exists(helped))
        names = {f"shape-{pk}": name for pk, name in shapes.values_list("shape", "shape_class__name")}
    meanings = meanings_of(study)
    return {source: meanings[name] for source, name in names.items() if meanings.get(name)}


@dataclass(frozen=True)
class Opinion:
    """The model's answer on one case, and the findings behind it, most confident first."""

    answer: str
    score: float | None = None
    findings: Sequence[Finding] = field(default_factory=list)


def vocabulary(study: Study) -> list[str]:
    """The labels or classes that the study's version can name, going by its targets and by what it has found."""
    if not study.model:
        return []
    if study.unit == Unit.SLIDES:
        return list(study.project.answers)
    named = Q(name__in={name for guess in stand_ins(study).values() for name in guess["scores"]})
    if study.version is None:
        return [each.name for each in study.project.classes.filter(named)]
    found = Finding.objects.filter(prediction__version=study.version, shape_class=OuterRef("pk"))
    guessed = GalleryObject.objects.filter(version=study.version.number, shape_class=OuterRef("pk"))
    named |= Q(pk__in=study.version.target_ids, provisional=False) | Exists(found) | Exists(guessed)
    return [each.name for each in study.project.classes.filter(named)] + [NOTHING] * (study.unit == Unit.SHAPES)


def stand_ins(study: Study) -> dict[str, Any]:
    """Out-of-fold guesses by source. Classes go by today's names."""
    if study.cross_validation is None:
        return {}
    today = dict(study.project.classes.values_list("id", "name")) if study.unit == Unit.SHAPES else {}
    name = {each.name: today.get(each.id, each.name) for each in study.cross_validation.snapshot.classes}
    return {
        source: {
            "answer": name.get(guess["answer"], guess["answer"]),
            "scores": {name.get(each, each): score for each, score in guess["scores"].items()},
        }
        for source, guess in study.cross_validation.guesses.items()
    }


class PredictionStatus:
    """Who answers for the model on a case: the version where it is new to it, else a fold that never saw it."""

    def __init__(self, study: Study) -> None:
        self._study, self._seen, self._guesses = study, seen_cases(study), stand_ins(study)

    def _by_version(self, case: int) -> bool:
        return self._study.version_id is not None and case not in self._seen

    def stand_in(self, source: str, case: int) -> dict[str, Any] | None:
        return None if self._by_version(case) else self._guesses.get(source)

    def left_out(self, source: str, case: int) -> bool:
        return bool(self._study.model) and not self._by_version(case) and source not in self._guesses


def finished_predictions(study: Study) -> QuerySet[Prediction]:
    return Prediction.objects.filter(version=study.version_id).exclude(call="")


def opinions(study: Study, items: Sequence[Item], most_findings: int) -> Iterator[tuple[Item, Opinion]]:
    """For each item that a fold answers for, or whose slide the study's version has predicted."""
    meanings, by_slide, standing = meanings_of(study), defaultdict(list), PredictionStatus(study)
    classes = dict(study.project.classes.values_list("id", "name"))

    def score_of(scores: Sequence[tuple[str, float]]) -> float | None:
        positive = [score for name, score in scores if meanings.get(name) in study.positives]
        return max(positive, default=0.0) if study.positive else None

    for item in items:
        if guess := standing.stand_in(item.source, item.slide.case_id):
            yield (
                item,
                Opinion(meanings.get(guess["answer"]) or NOT_CLASSIFIABLE, score_of(list(guess["scores"].items()))),
            )
        else:
            by_slide[item.slide_id].append(item)
    for prediction in finished_predictions(study).filter(slide__in=list(by_slide)):
        for item in by_slide[prediction.slide_id]:
            if named := prediction.named.get(item.source.removeprefix("shape-")):
                found = [each for each in _findings_at(prediction, from_geojson(item.geometry)) if not each.faint]
                yield (
                    item,
                    Opinion(meanings.get(classes.get(named[0], "")) or NOT_CLASSIFIABLE, None, found[:most_findings]),
                )
                continue
            if prediction.score is None:
                yield item, Opinion(NOT_CLASSIFIABLE)
                continue
            if item.geometry is None:
                found = list(prediction.findings.filter(faint=False)[:most_findings])
                name, scores = prediction.call, list(prediction.class_scores.items()) or [(POSITIVE, prediction.score)]
            else:
                near = _findings_at(prediction, from_geojson(item.geometry))
                found = [finding for finding in near if not finding.faint]
                name = found[0].shape_class.name if found else NOTHING
                scores = [(finding.shape_class.name, finding.score) for finding in near]
            yield item, Opinion(meanings.get(name) or NOT_CLASSIFIABLE, score_of(scores), found[:most_findings])


def _findings_at(prediction: Prediction, geometry: BaseGeometry) -> list[Finding]:
    """Those that share half of the smaller one's area with the object."""
    area = _with_area(geometry)
    x0, y0, x1, y1 = area.buffer(REACH_PX).bounds
    near = prediction.findings.filter(x0__lte=x1, x1__gte=x0, y0__lte=y1, y1__gte=y0).select_related("shape_class")
    outlines = ((finding, _with_area(from_geojson(finding.geometry))) for finding in near)
    return [finding for finding, other in outlines if shared(area, other) >= SAME_OBJECT]


def _with_area(geometry: BaseGeometry) -> BaseGeometry:
    return shapely.make_valid(geometry) if geometry.area else geometry.buffer(REACH_PX)


def seen_cases(study: Study) -> set[int]:
    """The cases that the study's version or its ancestors learnt from or were tuned on."""
    return study.version.seen_cases if study.version else set()


def release_predictions(project: Project) -> None:
    """Let go of the predictions that a draft had asked for and no study needs any more."""
    needed = Item.objects.filter(slide=OuterRef("slide"), study__version=OuterRef("version"))
    PinnedPrediction.objects.filter(version__project=project).exclude(Exists(needed)).delete()
