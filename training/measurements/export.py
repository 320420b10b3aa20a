"""The job that writes all of a project's measurements: a CSV file for each table, and one workbook."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.batches import Batch
from coverslip.jobs.files import offer_download, output_folder
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.access import visible
from coverslip.projects.models import ShapeClass
from coverslip.slides.embargoes import hidden_slide_notes
from coverslip.tables.writer import Sheet, save_table, save_workbook
from coverslip.wording import counted
from training.measurements import slide_details
from training.measurements.cache import store_totals
from training.measurements.choices import ratio_of
from training.measurements.geometry.columns import Ratio
from training.measurements.geometry.figures import METRIC, PIXELS, units_of
from training.measurements.jobs import EXPORT_MEASUREMENTS, MeasurementExportArguments
from training.measurements.measurer import Measurer, SlideTotals, SlideWalk, Subject
from training.measurements.rows import Row, slide_row
from training.measurements.table import MeasurementTable

WORKBOOK = "measurements.xlsx"
MAX_OBJECTS_IN_WORKBOOK = 100_000  # a sheet could hold ten times as many, but would take minutes to write and to open


def start_measurement_export(
    *, measurer: Measurer, by: User | None, ratios: Sequence[Ratio] = (), objects: bool = True, out: Path | None = None
) -> Job:
    ratio_ids = []
    for ratio in ratios:
        ratio_ids.append([[measured.id for measured in side] for side in (ratio.numerator, ratio.denominator)])
    arguments = MeasurementExportArguments(
        inside=measurer.inside.pk if measurer.inside else None,
        ratios=ratio_ids,
        objects=objects,
        out=str(out.absolute()) if out else None,
    )
    project = measurer.project
    record_event(by, "exported measurements", project)
    return submit(EXPORT_MEASUREMENTS, project=project, title="Export the measurements", arguments=arguments, by=by)


def run_export_measurements(run: Run, arguments: MeasurementExportArguments) -> dict[str, Any]:
    project = run.job.project
    by = run.job.created_by
    measurer = Measurer(project, by, _inside(arguments["inside"], by))
    ratios = [ratio_of(measurer.classes, *sides) for sides in arguments["ratios"]]
    subjects = measurer.subjects(measurer.slides)
    if not subjects:
        raise CoverslipError("There are no slides to measure. Import some first.")
    batch = Batch(run, len(subjects))
    export = _Export(measurer, subjects, batch)
    table = export.write(output_folder(run.job), ratios, with_objects=arguments["objects"])

    batch.notes += hidden_slide_notes(by, project)
    if undefined := sum(bool(row.note) and not row.figures.known for row in table.slide_rows):
        batch.notes.append(f"Figures are undefined on {counted(undefined, 'slide')}. The notes in slides.csv say why.")
    summary = (
        f"Measured {counted(len(subjects) - len(batch.failed), 'slide')} of {counted(len(table.case_rows), 'case')}."
    )
    return batch.result(
        summary,
        version=measurer.version.number if measurer.version else None,
        slides=len(subjects),
        cases=len(table.case_rows),
        objects=export.object_count if arguments["objects"] else None,
        is_personal=bool(measurer.inside and measurer.inside.project_id != project.pk and by),
        **offer_download(run.job, "measurements"),
    )


def _inside(class_id: int | None, by: User | None) -> ShapeClass | None:
    if class_id is None:
        return None
    inside = (visible(by, ShapeClass) if by else ShapeClass.objects).filter(pk=class_id).first()
    if inside is None:
        raise CoverslipError("The class to measure inside has been deleted, or is no longer open to you.")
    return inside


class _Export:
    """Goes through each slide once. Its objects are written as they come, and all else is kept for the end."""

    def __init__(self, measurer: Measurer, subjects: Sequence[Subject], batch: Batch) -> None:
        self._measurer = measurer
        self._subjects = subjects
        self._batch = batch
        present = {units_of(subject.slide.mpp) for subject in subjects}
        self._sizes = slide_details.SizeColumns([units for units in (METRIC, PIXELS) if units in present])
        self._totals: dict[int, SlideTotals] = {}
        self._region_lines: list[list[Any]] = []
        self._region_rows: list[Row] = []
        self._distance_lines: list[list[Any]] = []
        self._first_objects: list[list[Any]] = []
        self.object_count = 0

    def write(self, folder: Path, ratios: Sequence[Ratio], *, with_objects: bool) -> MeasurementTable:
        objects = Sheet("objects", slide_details.object_header(self._sizes), self._first_objects)
        if with_objects:
            save_table(folder / "objects.csv", objects.header, self._measure_all(with_objects=True))
        else:
            list(self._measure_all(with_objects=False))
        table = MeasurementTable(self._measurer, self._subjects, self._totals, ratios)
        regions = Sheet("regions", [*slide_details.REGION_HEADER, *self._sizes.header()], self._region_lines)
        sheets = [
            table.slides_sheet(),
            table.cases_sheet(),
            table.with_figures(regions, self._region_rows, table.columns_of([*table.slide_rows, *self._region_rows])),
            Sheet("distances", slide_details.distance_header(self._sizes), self._distance_lines),
        ]
        for sheet in sheets:
            save_table(folder / f"{sheet.name}.csv", sheet.header, sheet.rows)
        if self.object_count > MAX_OBJECTS_IN_WORKBOOK:
            self._batch.notes.append(f"{WORKBOOK} leaves out the {self.object_count:,} objects. See objects.csv.")
        elif with_objects:
            sheets.append(objects)
        save_workbook(folder / WORKBOOK, sheets)
        return table

    def _measure_all(self, *, with_objects: bool) -> Iterator[list[Any]]:
        """Yields the lines of the objects."""
        for subject in self._subjects:
            slide = subject.slide
            self._totals[slide.pk] = SlideTotals(None)
            with self._batch.item(slide.name, slide.pk):
                self._distance_lines += slide_details.distance_lines(slide, self._sizes)
                if not subject.problem:
                    yield from self._measure(subject, with_objects)

    def _measure(self, subject: Subject, with_objects: bool) -> Iterator[list[Any]]:
        measurer = self._measurer
        slide = subject.slide
        scope = measurer.scope_of(subject)
        regions = slide_details.drawn_regions(measurer, slide, self._sizes, scope)
        walk = SlideWalk(measurer, subject, [scope, *(region.scope for region in regions)])
        for contents in walk.contents():
            self._batch.report(0.5)
            if with_objects:
                objects = contents.objects[scope.holds(contents.objects)]
                lines = list(slide_details.object_lines(measurer, slide, objects, self._sizes))
                self.object_count += len(lines)
                self._first_objects += lines if self.object_count <= MAX_OBJECTS_IN_WORKBOOK else []
                yield from lines
        self._totals[slide.pk], *of_regions = walk.totals()
        store_totals(measurer, subject, self._totals[slide.pk])
        self._region_lines += [region.line for region in regions]
        self._region_rows += [slide_row(measurer, subject, totals) for totals in of_regions]
