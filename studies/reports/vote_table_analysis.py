"""The statistics and report of vote tables made anywhere: for the command and, as a job, for the pages and the API."""

import csv
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from django.conf import settings

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.files import discard_uploads, offer_download, output_folder
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.stats.study import ConsensusMethod, Endpoint, Reference
from coverslip.storage.files import atomic_write, write_json
from studies.reports.jobs import ANALYSE_VOTE_TABLE, VoteTableArguments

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
class AnalysisOptions:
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


def build_report(analysis: AnalysisOptions) -> tuple["Report", list[str]]:
    """The report, and notes on what was assumed or passed over."""
    # SciPy would add a third of a second to the start of every command.
    from coverslip.stats.analysis import analyse
    from coverslip.stats.answer_scale import Layout
    from coverslip.stats.loading import load_study
    from studies.reports.report import Report

    layout = Layout(
        scale=analysis.scale or "nominal",
        order=_parse_list(analysis.order),
        unordered=_parse_list(analysis.unordered),
        positive=analysis.positive or None,
        not_classifiable=_parse_list(analysis.not_classifiable),
        ratings=analysis.ratings,
        groups=_parse_groups(analysis.groups),
        flagged=_parse_list(analysis.flagged),
        threshold=analysis.threshold,
    )
    study, notes = load_study(
        Path(analysis.votes),
        truth=Path(analysis.truth) if analysis.truth else None,
        scores=Path(analysis.scores) if analysis.scores else None,
        layout=layout,
        limit=settings.MAX_VOTES,
    )
    if (analysis.reference == "truth" or analysis.ratings) and not study.truth:
        raise CoverslipError("That needs the truth (--truth), as a table of case and truth.")
    study = replace(
        study,
        title=analysis.title or study.title,
        consensus=analysis.consensus,
        reference=analysis.reference,
        endpoint=analysis.endpoint,
        margin=analysis.margin,
        prevalence=analysis.prevalence,
        balanced=analysis.balanced,
    )
    return Report(analyse(study)), notes


def _parse_list(text: str) -> list[str]:
    """The items of `a,b,c`. An item in double quotes may hold a comma."""
    line = " ".join(text.split())
    items = next(csv.reader([line], skipinitialspace=True), [])
    return [item.strip() for item in items if item.strip()]


def _parse_groups(text: str) -> dict[str, str]:
    """Each reader's group, from `NAME=GROUP,...`."""
    groups = {}
    for item in _parse_list(text):
        name, separator, group = item.rpartition("=")
        if not separator:
            raise CoverslipError("Give groups as NAME=GROUP, such as anna=beginner,ben=beginner.")
        groups[name] = group
    return groups


def write_text(path: Path, text: str) -> None:
    try:
        with atomic_write(path) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise CoverslipError(f"{path} cannot be written: {error.strerror}.") from error


def write_figures(report: "Report", folder: Path) -> None:
    for name in report.figures:
        write_text(folder / f"{name}.svg", report.svg(name))


def start_analysis(*, project: Project, analysis: AnalysisOptions, by: User | None) -> Job:
    record_event(by, "analysed a vote table", project)
    title = "Statistics of a table of votes"
    arguments = cast(VoteTableArguments, asdict(analysis))
    return submit(ANALYSE_VOTE_TABLE, project=project, title=title, arguments=arguments, by=by)


def run_analyse_vote_table(run: Run, arguments: VoteTableArguments) -> dict[str, Any]:
    analysis = AnalysisOptions(**arguments)
    folder = output_folder(run.job)
    try:
        report, notes = build_report(analysis)
    except CoverslipError as error:
        raise CoverslipError(_use_field_labels(str(error))) from error
    write_text(folder / "report.html", report.document())
    write_json(folder / "results.json", report.results.as_json())
    write_figures(report, folder)
    download = offer_download(run.job, "report")
    run.when_done(lambda: discard_uploads([analysis.votes]))
    return {"summary": report.headline, "notes": list(map(_use_field_labels, notes)), **download}


def _use_field_labels(message: str) -> str:
    """Name the upload page's fields in place of the command's options."""
    for option, label in FIELD_LABELS.items():
        message = message.replace(f"({option})", f"(under “{label}”)")
    return message
