"""The work that a project's list of slides shows as under way, or as having just failed."""

from dataclasses import dataclass
from datetime import timedelta

from coverslip.accounts.models import User
from coverslip.jobs.models import ACTIVE_STATES, Job, JobState
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.recency import is_recent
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


def project_activity(project: Project, user: User) -> Activity:
    imports = visible(user, Job, admin=True).filter(project=project, parent=None, kind=IMPORT_SLIDES.name)
    imports = imports.defer("arguments")
    oldest_active_import = imports.filter(state__in=ACTIVE_STATES).last()
    import_job = oldest_active_import or imports.first()
    if import_job and not _is_active_or_just_failed(import_job):
        import_job = None
    latest_round = project.rounds.only("project", "number", "job").select_related("job").first()
    if latest_round and not _is_active_or_just_failed(latest_round.job):
        latest_round = None
    prediction_jobs = project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE_STATES).order_by()
    slides_to_predict = prediction_jobs.values("arguments__slide").distinct().count()
    return Activity(import_job, latest_round, slides_to_predict)


def _is_active_or_just_failed(job: Job) -> bool:
    went_wrong = job.state == JobState.FAILED or bool(job.result.get("failed"))
    return job.active or (went_wrong and is_recent(job.finished_at or job.created_at, FAILURES_SHOWN_FOR))
