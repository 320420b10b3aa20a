"""The paper's figures and charts on segmentation, from the records of held-out fields."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coverslip.stats.estimates import over_cases, pooled_ratio
from training.methods.blood_film import froc
from training.methods.blood_film.scoring import DICE_THRESHOLDS, Record
from training.methods.confusion import detection
from training.methods.results import Chart, Evaluation, Metric, Series, Table

NONE_OUTLINED = "no parasite is outlined on the held-out fields"
FEATURES_SHOWN = 12
Cases = Mapping[str, Sequence[Record]]


def _sum(fields: Sequence[Record], name: str) -> NDArray[np.float64]:
    return np.sum([each[name] for each in fields], axis=0, dtype=float)


def _dice(overlap: Sequence[float] | NDArray[np.float64]) -> float | None:
    return 2 * overlap[0] / (overlap[1] + overlap[2]) if overlap[2] else None


def _median_dice(overlaps: Sequence[Sequence[float]]) -> float | None:
    """Of one patient's fields that have parasites."""
    values = [value for value in map(_dice, overlaps) if value is not None]
    return float(np.median(values)) if values else None


def _by_patient(cases: Cases, name: str, index: int | None = None) -> dict[str, tuple[float, float]]:
    medians = {
        case: _median_dice([each[name] if index is None else each[name][index] for each in fields])
        for case, fields in cases.items()
    }
    return {case: (median or 0.0, median is not None) for case, median in medians.items()}


def _mean_dice(cases: Cases, name: str, index: int | None = None) -> float:
    total, count = np.sum(list(_by_patient(cases, name, index).values()), axis=0)
    return float(total / count)


def _balanced(fields: Sequence[Record], name: str) -> tuple[float, float]:
    (right, called, _), (front, back) = _sum(fields, name), _sum(fields, "pixels")
    return ((right / front + 1 - (called - right) / back) / 2, 1) if front and back else (0, 0)


def _froc_points(table: NDArray[np.float64]) -> list[list[float]]:
    """A row has objects, images, and then the found and the false at each threshold."""
    objects, images, *hits = table.sum(axis=0)
    return (np.reshape(hits, (-1, 2))[:, ::-1] / (images, objects)).tolist() if objects and images else []


def finder_report(fields: Sequence[Record]) -> Evaluation:
    cases = defaultdict[str, list[Record]](list)
    for each in fields:
        cases[each["case"]].append(each)
    chance = max((each["chance"] for each in fields), default=0)
    sweeps = {
        case: [_sum(own, "objects"), _sum(own, "images"), *_sum(own, "swept_hits").ravel()]
        for case, own in cases.items()
    }

    def area(table: NDArray[np.float64]) -> float | None:
        return froc.area_above_guessing(points, chance) if (points := _froc_points(table)) else None

    froc_area = over_cases(sweeps, area, undefined=NONE_OUTLINED)
    above = f"Over all thresholds it lies {froc_area.estimate or 0:.2f} above guessing; {froc.MOST_FALSE} is the most"
    evaluation = Evaluation([*_metrics(cases), Metric("froc_area", "FROC area", froc_area, above)])
    if froc_area.estimate is not None:
        evaluation.tables.append(_table(cases))
        evaluation.charts.extend(
            [_froc(fields, _froc_points(np.array(list(sweeps.values()))), chance), *_dice_charts(cases)]
        )
    return evaluation


def _metrics(cases: Cases) -> list[Metric]:
    overlaps = {case: _sum(own, "overlap").tolist() for case, own in cases.items()}
    dice, *_, counts = detection(overlaps, unmarked=NONE_OUTLINED)
    hits: dict[str, list[Any]] = {
        case: [*_sum(own, "hits"), _sum(own, "objects"), _sum(own, "images")] for case, own in cases.items()
    }
    found, _, objects, _ = np.sum(list(hits.values()) or [[0] * 4], axis=0)
    patients, otsu, accuracy, share = (
        pooled_ratio(each, undefined=NONE_OUTLINED)
        for each in (
            _by_patient(cases, "overlap"),
            _by_patient(cases, "otsu"),
            {case: _balanced(own, "votes") for case, own in cases.items()},
            {case: (row[0], row[2]) for case, row in hits.items()},
        )
    )
    false = pooled_ratio({case: (row[1], row[3]) for case, row in hits.items()}, undefined="nothing is reviewed")
    return [
        Metric("dice", "Dice", dice, f"The model's parasites and yours overlap by {dice.estimate or 0:.0%}", counts),
        Metric("found", "Share found", share, f"It found {found:,.0f} of {objects:,.0f} parasites"),
        Metric("false_per_image", "False objects a field", false, "What it found where there is no parasite"),
        Metric("dice_by_patient", "Dice by patient", patients, "Each patient's median field, averaged over patients"),
        Metric(
            "otsu_dice_by_patient", "Otsu's Dice by patient", otsu, "The same for plain thresholding, as a baseline"
        ),
        Metric("pixel_accuracy", "Pixel accuracy", accuracy, "On as many parasite pixels as others, by majority vote"),
    ]


