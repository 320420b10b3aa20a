"""The slides or objects that a draft can still take in, and balanced samples of them."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery

from annotations.labels.answers import case_label
from annotations.shapes.models import Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.slides.models import DISPUTED, HIDES_PREDICTIONS, Slide
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.slides.search import slides_matching
from studies.design.model_answers import ModelCoverage, finished_predictions
from studies.design.models import Study, Unit
from studies.design.truth import BACKGROUND, answer_meanings, known_truths
from training.gallery.source import ids_from_keys
from training.predictions.models import Finding

BALANCES = {"label": "label", "class": "class", "lab": "laboratory"}


@dataclass(frozen=True, slots=True)
class Candidate:
    source: str
    """Its key, such as `slide-7` or `finding-12`."""
    slide: Slide
    name: str
    """Its label or class in the project."""
    answer: str
    """What that stands for in the study."""
    truth: str
    seen: bool
    """Whether it would be left out of the figures about the model."""

    def stratum(self, balance: str) -> str:
        return {"label": self.truth or self.answer, "class": self.name, "lab": self.slide.case.lab}[balance]


def eligible_slides(study: Study, user: User | None) -> QuerySet[Slide]:
    """The slides from which this user may take the study's cases."""
    slides = visible(user, Slide) if user else Slide.objects.all()
    slides = slides.filter(project=study.project_id)
    if study.whole_cases and user:
        slides = slides.exclude(case__slides__embargoes__user=user)
    return slides.exclude(HIDES_PREDICTIONS) if study.unit == Unit.FINDINGS else slides


def note_findings_shown(study: Study, user: User, slide_ids: Iterable[int]) -> None:
    """In a study of findings, note that the user has seen the predictions of these slides."""
    if study.unit == Unit.FINDINGS:
        record_exposure(user, slide_ids)


def _shapes(slides: QuerySet[Slide]) -> QuerySet[Revision]:
    return Revision.objects.live().filter(slide__in=slides).exclude(kind=ShapeKind.REVIEWED)


def _findings(study: Study, slides: QuerySet[Slide]) -> QuerySet[Finding]:
    """A stretch of tissue is no object to point a reader to."""
    predictions = finished_predictions(study).filter(slide__in=slides)
    region_ids = study.version.region_ids if study.version else []
    return Finding.objects.filter(prediction__in=predictions, faint=False).exclude(shape_class__in=region_ids)


def _source_prefix(study: Study) -> str:
    return f"{study.unit.removesuffix('s')}-"


class _Columns(NamedTuple):
    """Where the rows of a unit keep their id, their slide's id and their label or class, and how they are sorted."""

    id: str
    slide: str
    name: str
    order: tuple[str, ...]


_COLUMNS = {
    Unit.SLIDES: _Columns("pk", "pk", "label", ("id",)),
    Unit.SHAPES: _Columns("shape", "slide", "shape_class__name", ("id",)),
    Unit.FINDINGS: _Columns("pk", "prediction__slide", "shape_class__name", ("y0", "x0", "id")),
}


