"""The tables of an evaluation's figures, and of the slides that got a wrong answer."""

from collections.abc import Iterable

from training.evaluation.models import VersionEvaluation
from training.evaluation.presentation import wrong_calls
from training.methods.inference.card import OriginMetric
from training.methods.results import Metric, Table
from training.model_report.tables import without_empty_columns


def metric_table(title: str, note: str, metrics: Iterable[Metric | OriginMetric]) -> Table:
    rows: list[list[object]] = []
    for metric in metrics:
        value = metric.value
        if value.estimate is None:
            rows.append([metric.title, "undefined", None, None, value.n, f"Undefined, because {value.reason}"])
        else:
            rows.append([metric.title, float(value.estimate), value.low, value.high, value.n, metric.sentence])
    header = ["Figure", "Value", "95% interval from", "to", "Cases", "In words"]
    return without_empty_columns(Table(title, note, header, rows))


def wrong_slides_table(stored: VersionEvaluation) -> Table:
    rows = []
    for call in wrong_calls(stored):
        score = "" if call.score is None else f"{call.score:.3g}"
        rows.append([call.slide, call.case, call.truth, call.call, score, call.reason])
    header = ["Slide", "Case", "Label", "The model's answer", "Score", "Remark"]
    return without_empty_columns(Table("Slides whose answer differs from their label", "", header, rows))
