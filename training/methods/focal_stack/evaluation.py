"""What a round or a cross-validation shows of a counter."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from coverslip.imaging.coordinates import Window
from coverslip.stats.estimates import Estimate, over_cases
from coverslip.wording import counted
from training.methods.confusion import Answer, accuracy_metrics, confusion_table, detection
from training.methods.data import Dataset, SlideImage
from training.methods.focal_stack.labels import evenly
from training.methods.focal_stack.scoring import CLASSIFIER, FILTER, FOUND, MERGED, SEGMENTATION, Score
from training.methods.focal_stack.shape import NAMES, POWERS
from training.methods.pictures import MISTAKES_OF_A_KIND, MODEL_COLOUR, PICTURE_PX, TRUTH_COLOUR, save_picture
from training.methods.results import Chart, Evaluation, Metric, Mistake, Series, Table

FATES = {
    FOUND: "Found",
    SEGMENTATION: "Lost at segmentation",
    FILTER: "Lost at the filter",
    CLASSIFIER: "Lost at the classifier",
    MERGED: "Merged with a neighbour",
}
CELLS_ACROSS = 5
MOST_FIELDS_LISTED = 200
NO_BACKGROUND = "no held-out field has a reviewed region, a rejected finding or a negative label"


def summarise(scores: Sequence[Score], data: Dataset) -> Evaluation:
    complete = [each for each in scores if each.complete]
    answers = [
        Answer(each.case, truth, said)
        for each in scores
        for _, _, truth, fate, said in each.marks
        if fate == FOUND and truth and said != data.provisional
    ]
    evaluation = Evaluation([*_detection(scores), _count_error(complete)], [_fates(scores, data)])
    if len({name for each in answers for name in (each.truth, each.said)}) > 1:
        evaluation.metrics.extend(accuracy_metrics(answers, "found objects", "_of_types", " of types"))
        evaluation.tables.append(confusion_table(answers, data.targets, "Types", "Of the objects that were found."))
    if complete:
        evaluation.tables.append(_counts(complete))
        evaluation.charts.append(_count_chart(complete))
    if not any(each.has_background for each in scores):
        evaluation.caveats.append(f"False objects could not be counted, so F1 flatters: {NO_BACKGROUND}.")
    return evaluation


def _detection(scores: Sequence[Score]) -> list[Metric]:
    cases = defaultdict[str, Any](lambda: np.zeros(3, int))
    for each in scores:
        cases[each.case] += [each.hits, each.hits + len(each.false), len(each.marks)]
    hits, called, marked = sum(cases.values(), np.zeros(3, int)).tolist()
    f1, recall, precision, f1_counts = detection(
        {case: row.tolist() for case, row in cases.items()},
        unmarked="no target is marked on the held-out fields",
        uncalled="it counted nothing",
    )
    if not any(each.has_background for each in scores):
        precision = Estimate(None, len(cases), reason=NO_BACKGROUND)
    false = counted(called - hits, "false one")
    overall = f"It missed {marked - hits:,} of {counted(marked, 'marked object')}, and counted {false}"
    return [
        Metric("f1", "F1, end to end", f1, overall, f1_counts),
        Metric("recall", "Recall, end to end", recall, f"It found {hits:,} of {counted(marked, 'marked object')}"),
        Metric("precision", "Precision", precision, f"{hits:,} of the {called:,} that it counted were right"),
    ]


def _count_error(complete: Sequence[Score]) -> Metric:
    errors = defaultdict(list)
    for each in (each for each in complete if each.marks):
        errors[each.case].append(abs(each.hits + len(each.false) - len(each.marks)) / len(each.marks))
    most = max(map(len, errors.values()), default=0)
    rows = {case: own + [math.nan] * (most - len(own)) for case, own in errors.items()}
    undefined = "no held-out field with a target is reviewed all over"
    value = over_cases(rows, lambda table: float(np.nanmedian(table)), undefined=undefined)
    return Metric(
        "count_error", "Median count error", value, f"A typical field's count was off by {value.estimate or 0:.1%}"
    )


def _fates(scores: Sequence[Score], data: Dataset) -> Table:
    untyped = data.provisional or "type not agreed"
    tally = Counter((truth or untyped, fate) for each in scores for _, _, truth, fate, _ in each.marks)
    false = Counter(name for each in scores for _, _, name, _ in each.false)
    rows = {
        name: [sum(own := [tally[name, fate] for fate in FATES]), *own, false[name]]
        for name in dict.fromkeys([*data.targets, untyped])
    }
    rows = {name: row for name, row in rows.items() if any(row)}
    rows |= {"All": np.sum([*rows.values()], axis=0).tolist()} if len(rows) > 1 else {}
    note = (
        "Segmentation outlines what stands out, the filter drops what is outside the ranges, and the classifier "
        "rejects what looks like an impurity. False objects are counted only where people have had their say."
    )
    cells = [[name, *(f"{count:,}" for count in row)] for name, row in rows.items()]
    return Table("Where marked objects were lost", note, ["Class", "Marked", *FATES.values(), "False objects"], cells)


def _counts(complete: Sequence[Score]) -> Table:
    worst = sorted(complete, key=lambda each: each.hits - len(each.marks) - len(each.false))[:MOST_FIELDS_LISTED]
    rows = [
        [each.case, each.name, *(f"{count:,}" for count in (marked, each.hits + false, marked - each.hits, false))]
        for each in worst
        for marked, false in [(len(each.marks), len(each.false))]
    ]
    note = "Fields that are reviewed all over, those with the most mistakes first."
    return Table("Counts by field", note, ["Case", "Field", "Marked", "Counted", "Missed", "False"], rows, by_case=True)


def _count_chart(complete: Sequence[Score]) -> Chart:
    points = sorted({(len(each.marks), each.hits + len(each.false)) for each in complete})
    most = max(1, *(max(point) for point in points))
    series = [Series("Fields", points, "points"), Series("The same count", [(0, 0), (most, most)], "dashed")]
    return Chart(
        "Counted against marked", "Fields that are reviewed all over.", "marked", "counted", series, y_range=None
    )


def mistakes(
    scores: Sequence[Score], data: Dataset, cell_px: Callable[[SlideImage], float], folder: Path
) -> list[Mistake]:
    images = {example.id: example.image for example in data.validation}
    false = sorted(
        (
            (-sure, each.id, f"Counted as {name} on {each.name}", x, y)
            for each in scores
            for x, y, name, sure in each.false
        )
    )
    missed = [
        (0.0, each.id, f"{FATES[fate]} on {each.name}", x, y)
        for each in scores
        for x, y, _, fate, _ in each.marks
        if fate != FOUND
    ]
    false, shown = false[:MISTAKES_OF_A_KIND], []
    for number, (_, pk, caption, x, y) in enumerate(false + evenly(missed, MISTAKES_OF_A_KIND)):
        colour = MODEL_COLOUR if number < len(false) else TRUTH_COLOUR
        side, name = CELLS_ACROSS * cell_px(images[pk]), f"counter-{number}.png"
        pixels = images[pk].reader.read(Window(x - side / 2, y - side / 2, PICTURE_PX, PICTURE_PX, side / PICTURE_PX))
        ringed = cv2.circle(pixels.copy(), (PICTURE_PX // 2,) * 2, PICTURE_PX // CELLS_ACROSS, colour, 2, cv2.LINE_AA)
        save_picture(folder / name, ringed)
        shown.append(Mistake(pk, caption, name, x, y))
    return shown


def what_it_learnt(card: dict[str, Any]) -> Table:
    """The counterpart of the paper's Table 1, in the slides' own pixels."""
    scale, types = card["sizes"]["scale"], card["types"]
    values = np.array([*types.values()]).reshape(-1, len(NAMES)) * scale**POWERS
    rows = [
        [name, *(f"{each:,.0f}" if each >= 10 else f"{each:.2g}" for each in own)]
        for name, own in zip(NAMES, values.T, strict=True)
    ]
    note = f"In pixels, for a fungus diameter of {card['sizes']['cell_px']:.0f}."
    if limits := card.get("filter"):
        note += (
            f" The filter passes diameters from {scale * limits['smallest']:.0f} to {scale * limits['largest']:.0f}, "
            f"shapes up to {limits['longest']:.1f} times as long as wide, and a contrast from {limits['faintest']:.0f} "
            f"grey levels or {limits['faintest_over_noise']:.0f} times the noise."
        )
    return Table("A typical object of each type", note, ["Feature", *types], rows)