class Candidates:
    """A lazy list of what can be added to a draft. There may be a million, so a slice reads only its own slides.

    The order rests on the data alone, so that a seed draws the same sample again.
    """

    def __init__(
        self, study: Study, user: User | None, *, q: str = "", split: str = "", name: str = "", unseen: bool = False
    ) -> None:
        self._study = study
        self._coverage = ModelCoverage(study)
        self._unseen_only = unseen
        self._name = name.replace("\0", "\ufffd")
        self._prefix = _source_prefix(study)
        self._columns = _COLUMNS[Unit(study.unit)]
        self._taken = set(study.items.values_list("source", flat=True))
        self._slides = eligible_slides(study, user).filter(slides_matching(q, user))
        if study.whole_cases:
            self._slides = _one_for_each_new_case(study, self._slides)
        if split:
            self._slides = self._slides.filter(case__split=split)

    def __len__(self) -> int:
        return sum(self._counts_by_slide.values())

    def __iter__(self) -> Iterator[Candidate]:
        return iter(self._load(self._slides))

    def __getitem__(self, part: slice) -> list[Candidate]:
        start, stop, _ = part.indices(len(self))
        slide_ids = []
        skipped = 0
        position = 0
        for slide_id, count in self._counts_by_slide.items():
            if position + count <= start:
                skipped += count
            elif count and position < stop:
                slide_ids.append(slide_id)
            position += count
        candidates = self._load(self._slides.filter(pk__in=slide_ids))
        return candidates[start - skipped : stop - skipped]

    def _rows(self, slides: QuerySet[Slide]) -> QuerySet[Any]:
        """These slides, or the shapes or findings on them, as far as they have the wanted label or class."""
        study = self._study
        name = self._name
        if study.whole_cases and name:
            case_ids = [pk for pk, label in self._case_labels.items() if self._candidate_name(label) == name]
            return slides.filter(case__in=case_ids)
        if study.unit == Unit.SLIDES:
            return slides.filter(label=name).exclude(label=DISPUTED) if name else slides
        rows = _shapes(slides) if study.unit == Unit.SHAPES else _findings(study, slides)
        if not name:
            return rows
        if study.unit == Unit.SHAPES and name == BACKGROUND:
            return rows.filter(shape_class=None)
        return rows.filter(shape_class__in=list(study.project.classes.filter(name=name)))

    @cached_property
    def _case_labels(self) -> dict[int, str]:
        slide_labels = defaultdict(list)
        for case_id, label in self._study.project.slides.values_list("case", "label"):
            slide_labels[case_id].append(label)
        return {case_id: case_label(labels) for case_id, labels in slide_labels.items()}

    def _is_wanted(self, source: str, case_id: int) -> bool:
        if source in self._taken:
            return False
        return not (self._unseen_only and self._coverage.is_left_out(source, case_id))

    @cached_property
    def _counts_by_slide(self) -> dict[int, int]:
        """How many candidates each slide has, in the slides' order."""
        slides = sorted(self._slides.values_list("name", "sha256", "pk", "case"))
        case_ids = {slide_id: case_id for _, _, slide_id, case_id in slides}
        if self._unseen_only and self._study.cross_validation_id:
            return self._count_one_by_one(case_ids)
        return self._count_in_database(case_ids)

    def _count_one_by_one(self, case_ids: dict[int, int]) -> dict[int, int]:
        """Folds may have an answer for some objects on a slide, and none for others."""
        counts = dict.fromkeys(case_ids, 0)
        for row_id, slide_id in self._rows(self._slides).values_list(self._columns.id, self._columns.slide):
            if slide_id in case_ids and self._is_wanted(f"{self._prefix}{row_id}", case_ids[slide_id]):
                counts[slide_id] += 1
        return counts

    def _count_in_database(self, case_ids: dict[int, int]) -> dict[int, int]:
        is_taken = Q((f"{self._columns.id}__in", _source_ids(self._study, self._taken)))
        all_counts = self._count_rows(self._rows(self._slides))
        taken_counts = self._count_rows(self._rows(self._study.project.slides.all()).filter(is_taken))
        counts = {}
        for slide_id, case_id in case_ids.items():
            if self._is_wanted("", case_id):
                counts[slide_id] = all_counts.get(slide_id, 0) - taken_counts.get(slide_id, 0)
        return counts

    def _count_rows(self, rows: QuerySet[Any]) -> dict[int, int]:
        return dict(rows.order_by().values_list(self._columns.slide).annotate(count=Count("*")))

    def _load(self, slides: QuerySet[Slide]) -> list[Candidate]:
        """All candidates on these slides, in order."""
        columns = self._columns
        slides_by_id = slides.select_related("case").in_bulk()
        truths = known_truths(self._study, slides)
        meanings = answer_meanings(self._study)
        rows = self._rows(slides).order_by(*columns.order)
        candidates = []
        for row_id, slide_id, stored_name in rows.values_list(columns.id, columns.slide, columns.name):
            source = f"{self._prefix}{row_id}"
            slide = slides_by_id.get(slide_id)
            if slide is None or not self._is_wanted(source, slide.case_id):
                continue
            name = self._candidate_name(self._case_labels[slide.case_id] if self._study.whole_cases else stored_name)
            seen = self._coverage.is_left_out(source, slide.case_id)
            candidates.append(Candidate(source, slide, name, meanings.get(name, ""), truths.get(source, ""), seen))
        return sorted(candidates, key=lambda candidate: (candidate.slide.name, candidate.slide.sha256))

    def _candidate_name(self, stored_name: str | None) -> str:
        if stored_name is None:  # a rejected finding has no class
            return BACKGROUND
        if self._study.unit == Unit.SLIDES and stored_name == DISPUTED:
            return ""
        return stored_name


def _one_for_each_new_case(study: Study, slides: QuerySet[Slide]) -> QuerySet[Slide]:
    """The first slide of each of their cases that is not in the study yet."""
    first_of_case = Slide.objects.filter(case=OuterRef("case")).values("pk")[:1]
    firsts = Slide.objects.filter(case__in=slides.values("case"), pk=Subquery(first_of_case))
    return firsts.exclude(case__in=study.items.values("slide__case"))


def _source_ids(study: Study, sources: Iterable[str]) -> list[Any]:
    """The ids in those of the sources that are of the study's unit."""
    return ids_from_keys(sources, study.unit.removesuffix("s"))


class Location(NamedTuple):
    slide_id: int
    geometry: Any
    """None for a whole slide."""


def locate_sources(study: Study, slides: QuerySet[Slide], sources: Iterable[str]) -> dict[str, Location]:
    """The location of each of these sources that exists on these slides."""
    ids = _source_ids(study, sources)
    rows: Iterable[tuple[Any, int, Any]]
    if study.unit == Unit.SLIDES:
        rows = ((pk, pk, None) for pk in slides.filter(pk__in=ids).values_list("pk", flat=True))
    elif study.unit == Unit.SHAPES:
        rows = _shapes(slides).filter(shape__in=ids).values_list("shape", "slide", "geometry")
    else:
        rows = _findings(study, slides).filter(pk__in=ids).values_list("pk", "prediction__slide", "geometry")
    prefix = _source_prefix(study)
    return {f"{prefix}{pk}": Location(slide_id, geometry) for pk, slide_id, geometry in rows}


def draw_sample(candidates: Sequence[Candidate], count: int, balance: str, seed: int) -> list[Candidate]:
    """A seeded random sample, in which the strata of `balance` take turns until they run out."""
    strata = defaultdict(list)
    for candidate in random.Random(seed).sample(candidates, len(candidates)):
        stratum = candidate.stratum(balance) if balance else ""
        strata[stratum].append(candidate)
    queues = [_spread_over_patients(members) for members in strata.values()]
    sample: list[Candidate] = []
    for turn in zip_longest(*queues):
        sample += filter(None, turn)
    return sample[:count]


def _spread_over_patients(candidates: list[Candidate]) -> list[Candidate]:
    """The same candidates, reordered so that no patient comes twice before all have come once."""
    appearances = Counter[int]()
    turns = {}
    for candidate in candidates:
        turns[candidate.source] = appearances[candidate.slide.case_id]
        appearances[candidate.slide.case_id] += 1
    return sorted(candidates, key=lambda candidate: turns[candidate.source])
