"""How far an assignment has come, and how well its people agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from django.db.models import Count, Q

from annotations.blind.comparison import available_rules, compared_user_ids, load_tally
from annotations.blind.models import AssignedSlide, Assignment, Layer
from coverslip.accounts.models import User
from coverslip.projects.models import ShapeClass
from coverslip.stats.estimates import Estimate
from coverslip.stats.outlines import NOTHING, Tally, dice


@dataclass(frozen=True)
class PersonProgress:
    """Counts of one person's slides in an assignment."""

    user: User
    finished: int = 0
    begun: int = 0
    seen_before: int = 0


@dataclass(frozen=True)
class PairAgreement:
    """Dice for one class, of the pair `a` and `b` or, if they are None, of all pairs together."""

    shape_class: ShapeClass
    a: User | None
    b: User | None
    dice: Estimate


@dataclass(frozen=True)
class _SlideVotes:
    case_name: str
    user_ids: list[int]
    tally: Tally


def progress_by_person(assignment: Assignment) -> list[PersonProgress]:
    rows = (
        Layer.objects.filter(assigned__assignment=assignment)
        .values_list("user")
        .annotate(
            done=Count("id", filter=Q(finished=True)),
            begun=Count("id", filter=Q(finished=False, edits__gt=0)),
            seen=Count("id", filter=Q(seen_before=True)),
        )
    )
    counts_by_user = {user_id: counts for user_id, *counts in rows}
    progress = []
    for user in assignment.people.order_by("pk"):
        finished, begun, seen_before = counts_by_user.get(user.pk, (0, 0, 0))
        progress.append(PersonProgress(user, finished, begun, seen_before))
    return progress


def pairwise_agreement(assignment: Assignment, slides: Sequence[AssignedSlide]) -> list[PairAgreement]:
    """For each class, the agreement of all pairs together and then that of each pair."""
    pairs = list(combinations(assignment.people.order_by("pk"), 2))
    votes = [_slide_votes(assigned) for assigned in slides]
    rows = []
    for shape_class in assignment.classes.all():
        rows.append(PairAgreement(shape_class, None, None, _pooled_dice(votes, pairs, shape_class)))
        for a, b in pairs:
            rows.append(PairAgreement(shape_class, a, b, _pooled_dice(votes, [(a, b)], shape_class)))
    return rows


def _slide_votes(assigned: AssignedSlide) -> _SlideVotes:
    return _SlideVotes(assigned.slide.case.name, compared_user_ids(assigned), load_tally(assigned))


def _pooled_dice(
    slides: Sequence[_SlideVotes], pairs: Sequence[tuple[User, User]], shape_class: ShapeClass
) -> Estimate:
    """Dice over the slides that both people of a pair finished. The slides of one case count as one."""
    overlap_by_case: dict[str, tuple[float, float]] = {}
    for slide in slides:
        for a, b in pairs:
            if a.pk not in slide.user_ids or b.pk not in slide.user_ids:
                continue
            shared, drawn = slide.tally.overlap(slide.user_ids.index(a.pk), slide.user_ids.index(b.pk), shape_class.pk)
            case_shared, case_drawn = overlap_by_case.get(slide.case_name, (0, 0))
            overlap_by_case[slide.case_name] = (case_shared + shared, case_drawn + drawn)
    return dice(overlap_by_case)


def disputed_share(assigned: AssignedSlide) -> float | None:
    """Of the area that anybody outlined, the share on which not all agree."""
    if not available_rules(assigned):
        return None
    tally = load_tally(assigned)
    outlined_area = tally.areas[(tally.votes != NOTHING).any(axis=1)].sum()
    if not outlined_area:
        return None
    disputed_area = tally.areas[np.ptp(tally.votes, axis=1) > 0].sum()
    return float(disputed_area / outlined_area)
