"""Calibrating again the versions whose card is of format 1, which lacks what a negative call takes."""

from typing import Any

from coverslip.jobs.models import Job, Queue
from coverslip.jobs.queue import job_kind, submit
from coverslip.jobs.running import Run
from coverslip.projects.access import UNSEEN
from training import priorities
from training.models import ModelVersion
from training.predictions import request_predictions
from training.promotion import calibrate_version


def queue_upgrades() -> None:
    """Workers call this now and then. Each promoted version gets one job, which an admin can try again."""
    outdated = ModelVersion.objects.filter(promoted=True, has_call_rule=False, card__format=1)
    for version in outdated.exclude(project__name__startswith=UNSEEN).select_related("project"):
        merge_key = f"upgrade:{version.pk}"
        if not Job.objects.filter(merge_key=merge_key).exists():
            submit(
                upgrade_job,
                project=version.project,
                title=f"Check the calls of version {version.number} again",
                arguments={"version": version.pk},
                priority=priorities.JUDGING,
                merge_key=merge_key,
            )


@job_kind("upgrade-calls", Queue.PREDICT)
def upgrade_job(run: Run) -> dict[str, Any]:
    version = ModelVersion.objects.get(pk=run.job.arguments["version"])
    upgrade(version, run)
    return {"summary": f"{version} is calibrated again."}


def upgrade(version: ModelVersion, run: Run) -> None:
    if version.card["format"] == 1:
        calibrate_version(version, run)
        request_predictions(version.project, parent=None)
