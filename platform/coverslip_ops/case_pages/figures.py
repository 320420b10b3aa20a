"""A case's measurements as a table with a line for each figure, and a column for the case and for each slide."""

from dataclasses import dataclass

from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.jobs.models import Job
from coverslip.projects.models import Case
from coverslip.slides.names import shown_name
from training.measurements.filling import request_measuring, totals_at_hand
from training.measurements.geometry.columns import Column
from training.measurements.measurer import NO_MODEL, Measurer
from training.measurements.page import columns_with_figures, written_figure
from training.measurements.rows import Row
from training.measurements.table import MeasurementTable

MOST_SLIDE_COLUMNS = 4  # as many as fit on a sheet of paper
MOST_DISTANCES = 50
UM_IN_A_MM = 1000


@dataclass(frozen=True)
class Distance:
    """A line of the ruler. `length` is written with its unit."""

    revision: Revision
    length: str


@dataclass(frozen=True)
class CaseFigures:
    """`job` measures the slides that still wait. `remarks` say what is missing or doubtful."""

    headings: list[str]
    lines: list[tuple[Column, list[str]]]
    source: str
    remarks: list[str]
    job: Job | None
    distances: list[Distance]
    distance_count: int


def measure_case(user: User, case: Case) -> CaseFigures:
    measurer = Measurer(case.project, user)
    subjects = measurer.subjects(measurer.slides.filter(case=case).order_by(shown_name(user), "id"))
    table = MeasurementTable(measurer, subjects, totals_at_hand(measurer, subjects))
    rows = list(table.case_rows)
    headings = ["Whole case"]
    if 1 < len(subjects) <= MOST_SLIDE_COLUMNS:
        rows += table.slide_rows
        headings += [subject.slide.reference for subject in subjects]
    lines = []
    for column in columns_with_figures(table.columns, rows):
        lines.append((column, [written_figure(column, row) for row in rows]))
    source = rows[0].source(measurer) if rows else ""
    job = request_measuring(measurer) if table.waiting else None
    ruled = Revision.objects.measurements().filter(slide__case=case, kind=ShapeKind.DISTANCE)
    listed = ruled.select_related("slide", "editor").order_by("slide_id", "id")[:MOST_DISTANCES]
    distances = [Distance(revision, _written_length(revision)) for revision in listed]
    return CaseFigures(headings, lines, source, _remarks(table), job, distances, ruled.count())


def _written_length(revision: Revision) -> str:
    """With the digits that the viewer shows."""
    length_px = from_geojson(revision.geometry).length
    mpp = revision.slide.mpp
    if not mpp:
        return f"{length_px:,.0f} px"
    length_um = round(length_px * mpp, 1)
    return f"{length_um} µm" if length_um < UM_IN_A_MM else f"{length_um / UM_IN_A_MM:.2f} mm"


def _remarks(table: MeasurementTable) -> list[str]:
    """Each remark once, with the slides that it is about unless those are all."""
    rows_by_note: dict[str, list[Row]] = {}
    for row in table.slide_rows:
        note = row.note.removeprefix(NO_MODEL).strip()  # the page says that once
        rows_by_note.setdefault(note, []).append(row)
    remarks = []
    for note, rows in rows_by_note.items():
        if note and len(rows) == len(table.slide_rows):
            remarks.append(note)
        elif note:
            others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
            remarks.append(f"{rows[0].slides[0].reference}{others}: {note}")
    for row in table.case_rows:
        if row.note and row.figures.known and len(row.slides) > 1:
            remarks.append(f"Whole case: {row.note}")
    return remarks
