"""What a report says of the second arm: what the model's help changed, and who stayed to read with it."""

from collections.abc import Iterator

import numpy as np

from coverslip.reports.formatting import join_with_and
from coverslip.stats.analysis import Results
from coverslip.stats.assistance import Change
from coverslip.stats.comparison import MIN_UNITS_FOR_CLAIM
from coverslip.stats.estimates import TINY
from coverslip.stats.intervals import Array, Statistic
from coverslip.stats.panel import MISSING, Panel
from coverslip.wording import counted, listed
from studies.reports.headline import format_both_sides
from studies.reports.terms import MAX_NAMES


def assistance_sentence(results: Results) -> str:
    """What the model's help changed. It is empty for a study without a second arm."""
    if not results.assistance:
        return ""
    change = results.assistance.overall
    clauses = [*_accuracy_clauses(results, change), *_time_clauses(change)]
    if not clauses:
        return "The effect of the model’s help is undefined, because too few cases were read in both arms."
    effect = join_with_and(clauses)
    voters = results.panel.voters
    if change.readers == 1:
        who = "Only one reader" if voters == 1 else f"Only 1 of {voters:,} readers"
        return f"{who} read again with the model’s help, which is too few to show its effect. For that one, {effect}."
    if change.readers < voters:
        return f"Only {change.readers:,} of {voters:,} readers read again with the model’s help. For them, {effect}."
    return f"With the model’s help, readers’ {effect}."


def _accuracy_clauses(results: Results, change: Change) -> Iterator[str]:
    gap = results.ratings.assisted if results.ratings else change.differences["accuracy"]
    if not gap or gap.difference.estimate is None:
        return
    title = "area under the ROC curve" if results.ratings else "accuracy"
    after, before = format_both_sides("auc" if results.ratings else "accuracy", gap)
    course = f"stayed at {after}" if after == before else f"went from {before} to {after}"
    clause = f"{title} on {counted(gap.difference.n, 'case')} {course}"
    if results.independent != results.lead and not results.ratings:
        clause += " by the other experts’ answers"
    if gap.readers < change.readers:
        clause += f" in the {counted(gap.readers, 'reader')} who could be judged"
    if gap.readers < 2 or after == before:
        yield clause
    else:
        yield f"{clause} ({_significance(gap.difference, gap.units, 0, above='gain', below='loss')})"


def _time_clauses(change: Change) -> Iterator[str]:
    ratio = change.time_ratio
    if ratio.estimate is None:
        return
    share = f"{abs(ratio.estimate - 1):.0%}"
    if share == "0%":
        yield "time for a case stayed the same"
        return
    clause = f"time for a case {'rose' if ratio.estimate > 1 else 'fell'} by {share}"
    if change.timed_readers < 2:
        yield clause
    else:
        yield f"{clause} ({_significance(ratio, change.timed_units, 1, above='rise', below='saving')})"


def _significance(statistic: Statistic, units: int, no_effect: float, *, above: str, below: str) -> str:
    """Words for whether the interval lies above the value of no effect, below it, or around it."""
    low = statistic.low or 0
    high = statistic.high or 0
    if units < MIN_UNITS_FOR_CLAIM or high - low < TINY or low <= no_effect <= high:
        return "which may be chance"
    return f"a clear {above if low > no_effect else below}"


def dropout_cautions(results: Results) -> Iterator[str]:
    if not results.assistance:
        return
    panel = results.panel
    repeated = _repeated_votes(panel)
    dropouts = []
    for reader, first, second in zip(panel.readers, panel.vote_counts.tolist(), repeated.tolist(), strict=True):
        if second < first:
            dropouts.append(f"{reader.name} ({second:,} of {counted(first, 'case')})")
    if dropouts:
        yield (
            f"Not everybody finished the second arm: {listed(dropouts, MAX_NAMES)}. "
            "Those who stopped may have fared otherwise with the model’s help."
        )


def _repeated_votes(panel: Panel) -> Array:
    """For each reader, on how many cases she voted in both arms."""
    in_both = panel.votes.find(panel.assisted) != MISSING
    return np.bincount(panel.assisted.reader[in_both], minlength=len(panel.readers))


def second_arm_methods(results: Results) -> Iterator[str]:
    if not results.assistance:
        return
    change = results.assistance.overall
    voters = results.panel.voters
    if not change.reads:
        yield "A second arm showed the model’s findings, but no case could be compared between the arms."
        return
    who = "the same readers" if change.readers == voters > 1 else f"{change.readers:,} of {counted(voters, 'reader')}"
    effects = "readers and cases as random effects" if change.readers > 1 else "only cases as a random effect"
    measures = ["the area under the ROC curve" if results.ratings else "accuracy (with “not classifiable” as an error)"]
    if change.time_ratio.estimate is not None:
        measures.append("the logarithm of reading time")
    yield (
        f"In a second arm, {who} saw the model’s findings. The arms were compared on the "
        f"{counted(change.reads, 'vote')} given in both, with {effects}, in {join_with_and(measures)}."
    )
    if results.independent != results.lead and not results.ratings:
        yield "Both arms were scored against the other experts’ consensus, without adjudications."
