"""The statistics and report of vote tables made anywhere: for the command and, as a job, for the pages and the API."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.conf import settings

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.jobs.transfer import discard_uploads, offer_download, output_folder
from coverslip.projects.models import Project
from coverslip.stats.study import ConsensusMethod, Endpoint, Reference
from coverslip.storage.files import replacing, write_json
from studies.reports.jobs import ANALYSE_VOTE_TABLE

if TYPE_CHECKING:
    from studies.reports.report import Report

FIELD_LABELS = {
    "--order": "All answers, lowest first",
    "--positive": "The positive answer",
    "--threshold": "Lowest positive score",
    "--truth": "Truth",
}
"""What the upload page calls the options that messages name."""


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """What to analyse, and how. Lists are as people type them: `a,b,c`, and `NAME=GROUP,...` for groups."""

    votes: str
    truth: str | None = None
    scores: str | None = None
    scale: str | None = None
    order: str = ""
    unordered: str = ""
    positive: str = ""
    not_classifiable: str = ""
    ratings: bool = False
    groups: str = ""
    flagged: str = ""
    threshold: float | None = None
    consensus: ConsensusMethod | None = None
    reference: Reference | None = None
    endpoint: Endpoint = "both"
    margin: float = 0.05
    prevalence: float | None = None
    balanced: bool = False
    title: str = ""


def report_on(analysis: Analysis) -> tuple["Report", list[str]]:
    """The report, and notes on what was assumed or passed over."""
    # SciPy would add a third of a second to the start of every command.
    from coverslip.stats.analysis import analyse
    from coverslip.stats.loading import Layout, load_study
    from studies.reports.report import Report

    if any("=" not in each for each in _items(analysis.groups)):
        raise CoverslipError("Give groups as NAME=GROUP, such as anna=beginner,ben=beginner.")
    layout = Layout(
        scale=analysis.scale or "nominal",
        order=_items(analysis.order),
        unordered=_items(analysis.unordered),
        positive=analysis.positive or None,
        not_classifiable=_items(analysis.not_classifiable),
        ratings=analysis.ratings,
        groups={name: group for name, _, group in (each.rpartition("=") for each in _items(analysis.groups))},
        flagged=_items(analysis.flagged),
        threshold=analysis.threshold,
    )
    truth, scores = (Path(each) if each else None for each in (analysis.truth, analysis.scores))
    study, notes = load_study(Path(analysis.votes), truth=truth, scores=scores, layout=layout, limit=settings.MAX_VOTES)
    if (analysis.reference == "truth" or analysis.ratings) and not study.truth:
        raise CoverslipError("That needs the truth (--truth), as a table of case and truth.")
    chosen = ("consensus", "reference", "endpoint", "margin", "prevalence", "balanced")
    study = replace(study, title=analysis.title or study.title, **{name: getattr(analysis, name) for name in chosen})
    return Report(analyse(study)), notes


def _items(text: str) -> list[str]:
    return [
        item.strip() for item in next(csv.reader([" ".join(text.split())], skipinitialspace=True), []) if item.strip()
    ]


def write_text(path: Path, text: str) -> None:
    try:
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise CoverslipError(f"{path} cannot be written: {error.strerror}.") from error


def write_figures(report: "Report", folder: Path) -> None:
    for name in report.figures:
        write_text(folder / f"{name}.svg", report.svg(name))


def start_agreement(*, project: Project, analysis: Analysis, by: User | None) -> Job:
    record(by, "analysed a vote table", project)
    title = f"Statistics of {Path(analysis.votes).name}"
    return submit(ANALYSE_VOTE_TABLE, project=project, title=title, arguments=vars(analysis), by=by)


def run_analyse_vote_table(run: Run, arguments: dict[str, Any]) -> dict[str, Any]:
    analysis, folder = Analysis(**arguments), output_folder(run.job)
    try:
        report, notes = report_on(analysis)
    except CoverslipError as error:
        raise CoverslipError(_for_the_page(str(error))) from error
    write_text(folder / "report.html", report.document())
    write_json(folder / "results.json", report.results.as_json())
    write_figures(report, folder)
    download = offer_download(run.job, "report")
    run.when_done(lambda: discard_uploads([analysis.votes]))
    return {"summary": report.headline, "notes": list(map(_for_the_page, notes)), **download}


def _for_the_page(message: str) -> str:
    for option, label in FIELD_LABELS.items():
        message = message.replace(f"({option})", f"(under “{label}”)")
    return message
