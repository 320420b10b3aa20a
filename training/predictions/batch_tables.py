"""The tables that batch inference writes: `results.csv` with a row for each file, `cases.csv` for each case."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from coverslip.slides.manifest import ManifestRow, name_key
from coverslip.storage.files import atomic_write
from coverslip.tables.writer import write_table
from training.methods.calls.rule import UNDETERMINED, combine_slide_calls
from training.predictions.batch_inputs import InputSlide

ResultRow = dict[str, Any]
"""A file's row of `results.csv`, by column. The columns `count_NAME` and `score_NAME` depend on the model."""


def write_file_table(path: Path, results: list[ResultRow]) -> None:
    columns = set[str]().union(*results)
    class_columns = sorted(column for column in columns if column.startswith(("count_", "score_")))
    header = ["file", "call", "score", "count", *class_columns, "note"]
    table = []
    for result in results:
        table.append([result.get(column) for column in header])
    _write_csv(path, header, table)


def write_case_table(
    path: Path, slides: list[InputSlide], results: list[ResultRow], manifest: list[ManifestRow], missing: Counter[str]
) -> None:
    """An unlisted file is its own case. A listed file that is missing keeps its case from being called negative."""
    case_names: dict[str, str] = {}
    for row in manifest:
        if row.case:
            case_names.setdefault(name_key(row.case), row.case)
    missing_by_name = Counter({name: missing[key] for key, name in case_names.items()})
    results_by_case = defaultdict[str, list[ResultRow]](list)
    for slide, result in zip(slides, results, strict=True):
        case_name = case_names.get(name_key(slide.case)) or result["file"]
        results_by_case[case_name].append(result)
    table = []
    for case_name, case_results in results_by_case.items():
        table.append(_case_row(case_name, case_results, missing_by_name[case_name]))
    _write_csv(path, ["case", "call", "score", "files", "files_missing"], table)


def _case_row(name: str, results: list[ResultRow], missing_count: int) -> list[Any]:
    calls = [(result["call"], _class_scores(result)) for result in results]
    if missing_count:
        calls.append((UNDETERMINED, {}))
    scores = [result["score"] for result in results if result.get("score") is not None]
    return [name, combine_slide_calls(calls), max(scores, default=None), len(results), missing_count]


def _class_scores(result: ResultRow) -> dict[str, float]:
    scores = {}
    for column, value in result.items():
        if column.startswith("score_"):
            scores[column.removeprefix("score_")] = value
    return scores


def _write_csv(path: Path, header: list[str], rows: list[list[Any]]) -> None:
    """Without the byte order mark of `save_table`, which scripts would take for part of the first column's name."""
    with atomic_write(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        write_table(file, header, rows)
