"""An assignment's progress and figures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from django.db.models import Count, Q

from annotations.blind.comparison import rules_for, tally_of
from annotations.blind.models import AssignedSlide, Assignment, Layer
from coverslip.accounts.models import User
from coverslip.projects.models import ShapeClass
from coverslip.stats.estimates import Estimate
from coverslip.stats.outlines import NOTHING, dice


@dataclass(frozen=True)
class Progress:
    user: User
    finished: int = 0
    begun: int = 0
    seen_before: int = 0


@dataclass(frozen=True)
class Agreement:
    """Dice for one class, of one pair or, without names, of all pairs together."""

    shape_class: ShapeClass
    a: User | None
    b: User | None
    dice: Estimate


def progress_of(assignment: Assignment) -> list[Progress]:
    counts = (
        Layer.objects.filter(assigned__assignment=assignment)
        .values_list("user")
        .annotate(
            done=Count("id", filter=Q(finished=True)),
            begun=Count("id", filter=Q(finished=False, edits__gt=0)),
            seen=Count("id", filter=Q(seen_before=True)),
        )
    )
    by_user = {user: numbers for user, *numbers in counts}
    return [Progress(user, *by_user.get(user.pk, ())) for user in assignment.people.order_by("pk")]


def agreement_of(assignment: Assignment, slides: Sequence[AssignedSlide]) -> list[Agreement]:
    """For each class, all pairs together and then each pair. The slides of one case count as one."""
    pairs = list(combinations(assignment.people.order_by("pk"), 2))
    tallies = [(each.slide.case.name, *tally_of(each)) for each in slides]

    def over(some: Sequence[tuple[User, User]], label: int) -> Estimate:
        overlaps: dict[str, tuple[float, float]] = defaultdict(lambda: (0, 0))
        for case, people, tally in tallies:
            for a, b in some:
                if a.pk in people and b.pk in people:
                    shared, drawn = tally.overlap(people.index(a.pk), people.index(b.pk), label)
                    overlaps[case] = overlaps[case][0] + shared, overlaps[case][1] + drawn
        return dice(overlaps)

    rows = []
    for each in assignment.classes.all():
        rows.append(Agreement(each, None, None, over(pairs, each.pk)))
        rows += [Agreement(each, a, b, over([(a, b)], each.pk)) for a, b in pairs]
    return rows


def disputed_share(assigned: AssignedSlide) -> float | None:
    """Of the area that anybody outlined, the share on which not all agree."""
    if not rules_for(assigned):
        return None
    tally = tally_of(assigned)[1]
    outlined = tally.areas[(tally.votes != NOTHING).any(axis=1)].sum()
    return float(tally.areas[np.ptp(tally.votes, axis=1) > 0].sum() / outlined) if outlined else None
