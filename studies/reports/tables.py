"""The report's tables, as text in cells."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from coverslip.stats.accuracy import MAX_ANSWERS_IN_DETAIL, Performance
from coverslip.stats.agreement import Agreement, Pair
from coverslip.stats.analysis import Results
from coverslip.stats.panel import MISSING
from coverslip.stats.screening import USUAL_PREVALENCE
from coverslip.stats.study import BINARY, NOT_CLASSIFIABLE, Reader
from studies.reports.disputes import most_disputed
from studies.reports.words import MEASURES, REFERENCES, Cell, area, cell, decimal, group_name, percent, ratio, share

MAX_ROWS = 100
MAX_DISPUTED = 15
MAX_MATRICES = 30
COEFFICIENTS = {
    "percent_agreement": ("Two readers agree", "percent agreement"),
    "unanimous": ("All readers of a case agree", ""),
    "fleiss_kappa": ("Fleiss’ kappa", "0 is chance, 1 is perfect"),
    "fleiss_kappa_with_not_classifiable": ("Fleiss’ kappa", "with “not classifiable” as an answer"),
    "krippendorff_alpha": ("Krippendorff’s alpha", ""),
    "gwet_ac1": ("Gwet’s AC1", "steadier than kappa when one answer is rare"),
    "gwet_ac2": ("Gwet’s AC2", "near misses count in part"),
}


@dataclass(frozen=True)
class ReportTable:
    """A `folded` table is for looking things up, and starts closed."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""
    folded: bool = False


def table(
    title: str, header: Iterable[str], rows: Iterable[Sequence[Cell | str]], note: str = "", *, folded: bool = False
) -> ReportTable:
    """Leaves out columns that are empty all the way down, and the rows that nobody would scroll to."""
    cells = [[each if isinstance(each, Cell) else Cell(each) for each in row] for row in rows]
    if len(cells) > MAX_ROWS:
        note += f" These are the first {MAX_ROWS} of {len(cells):,} rows; the JSON results have them all."
    titles, cells = list(header), cells[:MAX_ROWS]
    used = [index for index in range(len(titles)) if any(row[index].text for row in cells)]
    return ReportTable(
        title, [titles[at] for at in used], [[row[at] for at in used] for row in cells], note.strip(), folded
    )


def without_unclassifiable(results: Results) -> str:
    panel = results.panel
    said = any(
        panel.unclassifiable in codes for codes in (panel.votes.answer, *(own.answer for own in results.outputs))
    )
    return " “Not classifiable” is left out." if said else ""


def reader_name(reader: Reader) -> str:
    return reader.name + (" †" if reader.flag else "")


def reader_cell(results: Results, reader: Reader) -> Cell:
    marks = [reader.group] * (len(results.groups) > 1) + ["simulated"] * reader.simulated
    return Cell(reader_name(reader), ", ".join(marks))


def performances(results: Results, reference: str) -> list[tuple[Cell, Performance]]:
    """Models first, then groups, then readers."""
    beside = "beside each expert" if reference == "others" else "model"
    return [
        *(
            (Cell(model.name, beside), model.against[reference])
            for model, output in zip(results.models, results.outputs, strict=True)
            if (output.answer != MISSING).any()
        ),
        *(
            (Cell(group_name(name)), each.against[reference])
            for name, each in results.groups.items()
            if each.readers > 1
        ),
        *((reader_cell(results, each.reader), each.against[reference]) for each in results.readers if each.votes),
    ]


def accuracy_tables(results: Results) -> Iterator[ReportTable]:
    if ratings := results.ratings:
        rows = [("Average expert", cell(ratings.mean_reader, area, sized=True))]
        rows += [(name, cell(each, area, sized=True)) for name, each in ratings.readers.items()]
        yield table("Against the known truth", ["Reader", MEASURES["auc"]], rows)
    references = list(results.readers[0].against) if results.readers else []
    for reference in sorted(references, key=lambda name: name != results.lead):
        yield _against(results, reference, folded=reference != results.lead or bool(ratings))
    if not references:
        return
    leading = performances(results, results.lead)
    if any(each.not_classifiable for _, each in leading):
        measures = list(leading[0][1].counting_not_classifiable)
        yield table(
            "With “not classifiable” as an error",
            ["Who", "Not classifiable", *(MEASURES[measure] for measure in measures)],
            (
                [who, f"{each.not_classifiable:,}", *map(cell, each.counting_not_classifiable.values())]
                for who, each in leading
            ),
            f"Against {REFERENCES[results.lead]}.",
            folded=True,
        )
    yield table(
        "For each answer",
        ["Who", "Answer", "Recognised (sensitivity)", "Right when given (PPV)"],
        (
            [who, answer, cell(rates["sensitivity"], sized=True), cell(rates["ppv"], sized=True)]
            for who, each in leading
            for answer, rates in each.by_answer.items()
        ),
        f"Against {REFERENCES[results.lead]}.",
        folded=True,
    )
    yield table(
        "Votes, “not classifiable” and time",
        ["Reader", "Votes", "Not classifiable", "Median seconds a case"],
        (
            [
                reader_cell(results, each.reader),
                f"{each.votes:,}",
                f"{each.not_classifiable:,}",
                f"{each.median_seconds:.1f}" if each.median_seconds else "",
            ]
            for each in results.readers
        ),
        folded=True,
    )


