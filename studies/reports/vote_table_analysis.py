"""The report of a table of votes made anywhere, which begins with what the table was taken to hold."""

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.conf import settings
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from coverslip.reports.document import write_text
from coverslip.stats.analysis import analyse
from coverslip.stats.loading import StudyLoader, Tables
from studies.reports.analysis_options import AnalysisOptions
from studies.reports.report import Report

MAX_NAMES = 200


def read_tables(options: AnalysisOptions) -> StudyLoader:
    return StudyLoader(Tables(**options.paths()), options.layout(), settings.MAX_VOTES)


class VoteTableReport(Report):
    def __init__(self, loader: StudyLoader, options: AnalysisOptions) -> None:
        super().__init__(analyse(options.applied_to(loader.study())))
        self.contents = loader.contents
        self.notes = loader.notes
        """What was assumed or passed over."""

    def as_json(self) -> dict[str, Any]:
        return {**self.results.as_json(), "table": asdict(self.contents)}

    def fragment(self, **links: Any) -> SafeString:
        context = {"sentences": self.contents.sentences(MAX_NAMES), "notes": self.notes}
        return mark_safe(render_to_string("reports/_table_contents.html", context) + super().fragment(**links))

    def text(self) -> str:
        lead, *tables = super().text().split("\n\n")
        sentences = [textwrap.fill(sentence, 120) for sentence in self.contents.sentences(MAX_NAMES)]
        return "\n\n".join([lead, "\n".join(sentences), *tables])

    def write_figures(self, folder: Path) -> None:
        for name in self.figures:
            write_text(folder / f"{name}.svg", self.svg(name))


def build_report(options: AnalysisOptions) -> VoteTableReport:
    return VoteTableReport(read_tables(options), options)
