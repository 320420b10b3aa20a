"""The model's answer on each case of a study, from stored predictions or from the folds of a cross-validation."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import shapely
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_geojson
from coverslip.projects.models import Project
from coverslip.stats.study import NOT_CLASSIFIABLE
from studies.design.case_slides import slide_ids_by_case, slides_by_item
from studies.design.models import Item, ItemSlide, Study, Unit
from studies.design.truth import BACKGROUND, answer_meanings, asks_for_main_class
from training.gallery.models import GalleryObject
from training.methods.calls.rule import combine_slide_calls
from training.methods.data import POSITIVE
from training.methods.sameness import SAME_OBJECT, shared
from training.predictions.models import Finding, PinnedPrediction, Prediction

REACH_PX = 10  # of a point or a line, which has no area to overlap with


@dataclass(frozen=True)
class ModelAnswer:
    """The model's answer on one case, and the findings behind it, most confident first on each slide."""

    answer: str
    score: float | None = None
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class FoldGuess:
    """The label or class that a fold gave a case that it never saw, and its score for each."""

    name: str
    scores: dict[str, float]


def model_vocabulary(study: Study) -> list[str]:
    """The labels or classes that the study's model can name, going by what it has learnt and found."""
    if not study.model:
        return []
    if study.unit == Unit.SLIDES:
        return list(answer_meanings(study))
    scored_names = set[str]()
    for guess in _fold_guesses(study).values():
        scored_names.update(guess.scores)
    can_name = Q(name__in=scored_names)
    if study.version:
        found = Finding.objects.filter(prediction__version=study.version, shape_class=OuterRef("pk"))
        guessed = GalleryObject.objects.filter(version=study.version.number, shape_class=OuterRef("pk"))
        learnt_ids = [*study.version.target_ids, *study.version.map_ids]
        can_name |= Q(pk__in=learnt_ids, provisional=False) | Exists(found) | Exists(guessed)
    names = [shape_class.name for shape_class in study.project.classes.filter(can_name)]
    if study.version and study.unit == Unit.SHAPES:
        names.append(BACKGROUND)
    return names


def _fold_guesses(study: Study) -> dict[str, FoldGuess]:
    """The out-of-fold guesses by source. Classes go by their current names."""
    if study.cross_validation is None:
        return {}
    names_by_id = dict(study.project.classes.values_list("id", "name")) if study.unit == Unit.SHAPES else {}
    trained_classes = study.cross_validation.snapshot.classes
    renamed = {trained.name: names_by_id.get(trained.id, trained.name) for trained in trained_classes}
    guesses = {}
    for source, guess in study.cross_validation.guesses.items():
        scores = {renamed.get(name, name): score for name, score in guess["scores"].items()}
        guesses[source] = FoldGuess(renamed.get(guess["answer"], guess["answer"]), scores)
    return _guesses_for_cases(study, guesses) if study.whole_cases else guesses


def _guesses_for_cases(study: Study, slide_guesses: dict[str, FoldGuess]) -> dict[str, FoldGuess]:
    """For each slide, the guess about its whole case. A case has one only if all its slides have."""
    case_guesses: dict[str, FoldGuess] = {}
    for slide_ids in slide_ids_by_case(study).values():
        sources = [f"slide-{slide_id}" for slide_id in slide_ids]
        if not slide_guesses.keys() >= set(sources):
            continue
        guesses = [slide_guesses[source] for source in sources]
        highest_scores: dict[str, float] = {}
        for guess in guesses:
            for name, score in guess.scores.items():
                highest_scores[name] = max(score, highest_scores.get(name, score))
        call = combine_slide_calls([(guess.name, guess.scores) for guess in guesses])
        case_guesses |= dict.fromkeys(sources, FoldGuess(call, highest_scores))
    return case_guesses


