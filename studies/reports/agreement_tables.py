"""The report's tables of how far the readers agree."""

from collections.abc import Iterator

from coverslip.reports.formatting import format_decimal, format_share
from coverslip.reports.tables import Cell, ReportTable, Row, build_table, statistic_cell
from coverslip.stats.accuracy import MAX_ANSWERS_IN_DETAIL
from coverslip.stats.agreement import AnswerAgreement, Pair
from coverslip.stats.analysis import Results

MAX_GROUP_COLUMNS = 8
COEFFICIENTS = {
    "percent_agreement": ("Two readers agree", "percent agreement"),
    "unanimous": ("All readers of a case agree", ""),
    "fleiss_kappa": ("Fleiss’ kappa", "0 is chance, 1 is perfect"),
    "fleiss_kappa_with_not_classifiable": ("Fleiss’ kappa", "with “not classifiable” as an answer"),
    "krippendorff_alpha": ("Krippendorff’s alpha", ""),
    "gwet_ac1": ("Gwet’s AC1", "steadier than kappa when one answer is rare"),
    "gwet_ac2": ("Gwet’s AC2", "near misses count in part"),
}
"""The title and its detail for each field of `Agreement` that the report shows."""


def agreement_tables(results: Results) -> Iterator[ReportTable]:
    yield _overall_table(results)
    yield _by_answer_table(results)
    yield pair_table("Each pair of readers", results.pairs)


def pair_table(title: str, pairs: list[Pair]) -> ReportTable:
    header = ["Pair", "Same answer", "Cohen’s kappa", "Linear weights", "Quadratic weights"]
    return build_table(title, header, [_pair_row(pair) for pair in pairs], folded=len(pairs) > 3)


def _pair_row(pair: Pair) -> Row:
    return [
        f"{pair.a} and {pair.b}",
        statistic_cell(pair.agreement),
        statistic_cell(pair.kappa, format_decimal),
        statistic_cell(pair.linear, format_decimal),
        statistic_cell(pair.quadratic, format_decimal),
    ]


def _overall_table(results: Results) -> ReportTable:
    columns = {"All readers": results.agreement}
    if len(results.groups) > 1:
        for name, group in list(results.groups.items())[:MAX_GROUP_COLUMNS]:
            columns[f"Group: {name}"] = group.agreement
    rows = []
    for field, (title, detail) in COEFFICIENTS.items():
        if getattr(results.agreement, field) is None:
            continue
        number_format = format_share if field in ("percent_agreement", "unanimous") else format_decimal
        row = [Cell(title, detail)]
        for agreement in columns.values():
            row.append(statistic_cell(getattr(agreement, field), number_format, with_n=True))
        rows.append(row)
    return build_table("All readers together", ["Measure", *columns], rows)


def _by_answer_table(results: Results) -> ReportTable:
    header = ["Answer", "Votes", "Two readers agree", "Fleiss’ kappa", "Gwet’s AC1"]
    rows = [_answer_row(answer, agreement) for answer, agreement in results.by_answer.items()]
    is_open = 2 < len(rows) <= MAX_ANSWERS_IN_DETAIL
    return build_table("Each answer against all others", header, rows, folded=not is_open)


def _answer_row(answer: str, agreement: AnswerAgreement) -> Row:
    return [
        answer,
        f"{agreement.votes:,}",
        statistic_cell(agreement.percent_agreement),
        statistic_cell(agreement.fleiss_kappa, format_decimal),
        statistic_cell(agreement.gwet_ac1, format_decimal),
    ]
