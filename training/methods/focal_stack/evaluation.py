"""The counter's metrics, tables, chart and pictures, for a round or a cross-validation."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from coverslip.imaging.coordinates import Window
from coverslip.stats.estimates import Estimate, over_cases
from coverslip.wording import counted
from training.methods.confusion import Answer, accuracy_metrics, confusion_table, detection
from training.methods.data import Dataset
from training.methods.focal_stack.predictor import CounterPredictor
from training.methods.focal_stack.regions import sample_evenly
from training.methods.focal_stack.scoring import (
    FOUND,
    LOST_AT_CLASSIFIER,
    LOST_AT_FILTER,
    LOST_AT_SEGMENTATION,
    MERGED,
    SlideScore,
)
from training.methods.focal_stack.shape import LENGTH_POWERS, NAMES
from training.methods.pictures import MISTAKES_OF_A_KIND, MODEL_COLOUR, PICTURE_PX, TRUTH_COLOUR, save_picture
from training.methods.results import Chart, Evaluation, Metric, Mistake, Series, Table

OUTCOME_TITLES = {
    FOUND: "Found",
    LOST_AT_SEGMENTATION: "Lost at segmentation",
    LOST_AT_FILTER: "Lost at the filter",
    LOST_AT_CLASSIFIER: "Lost at the classifier",
    MERGED: "Merged with a neighbour",
}
CELLS_ACROSS_PICTURE = 5
MAX_FIELDS_LISTED = 200
NO_BACKGROUND = "no held-out field has a fully annotated region, a rejected finding or a negative label"


def summarise_scores(scores: Sequence[SlideScore], data: Dataset) -> Evaluation:
    complete = [score for score in scores if score.complete]
    has_background = any(score.has_background for score in scores)
    metrics = [*_detection_metrics(scores, has_background), _count_error_metric(complete)]
    evaluation = Evaluation(metrics, [_outcomes_table(scores, data)])
    answers = _type_answers(scores, data)
    types = {answer.truth for answer in answers} | {answer.said for answer in answers}
    if len(types) > 1:
        evaluation.metrics.extend(accuracy_metrics(answers, "found objects", "_of_types", " of types"))
        evaluation.tables.append(confusion_table(answers, data.targets, "Types", "Of the objects that were found."))
    if complete:
        evaluation.tables.append(_counts_table(complete))
        evaluation.charts.append(_counts_chart(complete))
    if not has_background:
        evaluation.caveats.append(f"False objects could not be counted, so F1 flatters: {NO_BACKGROUND}.")
    return evaluation


def _type_answers(scores: Sequence[SlideScore], data: Dataset) -> list[Answer]:
    """The true and the predicted type of each found target that has both."""
    answers = []
    for score in scores:
        for mark in score.marks:
            if mark.outcome == FOUND and mark.true_type and mark.predicted_type != data.provisional:
                answers.append(Answer(score.case, mark.true_type, mark.predicted_type))
    return answers


def _detection_metrics(scores: Sequence[SlideScore], has_background: bool) -> list[Metric]:
    by_case = defaultdict[str, Any](lambda: np.zeros(3, int))
    for score in scores:
        by_case[score.case] += [score.hits, score.counted, len(score.marks)]
    hits, called, marked = sum(by_case.values(), np.zeros(3, int)).tolist()
    f1, recall, precision, f1_counts = detection(
        {case: counts.tolist() for case, counts in by_case.items()},
        unmarked="no target is marked on the held-out fields",
        uncalled="it counted nothing",
    )
    if not has_background:
        precision = Estimate(None, len(by_case), reason=NO_BACKGROUND)
    objects = counted(marked, "marked object")
    f1_sentence = f"It missed {marked - hits:,} of {objects}, and counted {counted(called - hits, 'false one')}"
    return [
        Metric("f1", "F1, end to end", f1, f1_sentence, f1_counts),
        Metric("recall", "Recall, end to end", recall, f"It found {hits:,} of {objects}"),
        Metric("precision", "Precision", precision, f"{hits:,} of the {called:,} that it counted were right"),
    ]


def _count_error_metric(complete: Sequence[SlideScore]) -> Metric:
    errors_by_case = defaultdict(list)
    for score in complete:
        if score.marks:
            errors_by_case[score.case].append(abs(score.counted - len(score.marks)) / len(score.marks))
    # The bootstrap needs rows of one length.
    width = max(map(len, errors_by_case.values()), default=0)
    for errors in errors_by_case.values():
        errors += [math.nan] * (width - len(errors))
    undefined = "no held-out field with a target is reviewed all over"
    median = over_cases(errors_by_case, lambda table: float(np.nanmedian(table)), undefined=undefined)
    sentence = f"A typical field's count was off by {median.estimate or 0:.1%}"
    return Metric("count_error", "Median count error", median, sentence)


def _outcomes_table(scores: Sequence[SlideScore], data: Dataset) -> Table:
    untyped = data.provisional or "type not agreed"
    outcomes = Counter[tuple[str, str]]()
    false = Counter[str]()
    for score in scores:
        outcomes.update((mark.true_type or untyped, mark.outcome) for mark in score.marks)
        false.update(finding.name for finding in score.false)
    counts_by_class = {}
    for name in [*data.targets, untyped]:
        by_outcome = [outcomes[name, outcome] for outcome in OUTCOME_TITLES]
        counts = [sum(by_outcome), *by_outcome, false[name]]
        if any(counts):
            counts_by_class[name] = counts
    if len(counts_by_class) > 1:
        counts_by_class["All"] = np.sum(list(counts_by_class.values()), axis=0).tolist()
    note = (
        "Segmentation outlines what stands out, the filter drops what is outside the ranges, and the classifier "
        "rejects what looks like an impurity. False objects are counted only where people have had their say."
    )
    header = ["Class", "Marked", *OUTCOME_TITLES.values(), "False objects"]
    rows = [[name, *_count_cells(counts)] for name, counts in counts_by_class.items()]
    return Table("Where marked objects were lost", note, header, rows)


def _count_cells(counts: Sequence[int]) -> list[str]:
    return [f"{count:,}" for count in counts]


def _counts_table(complete: Sequence[SlideScore]) -> Table:
    worst_first = sorted(complete, key=lambda score: score.missed + len(score.false), reverse=True)
    rows = []
    for score in worst_first[:MAX_FIELDS_LISTED]:
        counts = [len(score.marks), score.counted, score.missed, len(score.false)]
        rows.append([score.case, score.name, *_count_cells(counts)])
    note = "Fields that are reviewed all over, those with the most mistakes first."
    return Table("Counts by field", note, ["Case", "Field", "Marked", "Counted", "Missed", "False"], rows, by_case=True)


def _counts_chart(complete: Sequence[SlideScore]) -> Chart:
    points = sorted({(len(score.marks), score.counted) for score in complete})
    highest = max(1, *map(max, points))
    series = [Series("Fields", points, "points"), Series("The same count", [(0, 0), (highest, highest)], "dashed")]
    note = "Fields that are reviewed all over."
    return Chart("Counted against marked", note, "marked", "counted", series, y_range=None)


class _ErrorPlace(NamedTuple):
    slide_id: int
    caption: str
    x: float
    y: float
    colour: tuple[int, int, int]


def draw_mistakes(
    scores: Sequence[SlideScore], data: Dataset, predictor: CounterPredictor, folder: Path
) -> list[Mistake]:
    """Saves a picture of the most confident false findings, and of some missed targets."""
    images = {example.id: example.image for example in data.validation}
    centre = (PICTURE_PX // 2, PICTURE_PX // 2)
    radius = PICTURE_PX // CELLS_ACROSS_PICTURE
    mistakes = []
    for number, place in enumerate(_false_places(scores) + _missed_places(scores)):
        image = images[place.slide_id]
        side = CELLS_ACROSS_PICTURE * predictor.cell_px(image)
        window = Window(place.x - side / 2, place.y - side / 2, PICTURE_PX, PICTURE_PX, side / PICTURE_PX)
        picture = cv2.circle(image.reader.read(window).copy(), centre, radius, place.colour, 2, cv2.LINE_AA)
        file_name = f"counter-{number}.png"
        save_picture(folder / file_name, picture)
        mistakes.append(Mistake(place.slide_id, place.caption, file_name, place.x, place.y))
    return mistakes


def _false_places(scores: Sequence[SlideScore]) -> list[_ErrorPlace]:
    ranked = []
    for score in scores:
        for finding in score.false:
            rank = (-finding.score, score.id, finding.name, finding.x, finding.y)
            caption = f"Counted as {finding.name} on {score.name}"
            ranked.append((rank, _ErrorPlace(score.id, caption, finding.x, finding.y, MODEL_COLOUR)))
    ranked.sort(key=lambda entry: entry[0])
    return [place for _, place in ranked[:MISTAKES_OF_A_KIND]]


def _missed_places(scores: Sequence[SlideScore]) -> list[_ErrorPlace]:
    places = []
    for score in scores:
        for mark in score.marks:
            if mark.outcome != FOUND:
                caption = f"{OUTCOME_TITLES[mark.outcome]} on {score.name}"
                places.append(_ErrorPlace(score.id, caption, mark.x, mark.y, TRUTH_COLOUR))
    return sample_evenly(places, MISTAKES_OF_A_KIND)


def typical_objects_table(card: Mapping[str, Any]) -> Table:
    """The counterpart of the paper's Table 1, in the slides' own pixels."""
    scale = card["sizes"]["scale"]
    types = card["types"]
    values = np.array(list(types.values())).reshape(-1, len(NAMES)) * scale**LENGTH_POWERS
    rows = []
    for name, by_type in zip(NAMES, values.T, strict=True):
        rows.append([name, *map(_format_feature, by_type)])
    note = f"In pixels, for a fungus diameter of {card['sizes']['cell_px']:.0f}."
    limits = card.get("filter")
    if limits:
        note += (
            f" The filter passes diameters from {scale * limits['smallest']:.0f} to {scale * limits['largest']:.0f}, "
            f"shapes up to {limits['longest']:.1f} times as long as wide, and a contrast from {limits['faintest']:.0f} "
            f"grey levels or {limits['faintest_over_noise']:.0f} times the noise."
        )
    return Table("A typical object of each type", note, ["Feature", *types], rows)


def _format_feature(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
