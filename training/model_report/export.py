"""Writing a model report to a file, for a command or as a job's download."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils.text import slugify

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Split
from coverslip.reports.document import write_bytes
from coverslip.slides.embargoes import judges_blind
from training.evaluation.models import VersionEvaluation
from training.evaluation.showing import prepare_for
from training.model_report.cohort import Cohort
from training.model_report.jobs import EXPORT_MODEL_REPORT, ModelReportArguments
from training.model_report.report import ModelReport
from training.versions.models import ModelVersion

FORMATS: dict[str, Callable[[ModelReport], bytes]] = {
    ".html": ModelReport.document,
    ".xlsx": ModelReport.workbook,
    ".zip": ModelReport.archive,
}


def latest_test(version: ModelVersion) -> VersionEvaluation | None:
    return version.stored_evaluations.filter(split=Split.TEST, done=True).first()


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise CoverslipError(
            f"The name {path.name} does not say which file to write. End it in .html for the report, in .xlsx for its "
            "tables, or in .zip for both and the figures."
        )


def write_model_report(*, stored: VersionEvaluation, path: Path) -> None:
    """For a command, which has called `prepare_for`. The path's suffix chooses the format."""
    check_report_path(path)
    report = ModelReport(Cohort(stored.version, stored))
    write_bytes(path, FORMATS[path.suffix.lower()](report))
    record_event(None, "exported model report", stored.version)


@transaction.atomic
def start_model_report(*, version: ModelVersion, stored: VersionEvaluation | None, by: User) -> Job:
    _require_not_blind(by, version)
    if stored and not stored.done:
        raise CoverslipError(f"{stored} is not finished, so it has no report yet.")
    if version.round and version.round.job.active:
        raise CoverslipError(f"{version} is still a draft. Ask for its report when its round has ended.")
    record_event(by, "exported model report", version)
    arguments = ModelReportArguments(version=version.pk, evaluation=stored.number if stored else None)
    title = f"Report of version {version.number}"
    return submit(EXPORT_MODEL_REPORT, project=version.project, title=title, arguments=arguments, by=by)


def _require_not_blind(user: User | None, version: ModelVersion) -> None:
    """Counts by label and laboratory would tell her about single slides, and a report without them would be wrong."""
    if user and judges_blind(user, version.project_id):
        raise CoverslipError("The report tells of slides that you are to judge blind. Another admin can download it.")


def run_export_model_report(run: Run, arguments: ModelReportArguments) -> dict[str, Any]:
    version = ModelVersion.objects.get(pk=arguments["version"])
    by = run.job.created_by
    _require_not_blind(by, version)
    stored = version.stored_evaluations.filter(number=arguments["evaluation"] or 0).first()
    if stored:
        prepare_for(stored, by)
    report = ModelReport(Cohort(version, stored), run.report)
    prefix = "synthetic-" if report.synthetic else ""
    file_name = f"{prefix}{slugify(version.project.name) or 'model'}-version-{version.number}-report.zip"
    write_bytes(run.job.folder / file_name, report.archive())
    return {
        "summary": f"{report.headline} The download has the report, its tables as xlsx and its figures as SVG.",
        "download": file_name,
        "is_personal": stored is not None,  # only she is on record as having seen its predictions
    }
