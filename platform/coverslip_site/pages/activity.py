"""What is under way in a project, what has just gone wrong, and whether anything is there to do the work."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.jobs.models import ACTIVE, Job, State
from coverslip.jobs.queue import living_workers, stale_before
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip_site.intake import import_job
from training.models import ModelVersion, Round
from training.predictions import PREDICT_JOB

FAILURES_SHOWN_FOR = timedelta(days=1)


@dataclass(frozen=True)
class Activity:
    """The import and the round are there only while they last, or if they are the latest and went wrong."""

    importing: Job | None
    round: Round | None
    slides_to_predict: int


def activity_of(project: Project, user: User) -> Activity:
    imports = visible(user, Job, admin=True).filter(project=project, parent=None, kind=import_job.name)
    imports = imports.defer("arguments")
    importing = imports.filter(state__in=ACTIVE).last() or imports.first()
    latest = project.rounds.only("project", "number", "job").select_related("job").first()
    predicting = project.jobs.filter(kind=PREDICT_JOB, state__in=ACTIVE).order_by()
    return Activity(
        importing if importing and _is_news(importing) else None,
        latest if latest and _is_news(latest.job) else None,
        predicting.values("arguments__slide").distinct().count(),
    )


def _is_news(job: Job) -> bool:
    went_wrong = job.state == State.FAILED or bool(job.result.get("failed"))
    return job.active or (went_wrong and timezone.now() - (job.finished_at or job.created_at) < FAILURES_SHOWN_FOR)


def failed_slides(version: ModelVersion) -> set[int]:
    """The slides that it could not predict, unless a later try has worked or is under way."""
    jobs = Job.objects.filter(project=version.project_id, kind=PREDICT_JOB, arguments__version=version.pk)
    slides = jobs.values_list("arguments__slide", flat=True)
    if failed := set(slides.filter(state=State.FAILED)):
        failed -= set(slides.filter(state__in=ACTIVE))
        failed -= set(version.predictions.exclude(call="").values_list("slide", flat=True))
    return failed


def stalled(jobs: QuerySet[Job]) -> bool:
    """Whether any of them waits, or has fallen silent, with no worker alive that would take it."""
    idle = jobs.filter(Q(state=State.QUEUED) | Q(state=State.RUNNING, heartbeat_at__lt=stale_before()))
    return idle.exclude(queue__in=living_workers().values("queue")).exists()


def lacks_worker(job: Job | None) -> bool:
    return job is not None and stalled(Job.objects.filter(Q(pk=job.pk) | Q(parent=job)))
