"""The slides or objects that a draft can still take in, and balanced samples of them."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any

from django.db.models import Count, Q, QuerySet

from annotations.shapes.models import Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import DISPUTED, HIDES_PREDICTIONS, Slide
from coverslip.slides.search import slides_matching
from studies.design.evidence import NOTHING, PredictionStatus, finished_predictions, meanings_of, truths
from studies.design.models import Study, Unit
from training.predictions.models import Finding

BALANCES = {"label": "label", "class": "class", "lab": "laboratory"}


@dataclass(frozen=True, slots=True)
class Candidate:
    source: str
    slide: Slide
    name: str
    """Its label or class in the project."""
    answer: str
    """What that stands for in the study."""
    truth: str
    seen: bool

    def stratum(self, balance: str) -> str:
        return {"label": self.truth or self.answer, "class": self.name, "lab": self.slide.case.lab}[balance]


def slides_for(study: Study, user: User | None) -> QuerySet[Slide]:
    slides = (visible(user, Slide) if user else Slide.objects.all()).filter(project=study.project_id)
    return slides.exclude(HIDES_PREDICTIONS) if study.unit == Unit.FINDINGS else slides


def note_shown(study: Study, user: User, slide_ids: Iterable[int]) -> None:
    """To be shown findings is to see a prediction."""
    if study.unit == Unit.FINDINGS:
        note_exposure(user, slide_ids)


def _shapes(slides: QuerySet[Slide]) -> QuerySet[Revision]:
    return Revision.objects.live().filter(slide__in=slides).exclude(kind=ShapeKind.REVIEWED)


def _findings(study: Study, slides: QuerySet[Slide]) -> QuerySet[Finding]:
    return Finding.objects.filter(prediction__in=finished_predictions(study).filter(slide__in=slides), faint=False)


class Candidates:
    """In an order that rests on the data alone, so that a seed draws the same sample again.

    There may be a million, so a slice reads only the slides that it covers.
    """

    def __init__(
        self, study: Study, user: User | None, *, q: str = "", split: str = "", name: str = "", unseen: bool = False
    ) -> None:
        self._study, self._standing, self._unseen = study, PredictionStatus(study), unseen
        self._name, self._prefix = name.replace("\0", "\ufffd"), f"{study.unit.removesuffix('s')}-"
        self._taken = set(study.items.values_list("source", flat=True))
        slides = slides_for(study, user).filter(slides_matching(q))
        self._slides = slides.filter(case__split=split) if split else slides

    def __len__(self) -> int:
        return sum(self._sizes.values())

    def __iter__(self) -> Iterator[Candidate]:
        return iter(self._on(self._slides))

    def __getitem__(self, part: slice) -> list[Candidate]:
        start, stop, _ = part.indices(len(self))
        covered, before, passed = [], 0, 0
        for pk, size in self._sizes.items():
            if passed + size <= start:
                before += size
            elif size and passed < stop:
                covered.append(pk)
            passed += size
        return self._on(self._slides.filter(pk__in=covered))[start - before : stop - before]

    def _rows(self, slides: QuerySet[Slide]) -> tuple[QuerySet[Any], str, str]:
        """Those of the wanted name, with the columns that give their source and their slide."""
        study, name = self._study, self._name
        if study.unit == Unit.SLIDES:
            return (slides.filter(label=name).exclude(label=DISPUTED) if name else slides), "pk", "pk"
        classed = Q(shape_class__in=list(study.project.classes.filter(name=name))) if name else Q()
        if study.unit == Unit.SHAPES:
            return _shapes(slides).filter(Q(shape_class=None) if name == NOTHING else classed), "shape", "slide"
        return _findings(study, slides).filter(classed), "pk", "prediction__slide"

    def _wanted(self, source: str, case: int) -> bool:
        return source not in self._taken and not (self._unseen and self._standing.left_out(source, case))

    @cached_property
    def _sizes(self) -> dict[int, int]:
        """How many each slide has, in the slides' order."""
        cases = {pk: case for *_, pk, case in sorted(self._slides.values_list("name", "sha256", "pk", "case"))}
        rows, source, slide = self._rows(self._slides)
        if self._unseen and self._study.cross_validation_id:  # then it is not the same for all on a slide
            pairs = rows.values_list(source, slide)
            sizes = Counter(on for pk, on in pairs if on in cases and self._wanted(f"{self._prefix}{pk}", cases[on]))
            return {pk: sizes[pk] for pk in cases}
        taken = [each.removeprefix(self._prefix) for each in self._taken if each.startswith(self._prefix)]
        sizes, gone = (
            Counter(dict(some.order_by().values_list(slide).annotate(count=Count("*"))))
            for some in (rows, self._rows(self._study.project.slides.all())[0].filter(**{f"{source}__in": taken}))
        )
        return {pk: sizes[pk] - gone[pk] for pk, case in cases.items() if self._wanted("", case)}

    def _on(self, slides: QuerySet[Slide]) -> list[Candidate]:
        study, by_id, (rows, source_column, slide_column) = (
            self._study,
            slides.select_related("case").in_bulk(),
            self._rows(slides),
        )
        known, meanings, found = truths(study, slides), meanings_of(study), []
        order = ("y0", "x0", "id") if study.unit == Unit.FINDINGS else ("id",)
        name_column = "label" if study.unit == Unit.SLIDES else "shape_class__name"
        for pk, slide_id, classed in rows.order_by(*order).values_list(source_column, slide_column, name_column):
            source, slide = f"{self._prefix}{pk}", by_id.get(slide_id)
            own = NOTHING if classed is None else classed  # a rejected finding has no class
            own = "" if study.unit == Unit.SLIDES and own == DISPUTED else own
            if slide and self._wanted(source, slide.case_id):
                seen = self._standing.left_out(source, slide.case_id)
                found.append(Candidate(source, slide, own, meanings.get(own, ""), known.get(source, ""), seen))
        return sorted(found, key=lambda each: (each.slide.name, each.slide.sha256))