def _against(results: Results, reference: str, *, folded: bool) -> ReportTable:
    study, notes = results.study, ["Below each figure is its 95% interval." + without_unclassifiable(results)]
    if reference == "consensus":
        notes.append("Each expert helped to form this consensus, which flatters her.")
    if results.panel.is_positive is not None:
        if study.prevalence:
            notes.append(f"PPV, NPV and saved time assume that {percent(study.prevalence)} of samples are positive.")
        else:
            notes.append(f"Saved time assumes that {percent(USUAL_PREVALENCE)} of samples are positive.")
    header = ["Who", *list(MEASURES.values())[:3], "Right when positive (PPV)", "Right when negative (NPV)"]
    rows = (
        [
            who,
            *(cell(figure, sized=True) for figure in (each.sensitivity, each.specificity, each.accuracy)),
            *map(cell, (each.ppv, each.npv)),
            cell(each.odds_ratio, ratio),
            cell(each.saved_time),
        ]
        for who, each in performances(results, reference)
    )
    title = f"Against {REFERENCES[reference]}"
    return table(title, [*header, "Odds ratio", "Saved time"], rows, " ".join(notes), folded=folded)


def confusion_matrices(results: Results) -> Iterator[ReportTable]:
    answers = results.panel.answers
    if not results.readers or len(answers) > MAX_ANSWERS_IN_DETAIL:
        return
    for who, each in performances(results, results.lead)[:MAX_MATRICES]:
        given = [*answers, NOT_CLASSIFIABLE] if each.not_classifiable else answers
        rows = ([true, *(f"{each.confusion.get(true, {}).get(answer, 0):,}" for answer in given)] for true in answers)
        summed = "Votes are summed over the readers." if each.accuracy.hits is None and each.confusion else ""
        yield table(who.text, ["Reference", *given], rows, summed)


def agreement_tables(results: Results) -> Iterator[ReportTable]:
    columns: dict[str, Agreement] = {"All readers": results.agreement}
    if len(results.groups) > 1:
        columns |= {f"Group: {name}": each.agreement for name, each in list(results.groups.items())[:8]}
    yield table(
        "All readers together",
        ["Measure", *columns],
        (
            [Cell(*title), *(cell(getattr(each, name), form, sized=True) for each in columns.values())]
            for name, title in COEFFICIENTS.items()
            if getattr(results.agreement, name)
            for form in [share if name in ("percent_agreement", "unanimous") else decimal]
        ),
    )
    yield table(
        "Each answer against all others",
        ["Answer", "Votes", "Two readers agree", "Fleiss’ kappa", "Gwet’s AC1"],
        (
            [
                name,
                f"{each.votes:,}",
                cell(each.percent_agreement),
                cell(each.fleiss_kappa, decimal),
                cell(each.gwet_ac1, decimal),
            ]
            for name, each in results.by_answer.items()
        ),
        folded=not 2 < len(results.by_answer) <= MAX_ANSWERS_IN_DETAIL,
    )
    yield pair_table("Each pair of readers", results.pairs)


def pair_table(title: str, pairs: list[Pair]) -> ReportTable:
    return table(
        title,
        ["Pair", "Same answer", "Cohen’s kappa", "Linear weights", "Quadratic weights"],
        (
            [
                f"{each.a} and {each.b}",
                cell(each.agreement),
                *(cell(kappa, decimal) for kappa in (each.kappa, each.linear, each.quadratic)),
            ]
            for each in pairs
        ),
        folded=len(pairs) > 3,
    )


def disputed_table(results: Results) -> ReportTable:
    panel, (order, dissent) = results.panel, most_disputed(results)
    names, rows = [*panel.answers, NOT_CLASSIFIABLE], []
    for case in order[dissent > 0][:MAX_DISPUTED].tolist():
        counts = np.bincount(panel.votes.answer[panel.votes.case == case], minlength=len(names))
        votes = [f"{counts[code]} said “{names[code]}”" for code in np.argsort(-counts, kind="stable") if counts[code]]
        name, truth = panel.cases[case], panel.truth[case]
        consensus = results.consensus.answers[name]
        adjudicated = "adjudicated" if consensus and name in results.consensus.ties else ""
        rows.append(
            [
                Cell(name),
                Cell(", ".join(votes[:6]) + (", …" if len(votes) > 6 else "")),
                Cell(consensus or "no consensus", adjudicated),
                Cell("" if truth == MISSING else (BINARY if results.ratings else names)[truth]),
                _model_cell(results, case, names),
            ]
        )
    return table("", ["Case", "Votes", "Consensus", "Truth", "Model"], rows)


def _model_cell(results: Results, case: int, names: list[str]) -> Cell:
    if not results.outputs:
        return Cell("")
    output = results.outputs[0]
    if output.left_out[case]:
        return Cell("left out")
    score = "" if np.isnan(output.score[case]) else f"score {output.score[case]:.3g}"
    return Cell(score) if output.answer[case] == MISSING else Cell(names[output.answer[case]], score)
