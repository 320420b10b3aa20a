"""One call for a case, from the promoted version's calls on its slides."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import HIDES_PREDICTIONS, Slide
from training.methods.calls.rule import call_of_case
from training.predictions.models import Prediction


@dataclass(frozen=True)
class CaseCall:
    """`score` is the highest of its slides'."""

    call: str
    score: float | None
    slides: int


def case_calls(cases: Iterable[int], user: User) -> dict[int, CaseCall]:
    """Of the cases whose slides have all been called, and may all be shown to her. She counts as having seen them."""
    slides, of_case = Slide.objects.filter(case__in=list(cases)), defaultdict[int, list[int]](list)
    for case, slide in slides.values_list("case", "pk"):
        of_case[case].append(slide)
    shown = visible(user, Slide).filter(pk__in=slides).exclude(HIDES_PREDICTIONS)
    called = Prediction.objects.filter(slide__in=shown, version__promoted=True).exclude(call="")
    rows = {row[0]: row[1:] for row in called.values_list("slide", "call", "class_scores", "score")}
    complete = {case: [rows[slide] for slide in own] for case, own in of_case.items() if rows.keys() >= set(own)}
    note_exposure(user, (slide for case in complete for slide in of_case[case]))
    return {
        case: CaseCall(
            call_of_case([(call, scores) for call, scores, _ in own]),
            max((score for *_, score in own if score is not None), default=None),
            len(own),
        )
        for case, own in complete.items()
    }
