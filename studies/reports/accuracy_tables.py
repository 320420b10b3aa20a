"""The report's tables of how often readers, groups and models were right."""

from collections.abc import Iterator

from coverslip.reports.formatting import format_area, format_percent, format_ratio
from coverslip.reports.tables import Cell, ReportTable, Row, build_table, statistic_cell
from coverslip.stats.accuracy import MAX_ANSWERS_IN_DETAIL, Performance
from coverslip.stats.analysis import Results
from coverslip.stats.ratings import Ratings
from coverslip.stats.screening import USUAL_PREVALENCE
from coverslip.stats.study import NOT_CLASSIFIABLE, Reader
from studies.reports.terms import MEASURES, REFERENCES, group_label, reader_label

MAX_MATRICES = 30
PERFORMANCE_HEADER = [
    "Who",
    MEASURES["sensitivity"],
    MEASURES["specificity"],
    MEASURES["accuracy"],
    "Right when positive (PPV)",
    "Right when negative (NPV)",
    "Odds ratio",
    "Saved time",
]

Performances = list[tuple[Cell, Performance]]


def accuracy_tables(results: Results) -> Iterator[ReportTable]:
    if results.ratings:
        yield _ratings_table(results.ratings)
    if not results.readers:
        return
    yield _performance_table(results, results.lead, folded=bool(results.ratings))
    for reference in results.readers[0].against:
        if reference != results.lead:
            yield _performance_table(results, reference, folded=True)
    performances = _performances(results, results.lead)
    note = f"Against {REFERENCES[results.lead]}."
    if any(performance.not_classifiable for _, performance in performances):
        yield _not_classifiable_table(performances, note)
    yield _by_answer_table(performances, note)
    yield _votes_and_time_table(results)


def confusion_matrices(results: Results) -> Iterator[ReportTable]:
    answers = results.panel.answers
    if not results.readers or len(answers) > MAX_ANSWERS_IN_DETAIL:
        return
    for who, performance in _performances(results, results.lead)[:MAX_MATRICES]:
        columns = [*answers, NOT_CLASSIFIABLE] if performance.not_classifiable else answers
        rows = []
        for true_answer in answers:
            counts = performance.confusion.get(true_answer, {})
            rows.append([true_answer, *(f"{counts.get(given, 0):,}" for given in columns)])
        is_summed = performance.accuracy.hits is None and performance.confusion
        note = "Votes are summed over the readers." if is_summed else ""
        yield build_table(who.text, ["Reference", *columns], rows, note)


def not_classifiable_note(results: Results) -> str:
    """A sentence to append to a caption if any reader or model answered "not classifiable"."""
    panel = results.panel
    by_readers = panel.unclassifiable in panel.votes.answer
    by_models = any(panel.unclassifiable in output.answer for output in results.outputs)
    return " “Not classifiable” is left out." if by_readers or by_models else ""


def _performances(results: Results, reference: str) -> Performances:
    """Each row's name and figures against a reference: models first, then groups, then readers."""
    model_detail = "beside each expert" if reference == "others" else "model"
    performances = []
    for model in results.models_with_answers:
        performances.append((Cell(model.name, model_detail), model.against[reference]))
    for name, group in results.groups.items():
        if group.readers > 1:
            performances.append((Cell(group_label(name)), group.against[reference]))
    for reader in results.readers:
        if reader.votes:
            performances.append((_reader_cell(results, reader.reader), reader.against[reference]))
    return performances


def _reader_cell(results: Results, reader: Reader) -> Cell:
    details = []
    if len(results.groups) > 1:
        details.append(reader.group)
    if reader.simulated:
        details.append("simulated")
    return Cell(reader_label(reader), ", ".join(details))


def _ratings_table(ratings: Ratings) -> ReportTable:
    areas = [("Average expert", ratings.mean_reader), *ratings.readers.items()]
    rows = [(name, statistic_cell(area, format_area, with_n=True)) for name, area in areas]
    return build_table("Against the known truth", ["Reader", MEASURES["auc"]], rows)


def _performance_table(results: Results, reference: str, *, folded: bool) -> ReportTable:
    note = "Below each figure is its 95% interval." + not_classifiable_note(results)
    if reference == "consensus":
        note += " Each expert helped to form this consensus, which flatters her."
    if results.panel.is_positive is not None:
        if prevalence := results.study.prevalence:
            note += f" PPV, NPV and saved time assume that {format_percent(prevalence)} of samples are positive."
        else:
            note += f" Saved time assumes that {format_percent(USUAL_PREVALENCE)} of samples are positive."
    rows = [_performance_row(who, performance) for who, performance in _performances(results, reference)]
    return build_table(f"Against {REFERENCES[reference]}", PERFORMANCE_HEADER, rows, note, folded=folded)


def _performance_row(who: Cell, performance: Performance) -> Row:
    return [
        who,
        statistic_cell(performance.sensitivity, with_n=True),
        statistic_cell(performance.specificity, with_n=True),
        statistic_cell(performance.accuracy, with_n=True),
        statistic_cell(performance.ppv),
        statistic_cell(performance.npv),
        statistic_cell(performance.odds_ratio, format_ratio),
        statistic_cell(performance.saved_time),
    ]


def _not_classifiable_table(performances: Performances, note: str) -> ReportTable:
    _, first = performances[0]
    titles = [MEASURES[measure] for measure in first.counting_not_classifiable]
    rows: list[Row] = []
    for who, performance in performances:
        rates = map(statistic_cell, performance.counting_not_classifiable.values())
        rows.append([who, f"{performance.not_classifiable:,}", *rates])
    header = ["Who", "Not classifiable", *titles]
    return build_table("With “not classifiable” as an error", header, rows, note, folded=True)


def _by_answer_table(performances: Performances, note: str) -> ReportTable:
    rows: list[Row] = []
    for who, performance in performances:
        for answer, rates in performance.by_answer.items():
            sensitivity = statistic_cell(rates["sensitivity"], with_n=True)
            ppv = statistic_cell(rates["ppv"], with_n=True)
            rows.append([who, answer, sensitivity, ppv])
    header = ["Who", "Answer", "Recognised (sensitivity)", "Right when given (PPV)"]
    return build_table("For each answer", header, rows, note, folded=True)


def _votes_and_time_table(results: Results) -> ReportTable:
    rows: list[Row] = []
    for reader in results.readers:
        seconds = f"{reader.median_seconds:.1f}" if reader.median_seconds else ""
        rows.append(
            [_reader_cell(results, reader.reader), f"{reader.votes:,}", f"{reader.not_classifiable:,}", seconds]
        )
    header = ["Reader", "Votes", "Not classifiable", "Median seconds a case"]
    return build_table("Votes, “not classifiable” and time", header, rows, folded=True)
