"""How far an assignment has come, and how well its people agree."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
from django.db.models import Count, Q

from annotations.blind.comparison import available_rules, load_pair_tallies, load_tally
from annotations.blind.models import AssignedSlide, Assignment, Layer
from coverslip.accounts.models import User
from coverslip.projects.models import ShapeClass
from coverslip.stats.estimates import Estimate
from coverslip.stats.outlines import NOTHING, Tally, dice

CaseTally = tuple[str, Tally]
"""A case's name, and the tally of two people on one of its slides."""


@dataclass(frozen=True)
class PersonProgress:
    """Counts of one person's slides in an assignment."""

    user: User
    finished: int = 0
    begun: int = 0
    seen_before: int = 0


@dataclass(frozen=True)
class PairAgreement:
    """Dice for one class, of the pair `a` and `b` or, if they are None, of all pairs together.

    Where objects are compared, Dice is the F1 score, and there are also rows for objects of any class. Those have
    `same_class`: the share of the objects that both marked on whose class they agree.
    """

    shape_class: ShapeClass | None
    a: User | None
    b: User | None
    dice: Estimate
    same_class: Estimate | None = None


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
    tallies: dict[tuple[int, int], list[CaseTally]] = defaultdict(list)
    for assigned in slides:
        for (a_id, b_id), tally in load_pair_tallies(assigned).items():
            tallies[min(a_id, b_id), max(a_id, b_id)].append((assigned.slide.case.reference, tally))
    classes: list[ShapeClass | None] = list(assignment.classes.all())
    if assignment.matches_objects and len(classes) > 1:
        classes.insert(0, None)
    without_any = "neither marked any" if assignment.matches_objects else "neither outlined any"
    all_tallies = list(chain.from_iterable(tallies.values()))
    pairs = list(combinations(assignment.people.order_by("pk"), 2))
    rows = []
    for shape_class in classes:
        rows.append(_agreement(shape_class, None, None, all_tallies, without_any))
        for a, b in pairs:
            rows.append(_agreement(shape_class, a, b, tallies[a.pk, b.pk], without_any))
    return rows


def _agreement(
    shape_class: ShapeClass | None, a: User | None, b: User | None, tallies: Sequence[CaseTally], without_any: str
) -> PairAgreement:
    class_id = shape_class.pk if shape_class else None
    overlaps = _sums_by_case(tallies, lambda tally: tally.overlap(0, 1, class_id))
    same_class = None
    if shape_class is None:
        alike = _sums_by_case(tallies, lambda tally: tally.same_class(0, 1))
        same_class = dice(alike, "they marked no object in common")
    return PairAgreement(shape_class, a, b, dice(overlaps, without_any), same_class)


def _sums_by_case(
    tallies: Sequence[CaseTally], ratio_of: Callable[[Tally], tuple[float, float]]
) -> dict[str, tuple[float, float]]:
    """A ratio's numerator and denominator. The slides of one case count as one."""
    sums: dict[str, tuple[float, float]] = {}
    for case_name, tally in tallies:
        numerator, denominator = ratio_of(tally)
        case_numerator, case_denominator = sums.get(case_name, (0, 0))
        sums[case_name] = (case_numerator + numerator, case_denominator + denominator)
    return sums


def disputed_share(assigned: AssignedSlide) -> float | None:
    """Of the area or the objects that anybody marked, the share on which not all agree."""
    if not available_rules(assigned):
        return None
    tally = load_tally(assigned)
    outlined_area = tally.areas[(tally.votes != NOTHING).any(axis=1)].sum()
    if not outlined_area:
        return None
    disputed_area = tally.areas[np.ptp(tally.votes, axis=1) > 0].sum()
    return float(disputed_area / outlined_area)
