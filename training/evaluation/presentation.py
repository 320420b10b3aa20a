"""A stored evaluation as tables and sentences. Call `showing.prepare_for` first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from coverslip.stats.estimates import Estimate
from coverslip.wording import counted, listed
from training.evaluation.call_figures import roc_points
from training.evaluation.models import VersionEvaluation
from training.evaluation.records import REASONS, Breakdown, LeftOut, Reason, SlideCall
from training.evaluation.reliability import DIAGONAL, reliability
from training.evaluation.verdicts import CASE, SLIDE, verdicts_by_unit
from training.methods.calls.rule import UNDETERMINED, is_screening_task
from training.methods.results import Chart, Metric, Series, Table
from training.predictions.class_names import current_names

MOST_NAMED = 30
MOST_CURVES = 6
LEADING_KEYS = ("object_f1", "slide_sensitivity", "slide_specificity", "slide_auc", "slide_undetermined")
TOO_FEW = "too few for an interval"


@dataclass(frozen=True)
class Section:
    title: str
    metrics: list[Metric]
    note: str = ""


def figure_text(value: Estimate) -> str:
    """A figure with its interval and its number of cases, or with the reason why it has none."""
    if value.estimate is None:
        return "undefined"
    cases = counted(value.n, "case")
    if value.low is None:
        return f"{value.estimate:.2f} ({cases}, {TOO_FEW})"
    return f"{value.estimate:.2f} ({value.low:.2f} to {value.high:.2f}; {cases})"


def sections(stored: VersionEvaluation) -> list[Section]:
    """The metrics by what they count. Those that would only repeat another are left out."""
    by_unit = defaultdict[str, list[Metric]](list)
    all_decided = all(call.call != UNDETERMINED for call in stored.calls)
    for metric in stored.evaluation.metrics:
        prefix = metric.key.partition("_")[0]
        if prefix not in (SLIDE, CASE):
            by_unit[""].append(metric)
        elif not (all_decided and metric.key.endswith("_decided")):
            by_unit[prefix].append(metric)
    scores_slides = all(part.scores_slides for part in stored.version.card.parts)
    own = Section("By its scores" if scores_slides else "Against the shapes", by_unit[""])
    if _has_one_slide_a_case(stored.calls):
        found = [own, Section("By slide and case", by_unit[SLIDE], "Each case has one labelled slide.")]
    else:
        found = [own, Section("By slide", by_unit[SLIDE]), Section("By case", by_unit[CASE])]
    return [section for section in found if section.metrics]


def _has_one_slide_a_case(calls: Sequence[SlideCall]) -> bool:
    return bool(calls) and len({call.case_id for call in calls if call.case_truth}) == len(calls)


def _leading_metrics(stored: VersionEvaluation) -> list[Metric]:
    keys = {*LEADING_KEYS, *(part.gate_metric for part in stored.version.card.parts)}
    if not is_screening_task(stored.snapshot.asked.answers):
        keys |= {"slide_accuracy", "slide_balanced_accuracy"}
    elif stored.version.card.trained_method.scores_slides:
        keys.discard("auc")  # the same as by slide
    return [metric for metric in stored.evaluation.metrics if metric.key in keys]


def breakdown_table(breakdown: Breakdown, stored: VersionEvaluation) -> Table:
    """The leading figures, with a row for each subgroup."""
    leading = _leading_metrics(stored)
    rows = []
    for subgroup in breakdown.subgroups:
        values = {metric.key: metric.value for metric in subgroup.metrics}
        cells = [figure_text(values[metric.key]) if metric.key in values else "–" for metric in leading]
        rows.append([subgroup.name, f"{subgroup.cases:,}", *cells])
    header = [breakdown.title, "Cases", *(metric.title for metric in leading)]
    return Table(_by(breakdown), breakdown.note, header, rows)


def full_breakdown_table(breakdown: Breakdown, stored: VersionEvaluation) -> Table:
    """Every figure, with a column for each subgroup."""
    columns = [{metric.key: metric.value for metric in subgroup.metrics} for subgroup in breakdown.subgroups]
    rows = []
    for metric in stored.evaluation.metrics:
        if any(metric.key in column for column in columns):
            cells = [figure_text(column[metric.key]) if metric.key in column else "–" for column in columns]
            rows.append([metric.title, figure_text(metric.value), *cells])
    header = ["Figure", "All", *(subgroup.name for subgroup in breakdown.subgroups)]
    return Table(_by(breakdown), breakdown.note, header, rows)


def _by(breakdown: Breakdown) -> str:
    is_column = ":" in breakdown.key
    return f"By {breakdown.title if is_column else breakdown.title.lower()}"


def breakdown_charts(breakdown: Breakdown, stored: VersionEvaluation) -> list[Chart]:
    """The ROC and calibration curves of its largest subgroups, as far as they have any."""
    answers = stored.snapshot.asked.answers
    curves = []
    calibrations = []
    for subgroup in sorted(breakdown.subgroups, key=lambda subgroup: -subgroup.cases)[:MOST_CURVES]:
        slide_ids = set(subgroup.slide_ids)
        calls = [call for call in stored.calls if call.slide_id in slide_ids]
        if is_screening_task(answers) and (points := roc_points(verdicts_by_unit(calls)[SLIDE])):
            curves.append(Series(subgroup.name, points))
        for chart in reliability(calls, answers).charts:
            calibrations.append(Series(subgroup.name, chart.series[0].points, "points"))
    note = f"Of the {MOST_CURVES} largest subgroups." if len(breakdown.subgroups) > MOST_CURVES else ""
    charts = []
    if curves:
        charts.append(Chart("ROC curves by slide", note, "1 − specificity", "sensitivity", curves, (0, 1)))
    if calibrations:
        series = [*calibrations, DIAGONAL]
        charts.append(Chart("Calibration curves", note, "mean probability", "share observed", series, (0, 1)))
    return charts


def left_out_table(stored: VersionEvaluation) -> Table:
    by_reason = defaultdict[Reason, list[LeftOut]](list)
    for omitted in stored.left_out:
        by_reason[omitted.reason].append(omitted)
    rows = []
    for reason in Reason:
        if omissions := by_reason[reason]:
            cases = len({omitted.case_id for omitted in omissions})
            shapes = sum(omitted.shapes for omitted in omissions)
            names = listed((omitted.slide for omitted in omissions), MOST_NAMED)
            rows.append([REASONS[reason], f"{cases:,}", f"{len(omissions):,}", f"{shapes:,}" if shapes else "", names])
    note = "Where only a label or some shapes are left out, the rest of the slide counts."
    return Table("What is left out", note, ["Why", "Cases", "Slides", "Shapes", "Which slides"], rows, by_case=True)


def wrong_calls(stored: VersionEvaluation) -> list[SlideCall]:
    """The slides that did not get their label, the undetermined ones last."""
    wrong = [call for call in stored.calls if call.call != call.truth]
    return sorted(wrong, key=lambda call: (call.call == UNDETERMINED, call.truth, -(call.score or 0)))


def renamed_classes(stored: VersionEvaluation) -> list[str]:
    """A sentence if the figures speak of classes by names that they no longer have."""
    changes = [f"{then} is now called {now}" for then, now in current_names(stored.version).items() if then != now]
    return [f"Classes have the names that the version knows: {listed(changes, MOST_NAMED)}."] if changes else []


def look_sentence(stored: VersionEvaluation, looks: int) -> str:
    if stored.look is None:
        return ""
    sentence = f"This is look {stored.look} of {looks} at the test cases."
    if looks > 1:
        sentence += " A version that is chosen by these figures is flattered by them, so report how often you looked."
    return sentence
