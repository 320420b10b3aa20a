"""The report's tables about models, and about reading with their help."""

from collections.abc import Iterator

from coverslip.stats.analysis import Results
from coverslip.stats.assistance import Change
from coverslip.stats.comparison import Difference, NonInferiority, verdict_on
from coverslip.stats.model_performance import ModelResults
from coverslip.stats.screening import USUAL_PREVALENCE
from coverslip.wording import counted
from studies.reports.tables import ReportTable, pair_table, table
from studies.reports.words import MEASURES, Cell, area, cell, decimal, group_name, p_value, percent, points, share

GAP = "Difference, points"


def model_tables(results: Results) -> Iterator[ReportTable]:
    for index, model in enumerate(results.models):
        comparison = results.ratings.models[model.name] if results.ratings else model.non_inferiority
        if comparison.endpoint and any(each.readers for each in comparison.measures.values()):
            yield table(
                f"{model.name} and the average expert",
                ["Measure", "Model", "Experts", GAP, "Verdict"],
                (
                    [MEASURES[name], *_sides(name, each), _verdict(comparison, name)]
                    for name, each in comparison.measures.items()
                ),
                f"The model is non-inferior where the whole interval lies above {points(-comparison.margin)} points. "
                "“Inconclusive” means that the study is too small to say, not that the two are equal.",
                folded=index > 0,
            )
        if not results.ratings and any(each.readers for each in comparison.measures.values()):
            yield from _with_readers(model)
        yield from _screening(results, model, folded=index > 0)
    yield table(
        "Area under the ROC curve",
        ["Model", "Area"],
        ([model.name, cell(model.auc, area, sized=True)] for model in results.models if model.auc),
        "The chance that a positive case scores higher than a negative one.",
        folded=len(results.models) == 1,
    )
    yield table(
        "Models against each other",
        ["Models", "Difference in area, points", "p"],
        (
            [
                Cell(f"{each.a} minus {each.b}", counted(each.n, "case")),
                Cell(points(test.estimate), f"{points(test.low)} to {points(test.high)}")
                if test
                else Cell(each.reason),
                Cell(p_value(test.p), each.method) if test else Cell(""),
            ]
            for each in results.area_differences
            for test in [each.test]
        ),
    )


def _sides(measure: str, difference: Difference) -> list[Cell]:
    form = area if measure == "auc" else share
    return [
        cell(difference.first, form),
        cell(difference.second, form),
        cell(difference.difference, points, sized=True),
    ]


def _verdict(comparison: NonInferiority, measure: str) -> Cell:
    if measure not in comparison.endpoint:
        return Cell("–", "not an endpoint")
    verdict, reason = verdict_on(comparison.measures[measure], comparison.margin)
    return Cell(verdict, reason.removeprefix("undefined, "))


def _gap(difference: Difference) -> Cell:
    found = cell(difference.difference, points)
    if difference.mcnemar and difference.difference.estimate is not None:
        return Cell(found.text, f"{found.detail}; p {p_value(difference.mcnemar.p)}")
    return found


def _with_readers(model: ModelResults) -> Iterator[ReportTable]:
    measures = [MEASURES[name] for name in model.non_inferiority.measures]
    yield table(
        f"{model.name} in other comparisons",
        ["Compared with", *measures, "Verdict"],
        (
            [title, *map(_gap, each.measures.values()), Cell(each.verdict, each.reason.removeprefix("undefined, "))]
            for title, each in model.other_comparisons.items()
        ),
        "The model minus the average reader, in points. These are checks on the main verdict and do not replace it.",
    )
    yield table(
        f"{model.name} beside each reader",
        ["Reader", *measures, "Cohen’s kappa"],
        (
            [each.reader, *map(_gap, each.differences.values()), cell(each.agreement.kappa, decimal, sized=True)]
            for each in model.beside
        ),
        "The model minus the reader on the same cases, in points, with the exact McNemar p where it applies.",
        folded=True,
    )
    if any(each.agreement.linear for each in model.beside):
        yield pair_table(f"{model.name}: agreement with each reader", [each.agreement for each in model.beside])


def _screening(results: Results, model: ModelResults, *, folded: bool) -> Iterator[ReportTable]:
    if not model.best_thresholds or results.ratings:
        return
    fixed = next(iter(model.against.values()))
    rows = []
    if fixed.sensitivity and fixed.sensitivity.estimate is not None:
        detail = "" if model.threshold is None else f"{model.threshold:.4g}"
        rows.append(
            [Cell("As set beforehand", detail), cell(fixed.sensitivity), cell(fixed.saved_time), Cell(""), Cell("")]
        )
    for each in model.best_thresholds:
        rows.append(
            [
                Cell("Best in hindsight", f"{each.threshold:.4g}"),
                Cell(f"at least {percent(each.sensitivity)}"),
                cell(each.saved_time),
                Cell(share(each.bound)),
                Cell(f"{each.positives_needed}", "none missed"),
            ]
        )
    note = (
        "Saved time is the share of samples that nobody needs to look at, if "
        f"{percent(results.study.prevalence or USUAL_PREVALENCE)} are positive. A threshold picked in hindsight "
        "flatters the model, and its interval does not allow for that."
    )
    if model.vouched_sensitivity is not None:
        note += f" As set, these cases vouch for a sensitivity of {model.vouched_sensitivity:.1%} (one-sided 95%)."
    header = ["Threshold", MEASURES["sensitivity"], "Saved time", "Without false alarms", "Positives needed to show it"]
    yield table(f"Screening with {model.name}", header, rows, note, folded=folded)


def assistance_tables(results: Results) -> Iterator[ReportTable]:
    if not (assistance := results.assistance):
        return
    overall, header = assistance.overall, ["Measure", "With help", "Without", GAP]
    measures = overall.differences
    if results.ratings and results.ratings.assisted:
        measures = {"auc": results.ratings.assisted}
    yield table(
        "The average reader",
        header,
        ([MEASURES[name], *_sides(name, each)] for name, each in measures.items()),
        f"Of {counted(overall.reads, 'vote')} given again, {overall.changed:,} changed. "
        "“Not classifiable” counts as an error.",
    )
    if overall.classified_both_times != overall.differences:
        rows = ([Cell(MEASURES[name]), *_sides(name, each)] for name, each in overall.classified_both_times.items())
        yield table("Without “not classifiable”", header, rows, folded=True)
    changes = {"All readers": overall}
    if len(assistance.groups) > 1:
        changes |= {group_name(name): each for name, each in assistance.groups.items()}
    yield table(
        "For each reader",
        ["Who", *(MEASURES[name] for name in overall.differences), "Median seconds", "Time, as a multiple"],
        (_change_row(who, each) for who, each in (*changes.items(), *assistance.readers.items()) if each.reads),
        "With help minus without, in points.",
    )


def _change_row(who: str, change: Change) -> list[Cell]:
    gaps = [Cell(who), *map(_gap, change.differences.values())]
    if change.median_seconds is None:
        return [*gaps, Cell(""), Cell("")]
    seconds = Cell(f"{change.median_seconds:.1f} → {change.median_seconds_assisted:.1f}")
    return [*gaps, seconds, cell(change.time_ratio, decimal)]
