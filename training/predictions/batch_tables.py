"""The tables that batch inference writes: `results.csv` with a row for each file, `cases.csv` for each case."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coverslip.slides.manifest import ManifestRow, name_key
from coverslip.storage.files import atomic_write
from coverslip.tables.writer import write_table
from training.measurements.geometry.columns import Column, columns_for
from training.measurements.geometry.figures import Figures, pooled
from training.measurements.geometry.totals import MeasuredClass
from training.methods.calls.rule import NOT_ASKED, UNDETERMINED, combine_slide_calls
from training.predictions.batch_inputs import InputSlide

ResultRow = dict[str, Any]
"""A file's row of `results.csv`, by column. The columns `count_NAME` and `score_NAME` depend on the model."""


@dataclass(frozen=True)
class FileResult:
    row: ResultRow
    figures: Figures = field(default_factory=Figures)


class ResultTables:
    """Without calls, there is no column `score`. The measurements come last, so that no earlier column moves."""

    def __init__(self, results: Sequence[FileResult], classes: Sequence[MeasuredClass], *, has_calls: bool) -> None:
        self._results = results
        self._has_calls = has_calls
        measured = [result.figures for result in results if result.figures.units]
        self._columns: list[Column] = columns_for(classes, measured) if measured else []
        self.rows = [result.row | self._cells(result.figures, but=result.row) for result in results]

    def _cells(self, figures: Figures, but: ResultRow) -> ResultRow:
        return {column.key: column.cell(figures) for column in self._columns if column.key not in but}

    def write_files(self, path: Path) -> None:
        keys = set[str]().union(*(result.row for result in self._results))
        class_columns = sorted(key for key in keys if key.startswith(("count_", "score_")))
        header = ["file", "call", *(["score"] if self._has_calls else []), "count", *class_columns, "note"]
        header += [column.key for column in self._columns if column.key not in header]
        _write_csv(path, header, [list(map(row.get, header)) for row in self.rows])

    def write_cases(
        self, path: Path, slides: list[InputSlide], manifest: list[ManifestRow], missing: Counter[str]
    ) -> None:
        """An unlisted file is its own case. A listed one that is missing keeps its case from being called negative."""
        case_names: dict[str, str] = {}
        for row in manifest:
            if row.case:
                case_names.setdefault(name_key(row.case), row.case)
        missing_by_name = Counter({name: missing[key] for key, name in case_names.items()})
        results_by_case = defaultdict[str, list[FileResult]](list)
        for slide, result in zip(slides, self._results, strict=True):
            case_name = case_names.get(name_key(slide.case)) or result.row["file"]
            results_by_case[case_name].append(result)
        header = ["case", "call", *(["score"] if self._has_calls else []), "files", "files_missing"]
        if self._columns:
            header += ["files_measured", *(column.key for column in self._columns)]
        rows = [self._case_row(name, results, missing_by_name[name]) for name, results in results_by_case.items()]
        _write_csv(path, header, [list(map(row.get, header)) for row in rows])

    def _case_row(self, name: str, results: list[FileResult], missing_count: int) -> ResultRow:
        calls = [(result.row["call"], _class_scores(result.row)) for result in results]
        if missing_count:
            calls.append((UNDETERMINED, {}))
        scores = [result.row["score"] for result in results if result.row.get("score") is not None]
        row = {
            "case": name,
            "call": combine_slide_calls(calls) if self._has_calls else NOT_ASKED,
            "score": max(scores, default=None),
            "files": len(results),
            "files_missing": missing_count,
            "files_measured": sum(result.figures.units is not None for result in results),
        }
        return row | self._cells(pooled([result.figures for result in results]), but=row)


def _class_scores(result: ResultRow) -> dict[str, float]:
    scores = {}
    for column, value in result.items():
        if column.startswith("score_"):
            scores[column.removeprefix("score_")] = value
    return scores


def write_mask_key(path: Path, key: list[dict[str, Any]]) -> None:
    header = ["mask", "value", "class"]
    _write_csv(path, header, [[entry[column] for column in header] for entry in key])


def _write_csv(path: Path, header: list[str], rows: list[list[Any]]) -> None:
    """Without the byte order mark of `save_table`, which scripts would take for part of the first column's name."""
    with atomic_write(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        write_table(file, header, rows)
