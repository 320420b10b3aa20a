"""The second arm against the first: whether seeing the model's findings made readers more accurate or faster."""

import math
from dataclasses import dataclass, replace

import numpy as np

from coverslip.stats.accuracy import Marked
from coverslip.stats.comparison import Difference, differences
from coverslip.stats.intervals import ONE_CASE, Array, Statistic, undefined
from coverslip.stats.panel import NONE, Votes
from coverslip.stats.readers import Reads


@dataclass(frozen=True)
class Change:
    """With help minus without, on the cases read in both arms."""

    reads: int
    changed: int
    differences: dict[str, Difference]
    """A vote of "not classifiable" is an error here, so that help which settles a case counts."""
    classified_both_times: dict[str, Difference]
    time_ratio: Statistic
    """The geometric mean of time with help over time without. Unlike a mean, it survives a coffee break."""
    median_seconds: float | None
    median_seconds_assisted: float | None


@dataclass(frozen=True)
class Assistance:
    overall: Change
    groups: dict[str, Change]
    readers: dict[str, Change]


def second_arm(lead: Marked, left_out: Array) -> Assistance:
    """`lead` holds the first arm's votes with their reference. Cases `left_out` of model comparisons stay out."""
    panel = lead.panel
    earlier = panel.votes.find(panel.assisted)
    paired = (earlier != NONE) & ~left_out[panel.assisted.case]
    again, earlier = panel.assisted[paired], earlier[paired]

    def change(which: Array | slice) -> Change:
        return _change(lead[earlier[which]], panel.votes.seconds[earlier[which]], again[which])

    groups = {name: change(members[again.reader]) for name, members in panel.groups.items()}
    readers = {panel.readers[reader].name: change(again.span(reader)) for reader in panel.detailed}
    return Assistance(change(slice(None)), groups, readers)


def _change(alone: Marked, seconds: Array, again: Votes) -> Change:
    first, second = alone.with_reference(), replace(alone, answer=again.answer).with_reference()
    both, timed = first.classified & second.classified, (seconds > 0) & (again.seconds > 0)
    before, after = (float(np.median(each[timed])) if timed.any() else None for each in (seconds, again.seconds))
    return Change(
        reads=len(again),
        changed=int((alone.answer != again.answer).sum()),
        differences=differences(second, first),
        classified_both_times=differences(second[both], first[both]),
        time_ratio=_time_ratio(alone.reads[timed], again.seconds[timed] / seconds[timed]),
        median_seconds=before,
        median_seconds_assisted=after,
    )


def _time_ratio(reads: Reads, ratios: Array) -> Statistic:
    if not len(reads):
        return undefined("no case was timed in both arms")
    mean = reads.mean(np.log(ratios))
    if mean.units < 2:
        return undefined(ONE_CASE, reads.cases)
    test = mean.test()
    return Statistic(math.exp(test.estimate), reads.cases, math.exp(test.low), math.exp(min(test.high, 700)))