class ModelCoverage:
    """Which model answers on a case: the version if the patient is new to it, or else a fold that never saw her."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._seen_cases = study.version.seen_cases if study.version else set()
        self._fold_guesses = _fold_guesses(study)

    def _version_answers(self, case_id: int) -> bool:
        return self._study.version_id is not None and case_id not in self._seen_cases

    def fold_guess(self, source: str, case_id: int) -> FoldGuess | None:
        """The guess that stands in for the version's answer, if one is needed and exists."""
        return None if self._version_answers(case_id) else self._fold_guesses.get(source)

    def is_left_out(self, source: str, case_id: int) -> bool:
        """Whether the study has a model, but neither the version nor a fold can give a fair answer here."""
        return bool(self._study.model) and not self._version_answers(case_id) and source not in self._fold_guesses


def finished_predictions(study: Study) -> QuerySet[Prediction]:
    return Prediction.objects.filter(version=study.version_id).finished()


def model_answers(study: Study, items: Sequence[Item], max_findings: int) -> Iterator[tuple[Item, ModelAnswer]]:
    """Each item that a fold answers for, or whose slides the study's version has predicted, with the answer."""
    translator = _AnswerTranslator(study, max_findings)
    coverage = ModelCoverage(study)
    slides = slides_by_item(study, items)
    slide_ids = {slide.pk for slide in chain(*slides.values())}
    finished = finished_predictions(study).filter(slide__in=slide_ids).select_related("slide")
    predictions = {prediction.slide_id: prediction for prediction in finished.prefetch_related("version")}
    for item in items:
        guess = coverage.fold_guess(item.source, item.slide.case_id)
        if guess:
            yield item, translator.from_fold(guess)
        elif any(slide.pk not in predictions for slide in slides[item.pk]):
            continue
        elif item.geometry is None:
            yield item, translator.for_slides([predictions[slide.pk] for slide in slides[item.pk]])
        else:
            yield item, translator.for_object(predictions[item.slide_id], item)


class _AnswerTranslator:
    """Turns what a model says, in the project's labels and classes, into the study's answers."""

    def __init__(self, study: Study, max_findings: int) -> None:
        self._study = study
        self._max_findings = max_findings
        self._meanings = answer_meanings(study)
        self._class_names = dict(study.project.classes.values_list("id", "name"))

    def from_fold(self, guess: FoldGuess) -> ModelAnswer:
        return ModelAnswer(self._answer(guess.name), self._positive_score(guess.scores.items()))

    def for_slides(self, predictions: Sequence[Prediction]) -> ModelAnswer:
        """One answer for a slide, or for all slides of a case."""
        judged = [prediction for prediction in predictions if prediction.score is not None]
        if not judged:
            return ModelAnswer(NOT_CLASSIFIABLE)
        if asks_for_main_class(self._study):
            return self._from_main_class(judged)
        call = combine_slide_calls([(prediction.call, prediction.class_scores) for prediction in predictions])
        return self._from_call(call, judged)

    def for_object(self, prediction: Prediction, item: Item) -> ModelAnswer:
        classified = prediction.named.get(item.source.removeprefix("shape-"))
        if classified:
            class_id, _ = classified
            return self._from_classifier(prediction, item, class_id)
        if prediction.score is None:
            return ModelAnswer(NOT_CLASSIFIABLE)
        return self._from_findings(prediction, item)

    def _from_classifier(self, prediction: Prediction, item: Item, class_id: int) -> ModelAnswer:
        findings = [finding for finding in _findings_at(prediction, item) if not finding.faint]
        name = self._class_names.get(class_id, "")
        return ModelAnswer(self._answer(name), None, findings[: self._max_findings])

    def _from_main_class(self, predictions: Sequence[Prediction]) -> ModelAnswer:
        amounts = sum(map(_amounts_by_class, predictions), Counter[int]())
        if not amounts:
            return ModelAnswer(self._answer(BACKGROUND))
        [(class_id, _)] = amounts.most_common(1)
        shares = [(self._class_names[pk], amount / amounts.total()) for pk, amount in amounts.items()]
        findings = self._surest_findings(predictions, Q(shape_class=class_id))
        return ModelAnswer(self._answer(self._class_names[class_id]), self._positive_score(shares), findings)

    def _from_call(self, call: str, predictions: Sequence[Prediction]) -> ModelAnswer:
        further_ids = [record.id for record in predictions[0].version.card.classes if record.is_further]
        findings = self._surest_findings(predictions, ~Q(shape_class__in=further_ids))
        scores: list[tuple[str, float]] = []
        for prediction in predictions:
            scores += (prediction.class_scores or {POSITIVE: prediction.score}).items()
        return ModelAnswer(self._answer(call), self._positive_score(scores), findings)

    def _surest_findings(self, predictions: Sequence[Prediction], condition: Q) -> list[Finding]:
        findings: list[Finding] = []
        for prediction in predictions:
            findings += prediction.findings.filter(condition, faint=False)[: self._max_findings]
        return findings

    def _from_findings(self, prediction: Prediction, item: Item) -> ModelAnswer:
        """The class of the most confident finding on the object. Faint findings count only for the score."""
        overlapping = _findings_at(prediction, item)
        findings = [finding for finding in overlapping if not finding.faint]
        name = findings[0].shape_class.name if findings else BACKGROUND
        scores = [(finding.shape_class.name, finding.score) for finding in overlapping]
        return ModelAnswer(self._answer(name), self._positive_score(scores), findings[: self._max_findings])

    def _answer(self, name: str) -> str:
        return self._meanings.get(name) or NOT_CLASSIFIABLE

    def _positive_score(self, scores: Iterable[tuple[str, float]]) -> float | None:
        """The highest score of a name that stands for a positive answer. None if the study has no such answer."""
        if not self._study.positive:
            return None
        positive = [score for name, score in scores if self._meanings.get(name) in self._study.positives]
        return max(positive, default=0.0)


