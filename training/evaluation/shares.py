"""Shares of slides or cases, with intervals that take the cases as the independent units, as reader studies do."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL, Estimate, pooled_ratio
from coverslip.stats.readers import Reads
from training.methods.cases import case_numbers


def sums_by_case(values: Sequence[tuple[str, float]]) -> dict[str, tuple[float, float]]:
    """The sum and the number of each case's values."""
    by_case = defaultdict(list)
    for case, value in values:
        by_case[case].append(value)
    return {case: (sum(own), len(own)) for case, own in by_case.items()}


def as_reads(cases: Sequence[str]) -> Reads:
    """One read by the model for each slide or case, from the case of each."""
    patients = case_numbers(cases) if len(set(cases)) < len(cases) else None
    return Reads(np.zeros(len(cases), np.intp), np.arange(len(cases)), patients)


def share_over_cases(hits: Sequence[tuple[str, bool]], *, undefined: str) -> Estimate:
    """From pairs of a case and an outcome, with Wilson's interval.

    Where cases repeat, it is at their effective number, which takes enough cases to estimate.
    """
    reads = as_reads([case for case, _ in hits])
    if not hits or (reads.patient is not None and reads.units < MIN_CASES_FOR_INTERVAL):
        return pooled_ratio(sums_by_case(hits), undefined=undefined)
    share = reads.rate(np.array([hit for _, hit in hits]), otherwise=undefined)
    return Estimate(share.estimate, reads.units, share.low, share.high)