def _shown(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def _table(cases: Cases) -> Table:
    rows = [
        [case, str(len(own)), f"{_sum(own, 'objects'):,.0f}"]
        + [
            cell
            for overlap, hits in (("overlap", "hits"), ("otsu", "otsu_hits"))
            for cell in (_shown(_dice(_sum(own, overlap))), *(f"{count:,.0f}" for count in _sum(own, hits)))
        ]
        for case, own in sorted(cases.items())
    ]
    header = ["Case", "Fields", "Parasites", "Dice", "Found", "False", "Otsu: Dice", "Otsu: found", "Otsu: false"]
    return Table(
        "Case by case", "Dice is pooled over the pixels of each case's held-out fields.", header, rows, by_case=True
    )


def _froc(fields: Sequence[Record], points: list[list[float]], chance: float) -> Chart:
    own, otsu = (
        (_sum(fields, name)[::-1] / (_sum(fields, "images"), _sum(fields, "objects"))).tolist()
        for name in ("hits", "otsu_hits")
    )
    widest = max(froc.MOST_FALSE, *(1.1 * rate for rate, _ in (own, otsu) if rate <= 10 * froc.MOST_FALSE))
    rates, shares = np.array(sorted([[0.0, 0.0], *points])).T
    grid = np.linspace(0, widest, 30)
    series = [
        Series("Model, by threshold", np.column_stack([rates, np.maximum.accumulate(shares)]).tolist()),
        Series("Guessing", np.column_stack([grid, froc.guessing(grid, chance)]).tolist(), "dashed"),
        *(
            Series(name if point[0] <= widest else f"{name} (off the chart)", [point], "points")
            for name, point in (("Model as set", own), ("Otsu", otsu))
        ),
    ]
    note = f"A hit overlaps a parasite by a Dice of {froc.HIT_DICE} or more. "
    note += f"Otsu finds {otsu[1]:.0%} with {otsu[0]:.1f} false objects a field."
    return Chart("FROC", note, "false objects a field", "share of parasites found", series, (0, widest))


def _dice_charts(cases: Cases) -> list[Chart]:
    otsu, title = _mean_dice(cases, "otsu"), "Dice by patient"
    by_threshold = [(each, _mean_dice(cases, "by_threshold", at)) for at, each in enumerate(DICE_THRESHOLDS)]
    series = [Series("Model", by_threshold), Series("Otsu", [(0, otsu), (1, otsu)], "dashed")]
    note = "Only to see how much the threshold matters: choosing one from this curve would flatter the model."
    charts = [Chart("Dice against threshold", note, "threshold", title, series, (0, 1))]
    by_blur = defaultdict[str, list[tuple[float, float]]](list)
    for at, (name, blur) in enumerate(next(iter(cases.values()))[0].get("blurs", ())):
        by_blur[name].append((blur, _mean_dice(cases, "by_blur", at)))
    if by_blur:
        note = "The paper's forest blurs the picture, and is regrown from fewer pixels. Ours blurs its answers."
        series = [Series(name, points) for name, points in by_blur.items()]
        charts.append(Chart("Dice against blur", note, "sigma, where a red cell is 124 pixels wide", title, series))
    return charts


def importance_tables(forest: str, folds: Sequence[Mapping[str, float]]) -> list[Table]:
    """Of the mean over some forests; none if they have no importances."""
    mean = {name: sum(each.get(name, 0) for each in folds) / len(folds) for fold in folds for name in fold}
    ranked = sorted(mean.items(), key=lambda pair: -pair[1])[:FEATURES_SHOWN]
    note = f"The {len(ranked)} most important of {len(mean)} features, by their share in the trees' gain."
    rows = [[name, f"{share:.1%}"] for name, share in ranked]
    return [Table(f"What the {forest} forest goes by", note, ["Feature", "Importance"], rows)] if rows else []
