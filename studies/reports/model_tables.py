"""The report's tables about models, and about reading with their help."""

from collections.abc import Iterator, Mapping

from coverslip.reports.formatting import (
    because_clause,
    format_area,
    format_decimal,
    format_p_value,
    format_percent,
    format_points,
    format_share,
)
from coverslip.reports.tables import Cell, ReportTable, Row, build_table, statistic_cell
from coverslip.stats.analysis import Results
from coverslip.stats.assistance import Assistance, Change
from coverslip.stats.comparison import Difference, NonInferiority, measure_verdict
from coverslip.stats.model_performance import AreaDifference, ModelResults
from coverslip.stats.screening import USUAL_PREVALENCE, BestThreshold
from coverslip.wording import counted
from studies.reports.agreement_tables import pair_table
from studies.reports.terms import MEASURES, REFERENCES, group_label, measure_format

DIFFERENCE_TITLE = "Difference, points"


def model_tables(results: Results) -> Iterator[ReportTable]:
    for index, model in enumerate(results.models):
        comparison = results.non_inferiority(model)
        was_compared = any(difference.readers for difference in comparison.measures.values())
        if was_compared and comparison.endpoint:
            yield _verdict_table(model, comparison, folded=index > 0)
        if was_compared and not results.ratings:
            yield _other_comparisons_table(model)
            yield from _single_reader_tables(model)
        if model.best_thresholds and not results.ratings:
            yield _screening_table(model, results.study.prevalence or USUAL_PREVALENCE, folded=index > 0)
    yield _area_table(results.models)
    rows = [_area_difference_row(difference) for difference in results.area_differences]
    yield build_table("Models against each other", ["Models", "Difference in area, points", "p"], rows)


def _verdict_table(model: ModelResults, comparison: NonInferiority, *, folded: bool) -> ReportTable:
    rows = []
    for measure, difference in comparison.measures.items():
        rows.append([*_measure_row(measure, difference), _verdict_cell(comparison, measure)])
    header = ["Measure", "Model", "Experts", DIFFERENCE_TITLE, "Verdict"]
    note = (
        f"The model is non-inferior where the whole interval lies above {format_points(-comparison.margin)} points. "
        "“Inconclusive” means that the study cannot say, not that the two are equal."
    )
    return build_table(f"{model.name} and the average expert", header, rows, note, folded=folded)


def _measure_row(measure: str, difference: Difference) -> Row:
    """The measure's name, its two values and their difference."""
    return [
        MEASURES[measure],
        statistic_cell(difference.first, measure_format(measure)),
        statistic_cell(difference.second, measure_format(measure)),
        statistic_cell(difference.difference, format_points, with_n=True),
    ]


def _verdict_cell(comparison: NonInferiority, measure: str) -> Cell:
    if measure not in comparison.endpoint:
        return Cell("–", "not an endpoint")
    verdict, reason = measure_verdict(comparison.measures[measure], comparison.margin)
    if verdict == "inferior" and comparison.verdict != verdict:
        return Cell(comparison.verdict, comparison.reason)
    return Cell(verdict, because_clause(reason))


def _difference_cells(differences: Mapping[str, Difference]) -> list[Cell]:
    """Each difference in points, with McNemar's p where it has one."""
    cells = []
    for difference in differences.values():
        cell = statistic_cell(difference.difference, format_points)
        if difference.mcnemar and difference.difference.estimate is not None:
            cell = Cell(cell.text, f"{cell.detail}; p {format_p_value(difference.mcnemar.p)}")
        cells.append(cell)
    return cells


def _measure_titles(differences: Mapping[str, Difference]) -> list[str]:
    return [MEASURES[measure] for measure in differences]


def _other_comparisons_table(model: ModelResults) -> ReportTable:
    rows: list[Row] = []
    for title, comparison in model.other_comparisons.items():
        verdict = Cell(comparison.verdict, because_clause(comparison.reason))
        rows.append([title, *_difference_cells(comparison.measures), verdict])
    header = ["Compared with", *_measure_titles(model.non_inferiority.measures), "Verdict"]
    note = "The model minus the average reader, in points. These are checks on the main verdict and do not replace it."
    return build_table(f"{model.name} in other comparisons", header, rows, note)


def _single_reader_tables(model: ModelResults) -> Iterator[ReportTable]:
    rows: list[Row] = []
    for comparison in model.beside:
        kappa = statistic_cell(comparison.agreement.kappa, format_decimal, with_n=True)
        rows.append([comparison.reader, *_difference_cells(comparison.differences), kappa])
    header = ["Reader", *_measure_titles(model.non_inferiority.measures), "Cohen’s kappa"]
    note = "The model minus the reader on the same cases, in points, with the exact McNemar p where it applies."
    yield build_table(f"{model.name} beside each reader", header, rows, note, folded=True)
    pairs = [comparison.agreement for comparison in model.beside]
    if any(pair.linear for pair in pairs):
        yield pair_table(f"{model.name}: agreement with each reader", pairs)


