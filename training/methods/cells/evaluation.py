"""The metrics, tables and chart of a round or a cross-validation."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from coverslip.stats.estimates import Estimate, never_certain, over_cases, pooled_ratio
from coverslip.wording import counted
from training.methods.arrays import Values
from training.methods.cells.scoring import SlideScore
from training.methods.confusion import detection
from training.methods.results import Chart, Evaluation, Metric, Series, Table

GATE_METRIC = "mean_f1"
NO_MARKS = "no object is marked on the held-out slides"
NO_BACKGROUND = "no view of a held-out slide is marked as fully annotated"
UNMARKED = -1  # the last row of a confusion matrix, and its last column
SPLIT = -2


def mean_f1(counts: Values) -> float | None:
    """The mean F1 of the types that are marked. A row has each type's hits, then its findings, then its marks."""
    hits, called, marked = counts.sum(axis=0).reshape(3, -1)
    occurs = marked > 0
    return float(np.mean(2 * hits[occurs] / (called + marked)[occurs])) if occurs.any() else None


def summarise(scores: Sequence[SlideScore], names: Sequence[str]) -> Evaluation:
    by_case = defaultdict[str, Values](lambda: np.zeros((len(names) + 2, len(names) + 1), int))
    for score in scores:
        by_case[score.case] += score.confusion
    has_background = any(score.has_background for score in scores)
    mean, *of_types = _type_metrics(by_case, names)
    metrics = [mean, *_detection_metrics(by_case, has_background), *of_types, _count_error(scores)]
    if any(score.panoptic[1] for score in scores):
        metrics.append(_panoptic_quality(scores))
    evaluation = Evaluation(metrics, [_confusion_table(np.sum(list(by_case.values()), axis=0), names)])
    if has_background:
        evaluation.charts.append(_counts_chart(scores))
    else:
        evaluation.caveats.append(f"False findings could not be counted, so F1 flatters: {NO_BACKGROUND}.")
    return evaluation


def _type_counts(confusion: Values) -> Values:
    """(hits, findings, marks) by type. What is found on a mark whose type is disputed counts for no type."""
    typed = np.delete(confusion, SPLIT, axis=0)
    return np.stack([typed.diagonal()[:-1], typed.sum(axis=0)[:-1], typed.sum(axis=1)[:-1]])


def _type_metrics(by_case: dict[str, Values], names: Sequence[str]) -> list[Metric]:
    """The mean F1 of the types and, if there are several, the F1 of each."""
    tables = {case: _type_counts(confusion) for case, confusion in by_case.items()}
    counts = {case: table.ravel().tolist() for case, table in tables.items()}
    mean = never_certain(over_cases(counts, mean_f1, undefined=NO_MARKS), len(counts))
    totals = np.sum(list(tables.values()), axis=0)
    hits, _, marked = totals.sum(axis=1).tolist()
    sentence = f"It found and rightly named {hits:,} of {counted(marked, 'marked object')}"
    metrics = [Metric(GATE_METRIC, "Mean F1 of the types", mean, sentence, counts)]
    for index, name in enumerate(names if len(names) > 1 else ()):
        of_type = {case: table[:, index].tolist() for case, table in tables.items()}
        f1 = detection(of_type, unmarked=f"no {name} is marked on the held-out slides").dice
        hits, called, marked = totals[:, index].tolist()
        sentence = f"It found {hits:,} of {marked:,} marked as {name}, and gave that name to {called - hits:,} more"
        metrics.append(Metric(f"f1_{name}", f"F1, {name}", f1, sentence))
    return metrics


def _detection_metrics(by_case: dict[str, Values], has_background: bool) -> list[Metric]:
    counts = {}
    for case, confusion in by_case.items():
        counts[case] = [int(part.sum()) for part in (confusion[:-1, :-1], confusion[:, :-1], confusion[:-1])]
    hits, called, marked = np.sum(list(counts.values()), axis=0).tolist()
    f1, recall, precision, _ = detection(counts, unmarked=NO_MARKS, uncalled="it found nothing")
    if not has_background:
        precision = Estimate(None, len(counts), reason=NO_BACKGROUND)
    objects = counted(marked, "marked object")
    f1_sentence = f"It missed {marked - hits:,} of {objects}, and counted {counted(called - hits, 'false one')}"
    return [
        Metric("f1", "Detection F1", f1, f1_sentence),
        Metric("recall", "Recall", recall, f"It found {hits:,} of {objects}, of whatever type"),
        Metric("precision", "Precision", precision, f"{hits:,} of the {called:,} that it counted were marked"),
    ]


def _count_error(scores: Sequence[SlideScore]) -> Metric:
    by_case = defaultdict[str, Values](lambda: np.zeros(2))
    for score in scores:
        if score.counts:
            marked, found = score.counts
            by_case[score.case] += [abs(found - marked), marked]
    undefined = "no fully annotated view of a held-out slide has a marked object"
    error = over_cases(by_case, _ratio_of_sums, undefined=undefined)
    return Metric("count_error", "Count error", error, f"A slide's count was off by {error.estimate or 0:.1%}")


def _ratio_of_sums(table: Values) -> float | None:
    numerator, denominator = table.sum(axis=0)
    return float(numerator / denominator) if denominator else None


def _panoptic_quality(scores: Sequence[SlideScore]) -> Metric:
    by_case: dict[str, tuple[float, float]] = {}
    for score in scores:
        overlap, outlines = score.panoptic
        if outlines:
            overlap_before, outlines_before = by_case.get(score.case, (0, 0))
            by_case[score.case] = (overlap_before + overlap, outlines_before + outlines)
    quality = pooled_ratio(by_case, undefined="no object is outlined on the held-out slides")
    sentence = f"Its outlines and yours agree by {quality.estimate or 0:.0%}, counting missed and false ones as 0"
    return Metric("panoptic_quality", "Panoptic quality", quality, sentence)


def _confusion_table(confusion: Values, names: Sequence[str]) -> Table:
    rows = []
    for title, counts in zip([*names, "Class not agreed", "Not marked"], confusion.tolist(), strict=True):
        if any(counts):
            rows.append([title, *(f"{count:,}" for count in counts)])
    if confusion[UNMARKED].any():
        rows[-1][UNMARKED] = ""
    note = "Each mark is paired with at most one finding. Findings without a mark count only in annotated areas."
    header = ["Marked as", *(f"Taken for {name}" for name in names), "Missed"]
    return Table("What was taken for what", note, header, rows)


def _counts_chart(scores: Sequence[SlideScore]) -> Chart:
    points = sorted({tuple(score.counts) for score in scores if score.counts})
    highest = max(1, *map(max, points))
    series = [Series("Slides", points, "points"), Series("The same count", [(0, 0), (highest, highest)], "dashed")]
    note = "In the fully annotated views of each slide."
    return Chart("Counted against marked", note, "marked", "counted", series, y_range=None)
