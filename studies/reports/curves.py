"""Readers as points on the ROC curve and on the saved-time curve."""

import math
from dataclasses import dataclass

import numpy as np

from coverslip.charts.svg import GROUP_TONES, Axis, Figure, Plot, shortened
from coverslip.stats import roc
from coverslip.stats.accuracy import Performance
from coverslip.stats.analysis import Results
from coverslip.stats.intervals import Array
from coverslip.stats.model_performance import scored_cases
from coverslip.stats.panel import MISSING
from coverslip.stats.screening import USUAL_PREVALENCE, saved_time
from studies.reports.words import REFERENCES, area, percent, phrase, share

LEFT, RIGHT, TOP, BOTTOM = 58, 500, 14, 360
MAX_CURVES = 4
MAX_READER_CURVES = 30
DASHES = ("none", "7 4", "2 3", "9 3 2 3")


@dataclass(frozen=True)
class Trace:
    """A point or a curve. Those with the same `label` share an entry in the legend."""

    label: str
    tone: str
    sensitivity: Array
    specificity: Array
    tip: str = ""
    dashes: str = "none"


def group_tone(results: Results, group: str) -> str:
    return f"group{min(list(results.groups).index(group), GROUP_TONES - 1)}"


def _curve(label: str, tone: str, scores: Array, positive: Array, dashes: str = "none") -> list[Trace]:
    if positive.all() or not positive.any():
        return []
    _, sensitivity, specificity = roc.curve(scores, positive)
    return [Trace(label, tone, np.append(0, sensitivity), np.append(1, specificity), dashes=dashes)]


def _point(label: str, tone: str, name: str, found: Performance) -> list[Trace]:
    rates = [each.estimate for each in (found.sensitivity, found.specificity) if each and each.estimate is not None]
    if len(rates) < 2:
        return []
    tip = f"{name}: found {share(rates[0])} of positives, cleared {share(rates[1])} of negatives"
    return [Trace(label, tone, np.array(rates[:1]), np.array(rates[1:]), tip)]


def _traces(results: Results) -> list[Trace]:
    panel, traces = results.panel, list[Trace]()
    for position, (code, each) in enumerate(zip(panel.detailed_readers, results.readers, strict=True)):
        label, tone = f"Readers: {each.reader.group}", group_tone(results, each.reader.group)
        if not results.ratings:
            beside = results.models[0].beside[position].performance if results.models else each.against[results.lead]
            traces += _point(label, tone, each.reader.name, beside)
        elif position < MAX_READER_CURVES:
            votes = panel.classified(panel.votes[panel.votes.span(code)])
            votes = votes[panel.truth[votes.case] != MISSING]
            traces += _curve(label, tone, votes.answer, panel.reference_is_positive(panel.truth[votes.case]))
    for model, output, dashes in zip(results.models, results.outputs, DASHES, strict=False):
        if model.auc:
            cases, positive = scored_cases(panel, panel.truth if results.ratings else results.reference, output)
            traces += _curve(model.name, "model", output.score[cases], positive, dashes)
    if results.models and not results.ratings:
        model = results.models[0]
        traces += _point(
            f"{shortened(model.name, 18)}: its calls", "model", model.name, next(iter(model.against.values()))
        )
    return traces


def _chart(
    title: str, x: Axis, y: Axis, titles: tuple[str, str], traces: list[Trace], placed: list[tuple[Array, Array]]
) -> Plot:
    legend = list({trace.label: trace for trace in traces}.values())
    drawing = Plot(title, x, y, len(legend))
    drawing.across(titles[0], {tick: percent(tick) for tick in x.ticks()})
    drawing.up(titles[1], {tick: percent(tick) for tick in y.ticks()})
    for trace, (across, up) in zip(traces, placed, strict=True):
        if len(across) == 1:
            drawing.marker(x(across[0]), y(up[0]), trace.tone, trace.tip, 5)
        else:
            pixels = np.column_stack(
                [np.interp(own, (axis.low, axis.high), (axis.start, axis.end)) for own, axis in ((across, x), (up, y))]
            )
            moves = np.append(True, np.diff(pixels.round(), axis=0).any(axis=1))
            drawing.line(pixels[moves].tolist(), trace.tone, 2 if trace.tone == "model" else 1, trace.dashes)
    for index, trace in enumerate(legend):
        drawing.entry(index, trace.label, trace.tone, trace.dashes if len(trace.sensitivity) > 1 else None)
    return drawing


def _judged_by(results: Results) -> str:
    if results.lead == "truth" or results.ratings:
        return f"All are judged by {REFERENCES['truth']}."
    model = (
        f", the model by {REFERENCES['consensus']}"
        if results.models and not results.study.models[0].chose_cases
        else ""
    )
    return f"Each reader is judged by {REFERENCES['others']}{model}."


def roc_figure(results: Results) -> Figure | None:
    if not (traces := _traces(results)):
        return None
    titles = ("False alarms among negative cases (1 − specificity)", "Positive cases found (sensitivity)")
    placed = [(1 - trace.specificity, trace.sensitivity) for trace in traces]
    x, y = Axis(0, 1, LEFT, RIGHT), Axis(0, 1, BOTTOM, TOP)
    caption = f"Towards the top left is better. {_judged_by(results)}"
    title = "Readers’ ROC curves" if results.ratings else "Positives found and false alarms"
    if results.models and (auc := results.models[0].auc) and auc.estimate is not None:
        title = "Readers on the model’s ROC curve"
        caption += f" The curve is the model at every threshold; the area under it is {phrase(auc, area)}."
    return Figure(_chart(title, x, y, titles, traces, placed), caption)


def saved_time_figure(results: Results) -> Figure | None:
    if results.ratings or not any(model.best_thresholds for model in results.models[:MAX_CURVES]):
        return None
    traces, prevalence = _traces(results), results.study.prevalence or USUAL_PREVALENCE
    lowest = min([0.85, *(trace.sensitivity[0] for trace in traces if len(trace.sensitivity) == 1)])
    left = max(math.floor(10 * lowest - 0.2) / 10, 0)
    traces.append(Trace("Without false alarms", "muted", np.array([left, 1]), np.ones(2), dashes="4 4"))
    placed = []
    for trace in traces:
        found, saved = trace.sensitivity, saved_time(trace.sensitivity, trace.specificity, prevalence)
        if len(found) > 1:  # starts at the left edge
            found, saved = (
                np.append(left, found[found > left]),
                np.append(np.interp(left, found, saved), saved[found > left]),
            )
        placed.append((found, saved))
    titles = ("Positive cases found (sensitivity)", "Samples that nobody needs to look at")
    drawing = _chart(
        "Time saved by screening", Axis(left, 1, LEFT, RIGHT), Axis(0, 1, BOTTOM, TOP), titles, traces, placed
    )
    caption = f"Towards the top right is better. It assumes that {percent(prevalence)} of samples are positive."
    return Figure(drawing, f"{caption} {_judged_by(results)}")
