"""Dividing slides evenly among people. It reads and stores nothing."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from annotations.teamwork.tasks import SlideState


@dataclass
class Share:
    """What one person gets. `held` counts her other unfinished slides, and `quota` is what would level her up."""

    person_id: int
    held: int
    hidden: Collection[int]
    quota: int = 0
    slide_ids: list[int] = field(default_factory=list)
    labs: Counter[str] = field(default_factory=Counter)

    @property
    def total(self) -> int:
        return self.held + len(self.slide_ids)

    @property
    def hidden_count(self) -> int:
        """How many of the slides that she gets are hidden from her for now."""
        return sum(pk in self.hidden for pk in self.slide_ids)

    def can_see(self, case: Sequence[SlideState]) -> bool:
        return not any(slide.id in self.hidden for slide in case)

    def has_room(self, case: Sequence[SlideState]) -> bool:
        return len(self.slide_ids) + len(case) <= self.quota

    def add(self, case: Sequence[SlideState]) -> None:
        self.slide_ids += [slide.id for slide in case]
        self.labs[case[0].lab] += len(case)


def divide(
    slides: Sequence[SlideState], others: Iterable[SlideState], hidden_by_person: Mapping[int, Collection[int]]
) -> list[Share]:
    """A share of the slides for each person in `hidden_by_person`, which has the slides that are hidden from her.

    `others` are the project's remaining slides. A case stays together, everybody ends with about as many unfinished
    slides, and each laboratory is spread over all. Within that, a case stays with its owner.
    """
    held = Counter[int | None]()
    case_owners = {}
    for slide in others:
        held[slide.owner_id] += not slide.finished
        if slide.owner_id in hidden_by_person:
            case_owners[slide.case_id] = slide.owner_id
    shares = {pk: Share(pk, held[pk], hidden) for pk, hidden in hidden_by_person.items()}
    if not shares:
        return []

    free_cases = []
    for case in _cases_largest_first(slides):
        share = shares.get(case_owners.get(case[0].case_id) or 0)
        if share and share.can_see(case):
            share.add(case)
        else:
            free_cases.append(case)
    _set_quotas(shares, sum(map(len, free_cases)))

    lab_sizes = Counter(slide.lab for slide in slides)
    moving_cases = []
    for case in free_cases:
        share = shares.get(case[0].owner_id or 0)
        if share and _may_keep(share, case, lab_sizes[case[0].lab] / len(slides)):
            share.add(case)
        else:
            moving_cases.append(case)
    for case in moving_cases:
        _best_share(shares.values(), case).add(case)
    return list(shares.values())


def _cases_largest_first(slides: Sequence[SlideState]) -> list[list[SlideState]]:
    """The small cases come last, since they can even out what the large ones have left."""
    cases = defaultdict(list)
    for slide in slides:
        cases[slide.case_id].append(slide)
    return sorted(cases.values(), key=lambda case: (-len(case), case[0].lab, case[0].case_id))


def _set_quotas(shares: Mapping[int, Share], slide_count: int) -> None:
    """Deal the slides one by one to whoever has the fewest."""
    totals = [(share.total, pk) for pk, share in shares.items()]
    heapq.heapify(totals)
    for _ in range(slide_count):
        total, pk = totals[0]
        heapq.heapreplace(totals, (total + 1, pk))
    for total, pk in totals:
        shares[pk].quota = total - shares[pk].held


def _may_keep(share: Share, case: Sequence[SlideState], lab_fraction: float) -> bool:
    lab_quota = math.ceil(share.quota * lab_fraction)
    return share.can_see(case) and share.has_room(case) and share.labs[case[0].lab] < lab_quota


def _best_share(shares: Collection[Share], case: Sequence[SlideState]) -> Share:
    """Of those who have room, the one who has least of this laboratory for her quota."""
    able = [share for share in shares if share.can_see(case)] or list(shares)
    with_room = [share for share in able if share.has_room(case)]
    if not with_room:
        return min(able, key=lambda share: share.total)

    def fullness(share: Share) -> tuple[float, float]:
        return share.labs[case[0].lab] / share.quota, len(share.slide_ids) / share.quota

    return min(with_room, key=fullness)