def _screening_table(model: ModelResults, prevalence: float, *, folded: bool) -> ReportTable:
    rows: list[Row] = []
    performance = model.performance
    if performance.sensitivity and performance.sensitivity.estimate is not None:
        threshold = Cell("As set beforehand", "" if model.threshold is None else f"{model.threshold:.4g}")
        rows.append(
            [threshold, statistic_cell(performance.sensitivity), statistic_cell(performance.saved_time), "", ""]
        )
    for best in model.best_thresholds or []:
        rows.append(_best_threshold_row(best))
    note = (
        f"Saved time is the share of samples that nobody needs to look at, if {format_percent(prevalence)} are "
        "positive. A threshold picked in hindsight flatters the model, and its interval does not allow for that."
    )
    if model.vouched_sensitivity is not None:
        note += f" As set, these cases vouch for a sensitivity of {model.vouched_sensitivity:.1%} (one-sided 95%)."
    header = ["Threshold", MEASURES["sensitivity"], "Saved time", "Without false alarms", "Positives needed to show it"]
    return build_table(f"Screening with {model.name}", header, rows, note, folded=folded)


def _best_threshold_row(best: BestThreshold) -> Row:
    return [
        Cell("Best in hindsight", f"{best.threshold:.4g}"),
        f"at least {format_percent(best.sensitivity)}",
        statistic_cell(best.saved_time),
        format_share(best.bound),
        Cell(str(best.positives_needed), "none missed"),
    ]


def _area_table(models: list[ModelResults]) -> ReportTable:
    rows: list[Row] = []
    for model in models:
        if model.auc:
            rows.append([model.name, statistic_cell(model.auc, format_area, with_n=True)])
    note = "The chance that a positive case scores higher than a negative one."
    return build_table("Area under the ROC curve", ["Model", "Area"], rows, note, folded=len(models) == 1)


def _area_difference_row(difference: AreaDifference) -> Row:
    models = Cell(f"{difference.a} minus {difference.b}", counted(difference.n, "case"))
    test = difference.test
    if test is None:
        return [models, difference.reason, ""]
    interval = f"{format_points(test.low)} to {format_points(test.high)}"
    return [models, Cell(format_points(test.estimate), interval), Cell(format_p_value(test.p), difference.method)]


def assistance_tables(results: Results) -> Iterator[ReportTable]:
    if not results.assistance:
        return
    overall = results.assistance.overall
    differences = overall.differences
    if results.ratings and results.ratings.assisted:
        differences = {"auc": results.ratings.assisted}
    note = (
        f"Of {counted(overall.reads, 'vote')} given again, {overall.changed:,} changed. "
        "“Not classifiable” counts as an error."
    )
    if overall.readers == 1:
        note += " The intervals hold for this reader alone, and show no effect on readers in general."
    if results.independent != results.lead and not results.ratings:
        note += f" Both arms are judged by {REFERENCES[results.independent]}, so that the first is not flattered."
    yield _arms_table("The average reader" if overall.readers > 1 else "The one reader", differences, note)
    if overall.classified_both_times != overall.differences:
        yield _arms_table("Without “not classifiable”", overall.classified_both_times, folded=True)
    yield _changes_table(results.assistance)


def _arms_table(title: str, differences: dict[str, Difference], note: str = "", *, folded: bool = False) -> ReportTable:
    rows = [_measure_row(measure, difference) for measure, difference in differences.items()]
    return build_table(title, ["Measure", "With help", "Without", DIFFERENCE_TITLE], rows, note, folded=folded)


def _changes_table(assistance: Assistance) -> ReportTable:
    changes = [("All who read again", assistance.overall)] if assistance.overall.readers > 1 else []
    if len(assistance.groups) > 1:
        for name, change in assistance.groups.items():
            if change.readers > 1:
                changes.append((group_label(name), change))
    changes.extend(assistance.readers.items())
    rows = [_change_row(who, change) for who, change in changes if change.reads]
    header = ["Who", *_measure_titles(assistance.overall.differences), "Median seconds", "Time, as a multiple"]
    return build_table("For each reader", header, rows, "With help minus without, in points.")


def _change_row(who: str, change: Change) -> Row:
    differences = _difference_cells(change.differences)
    if change.median_seconds is None:
        return [who, *differences, "", ""]
    seconds = f"{change.median_seconds:.1f} → {change.median_seconds_assisted:.1f}"
    return [who, *differences, seconds, statistic_cell(change.time_ratio, format_decimal)]
