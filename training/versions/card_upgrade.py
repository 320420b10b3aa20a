"""Calibrating again the versions whose card is of format 1, which lacks what a negative call takes."""

from typing import Any

from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import ProjectState
from training import priorities
from training.predictions.scheduling import request_predictions
from training.versions.jobs import UPGRADE_CALLS, VersionArguments
from training.versions.models import ModelVersion
from training.versions.promotion import calibrate_version


def queue_upgrades() -> None:
    """Queue one job for each promoted version of format 1, which an admin can try again. Workers call this."""
    outdated = ModelVersion.objects.filter(promoted=True, has_call_rule=False, card__format=1)
    for version in outdated.filter(project__state=ProjectState.READY).select_related("project"):
        merge_key = f"upgrade:{version.pk}"
        if not Job.objects.filter(merge_key=merge_key).exists():
            submit(
                UPGRADE_CALLS,
                project=version.project,
                title=f"Check the calls of version {version.number} again",
                arguments=VersionArguments(version=version.pk),
                priority=priorities.JUDGING,
                merge_key=merge_key,
            )


def run_upgrade_calls(run: Run, arguments: VersionArguments) -> dict[str, Any]:
    version = ModelVersion.objects.get(pk=arguments["version"])
    upgrade_card(version, run)
    return {"summary": f"{version} is calibrated again."}


def upgrade_card(version: ModelVersion, run: Run) -> None:
    """Calibrate the version again, if its card is of format 1."""
    if version.card.format == 1:
        calibrate_version(version, run)
        request_predictions(version.project, parent=None)
