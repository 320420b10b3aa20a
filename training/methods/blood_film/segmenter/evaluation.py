"""The segmenter's metrics, table and charts, as the paper has them, from the records of held-out fields."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coverslip.stats.estimates import over_cases, pooled_ratio
from training.methods.blood_film.segmenter import froc
from training.methods.blood_film.segmenter.scoring import DICE_THRESHOLDS, FieldRecord
from training.methods.confusion import detection
from training.methods.data import Dataset
from training.methods.results import Chart, Evaluation, Metric, Series, Table

NONE_OUTLINED = "no parasite is outlined on the held-out fields"
Records = Sequence[Mapping[str, Any]]
RecordsByCase = Mapping[str, Records]


def summarise_fields(records: Sequence[FieldRecord], data: Dataset) -> Evaluation:
    cases = defaultdict[str, list[FieldRecord]](list)
    for record in records:
        cases[record["case"]].append(record)
    chance = max((record["chance"] for record in records), default=0)
    froc_rows = {case: _froc_row(case_records) for case, case_records in cases.items()}
    froc_metric = _froc_metric(froc_rows, chance)
    evaluation = Evaluation([_dice_metric(cases), *_object_metrics(cases), *_patient_metrics(cases), froc_metric])
    if froc_metric.value.estimate is None:
        return evaluation
    evaluation.tables.append(_case_table(cases, data))
    froc_points = _froc_points(np.array(list(froc_rows.values())))
    evaluation.charts.append(_froc_chart(records, froc_points, chance))
    evaluation.charts.append(_threshold_chart(cases))
    if records[0].get("blurs"):
        evaluation.charts.append(_blur_chart(cases, records[0]["blurs"]))
    return evaluation


def _total(records: Records, key: str) -> NDArray[np.float64]:
    return np.sum([record[key] for record in records], axis=0, dtype=float)


def _dice(overlap: Sequence[float] | NDArray[np.float64]) -> float | None:
    """None where nothing is outlined."""
    right, predicted, outlined = overlap
    return 2 * right / (predicted + outlined) if outlined else None


def _dice_metric(cases: RecordsByCase) -> Metric:
    overlaps = {case: _total(records, "overlap").tolist() for case, records in cases.items()}
    dice, *_, counts = detection(overlaps, unmarked=NONE_OUTLINED)
    return Metric("dice", "Dice", dice, f"The model's parasites and yours overlap by {dice.estimate or 0:.0%}", counts)


def _object_metrics(cases: RecordsByCase) -> list[Metric]:
    found_ratios: dict[str, Any] = {}
    false_ratios: dict[str, Any] = {}
    total_found = 0.0
    total_objects = 0.0
    for case, records in cases.items():
        found, false = _total(records, "hits")
        objects = float(_total(records, "objects"))
        found_ratios[case] = (found, objects)
        false_ratios[case] = (false, _total(records, "images"))
        total_found += found
        total_objects += objects
    share_found = pooled_ratio(found_ratios, undefined=NONE_OUTLINED)
    false_rate = pooled_ratio(false_ratios, undefined="nothing is reviewed")
    return [
        Metric("found", "Share found", share_found, f"It found {total_found:,.0f} of {total_objects:,.0f} parasites"),
        Metric("false_per_image", "False objects a field", false_rate, "What it found where there is no parasite"),
    ]


def _patient_metrics(cases: RecordsByCase) -> list[Metric]:
    """The metrics that are means over patients."""
    dice = pooled_ratio(_median_dice_by_case(cases, "overlap"), undefined=NONE_OUTLINED)
    otsu = pooled_ratio(_median_dice_by_case(cases, "otsu"), undefined=NONE_OUTLINED)
    accuracies = {case: _balanced_pixel_accuracy(records) for case, records in cases.items()}
    accuracy = pooled_ratio(accuracies, undefined=NONE_OUTLINED)
    return [
        Metric("dice_by_patient", "Dice by patient", dice, "Each patient's median field, averaged over patients"),
        Metric(
            "otsu_dice_by_patient", "Otsu's Dice by patient", otsu, "The same for plain thresholding, as a baseline"
        ),
        Metric("pixel_accuracy", "Pixel accuracy", accuracy, "On as many parasite pixels as others, by majority vote"),
    ]


def _median_dice_by_case(cases: RecordsByCase, key: str, index: int | None = None) -> dict[str, tuple[float, float]]:
    """For each case, the median Dice of its fields with parasites and a weight: 1, or 0 if it has no such field.

    `index` picks one overlap where the records hold a list of them under `key`.
    """
    medians: dict[str, tuple[float, float]] = {}
    for case, records in cases.items():
        values = []
        for record in records:
            dice = _dice(record[key] if index is None else record[key][index])
            if dice is not None:
                values.append(dice)
        medians[case] = (float(np.median(values)), 1) if values else (0, 0)
    return medians


def _mean_dice_by_patient(cases: RecordsByCase, key: str, index: int | None = None) -> float:
    medians = _median_dice_by_case(cases, key, index)
    total, count = np.sum(list(medians.values()), axis=0)
    return float(total / count)


def _balanced_pixel_accuracy(records: Records) -> tuple[float, float]:
    """The mean of sensitivity and specificity, and a weight: 1, or 0 if either is undefined."""
    right, predicted, _ = _total(records, "votes")
    parasite_pixels, background_pixels = _total(records, "pixels")
    if not parasite_pixels or not background_pixels:
        return 0, 0
    sensitivity = right / parasite_pixels
    false_positive_rate = (predicted - right) / background_pixels
    return (sensitivity + 1 - false_positive_rate) / 2, 1


def _froc_row(records: Records) -> list[Any]:
    """The numbers of objects and of images, and then those found and false at each threshold."""
    return [_total(records, "objects"), _total(records, "images"), *_total(records, "swept_hits").ravel()]


def _froc_points(rows: NDArray[np.float64]) -> list[list[float]]:
    """The false objects per image and the share found at each threshold, from the `_froc_row` of some cases."""
    objects, images, *hits = rows.sum(axis=0)
    if not objects or not images:
        return []
    found, false = np.reshape(hits, (-1, 2)).T
    return np.column_stack([false / images, found / objects]).tolist()


def _froc_metric(rows_by_case: Mapping[str, list[Any]], chance: float) -> Metric:
    def froc_area(rows: NDArray[np.float64]) -> float | None:
        points = _froc_points(rows)
        return froc.area_above_guessing(points, chance) if points else None

    area = over_cases(rows_by_case, froc_area, undefined=NONE_OUTLINED)
    sentence = (
        f"Over all thresholds it lies {area.estimate or 0:.2f} above guessing; {froc.MAX_FALSE_PER_IMAGE} is the most"
    )
    return Metric("froc_area", "FROC area", area, sentence)


def _case_table(cases: RecordsByCase, data: Dataset) -> Table:
    """A row for each case, in the order in which the cases first appear in the dataset."""
    dataset_cases = [example.case for example in (*data.train, *data.validation)]
    rows = []
    for case in dict.fromkeys([*dataset_cases, *cases]):
        if case not in cases:
            continue
        records = cases[case]
        model_cells = _score_cells(records, "overlap", "hits")
        otsu_cells = _score_cells(records, "otsu", "otsu_hits")
        rows.append([case, str(len(records)), f"{_total(records, 'objects'):,.0f}", *model_cells, *otsu_cells])
    header = ["Case", "Fields", "Parasites", "Dice", "Found", "False", "Otsu: Dice", "Otsu: found", "Otsu: false"]
    note = "Dice is pooled over the pixels of each case's held-out fields."
    return Table("Case by case", note, header, rows, by_case=True)


def _score_cells(records: Records, overlap_key: str, hits_key: str) -> list[str]:
    dice = _dice(_total(records, overlap_key))
    found, false = _total(records, hits_key)
    return ["undefined" if dice is None else f"{dice:.2f}", f"{found:,.0f}", f"{false:,.0f}"]


def _operating_point(records: Records, hits_key: str) -> list[float]:
    """The false objects per image, and the share found."""
    found, false = _total(records, hits_key)
    return [float(false / _total(records, "images")), float(found / _total(records, "objects"))]


def _froc_chart(records: Records, points: list[list[float]], chance: float) -> Chart:
    model_point = _operating_point(records, "hits")
    otsu_point = _operating_point(records, "otsu_hits")
    x_max = froc.MAX_FALSE_PER_IMAGE
    for rate, _ in (model_point, otsu_point):
        if rate <= 10 * froc.MAX_FALSE_PER_IMAGE:
            x_max = max(x_max, 1.1 * rate)
    rates = np.linspace(0, x_max, 30)
    series = [
        Series("Model, by threshold", np.column_stack(froc.monotone_curve(points)).tolist()),
        Series("Guessing", np.column_stack([rates, froc.guessing_curve(rates, chance)]).tolist(), "dashed"),
    ]
    for name, point in (("Model as set", model_point), ("Otsu", otsu_point)):
        title = name if point[0] <= x_max else f"{name} (off the chart)"
        series.append(Series(title, [point], "points"))
    otsu_rate, otsu_share = otsu_point
    note = (
        f"A hit overlaps a parasite by a Dice of {froc.HIT_DICE} or more. "
        f"Otsu finds {otsu_share:.0%} with {otsu_rate:.1f} false objects a field."
    )
    return Chart("FROC", note, "false objects a field", "share of parasites found", series, (0, x_max))


def _threshold_chart(cases: RecordsByCase) -> Chart:
    points = []
    for index, threshold in enumerate(DICE_THRESHOLDS):
        points.append((threshold, _mean_dice_by_patient(cases, "by_threshold", index)))
    otsu = _mean_dice_by_patient(cases, "otsu")
    series = [Series("Model", points), Series("Otsu", [(0, otsu), (1, otsu)], "dashed")]
    note = "Only to see how much the threshold matters: choosing one from this curve would flatter the model."
    return Chart("Dice against threshold", note, "threshold", "Dice by patient", series, (0, 1))


def _blur_chart(cases: RecordsByCase, blurs: Sequence[tuple[str, float]]) -> Chart:
    curves = defaultdict[str, list[tuple[float, float]]](list)
    for index, (name, blur) in enumerate(blurs):
        curves[name].append((blur, _mean_dice_by_patient(cases, "by_blur", index)))
    series = [Series(name, points) for name, points in curves.items()]
    note = "The paper's forest blurs the picture, and is regrown from fewer pixels. Ours blurs its answers."
    return Chart("Dice against blur", note, "sigma, where a red cell is 124 pixels wide", "Dice by patient", series)
