"""What is under way in a project, what has just gone wrong, and whether anything is there to do the work."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.jobs.models import ACTIVE, Job, State
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip_ops.ingest.jobs import IMPORT_SLIDES
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.models import Round

FAILURES_SHOWN_FOR = timedelta(days=1)


@dataclass(frozen=True)
class Activity:
    """The import and the round are there only while they last, or if they are the latest and went wrong."""

    importing: Job | None
    round: Round | None
    slides_to_predict: int


def activity_of(project: Project, user: User) -> Activity:
    imports = visible(user, Job, admin=True).filter(project=project, parent=None, kind=IMPORT_SLIDES.name)
    imports = imports.defer("arguments")
    importing = imports.filter(state__in=ACTIVE).last() or imports.first()
    latest = project.rounds.only("project", "number", "job").select_related("job").first()
    predicting = project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE).order_by()
    return Activity(
        importing if importing and _is_news(importing) else None,
        latest if latest and _is_news(latest.job) else None,
        predicting.values("arguments__slide").distinct().count(),
    )


def _is_news(job: Job) -> bool:
    went_wrong = job.state == State.FAILED or bool(job.result.get("failed"))
    return job.active or (went_wrong and timezone.now() - (job.finished_at or job.created_at) < FAILURES_SHOWN_FOR)
