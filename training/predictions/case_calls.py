"""One call for a case, from the promoted version's calls on its slides."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from coverslip.slides.prediction_exposure import record_exposure
from training.methods.calls.rule import NOT_ASKED, combine_slide_calls
from training.predictions.models import Prediction


@dataclass(frozen=True)
class CaseCall:
    """`score` is the highest score among the case's slides, and `slides` is their number."""

    call: str
    score: float | None
    slides: int


class _SlideCall(NamedTuple):
    call: str
    class_scores: dict[str, float]
    score: float | None


def case_calls(cases: Iterable[int], user: User) -> dict[int, CaseCall]:
    """The calls, by case id, of the cases whose slides all have a call that the user may see.

    The user is noted as having seen the predictions of those slides.
    """
    slides = Slide.objects.filter(case__in=list(cases))
    slide_ids_by_case = defaultdict(list)
    for case_id, slide_id in slides.values_list("case", "pk"):
        slide_ids_by_case[case_id].append(slide_id)

    shown = visible(user, Slide).filter(pk__in=slides).exclude(HIDES_PREDICTIONS)
    called = Prediction.objects.filter(slide__in=shown, version__promoted=True).finished()
    slide_calls = {}
    for slide_id, call, class_scores, score in called.values_list("slide", "call", "class_scores", "score"):
        slide_calls[slide_id] = _SlideCall(call, class_scores, score)

    calls = {}
    exposed_slide_ids = []
    for case_id, slide_ids in slide_ids_by_case.items():
        if slide_calls.keys() >= set(slide_ids):
            calls[case_id] = _combine([slide_calls[slide_id] for slide_id in slide_ids])
            exposed_slide_ids += slide_ids
    record_exposure(user, exposed_slide_ids)
    return calls


def _combine(slides: list[_SlideCall]) -> CaseCall:
    call = combine_slide_calls([(slide.call, slide.class_scores) for slide in slides])
    scores = [slide.score for slide in slides if slide.score is not None]
    score = None if call == NOT_ASKED else max(scores, default=None)
    return CaseCall(call, score, len(slides))
