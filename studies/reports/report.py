"""One study's report: as a part of a page, as a file of its own, figure by figure, and for a terminal."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from coverslip.charts.svg import Figure
from coverslip.reports.document import label_as_synthetic, render_document, svg_data_url
from coverslip.reports.tables import Cell, ReportTable
from coverslip.stats.analysis import Results
from studies.reports.accuracy_tables import accuracy_tables, confusion_matrices
from studies.reports.agreement_tables import agreement_tables
from studies.reports.cautions import cautions
from studies.reports.curves import roc_figure, saved_time_figure
from studies.reports.disputes import disputed_table
from studies.reports.forest_plots import accuracy_figure, margin_figure
from studies.reports.headline import headline, leading_comparison, scope_sentences
from studies.reports.kappa_heat_map import kappa_figure
from studies.reports.methods_paragraph import methods_paragraph
from studies.reports.model_tables import assistance_tables, model_tables
from studies.reports.reasons import UnclassifiedVote, reason_tables
from studies.reports.second_arm import assistance_sentence
from studies.reports.vote_grid import CaseUrl, votes_figure

FIGURES: dict[str, Callable[[Results], Figure | None]] = {
    "roc": roc_figure,
    "accuracy": accuracy_figure,
    "saved-time": saved_time_figure,
    "kappa": kappa_figure,
    "margin": margin_figure,
    "votes": votes_figure,
}
SECTIONS = {
    "The model": model_tables,
    "Reading with the model’s help": assistance_tables,
    "Agreement": agreement_tables,
    "Accuracy": accuracy_tables,
}
VERDICT_STYLES = {"non-inferior": "good", "inferior": "bad", "inconclusive": "warn"}

FigureUrl = Callable[[str], str]


class Report:
    """`Report(analyse(study))`. Its styles are part of the stylesheet of every page."""

    def __init__(self, results: Results, unclassified: Sequence[UnclassifiedVote] = ()) -> None:
        self.results = results
        self.unclassified = unclassified

    @property
    def headline(self) -> str:
        """The one plain sentence that the report leads with."""
        return headline(self.results)

    @property
    def figures(self) -> list[str]:
        """The names, each a slug, of the figures that this study has."""
        return list(self._figures)

    def svg(self, name: str) -> str:
        """One of `figures` as an SVG file. Any other name raises `KeyError`."""
        return self._figures[name].drawing.svg()

    def fragment(self, *, case_url: CaseUrl | None = None, figure_url: FigureUrl | None = None) -> SafeString:
        """HTML for a page that has its own <h1>. Figures are drawn in place; `figure_url` is where `svg` is served."""
        results = self.results
        comparison = leading_comparison(results)
        disputed = disputed_table(results)
        context = {
            "headline": self.headline,
            "verdict_style": VERDICT_STYLES.get(comparison.verdict, "") if comparison else "",
            "assistance": assistance_sentence(results),
            "scope": scope_sentences(results),
            "cautions": cautions(results),
            "figures": self._inline_figures(case_url, figure_url),
            "sections": self._sections,
            "matrices": _non_empty(confusion_matrices(results)),
            "reasons": _non_empty(reason_tables(self.unclassified)),
            "disputed": disputed,
            "disputed_rows": _link_cases(disputed, case_url),
            "methods": methods_paragraph(results),
        }
        return mark_safe(render_to_string("reports/_report.html", context))

    def document(self) -> str:
        """The whole report as one HTML file that needs no other."""
        study = self.results.study
        return render_document(study.title, study.question.text, self.fragment(figure_url=self._data_url))

    def text(self) -> str:
        """The sentences and the main tables, for a terminal."""
        results = self.results
        sentences = [self.headline, assistance_sentence(results), scope_sentences(results), *cautions(results)]
        blocks = ["\n".join(textwrap.fill(sentence, 120) for sentence in sentences if sentence)]
        for _, tables in self._sections:
            blocks += [table.as_text() for table in tables if not table.folded]
        return "\n\n".join(blocks)

    @cached_property
    def _figures(self) -> dict[str, Figure]:
        figures = {}
        for name, draw in FIGURES.items():
            if figure := draw(self.results):
                figures[name] = self._labelled(figure)
        return figures

    def _labelled(self, figure: Figure) -> Figure:
        if self.results.study.synthetic:
            label_as_synthetic(figure)
        return figure

    @cached_property
    def _sections(self) -> list[tuple[str, list[ReportTable]]]:
        """The title and the tables of each section that has any."""
        sections = []
        for title, make_tables in SECTIONS.items():
            if tables := _non_empty(make_tables(self.results)):
                sections.append((title, tables))
        return sections

    def _inline_figures(
        self, case_url: CaseUrl | None, figure_url: FigureUrl | None
    ) -> list[tuple[str, Figure, SafeString, str | None]]:
        """Each figure's name, the figure, its SVG, and the address of its download."""
        figures = dict(self._figures)
        linked_votes = votes_figure(self.results, case_url) if case_url else None
        if linked_votes:
            figures["votes"] = self._labelled(linked_votes)
        inline = []
        for name, figure in figures.items():
            url = figure_url(name) if figure_url else None
            inline.append((name, figure, mark_safe(figure.drawing.svg()), url))
        return inline

    def _data_url(self, name: str) -> str:
        return svg_data_url(self.svg(name))


def _non_empty(tables: Iterable[ReportTable]) -> list[ReportTable]:
    return [table for table in tables if table.rows]


def _link_cases(table: ReportTable, case_url: CaseUrl | None) -> list[tuple[str | None, list[Cell]]]:
    """Each row with the address of the case that its first cell names."""
    linked = []
    for row in table.rows:
        url = case_url(row[0].text) if case_url else None
        linked.append((url, row))
    return linked
