"""One version's report, as an HTML file, as a workbook, and as a zip of both with each figure."""

import io
import itertools
import zipfile

from django.template.loader import render_to_string
from django.utils.safestring import mark_safe
from django.utils.text import slugify

from coverslip.charts.svg import Figure
from coverslip.reports.document import label_as_synthetic, render_document, svg_data_url
from coverslip.slides.names import with_pseudonyms
from coverslip.tables.writer import Sheet, write_workbook
from training.evaluation.showing import looks_at_test_cases
from training.methods.results import Table
from training.model_report import summary
from training.model_report.annotation_counts import AnnotationCounts, Progress
from training.model_report.cohort import Cohort
from training.model_report.contents import METHODS, Picture, Section, build_sections
from training.model_report.tables import as_report_table, as_sheet


def _unreported(fraction: float, message: str) -> None:
    pass


class ModelReport:
    """Tables and figures have the same numbers in every file. No file has the name of a case or slide."""

    def __init__(self, cohort: Cohort, report: Progress = _unreported) -> None:
        looks = looks_at_test_cases(cohort.project)
        self.title = f"{cohort.project.name}: report of version {cohort.version.number}"
        self.synthetic = cohort.synthetic
        self.notice = summary.synthetic_notice(cohort)
        self.headline = summary.headline(cohort)
        self.scope = summary.scope(cohort)
        self.cautions = with_pseudonyms(summary.cautions(cohort, looks))
        self.sections = build_sections(cohort, AnnotationCounts(cohort, report), looks)
        table_numbers = itertools.count(1)
        figure_numbers = itertools.count(1)
        for section in self.sections:
            section.paragraphs = with_pseudonyms(section.paragraphs)
            section.tables = [_for_showing(table, next(table_numbers)) for table in section.tables]
            section.further_tables = [_for_showing(table, next(table_numbers)) for table in section.further_tables]
            section.pictures = [Picture(shown.url, with_pseudonyms(shown.caption)) for shown in section.pictures]
            for figure in section.figures:
                figure.drawing.title = f"Figure {next(figure_numbers)}. {figure.drawing.title}"
                if cohort.project.synthetic:
                    label_as_synthetic(figure)

    @property
    def tables(self) -> list[Table]:
        tables = []
        for section in self.sections:
            tables += [*section.tables, *section.further_tables]
        return tables

    @property
    def figures(self) -> list[Figure]:
        return list(itertools.chain.from_iterable(section.figures for section in self.sections))

    def document(self) -> bytes:
        context = {
            "headline": self.headline,
            "scope": self.scope,
            "cautions": self.cautions,
            "sections": list(map(_for_template, self.sections)),
        }
        fragment = mark_safe(render_to_string("model_report/_report.html", context))
        return render_document(self.title, self.notice, fragment).encode(errors="replace")

    def workbook(self) -> bytes:
        """A sheet of contents, and one for each table."""
        contents = [[text] for text in (self.notice, self.headline, self.scope, *self.cautions) if text]
        contents.append([])
        contents += [[table.title] for table in self.tables]
        sheets = [Sheet("Contents", [self.title], contents)]
        sheets += [as_sheet(f"Table {number}", table, self.notice) for number, table in enumerate(self.tables, 1)]
        file = io.BytesIO()
        write_workbook(file, sheets)
        return file.getvalue()

    def archive(self) -> bytes:
        methods = next(section for section in self.sections if section.title == METHODS)
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("report.html", self.document())
            archive.writestr("tables.xlsx", self.workbook())
            archive.writestr("methods.txt", "\n\n".join(filter(None, [self.notice, *methods.paragraphs])) + "\n")
            for figure in self.figures:
                archive.writestr(f"figures/{_file_stem(figure)}.svg", figure.drawing.svg())
        return file.getvalue()


def _for_showing(table: Table, number: int) -> Table:
    title, note, header, rows = with_pseudonyms([table.title, table.note, table.header, table.rows])
    return Table(f"Table {number}. {title}", note, header, rows)


def _file_stem(figure: Figure) -> str:
    return slugify(figure.drawing.title)[:80]


def _for_template(section: Section) -> dict[str, object]:
    figures = []
    for figure in section.figures:
        svg = figure.drawing.svg()
        figures.append((_file_stem(figure), figure, mark_safe(svg), svg_data_url(svg)))
    tables = list(map(as_report_table, section.tables))
    tables += [as_report_table(table, folded=True) for table in section.further_tables]
    return {
        "title": section.title,
        "paragraphs": section.paragraphs,
        "figures": figures,
        "tables": tables,
        "pictures": section.pictures,
    }
