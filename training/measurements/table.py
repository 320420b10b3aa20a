"""A project's figures as a table, with a row for each slide or for each case."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from coverslip.slides.case_details import Detail, details_by_case
from coverslip.slides.names import with_names
from coverslip.tables.writer import Sheet
from training.measurements.geometry.columns import Column, Ratio, columns_for
from training.measurements.measurer import Measurer, SlideTotals, Subject
from training.measurements.rows import Row, case_rows, slide_row


class MeasurementTable:
    """The figures of these subjects. One without `totals` still waits to be measured."""

    def __init__(
        self,
        measurer: Measurer,
        subjects: Sequence[Subject],
        totals: Mapping[int, SlideTotals],
        ratios: Sequence[Ratio] = (),
    ) -> None:
        self.measurer = measurer
        self.ratios = ratios
        self.slide_rows = [slide_row(measurer, subject, totals.get(subject.slide.pk)) for subject in subjects]
        self.waiting = sum(not subject.problem and subject.slide.pk not in totals for subject in subjects)
        measurer.record_exposure(subject for subject in subjects if subject.slide.pk in totals)

    @cached_property
    def case_rows(self) -> list[Row]:
        rows = case_rows(self.slide_rows)
        names = with_names({row.case.pk: row.case.reference for row in rows}, self.measurer.user)
        return sorted(rows, key=lambda row: names[row.case.pk])

    @cached_property
    def columns(self) -> list[Column]:
        return self.columns_of(self.slide_rows)

    @cached_property
    def details(self) -> dict[int, list[Detail]]:
        case_ids = {row.case.pk for row in self.slide_rows}
        return details_by_case(self.measurer.user, self.measurer.project, case_ids)

    def columns_of(self, rows: Iterable[Row]) -> list[Column]:
        inside = self.measurer.inside
        figures = [row.figures for row in rows]
        return columns_for(self.measurer.classes, figures, self.ratios, inside.name if inside else "Tissue")

    def slides_sheet(self) -> Sheet:
        has_labels = self.measurer.project.makes_calls
        header = ["file", "case", *(["label"] if has_labels else []), "stain", "mpp"]
        lines = []
        for row in self.slide_rows:
            (slide,) = row.slides
            label = [slide.label] if has_labels else []
            lines.append([slide.reference, row.case.reference, *label, slide.stain, slide.mpp])
        return self._with_facts_of_cases(
            self.with_figures(Sheet("slides", header, lines), self.slide_rows), self.slide_rows
        )

    def cases_sheet(self) -> Sheet:
        lines = []
        for row in self.case_rows:
            with_figures = max((known.slides for known in row.figures.known.values()), default=0)
            lines.append([row.case.reference, len(row.slides), with_figures])
        sheet = Sheet("cases", ["case", "slides", "slides_measured"], lines)
        return self._with_facts_of_cases(self.with_figures(sheet, self.case_rows), self.case_rows)

    def with_figures(self, sheet: Sheet, rows: Sequence[Row], columns: Sequence[Column] = ()) -> Sheet:
        """The sheet with each row's figures beside its line, and with what they rest on."""
        columns = columns or self.columns
        measurer = self.measurer
        header = [*sheet.header, *(column.key for column in columns), "made_by", "model_version", "inside", "note"]
        lines = []
        for line, row in zip(sheet.rows, rows, strict=True):
            version = measurer.version.number if measurer.version and row.is_judged else None
            cells = [column.cell(row.figures) for column in columns]
            lines.append([*line, *cells, row.source(measurer), version, row.inside, row.note])
        return Sheet(sheet.name, header, lines)

    def _with_facts_of_cases(self, sheet: Sheet, rows: Sequence[Row]) -> Sheet:
        """Columns that may identify a patient are never written to a file."""
        details: dict[int, dict[str, str]] = {}
        for case_id, of_case in self.details.items():
            details[case_id] = {detail.title: ", ".join(detail.values) for detail in of_case if not detail.private}
        titles = sorted(set[str]().union(*details.values()))
        lines: list[list[Any]] = []
        for line, row in zip(sheet.rows, rows, strict=True):
            case = row.case
            of_case_by_title = details.get(case.pk, {})
            lines.append([*line, case.split, case.lab, case.scanner, *map(of_case_by_title.get, titles)])
        header = [*sheet.header, "split", "lab", "scanner", *(f"case_{title}" for title in titles)]
        return Sheet(sheet.name, header, with_names(lines, self.measurer.user))
