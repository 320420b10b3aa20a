"""The second arm against the first: whether seeing the model's findings made readers more accurate or faster."""

import math
from dataclasses import dataclass, replace

import numpy as np

from coverslip.stats.accuracy import JudgedReads
from coverslip.stats.comparison import Difference, paired_differences
from coverslip.stats.intervals import ONE_CASE, Array, Statistic, undefined
from coverslip.stats.panel import MISSING, VoteArrays
from coverslip.stats.readers import Reads

MAX_EXPONENT = 700
"""`math.exp` overflows a little above it."""


@dataclass(frozen=True)
class Change:
    """With help minus without, on the cases read in both arms."""

    reads: int
    readers: int
    changed: int
    differences: dict[str, Difference]
    """A vote of "not classifiable" is an error here, so that help which settles a case counts."""
    classified_both_times: dict[str, Difference]
    time_ratio: Statistic
    """The geometric mean of time with help over time without. One long pause barely moves it."""
    timed_readers: int
    timed_units: int
    median_seconds: float | None
    median_seconds_assisted: float | None


@dataclass(frozen=True)
class Assistance:
    """The effect of the model's help on all readers, on each group and on each reader."""

    overall: Change
    groups: dict[str, Change]
    readers: dict[str, Change]


def compare_arms(first_arm: JudgedReads, left_out: Array) -> Assistance:
    """The second arm against the `first_arm`, without the cases that are `left_out` of model comparisons."""
    panel = first_arm.panel
    first_index = panel.votes.find(panel.assisted)
    paired = (first_index != MISSING) & ~left_out[panel.assisted.case]
    assisted = panel.assisted[paired]
    unassisted = first_arm[first_index[paired]]
    unassisted_seconds = panel.votes.seconds[first_index[paired]]

    def change(which: Array | slice) -> Change:
        return _change(unassisted[which], unassisted_seconds[which], assisted[which])

    return Assistance(
        overall=change(slice(None)),
        groups={name: change(members[assisted.reader]) for name, members in panel.groups.items()},
        readers={panel.readers[reader].name: change(assisted.span(reader)) for reader in panel.detailed_readers},
    )


def _change(unassisted: JudgedReads, unassisted_seconds: Array, assisted: VoteArrays) -> Change:
    first = unassisted.with_reference()
    second = replace(unassisted, answer=assisted.answer).with_reference()
    classified = first.classified & second.classified
    timed = (unassisted_seconds > 0) & (assisted.seconds > 0)
    seconds_before = unassisted_seconds[timed]
    seconds_after = assisted.seconds[timed]
    return Change(
        reads=len(assisted),
        readers=unassisted.reads.readers,
        changed=int((unassisted.answer != assisted.answer).sum()),
        differences=paired_differences(second, first),
        classified_both_times=paired_differences(second[classified], first[classified]),
        time_ratio=_time_ratio(unassisted.reads[timed], seconds_after / seconds_before),
        timed_readers=unassisted.reads[timed].readers,
        timed_units=unassisted.reads[timed].units,
        median_seconds=float(np.median(seconds_before)) if timed.any() else None,
        median_seconds_assisted=float(np.median(seconds_after)) if timed.any() else None,
    )


def _time_ratio(reads: Reads, ratios: Array) -> Statistic:
    if not len(reads):
        return undefined("no case was timed in both arms")
    mean = reads.mean(np.log(ratios))
    if mean.units < 2:
        return undefined(ONE_CASE, reads.cases)
    test = mean.test()
    high = math.exp(min(test.high, MAX_EXPONENT))
    return Statistic(math.exp(test.estimate), reads.cases, math.exp(test.low), high)
