"""The figures of a slide, a region or a case, with who made them and what is missing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from coverslip.projects.models import Case
from coverslip.slides.models import Slide
from coverslip.wording import counted
from training.measurements.geometry.figures import METRIC, PIXELS, Figures, figures_of, pooled
from training.measurements.measurer import Measurer, SlideTotals, Subject

UNREADABLE = "Its file cannot be read."
WAITING = "It is being measured."
ADDED_TO_IMPORT = (
    "The model's other findings are added to the imported marks. "
    "If those are complete, mark the slide as fully annotated."
)
IN_PIXELS = "Without a pixel size, its figures are in pixels."


@dataclass(frozen=True)
class Row:
    """`is_judged`: the version's findings are in the figures. `is_corrected`: people's shapes are."""

    slides: Sequence[Slide]
    figures: Figures
    note: str = ""
    is_judged: bool = False
    is_corrected: bool = False
    inside: str = ""
    """The class in whose regions it is measured, and who made those."""

    @property
    def case(self) -> Case:
        return self.slides[0].case

    def source(self, measurer: Measurer) -> str:
        """Who made the figures."""
        if not self.is_judged:
            return "People" if self.is_corrected else ""
        return f"{measurer.version}, corrected by people" if self.is_corrected else str(measurer.version)


def slide_row(measurer: Measurer, subject: Subject, measured: SlideTotals | None) -> Row:
    """The row of a slide or of a region on it. `measured` is None while it waits to be measured."""
    slide = subject.slide
    if subject.problem or measured is None:
        return Row([slide], Figures(), subject.problem or WAITING)
    if measured.totals is None:
        return Row([slide], Figures(), UNREADABLE)
    if measurer.inside and not measured.totals.area and not measurer.predicts_inside:
        return Row([slide], Figures(), f"No {measurer.inside.name} is drawn on it.")
    is_judged = subject.prediction_id is not None
    figures = figures_of(measured.totals, measurer.classes, slide.mpp, is_judged=is_judged)
    notes = [subject.note if is_judged or not figures.known else ""]
    if figures.drawn and not figures.known:
        notes.append("Only what people have drawn is measured.")
    if is_judged and figures.total and measured.has_import and not measured.totals.is_fully_annotated:
        notes.append(ADDED_TO_IMPORT)
    if not slide.mpp:
        notes.append(IN_PIXELS)
    note = " ".join(filter(None, notes))
    return Row([slide], figures, note, is_judged, measured.is_corrected, _inside(measurer))


def _inside(measurer: Measurer) -> str:
    host = measurer.host
    if not host or not measurer.inside:
        return ""
    maker = f"{host.version} and people's corrections" if measurer.predicts_inside else "People"
    return f"{host.project.name}:{measurer.inside.name} ({maker})"


def case_rows(slide_rows: Iterable[Row]) -> list[Row]:
    by_case: dict[int, list[Row]] = {}
    for row in slide_rows:
        by_case.setdefault(row.case.pk, []).append(row)
    return [_case_row(rows) for rows in by_case.values()]


def _case_row(rows: list[Row]) -> Row:
    if len(rows) == 1:
        return rows[0]
    notes: list[str] = []
    with_figures = sum(bool(row.figures.known) for row in rows)
    if not with_figures:
        notes += dict.fromkeys(row.note for row in rows if row.note)
    elif with_figures < len(rows):
        notes.append(f"Its figures rest on {with_figures} of its {counted(len(rows), 'slide')}.")
    figures = pooled([row.figures for row in rows])
    if with_figures and figures.units != METRIC and any(row.figures.units == PIXELS for row in rows):
        notes.append("A slide has no pixel size, so its areas are not added to others.")
    return Row(
        slides=[row.slides[0] for row in rows],
        figures=figures,
        note=" ".join(notes),
        is_judged=any(row.is_judged for row in rows),
        is_corrected=any(row.is_corrected for row in rows),
        inside=max(row.inside for row in rows),
    )
