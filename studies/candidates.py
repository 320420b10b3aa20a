"""The slides or objects that a draft can still take in, and balanced samples of them."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

from django.db.models import Q, QuerySet

from annotations.models import Kind, Revision
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import DISPUTED, HIDES_PREDICTIONS, Slide
from studies.evidence import NOTHING, Standing, finished_predictions, meanings_of, truths
from studies.models import Study, Unit
from training.models import Finding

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
    return Revision.objects.live().filter(slide__in=slides).exclude(kind=Kind.REVIEWED)


def _findings(study: Study, slides: QuerySet[Slide]) -> QuerySet[Finding]:
    return Finding.objects.filter(prediction__in=finished_predictions(study).filter(slide__in=slides), faint=False)


def list_candidates(
    study: Study, user: User | None, *, q: str = "", split: str = "", name: str = "", unseen: bool = False
) -> list[Candidate]:
    """In an order that rests on the data alone, so that a seed draws the same sample again."""
    slides, standing = slides_for(study, user), Standing(study)
    if text := q.replace("\0", "").strip():
        slides = slides.filter(Q(name__icontains=text) | Q(case__name__icontains=text) | Q(case__lab__icontains=text))
    if split:
        slides = slides.filter(case__split=split)
    by_id = slides.select_related("case").in_bulk()
    rows: Iterable[tuple[Any, int, str | None]]
    if study.unit == Unit.SLIDES:
        rows = ((pk, pk, "" if slide.label == DISPUTED else slide.label) for pk, slide in by_id.items())
    elif study.unit == Unit.SHAPES:
        rows = _shapes(slides).order_by("id").values_list("shape", "slide", "shape_class__name")
    else:
        rows = _findings(study, slides).order_by("y0", "x0").values_list("pk", "prediction__slide", "shape_class__name")
    known, meanings = truths(study, slides), meanings_of(study)
    taken, found = set(study.items.values_list("source", flat=True)), []
    for pk, slide_id, classed in rows:
        source, slide = f"{study.unit.removesuffix('s')}-{pk}", by_id[slide_id]
        own = NOTHING if classed is None else classed  # a rejected finding has no class
        seen = standing.left_out(source, slide.case_id)
        if source not in taken and name in ("", own) and not (unseen and seen):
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
