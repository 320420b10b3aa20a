"""Which cases the readers, and the model, disagreed on most."""

import numpy as np

from coverslip.reports.tables import Cell, ReportTable, Row, build_table
from coverslip.stats.analysis import Results
from coverslip.stats.intervals import Array
from coverslip.stats.panel import MISSING, Panel
from coverslip.stats.study import BINARY, NOT_CLASSIFIABLE

MAX_DISPUTED = 15
MAX_ANSWERS_LISTED = 6


def most_disputed(results: Results) -> tuple[Array, Array]:
    """All cases, the most disputed first, and each one's share of answers that differ from its most common answer.

    The first model counts like a reader, and "not classifiable" is an answer. On a scale of grades, the cases
    whose grades lie furthest apart come first.
    """
    panel = results.panel
    case = panel.votes.case
    answer = panel.votes.answer
    if results.outputs:
        model_answers = results.outputs[0].answer
        answered = np.flatnonzero(model_answers != MISSING)
        case = np.append(case, answered)
        answer = np.append(answer, model_answers[answered])
    totals = np.bincount(case, minlength=len(panel.cases))
    dissent = (totals - _largest_counts(panel, case, answer)) / np.maximum(totals, 1)
    spread = np.zeros(len(panel.cases))
    if panel.question.scale == "ordinal" and panel.is_ordered.all():
        spread = _grade_variances(panel, case, answer)
    order = np.lexsort((-totals, -dissent, -spread.round(9)))
    return order, dissent[order]


def _largest_counts(panel: Panel, case: Array, answer: Array) -> Array:
    """For each case, how often its most common answer was given."""
    code_count = panel.unclassifiable + 1
    pairs, counts = np.unique(case * code_count + answer, return_counts=True)
    largest = np.zeros(len(panel.cases), int)
    np.maximum.at(largest, pairs // code_count, counts)
    return largest


def _grade_variances(panel: Panel, case: Array, answer: Array) -> Array:
    """For each case, the variance of its grades."""
    graded = answer != panel.unclassifiable
    case = case[graded]
    values = panel.values[answer[graded]]
    case_count = len(panel.cases)
    sizes = np.maximum(np.bincount(case, minlength=case_count), 1)
    means = np.bincount(case, values, case_count) / sizes
    return np.bincount(case, (values - means[case]) ** 2, case_count) / sizes


def disputed_table(results: Results) -> ReportTable:
    order, dissent = most_disputed(results)
    cases = order[dissent > 0][:MAX_DISPUTED].tolist()
    rows = [_case_row(results, case) for case in cases]
    return build_table("", ["Case", "Votes", "Consensus", "Truth", "Model"], rows)


def _case_row(results: Results, case: int) -> Row:
    panel = results.panel
    name = panel.cases[case]
    answer_names = [*panel.answers, NOT_CLASSIFIABLE]
    consensus = results.consensus.answers[name]
    adjudicated = "adjudicated" if consensus and name in results.consensus.ties else ""
    truth_names = BINARY if results.ratings else answer_names
    truth = "" if panel.truth[case] == MISSING else truth_names[panel.truth[case]]
    return [
        name,
        _summarise_votes(panel, case, answer_names),
        Cell(consensus or "no consensus", adjudicated),
        truth,
        _model_cell(results, case, answer_names),
    ]


def _summarise_votes(panel: Panel, case: int, answer_names: list[str]) -> str:
    counts = np.bincount(panel.votes.answer[panel.votes.case == case], minlength=len(answer_names))
    parts = []
    for code in np.argsort(-counts, kind="stable"):
        if counts[code]:
            parts.append(f"{counts[code]} said “{answer_names[code]}”")
    if len(parts) > MAX_ANSWERS_LISTED:
        parts = [*parts[:MAX_ANSWERS_LISTED], "…"]
    return ", ".join(parts)


def _model_cell(results: Results, case: int, answer_names: list[str]) -> Cell:
    if not results.outputs:
        return Cell("")
    output = results.outputs[0]
    if output.left_out[case]:
        return Cell("left out")
    score = "" if np.isnan(output.score[case]) else f"score {output.score[case]:.3g}"
    if output.answer[case] == MISSING:
        return Cell(score)
    return Cell(answer_names[output.answer[case]], score)