def locate(study: Study, slides: QuerySet[Slide], sources: Iterable[str]) -> dict[str, tuple[int, Any]]:
    """The slide id and geometry of each of these sources that exists on these slides."""
    prefix = f"{study.unit.removesuffix('s')}-"
    ids: list[Any] = [source.removeprefix(prefix) for source in sources if source.startswith(prefix)]
    rows: Iterable[tuple[Any, int, Any]]
    if study.unit == Unit.SLIDES:
        rows = ((pk, pk, None) for pk in slides.filter(pk__in=ids).values_list("pk", flat=True))
    elif study.unit == Unit.SHAPES:
        rows = _shapes(slides).filter(shape__in=ids).values_list("shape", "slide", "geometry")
    else:
        rows = _findings(study, slides).filter(pk__in=ids).values_list("pk", "prediction__slide", "geometry")
    return {f"{prefix}{pk}": (slide_id, geometry) for pk, slide_id, geometry in rows}


def draw(candidates: Sequence[Candidate], count: int, balance: str, seed: int) -> list[Candidate]:
    """The strata take turns until they run out. Within one, no patient comes twice before all have come once."""
    shuffled = random.Random(seed).sample(candidates, len(candidates))
    strata: dict[str, list[tuple[int, Candidate]]] = defaultdict(list)
    turns = Counter[tuple[str, int]]()
    for each in shuffled:
        stratum = each.stratum(balance) if balance else ""
        turns[stratum, each.slide.case_id] += 1
        strata[stratum].append((turns[stratum, each.slide.case_id], each))
    queues = [sorted(queue, key=lambda entry: entry[0]) for queue in strata.values()]
    return [entry[1] for entry in chain.from_iterable(zip_longest(*queues)) if entry][:count]
