"""Promoting a version, which then makes the project's calls."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES, Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.access import lock_project
from training import priorities
from training.import_export.jobs import IMPORT_MODEL
from training.import_export.local_calibration import claim_held_out_cases, local_call_rule
from training.job_progress import job_reporter
from training.predictions.scheduling import request_predictions
from training.rounds.snapshots import build_dataset
from training.versions.calibration import adopt_call_rule, find_call_rule, uncalibrated_rule
from training.versions.integrity import require_kept
from training.versions.jobs import CALIBRATE, VersionArguments
from training.versions.models import ModelVersion


@transaction.atomic
def promote(*, version: ModelVersion, by: User | None) -> Job | None:
    """Promote a version by an admin's choice, over the gate or back to an older one.

    If it has to be calibrated first, the job that will calibrate and promote it is returned.
    """
    lock_project(version.project)
    version.refresh_from_db()
    require_kept(version)
    if _is_being_validated(version):
        raise CoverslipError(f"{version} is still being validated.")
    if not version.has_call_rule:
        return submit(
            CALIBRATE,
            project=version.project,
            title=f"Calibrate and promote version {version.number}",
            arguments=VersionArguments(version=version.pk),
            by=by,
            priority=priorities.JUDGING,
            merge_key=promotion_key(version),
        )
    version.gate["chosen"] = True
    version.save(update_fields=["gate"])
    make_promoted(version, by=by)
    request_predictions(version.project, parent=version.round.job if version.round else None)
    return None


def _is_being_validated(version: ModelVersion) -> bool:
    if version.round:
        return version.round.job.active
    return import_and_calibration_jobs(version).filter(kind=IMPORT_MODEL.name, state__in=ACTIVE_STATES).exists()


def promotion_key(version: ModelVersion) -> str:
    """The merge key of the job that calibrates and promotes it."""
    return f"promote:{version.pk}"


def import_and_calibration_jobs(version: ModelVersion) -> QuerySet[Job]:
    """The jobs that import or calibrate it, newest first."""
    return version.project.jobs.filter(kind__in=[IMPORT_MODEL.name, CALIBRATE.name], arguments__version=version.pk)


def make_promoted(version: ModelVersion, *, by: User | None) -> None:
    """Store it as the promoted version, without any check. Call with the project locked."""
    version.project.versions.filter(promoted=True).update(promoted=False)
    version.promoted = True
    version.promoted_at = timezone.now()
    version.save(update_fields=["promoted", "promoted_at"])
    record_event(by, "promoted version", version, number=version.number)


def run_calibrate(run: Run, arguments: VersionArguments) -> dict[str, Any]:
    version = ModelVersion.objects.get(pk=arguments["version"])
    calibrate_version(version, run)
    with run.fenced(exclusive=True):
        promote(version=version, by=run.job.created_by)
    return {"summary": f"{version} is in use now."}


def calibrate_version(version: ModelVersion, run: Run) -> None:
    """Calibrate it on the held-out cases of its round or, if it was imported, on those of the project."""
    report = job_reporter(run)
    if version.round:
        data = build_dataset(version.round.snapshot, version.project)
        uncalibrated = uncalibrated_rule(version, data, report)
        rule = find_call_rule(version, uncalibrated, data, report)
    else:
        with run.fenced(exclusive=True):
            data, _ = claim_held_out_cases(version)
        rule = local_call_rule(version, data, report)
    with run.fenced(exclusive=True):
        version.refresh_from_db(fields=["card"])  # an erasure may have changed it meanwhile
        adopt_call_rule(version, rule, final=True)