def _amounts_by_class(prediction: Prediction) -> Counter[int]:
    """By class id, the area if the version maps regions, and otherwise the number of objects.

    The area is in µm², so that slides add up, or in pixels on a slide without a pixel size.
    """
    findings = prediction.findings.filter(faint=False).order_by()
    if not prediction.version.region_ids:
        return Counter(dict(findings.values_list("shape_class").annotate(count=Count("*"))))
    areas = Counter[int]()
    pixel_area = (prediction.slide.mpp or 1) ** 2
    for class_id, geometry in findings.values_list("shape_class", "geometry").iterator(100):
        areas[class_id] += math.ceil(from_geojson(geometry).area * pixel_area)
    return areas


def _findings_at(prediction: Prediction, item: Item) -> list[Finding]:
    """The findings that share half of the smaller one's area with the item's object. Objects come before regions."""
    area = _with_area(from_geojson(item.geometry))
    near = prediction.findings.meeting(area.buffer(REACH_PX).bounds).select_related("shape_class")
    findings = []
    for finding in near:
        outline = _with_area(from_geojson(finding.geometry))
        if shared(area, outline) >= SAME_OBJECT:
            findings.append(finding)
    region_ids = prediction.version.region_ids
    return sorted(findings, key=lambda finding: finding.shape_class_id in region_ids)


def _with_area(geometry: BaseGeometry) -> BaseGeometry:
    return shapely.make_valid(geometry) if geometry.area else geometry.buffer(REACH_PX)


def unpin_unused_predictions(project: Project) -> None:
    """Let go of the predictions that a draft had asked for and no study needs any more."""
    items = Item.objects.filter(study__version=OuterRef("version"))
    is_picked = Exists(items.filter(slide=OuterRef("slide")))
    is_of_picked_case = Exists(items.filter(study__whole_cases=True, slide__case=OuterRef("slide__case")))
    is_shown = Exists(ItemSlide.objects.filter(slide=OuterRef("slide"), item__study__version=OuterRef("version")))
    PinnedPrediction.objects.filter(version__project=project).exclude(is_picked | is_of_picked_case | is_shown).delete()
