"""Readers as points on the ROC curve and on the saved-time curve."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coverslip.charts.svg import Axis, Figure, Plot, shorten
from coverslip.reports.formatting import format_area, format_percent, format_share, format_statistic
from coverslip.stats import roc
from coverslip.stats.accuracy import Performance
from coverslip.stats.analysis import Results
from coverslip.stats.intervals import Array
from coverslip.stats.model_performance import scored_cases
from coverslip.stats.panel import MISSING
from coverslip.stats.screening import USUAL_PREVALENCE, saved_time
from studies.reports.colours import group_tone
from studies.reports.terms import REFERENCES

LEFT = 58
RIGHT = 500
TOP = 14
BOTTOM = 360
MAX_READER_CURVES = 30
MODEL_DASHES = ("none", "7 4", "2 3", "9 3 2 3")
"""One for each model that gets a curve."""
SENSITIVITY_TITLE = "Positive cases found (sensitivity)"


@dataclass(frozen=True)
class Trace:
    """A point or a curve. Those with the same `label` share an entry in the legend."""

    label: str
    tone: str
    sensitivity: Array
    specificity: Array
    tip: str = ""
    dashes: str = "none"

    @property
    def is_point(self) -> bool:
        return len(self.sensitivity) == 1


def roc_figure(results: Results) -> Figure | None:
    traces = [*_reader_traces(results), *_model_traces(results)]
    if not traces:
        return None
    caption = f"Towards the top left is better. {_reference_sentence(results)}"
    title = "Readers’ ROC curves" if results.ratings else "Positives found and false alarms"
    auc = results.models[0].auc if results.models else None
    if auc and auc.estimate is not None:
        title = "Readers on the model’s ROC curve"
        area = format_statistic(auc, format_area)
        caption += f" The curve is the model at every threshold; the area under it is {area}."
    x_title = "False alarms among negative cases (1 − specificity)"
    plot = _empty_plot(title, x_title, SENSITIVITY_TITLE, traces, x_low=0)
    for trace in traces:
        _draw_trace(plot, trace, 1 - trace.specificity, trace.sensitivity)
    _draw_legend(plot, traces)
    return Figure(plot, caption)


def saved_time_figure(results: Results) -> Figure | None:
    if results.ratings or not any(model.best_thresholds for model in results.models[: len(MODEL_DASHES)]):
        return None
    prevalence = results.study.prevalence or USUAL_PREVALENCE
    traces = [*_reader_traces(results), *_model_traces(results)]
    point_sensitivities = [trace.sensitivity[0] for trace in traces if trace.is_point]
    lowest = min([0.85, *point_sensitivities])
    x_low = max(math.floor(10 * lowest - 0.2) / 10, 0)
    traces.append(Trace("Without false alarms", "muted", np.array([x_low, 1]), np.ones(2), dashes="4 4"))
    y_title = "Samples that nobody needs to look at"
    plot = _empty_plot("Time saved by screening", SENSITIVITY_TITLE, y_title, traces, x_low=x_low)
    for trace in traces:
        x = trace.sensitivity
        y = saved_time(trace.sensitivity, trace.specificity, prevalence)
        if not trace.is_point:
            x, y = _start_curve_at(x_low, x, y)
        _draw_trace(plot, trace, x, y)
    _draw_legend(plot, traces)
    caption = f"Towards the top right is better. It assumes that {format_percent(prevalence)} of samples are positive."
    return Figure(plot, f"{caption} {_reference_sentence(results)}")


def _start_curve_at(x_low: float, x: Array, y: Array) -> tuple[Array, Array]:
    shown = x > x_low
    return np.append(x_low, x[shown]), np.append(np.interp(x_low, x, y), y[shown])


def _reference_sentence(results: Results) -> str:
    reference = "truth" if results.ratings else results.lead
    if reference != "others":
        return f"All are judged by {REFERENCES[reference]}."
    text = f"Each reader is judged by {REFERENCES['others']}"
    if results.models and not results.study.models[0].chose_cases:
        text += f", the model by {REFERENCES['consensus']}"
    return f"{text}."


def _reader_traces(results: Results) -> Iterator[Trace]:
    """A point for each reader or, for ratings, a curve. Beside a model, her point rests on the model's cases."""
    panel = results.panel
    for position, reader in enumerate(results.readers):
        label = f"Readers: {reader.reader.group}"
        tone = group_tone(results, reader.reader.group)
        if not results.ratings:
            performance = reader.against[results.lead]
            if results.models:
                performance = results.models[0].beside[position].performance
            yield from _point_trace(label, tone, reader.reader.name, performance)
        elif position < MAX_READER_CURVES:
            votes = panel.classified(panel.votes.by_reader(panel.detailed_readers[position]))
            votes = votes[panel.truth[votes.case] != MISSING]
            yield from _curve_trace(label, tone, votes.answer, panel.reference_is_positive(panel.truth[votes.case]))


