"""One study's report: as a part of a page, as a file of its own, figure by figure, and for a terminal."""

import base64
import textwrap
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from coverslip.charts.svg import Figure, shortened
from coverslip.errors import CoverslipError
from coverslip.stats.analysis import Results
from studies.reports import curves, forest_plots, grids, model_tables, sentences, tables
from studies.reports.tables import ReportTable

FIGURES: dict[str, Callable[[Results], Figure | None]] = {
    "roc": curves.roc_figure,
    "accuracy": forest_plots.accuracy_figure,
    "saved-time": curves.saved_time_figure,
    "kappa": grids.kappa_figure,
    "margin": forest_plots.margin_figure,
    "votes": grids.votes_figure,
}
VERDICT_STYLES = {"non-inferior": "good", "inferior": "bad", "inconclusive": "warn"}


class Report:
    """`Report(analyse(study))`. Its styles are part of the stylesheet of every page."""

    def __init__(self, results: Results) -> None:
        self.results = results

    @property
    def headline(self) -> str:
        """The one plain sentence that the report leads with."""
        return sentences.headline(self.results)

    @property
    def figures(self) -> list[str]:
        """The names, each a slug, of the figures that this study has."""
        return list(self._figures)

    def svg(self, name: str) -> str:
        """One of `figures` as an SVG file. Any other name raises `KeyError`."""
        return self._figures[name].drawing.svg()

    def fragment(
        self,
        *,
        case_url: Callable[[str], str | None] | None = None,
        figure_url: Callable[[str], str] | None = None,
    ) -> SafeString:
        """HTML for a page that has its own <h1>. Figures are drawn in place; `figure_url` is where `svg` is served."""
        figures = dict(self._figures)
        if case_url and (linked := grids.votes_figure(self.results, case_url)):
            figures["votes"] = linked
        comparison, disputed = sentences.leading_comparison(self.results), tables.disputed_table(self.results)
        context: dict[str, Any] = {
            "headline": self.headline,
            "verdict_style": VERDICT_STYLES.get(comparison.verdict, "") if comparison else "",
            "assistance": sentences.on_assistance(self.results),
            "scope": sentences.scope(self.results),
            "cautions": sentences.cautions(self.results),
            "figures": [
                (name, figure, mark_safe(figure.drawing.svg()), figure_url and figure_url(name))
                for name, figure in figures.items()
            ],
            "sections": self._sections,
            "matrices": _filled(tables.confusion_matrices(self.results)),
            "disputed": disputed,
            "disputed_rows": [(case_url and case_url(row[0].text), row) for row in disputed.rows],
            "methods": sentences.methods(self.results),
        }
        return mark_safe(render_to_string("reports/_report.html", context))

    def document(self) -> str:
        """The whole report as one HTML file that needs no other."""
        if not (stylesheet := finders.find("app/style.css")):
            raise CoverslipError("The front end is not built, so the report has no styles. Run `make setup`.")
        context = {
            "study": self.results.study,
            "style": mark_safe(Path(stylesheet).read_text(encoding="utf-8")),
            "report": self.fragment(figure_url=self._as_address),
        }
        return render_to_string("reports/document.html", context)

    def text(self) -> str:
        """The sentences and the main tables, for a terminal."""
        results = self.results
        said = [self.headline, sentences.on_assistance(results), sentences.scope(results), *sentences.cautions(results)]
        shown = (table for _, own in self._sections for table in own if not table.folded)
        return "\n\n".join(["\n".join(textwrap.fill(each, 120) for each in said if each), *map(_as_text, shown)])

    @cached_property
    def _figures(self) -> dict[str, Figure]:
        return {name: figure for name, draw in FIGURES.items() if (figure := draw(self.results))}

    @cached_property
    def _sections(self) -> list[tuple[str, list[ReportTable]]]:
        sections = {
            "The model": model_tables.model_tables,
            "Reading with the model’s help": model_tables.assistance_tables,
            "Agreement": tables.agreement_tables,
            "Accuracy": tables.accuracy_tables,
        }
        return [(title, own) for title, make in sections.items() if (own := _filled(make(self.results)))]

    def _as_address(self, name: str) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg(name).encode()).decode()}"


def _filled(found: Iterable[ReportTable]) -> list[ReportTable]:
    return [table for table in found if table.rows]


def _as_text(table: ReportTable) -> str:
    """Each row has a second line for its details, and a title's technical name stands for it."""
    lines = [[title.rpartition("(")[2].removesuffix(")") for title in table.header]]
    for row in table.rows:
        lines += [[cell.text for cell in row], *([[cell.detail for cell in row]] if any(c.detail for c in row) else [])]
    lines = [[shortened(text, 70) for text in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    body = ("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)) for line in lines)
    return "\n".join([table.title, *(f"  {line}".rstrip() for line in body)])