def _model_traces(results: Results) -> Iterator[Trace]:
    """A curve for each of the first models, and a point for the first one's answers."""
    reference = results.panel.truth if results.ratings else results.reference
    for model, output, dashes in zip(results.models, results.outputs, MODEL_DASHES, strict=False):
        if model.auc:
            cases, positive = scored_cases(results.panel, reference, output)
            yield from _curve_trace(model.name, "model", output.score[cases], positive, dashes)
    if results.models and not results.ratings:
        model = results.models[0]
        yield from _point_trace(f"{shorten(model.name, 18)}: its calls", "model", model.name, model.performance)


def _curve_trace(label: str, tone: str, scores: Array, positive: Array, dashes: str = "none") -> Iterator[Trace]:
    """The ROC curve, unless the cases are all of one class."""
    if positive.any() and not positive.all():
        _, sensitivity, specificity = roc.curve(scores, positive)
        yield Trace(label, tone, np.append(0, sensitivity), np.append(1, specificity), dashes=dashes)


def _point_trace(label: str, tone: str, name: str, performance: Performance) -> Iterator[Trace]:
    """The point, unless its sensitivity or specificity is undefined."""
    found = performance.sensitivity.estimate if performance.sensitivity else None
    cleared = performance.specificity.estimate if performance.specificity else None
    if found is not None and cleared is not None:
        tip = f"{name}: found {format_share(found)} of positives, cleared {format_share(cleared)} of negatives"
        yield Trace(label, tone, np.array([found]), np.array([cleared]), tip)


def _empty_plot(title: str, x_title: str, y_title: str, traces: list[Trace], *, x_low: float) -> Plot:
    """Two axes of shares, with room for the traces' legend."""
    plot = Plot(title, Axis(x_low, 1, LEFT, RIGHT), Axis(0, 1, BOTTOM, TOP), len(_legend_traces(traces)))
    plot.draw_x_axis(x_title, percent_labels(plot.x))
    plot.draw_y_axis(y_title, percent_labels(plot.y))
    return plot


def percent_labels(axis: Axis) -> dict[float, str]:
    return {tick: format_percent(tick) for tick in axis.percent_ticks()}


def _draw_trace(plot: Plot, trace: Trace, x: Array, y: Array) -> None:
    if len(x) == 1:
        plot.marker(plot.x(x[0]), plot.y(y[0]), trace.tone, trace.tip, size=5)
        return
    pixels = np.column_stack([_to_pixels(plot.x, x), _to_pixels(plot.y, y)])
    # One point for each pixel keeps the curve of a million cases small.
    on_new_pixel = np.append(True, np.diff(pixels.round(), axis=0).any(axis=1))
    width = 2 if trace.tone == "model" else 1
    plot.line(pixels[on_new_pixel].tolist(), trace.tone, width, trace.dashes)


def _to_pixels(axis: Axis, values: Array) -> Array:
    return np.interp(values, (axis.low, axis.high), (axis.start, axis.end))


def _legend_traces(traces: list[Trace]) -> list[Trace]:
    by_label = {trace.label: trace for trace in traces}
    return list(by_label.values())


def _draw_legend(plot: Plot, traces: list[Trace]) -> None:
    for index, trace in enumerate(_legend_traces(traces)):
        plot.legend_entry(index, trace.label, trace.tone, None if trace.is_point else trace.dashes)
